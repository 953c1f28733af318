"""One target's kernels with their variants and names, checked against each other."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..steps.inputs import Observer
from ..steps.roots import UnsetVariableError
from .family import DispatchKey, Variant, name_variants, read_dispatch, variants_place
from .limits import MOST_ARGUMENTS, MOST_VARIANTS
from .model import Kernel, Target
from .nodes import Node, Problems, Scalar, SourceFile
from .paths import path_at
from .project import KernelEntry, Project, TargetEntry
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
    _count(project)
    entries = project.kernels[target.name]
    kernels = [_resolve(project, target, entry, _matrices(project, entry, observer)) for entry in entries]
    _check_collisions(kernels, project.problems)
    return kernels


def check_unplanned(project: Project) -> None:
    """Once something is wrong, add what is wrong with the kernels that an error kept from being planned."""
    if not project.problems.found:
        return
    _count(project)
    anywhere = Node(None, SourceFile(project.path, "", ""), 0, 0)
    stand_in = TargetEntry("target", Target.model_validate({"toolchain": "toolchain", "arch": "arch"}), anywhere)
    for entry in project.rejected:
        _resolve(project, stand_in, entry, _matrices(project, entry, project.observer))
    for name in project.kernels.keys() - project.targets.keys():
        resolve_kernels(project, replace(stand_in, name=name), project.observer)


def _count(project: Project) -> None:
    """Count for all targets before expanding anything: a product of a few short lists can be astronomical."""
    if project.is_counted:
        return
    project.is_counted = True
    # A target that is not in use must not add inputs, nor fail for a file or a variable that only it needs.
    aside, observer = replace(project, problems=Problems(), parsed={}), Observer(project.observer.prober)
    counted: dict[tuple[Node | None, ...], tuple[int, int]] = {}
    variants = arguments = 0
    for entry in (entry for entries in [*project.kernels.values(), project.rejected] for entry in entries):
        nodes = tuple(map(entry.node.get, ("variants", "variants_from", "codegen_args", "flags", "pass_configs")))
        if nodes not in counted:
            matrices = _matrices(aside, entry, observer)
            counted[nodes] = (
                matrices.size if matrices else 1,
                (matrices.width if matrices else 0) + sum(node.size() for node in nodes[2:] if node),
            )
        size, width = counted[nodes]
        variants, arguments = variants + size, arguments + size * width
        if variants > MOST_VARIANTS:
            count = f"{variants:,}" if variants < 10**18 else "over 10^18"
            message = f"to {count} variants in all its targets, over the limit of {MOST_VARIANTS:,}"
        elif arguments > MOST_ARGUMENTS:
            message = f"over the limit of {MOST_ARGUMENTS:,} arguments and flags for all variants together"
        else:
            continue
        place = variants_place(entry.node) if nodes[0] or nodes[1] else entry.key_node
        project.problems.add(place, f"'{entry.key}' brings the manifest {message}")
        project.problems.raise_if_any()
    if not aside.problems.found:
        project.parsed |= aside.parsed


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
            if assignments := project.read_file(path_at(file, observer), observer, file):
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
        if not (spec.function or spec.source) and any("output" in variant.params for variant in variants):
            problems.add(variants_place(entry.node), "a script gets `--output` from the build; rename that parameter")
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
