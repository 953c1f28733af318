"""One target's kernels with their variants and names, checked against each other."""

from __future__ import annotations

from dataclasses import dataclass

from ..steps.inputs import Observer
from ..steps.roots import UnsetVariableError
from .family import DispatchKey, Variant, name_variants, read_dispatch
from .model import Kernel
from .nodes import Node, Problems, Scalar
from .project import KernelEntry, Project, TargetEntry
from .reader import MOST_VARIANTS
from .variants import Assignment, Matrices, without_excluded


@dataclass
class ResolvedKernel:
    key: str
    key_node: Node
    spec: Kernel
    node: Node
    kernel_name: str
    stem: str  # of its symbols
    entry_macro: str
    find_macro: str
    family: bool
    variants: list[Variant]
    dispatch: list[DispatchKey]

    def stem_of(self, variant: Variant) -> str:
        return f"{self.stem}_{variant.key}" if self.family else self.stem

    def place_of(self, key: str) -> Node:
        """Where a key is written, or the kernel's own line if it has its default."""
        return self.node.get(key) or self.key_node


def symbol_prefix(project: Project, target: TargetEntry) -> str:
    return project.symbol_prefix if target.spec.symbol_prefix is None else target.spec.symbol_prefix


def placeholders(target: TargetEntry) -> Assignment:
    values = {"target": target.name, "toolchain": target.spec.toolchain, "arch": target.spec.arch or ""}
    return {name: Scalar(text, text) for name, text in values.items()}


def resolve_kernels(project: Project, target: TargetEntry, observer: Observer) -> list[ResolvedKernel]:
    entries = project.kernels[target.name]
    families = []
    total = 0
    # Count before expanding anything: a product of a few short lists can be astronomical.
    for entry in entries:
        families.append(matrices := _matrices(project, entry, observer))
        total += matrices.size if matrices else 1
        if total > MOST_VARIANTS:
            count = f"{total:,}" if total < 10**18 else "over 10^18"
            message = f"'{entry.key}' brings a target to {count} variants, over the limit of {MOST_VARIANTS:,}"
            project.problems.add(entry.node.key("variants"), message)
            return []
    kernels = [_resolve(project, target, entry, matrices) for entry, matrices in zip(entries, families, strict=True)]
    _check_collisions(kernels, project.problems)
    return kernels


def _matrices(project: Project, entry: KernelEntry, observer: Observer) -> Matrices | None:
    written, file = entry.node.get("variants"), entry.node.get("variants_from")
    if not written and not file:
        for key in filter(entry.node.get, ("exclude", "variant_key", "dispatch")):
            project.problems.add(entry.node.key(key), f"`{key}` needs `variants` or `variants_from`")
        return None
    matrices = Matrices(project.problems)
    if written:
        matrices.add_matrices(written)
    if file and entry.spec.variants_from:
        try:
            if assignments := project.read_file(project.path_at(file, observer), observer, file):
                matrices.add_assignments(assignments)
        except UnsetVariableError as error:
            project.problems.add(file, str(error))
    return matrices


def _resolve(project: Project, target: TargetEntry, entry: KernelEntry, matrices: Matrices | None) -> ResolvedKernel:
    spec, problems = entry.spec, project.problems
    variants, dispatch = [Variant("", {})], []
    if matrices is not None:
        assignments = matrices.expand()
        if assignments and (exclude := entry.node.get("exclude")):
            assignments = without_excluded(assignments, exclude, problems)
        variants = name_variants(assignments, entry.node, placeholders(target), problems)
        dispatch = read_dispatch(variants, entry.node, problems) if variants else []
    identifier = entry.key.replace("-", "_")
    macro = f"{project.macro_prefix}_{identifier.upper()}"
    return ResolvedKernel(
        key=entry.key,
        key_node=entry.key_node,
        spec=spec,
        node=entry.node,
        kernel_name=spec.kernel_name or identifier,
        stem=symbol_prefix(project, target) + (spec.kernel_name or identifier),
        entry_macro=spec.entry_macro or f"{macro}_ENTRY",
        find_macro=f"{macro}_FIND",
        family=matrices is not None,
        variants=variants,
        dispatch=dispatch,
    )


def _check_collisions(kernels: list[ResolvedKernel], problems: Problems) -> None:
    owners: dict[tuple[str, str], tuple[ResolvedKernel, Node, object]] = {}

    def claim(kernel: ResolvedKernel, what: str, name: str, place: Node, fix: str, value: str | None = None) -> bool:
        other, other_place, other_value = owners.setdefault((what, name), (kernel, place, value))
        clashes = (other is not kernel or other_place is not place) and (value is None or value != other_value)
        if clashes:
            who = f"'{other.key}' ({other_place.place}) and '{kernel.key}' both have"
            problems.add(place, f"the kernels {who} the {what} {name}; {fix}", other_place)
        return not clashes

    for kernel in sorted(kernels, key=lambda kernel: (kernel.key_node.file.name, kernel.key_node.line)):
        named = kernel.place_of("kernel_name")
        if claim(kernel, "kernel_name", kernel.kernel_name, named, "give one another `kernel_name`"):
            for variant in kernel.variants:
                if not claim(kernel, "symbol", f"{kernel.stem_of(variant)}_call", named, "change a `kernel_name`"):
                    break
        claim(kernel, "macro", kernel.entry_macro, kernel.place_of("entry_macro"), "give one another `entry_macro`")
        if kernel.family:
            claim(kernel, "macro", kernel.find_macro, kernel.node.key("variants"), "rename one")
        cmake_name = kernel.spec.cmake_name or kernel.key
        claim(kernel, "cmake_name", cmake_name, kernel.place_of("cmake_name"), "give one another `cmake_name`")
        for name, value in kernel.spec.defines.items():
            claim(kernel, "macro", name, kernel.node.at("defines").key(name), "wrappers can see only one value", value)
        if kernel.spec.func_id is not None:
            claim(kernel, "func_id", str(kernel.spec.func_id), kernel.place_of("func_id"), "give one another id")
