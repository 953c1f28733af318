"""A manifest with all that it includes."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

from ..base.errors import UsageError, suggest
from ..base.roots import UnsetVariableError
from ..model.tuning import CANDIDATES
from ..model.values import Scalar, scalar_of
from ..tracking.inputs import Observer
from .architectures import arch_nodes, check_chip, for_arch, scopes_of
from .defaults import with_defaults
from .families.declared import depends_on_target, reference_at
from .families.names import has_lookup, variants_place
from .families.recorded import rows_in
from .families.saved import saved_matrices
from .families.variants import Matrices, unread_rows
from .fields import NAME_PATTERN, NAME_RULE, PATH_PATTERN
from .keys import Included, KernelSpec, Manifest, Target
from .paths import matches_at, path_at
from .text.decoding import note_version, read_source
from .text.limits import MOST_DEPTH, MOST_TARGETS, MOST_VALUES, Budget, describe_excess
from .text.nodes import Node, Problems, SourceFile, fatal
from .text.reader import parse
from .validation import describe, is_mapping, known_keys_of, validate

_ORIGINS = ("script", "module", "source", "saved")
_DISPATCHES = ("dispatch", "dispatch_from")
_FOR_GENERATORS = ("function", "codegen_args", "compile_args", "arg_types", "grid", "outputs", "pass_configs")


class TargetEntry(NamedTuple):
    name: str
    spec: Target
    node: Node
    scope: str = ""  # if it stands for one of several architectures: `target/arch`
    archs: Sequence["TargetEntry"] = ()  # if it has several: each, as if it were the only one


class KernelEntry(NamedTuple):
    """A kernel as one target sees it, with that target's overrides."""

    key: str
    key_node: Node
    spec: KernelSpec
    node: Node

    def place_of(self, key: Sequence[str | int]) -> Node:
        """Returns the value to which the keys lead, or the nearest above it, or else the kernel's own line."""
        return self.node.at(*key) if self.node.get(str(key[0])) else self.key_node


@dataclass
class Project:
    path: str
    observer: Observer
    problems: Problems = field(default_factory=lambda: Problems(most=500))
    targets: dict[str, TargetEntry] = field(default_factory=dict)
    kernels: dict[str, list[KernelEntry]] = field(default_factory=dict)  # by scope, in the order of their keys
    scopes: dict[str, dict[str, str]] = field(default_factory=dict)  # by target and architecture
    known_archs: dict[str, dict[str, Node]] = field(default_factory=dict)  # by target, with those that `--set` replaced
    rejected: list[KernelEntry] = field(default_factory=list)  # in no target, but their variants can be checked
    python_path: list[Node] = field(default_factory=list)
    library: str = "kernels"
    macro_prefix: str = "KERNELS"
    symbol_prefix: str = ""
    templates: Node | None = None
    variants: int = 0  # of all targets, as far as they have been counted
    arguments: int = 0
    torch_namespace: str = ""
    serves_jit: bool = False
    candidates: dict[str, dict[str, dict[str, list[int]]]] = field(default_factory=dict)  # by target: see CANDIDATES
    parsed: dict[tuple[str, str], Node] = field(default_factory=dict)  # by path and digest

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    @property
    def all_kernels(self) -> list[KernelEntry]:
        """Returns a kernel once for each scope that has it."""
        return [each for kernels in self.kernels.values() for each in kernels]

    def read_file(self, path: str, observer: Observer, place: Node | None, budget: Budget | None = None) -> Node | None:
        """With no `budget`, the file has the limits to itself."""
        name = os.path.relpath(path, self.folder)
        version = (path, note_version(path, observer))
        try:
            if version[1] == "special":
                raise OSError(0, "it is a folder" if os.path.isdir(path) else "it is not a regular file")
            if version not in self.parsed:
                self.parsed[version] = parse(read_source(path, name, budget), self.problems, budget)
            return self.parsed[version]
        except OSError as error:
            if place is None:
                raise UsageError(f"cannot read the manifest {path}: {error.strerror}") from None
            self.problems.add(place, f"cannot read {name}: {error.strerror}")
            return None

    def matrices_of(self, kernel: Node, observer: Observer, only_size: bool = False) -> Matrices | None:
        """Returns None for a kernel that has no variants. Rows from Python are for the caller to add."""
        written, file = kernel.get("variants"), kernel.get("variants_from")
        if folder := kernel.get("saved"):
            return saved_matrices(folder, observer, self.problems)
        if not written and not file:
            for key in filter(kernel.get, ("exclude", "variant_key", "variant_order", *_DISPATCHES)):
                if key != "dispatch" or has_lookup(kernel):
                    self.problems.add(kernel.key(key), f"`{key}` needs `variants` or `variants_from`")
            return None
        matrices = Matrices(self.problems)
        if written:
            matrices.add_matrices(written)
        if not file or reference_at(file) or (only_size and depends_on_target(file)):
            return matrices
        if isinstance(file.value, Scalar) and file.value.text.endswith(".py"):
            self.problems.add(file, f"this needs the name of the rows in that file, as in {file.value.text}:ROWS")
        elif isinstance(file.value, Scalar) and re.fullmatch(PATH_PATTERN, file.value.text):
            try:
                if (
                    note_version(path := path_at(file, observer), observer)
                    and only_size
                    and (rows := unread_rows(path))
                ):
                    matrices.products.append([rows])
                elif (table := self.read_file(path, observer, file)) and (listed := rows_in(table, self.problems)):
                    matrices.add_assignments(listed)
            except UnsetVariableError as error:
                self.problems.add(file, str(error))
        return matrices

    def count(self, kernel: Node, size: int, width: int) -> str | None:
        """Adds some of a kernel's variants, and says which limit that passes."""
        width += sum(each.size() for each in map(kernel.get, ("codegen_args", "flags", "pass_configs")) if each)
        self.variants, self.arguments = self.variants + size, self.arguments + size * width
        return describe_excess(self.variants, self.arguments)


def items_of(node: Node | None) -> list[Node]:
    """Returns the scalars of a key that takes a list or a single value."""
    items = [] if node is None else node.value if isinstance(node.value, list) else [node]
    return [item for item in items if isinstance(item.value, Scalar) and item.value.text]


def read_project(path: str, overrides: Sequence[str], observer: Observer) -> Project:
    """Most problems are collected in `problems`, for the caller to add to and raise."""
    project = Project(path, observer)
    budget = Budget()
    root = project.read_file(path, observer, None, budget)
    assert root is not None
    if root.is_null:
        raise fatal(
            root, "the manifest is empty; it needs `version`, `targets` and `kernels`. `orchestrate init` writes one"
        )
    if not is_mapping(root, "the top of the manifest", project.problems):
        project.problems.raise_if_any()
    later = ("targets", "kernels", "defaults")
    manifest = validate(Manifest, _without_extensions(root), "the manifest", project.problems, later)
    if manifest is not None:
        project.library, project.symbol_prefix = manifest.library, manifest.symbol_prefix
        project.torch_namespace = (manifest.torch and manifest.torch.namespace) or ""
        project.serves_jit = bool(manifest.torch and manifest.torch.jit)
        if manifest.torch and not (project.torch_namespace or root.at("torch").get("jit")):
            project.problems.add(root.key("torch"), "`torch` needs the key 'namespace', or `jit: true`")
        project.macro_prefix = manifest.macro_prefix or manifest.library.upper().replace("-", "_")
        project.templates = root.get("templates") if manifest.templates else None
    listed = root.get("kernels")
    if not project.problems.found and (listed is None or listed.value == {}) and not root.get("include"):
        project.problems.add(root.key("kernels"), "the manifest needs the key 'kernels', with at least one kernel")
    _read_targets(project, root, overrides)
    kernels: dict[str, tuple[Node, Node]] = {}
    for document in _documents(project, root, [], set(), budget):
        project.python_path += items_of(document.get("python_path"))
        for name, key, node in _entries(document, "kernels", project.problems):
            if (first := kernels.setdefault(name, (key, node))[0]) is not key:
                project.problems.add(key, f"the kernel '{name}' is already at {first.place}; rename one", first)
    project.kernels = {scope: [] for scopes in project.scopes.values() for scope in scopes.values()}
    if (defaults := root.get("defaults")) and is_mapping(defaults, "`defaults`", project.problems):
        _apply_defaults(known_keys_of(KernelSpec, defaults, "`defaults`", project.problems), kernels, budget)
    _count_variants(project, kernels)
    for name, (key, node) in sorted(kernels.items()):
        _read_kernel(project, name, key, node)
    return project


def _apply_defaults(defaults: Node, kernels: dict[str, tuple[Node, Node]], budget: Budget) -> None:
    if defaults.size() * len(kernels) > budget.values:
        raise fatal(defaults, f"for {len(kernels):,} kernels, this is over the limit of {MOST_VALUES:,} values")
    for name, (key, node) in kernels.items():
        own = Node({}, key.file, key.line, key.column) if node.is_null else node
        if own.keys is not None:
            kernels[name] = key, with_defaults(defaults, name, own, _alternatives_to)


def _count_variants(project: Project, kernels: dict[str, tuple[Node, Node]]) -> None:
    """Counts for all targets before anything is expanded, since a product of a few short lists can be astronomical."""
    # A target that is not in use must not add inputs, nor fail for a file or a variable that only it needs.
    aside, observer = replace(project, problems=Problems(), parsed={}), Observer(project.observer.prober)
    sizes: dict[object, tuple[int, int]] = {}
    for name, (key, written) in sorted(kernels.items()):
        for overrides in list(_targets_of(aside, written).values()) or [[]]:
            node = reduce(_overridden, overrides, written)
            listed, file = node.get("variants"), node.get("variants_from")
            if (family := (listed, node.get("saved"), file and (file.file.path, str(file.value)))) not in sizes:
                matrices = aside.matrices_of(node, observer, only_size=True)
                sizes[family] = (matrices.size, matrices.width) if matrices else (1, 0)
                aside.parsed.clear()
            if excess := project.count(node, *sizes[family]):
                for question in observer.seen:
                    project.observer.note(question)  # so that `--watch` knows what might mend it
                project.problems.add(variants_place(node) if listed or file else key, f"'{name}' {excess}")
                project.problems.raise_if_any()


def _without_extensions(root: Node) -> Node:
    """Top-level keys that start with `x-` are a place for anchors."""
    return root.overlaid(without=tuple(key for key in root.value if key.startswith("x-")))


def _entries(document: Node, section: str, problems: Problems) -> Iterator[tuple[str, Node, Node]]:
    node = document.get(section)
    if node is not None and is_mapping(node, f"`{section}`", problems):
        for name, item in node.value.items():
            if re.fullmatch(NAME_PATTERN, name):
                yield name, node.key(name), item
            else:
                problems.add(node.key(name), f"'{name[:100]}' cannot name one of the {section}: {NAME_RULE}")


def _documents(project: Project, document: Node, chain: list[Node], seen: set[str], budget: Budget) -> Iterator[Node]:
    yield document
    chain = [*chain, document]
    above = [os.path.realpath(each.file.path) for each in chain]
    for item in items_of(document.get("include")):
        try:
            paths = matches_at(item, project.observer)
            is_glob = paths != [path_at(item, project.observer)]
        except UnsetVariableError as error:
            project.problems.add(item, str(error))
            continue
        if not paths:
            project.problems.add(item, f"`include` in {document.file.name} matches no file: {item.value.text}")
        for path in paths:
            real = os.path.realpath(path)
            if real in above and not (is_glob and real == above[-1]):
                names = [each.file.name for each in chain[above.index(real) :]]
                project.problems.add(item, f"`include` forms a cycle: {' -> '.join([*names, names[0]])}")
            elif len(chain) > MOST_DEPTH:
                raise fatal(item, f"`include` is over the limit of {MOST_DEPTH} levels")
            elif real not in seen and real not in above:
                seen.add(real)
                included = project.read_file(path, project.observer, item, budget)
                if included and not included.is_null and is_mapping(included, "an included manifest", project.problems):
                    validate(
                        Included, _without_extensions(included), "an included manifest", project.problems, ("kernels",)
                    )
                    yield from _documents(project, included, chain, seen, budget)


def _read_targets(project: Project, root: Node, overrides: Sequence[str]) -> None:
    nodes = {name: node for name, _, node in _entries(root, "targets", project.problems)}
    if len(nodes) > MOST_TARGETS:
        raise fatal(root.key("targets"), f"there are {len(nodes):,} targets, over the limit of {MOST_TARGETS}")
    if (written := root.get("targets")) and written.value == {}:
        project.problems.add(root.key("targets"), "`targets` is empty; add one, such as `cpu: {toolchain: host}`")
    project.known_archs = {name: arch_nodes(node) for name, node in nodes.items()}
    for override in overrides:
        _apply_override(project, nodes, override)
    for name, node in nodes.items():
        project.scopes[name] = scopes_of(name, node)
        project.known_archs[name] |= arch_nodes(node)
        if is_mapping(node, f"the target '{name}'", project.problems) and (target := _read_target(project, name, node)):
            project.targets[name] = target


def _read_target(project: Project, name: str, node: Node) -> TargetEntry | None:
    def entry(arch: str | None, scope: str) -> TargetEntry | None:
        narrowed = for_arch(node, arch)
        spec = validate(Target, narrowed, f"the target '{name}'", project.problems)
        return TargetEntry(name, spec, narrowed, scope) if spec else None

    check_chip(node, project.known_archs[name], project.problems)
    whole = entry(None, "")
    archs = [each for arch, scope in project.scopes[name].items() if (each := entry(arch, scope))]
    return whole._replace(archs=archs) if whole and len(archs) > 1 else next(iter(archs), None)


def _apply_override(project: Project, nodes: dict[str, Node], override: str) -> None:
    match = re.fullmatch(r"([^.=]+)\.([^.=]+)(?:\.([^=]+))?=(.*)", override, re.DOTALL)
    if match is None:
        raise UsageError(f"--set {override}: write TARGET.KEY=VALUE, as in --set cpu.compiler=clang++")
    target, key, inner, text = match.groups()
    if target not in nodes:
        project.problems.raise_if_any()
        raise UsageError(f"--set {override}: there is no target '{target}'; {suggest(target, nodes)}")
    if key == CANDIDATES:
        project.candidates[target] = json.loads(text)
    if key == CANDIDATES or nodes[target].keys is None:
        return
    # As if it stood in the manifest, so a relative path starts at the manifest's folder.
    file = SourceFile(project.path, "--set", override)
    is_yaml = text.startswith(("[", "{"))
    value = (
        parse(file._replace(text=text), project.problems) if is_yaml else Node(scalar_of(text), file, 0, match.start(4))
    )
    for name, start in ([(inner, match.start(3))] if inner else []) + [(key, match.start(2))]:
        layer = Node({name: value}, file, 0, start)
        layer.keys = {name: Node(Scalar(name, name), file, 0, start)}
        below = nodes[target] if name == key and start == match.start(2) else nodes[target].get(key)
        value = below.overlaid(layer) if below and below.keys is not None else layer
    nodes[target] = value


def _read_kernel(project: Project, name: str, key: Node, node: Node) -> None:
    what = f"the kernel '{name}'"
    base = validate(KernelSpec, node, what, project.problems)
    if base is None:
        return
    chosen = _targets_of(project, node)
    if not chosen:
        project.rejected.append(KernelEntry(name, key, base, node))
    for target, overrides in chosen.items():
        merged, spec = node, base
        for override in overrides:
            dropped, merged = _replaced_by(override), _overridden(merged, override)
            own = validate(KernelSpec, override, what, project.problems) or base
            changed = KernelSpec.model_fields.keys() & {*dropped, *override.value}
            spec = spec.model_copy(update={field: getattr(own, field) for field in changed})
            if "targets" in override.value:
                project.problems.add(override.key("targets"), "a target's overrides cannot hold `targets`")
        if all(map(merged.get, _DISPATCHES)):
            project.problems.add(merged.key("dispatch"), f"{what} has both `dispatch` and `dispatch_from`; keep one")
        is_usable = _has_one_origin(project.problems, what, key, merged, spec)
        (project.kernels[target] if is_usable else project.rejected).append(KernelEntry(name, key, spec, merged))


def _overridden(kernel: Node, override: Node) -> Node:
    return kernel.overlaid(override, without=_replaced_by(override))


def _replaced_by(override: Node) -> tuple[str, ...]:
    return (*_alternatives_to(override), "targets")


def _alternatives_to(keys: Node) -> tuple[str, ...]:
    """One origin or dispatch replaces another, and a source has no use for what belongs to a generator."""
    replaced = [key for group in (_ORIGINS, _DISPATCHES) if any(map(keys.get, group)) for key in group]
    return (*replaced, *(_FOR_GENERATORS if keys.get("source") else ()))


def _targets_of(project: Project, kernel: Node) -> dict[str, list[Node]]:
    """Returns the overrides by scope: first the target's, and then the architecture's."""
    node = kernel.get("targets")
    if node is None:
        return {scope: [] for scope in project.kernels}
    if isinstance(node.value, dict):
        pairs = [(node.key(name), node.get(name)) for name in node.value]
    else:
        pairs = [(item, None) for item in (node.value if isinstance(node.value, list) else [node])]
    named = [(key.value.text if isinstance(key.value, Scalar) else "", key, override) for key, override in pairs]
    chosen: dict[str, list[Node]] = {}
    for name, key, override in sorted(named, key=lambda each: "/" in each[0]):
        scopes = _scopes_named(project, name, key)
        if scopes and (override is None or is_mapping(override, "a target's overrides", project.problems)):
            for scope in scopes:
                chosen.setdefault(scope, []).extend(filter(None, [override]))
    return chosen


def _scopes_named(project: Project, name: str, key: Node) -> list[str]:
    target, slash, arch = name.partition("/")
    if target not in project.scopes:
        if project.scopes:
            project.problems.add(key, f"there is no target {describe(key)}; {suggest(target, project.scopes)}")
        return []
    if slash and arch not in (known := project.known_archs[target]):
        hint = suggest(arch, known) if known else "it has no `arch`"
        project.problems.add(key, f"the target '{target}' has no architecture '{arch[:80]}'; {hint}")
    return [scope for each, scope in project.scopes[target].items() if not slash or each == arch]


def _has_one_origin(problems: Problems, what: str, key: Node, node: Node, spec: KernelSpec) -> bool:
    given = [origin for origin in _ORIGINS if node.get(origin)]
    if len(given) > 1:
        problems.add(node.key(given[1]), f"{what} has both `{given[0]}` and `{given[1]}`; keep one")
    elif not given and all(name in KernelSpec.model_fields for name in node.value):  # else it may be misspelt
        problems.add(key, f"{what} needs one of `script`, `module` and `source`")
    elif given == ["source"]:
        is_of_use = {"outputs": spec.shapes, "arg_types": set(spec.arg_types.values()) == {"any"}} if spec else {}
        for unused in (key for key in _FOR_GENERATORS if node.get(key) and not is_of_use.get(key)):
            if unused == "outputs":
                problems.add(node.key(unused), "`outputs` of a `source` needs `shapes`, so that they can be allocated")
                continue
            problems.add(node.key(unused), f"`{unused}` needs a `script` or a `module`; a `source` takes `flags`")
    elif given == ["saved"]:
        for unused in filter(
            node.get, ("function", "codegen_args", "compile_args", "grid", "variants", "variants_from", "tune")
        ):
            problems.add(node.key(unused), f"a `saved` function is whole, and takes no `{unused}`; remove that")
    elif node.get("compile_args") and not node.get("function"):
        problems.add(node.key("compile_args"), "`compile_args` needs a `function`; a script passes its own options")
    elif node.get("grid") and not node.get("function"):
        problems.add(node.key("grid"), "`grid` needs a `function`, which names the @triton.jit function")
    elif node.get("grid"):
        for unused in filter(node.get, ("compile_args", "pass_configs")):
            problems.add(node.key(unused), f"`{unused}` is TileLang's; a launch's options go in `codegen_args`")
    return len(given) == 1 and getattr(spec, given[0]) is not None
