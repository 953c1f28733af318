"""One target's kernels with their variants and names, checked against each other."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..base.errors import suggest
from ..generator.protocol import AMONG_NUMBERS
from ..model.kernel import FUNC_IDS, DispatchKey, Kernel, Variant, ask_for_dispatch, export_name, swappable
from ..model.tuning import TunedArgs
from ..model.values import Scalar, parameter_name
from ..tracking.inputs import Observer
from . import keys
from .defaults import expanded
from .families.arguments import placed_parameters
from .families.columns import check_columns, check_respelt_file
from .families.declared import OF_THE_TARGET, Declaration, depends_on_target, reference_at
from .families.launches import check_types
from .families.names import (
    by_values,
    has_lookup,
    looked_up_names,
    name_variants,
    read_dispatch,
    variants_place,
    with_symbols,
)
from .families.variants import Assignment, Matrices, without_excluded
from .project import KernelEntry, Project, TargetEntry, items_of
from .text.nodes import Node, Problems, SourceFile, show

Declared = Mapping[tuple[str, str], Declaration]  # by kernel, and `variants` or `dispatch`
_OWN_ENDINGS = ("call", "last_error", "ready", "run_init", "own_init", "find", "fn", "variant", "variants", "origin")


class ResolvedKernel(NamedTuple):
    """A kernel with its keys and the nodes that they were read from, so that a problem can name its place."""

    model: Kernel
    key_node: Node
    spec: keys.KernelSpec
    node: Node
    warnings: Sequence[str] = ()
    row_types: Mapping[str, str] = {}  # as in `arg_types`, for the parameters of rows from Python
    settings: Mapping[str, Assignment] = {}  # by variant key: those of its winner, or of its first candidate
    tuned: TunedArgs | None = None

    @property
    def is_an_operator(self) -> bool:
        return self.spec.torch and self.model.has_lookup

    def place_of(self, key: str) -> Node:
        """Returns where a key is written, or the kernel's own line if it has its default."""
        return self.node.get(key) or self.key_node


def symbol_prefix(project: Project, target: TargetEntry) -> str:
    return project.symbol_prefix if target.spec.symbol_prefix is None else target.spec.symbol_prefix


def placeholders(target: TargetEntry) -> Assignment:
    values = {"target": target.name, "toolchain": target.spec.toolchain, "arch": target.spec.arch or ""}
    return {name: Scalar(text, text) for name, text in values.items()}


def resolve_kernels(
    project: Project,
    target: TargetEntry,
    observer: Observer,
    read_declared: Callable[[list[KernelEntry]], Declared] = lambda kernels: {},
) -> list[ResolvedKernel]:
    """A family whose Python could not be read has no variants."""
    written = project.kernels[target.scope or target.name]
    entries = [_for_target(entry, target, project.problems) for entry in written]
    declared, kernels = read_declared(entries), []
    for entry, rows in zip(entries, (each.node.get("variants_from") for each in written), strict=True):
        matrices = project.matrices_of(entry.node, observer)
        if matrices and (declaration := declared.get((entry.key, "variants"))):
            matrices.add_assignments(declaration.rows)
        if matrices and matrices.products and rows and depends_on_target(rows):
            axis = matrices.products[-1][0]
            if excess := project.count(entry.node, axis.size, axis.width):
                project.problems.add(rows, f"'{entry.key}' {excess}")
                project.problems.raise_if_any()
        if matrices and matrices.has_rows and entry.node.get("variants") and not entry.spec.dispatch_from:
            _widen(project, entry, matrices)
        kernels.append(_resolve(project, target, entry, matrices, declared))
    check_collisions(kernels, project.problems)
    return kernels


def _widen(project: Project, entry: KernelEntry, matrices: Matrices) -> None:
    before = matrices.size
    matrices.widen_rows(looked_up_names(entry.node))
    if excess := project.count(entry.node, max(0, matrices.size - before), matrices.width):
        project.problems.add(variants_place(entry.node), f"'{entry.key}' {excess}")
        project.problems.raise_if_any()


def _for_target(entry: KernelEntry, target: TargetEntry, problems: Problems) -> KernelEntry:
    named = {key: node for key in ("variants_from", "dispatch_from") if (node := entry.node.get(key))}
    if not named:
        return entry
    values, node = placeholders(target), entry.node.overlaid()
    for key, item in named.items():
        node.value[key] = expanded(item, lambda text: OF_THE_TARGET.sub(lambda match: values[match[1]].text, text))
    if entry.spec.dispatch_from and not reference_at(node.get("dispatch_from")):
        problems.add(node.at("dispatch_from"), "`dispatch_from` must be `file.py:NAME` or `module:NAME`")
    return entry._replace(node=node)


def check_unplanned(project: Project) -> None:
    """Once something is wrong, add what is wrong with the kernels that an error kept from being planned."""
    if not project.problems.found:
        return
    anywhere = Node(None, SourceFile(project.path, "", ""), 0, 0)
    stand_in = TargetEntry("target", keys.Target.model_validate({"toolchain": "toolchain", "arch": "arch"}), anywhere)
    for entry in project.rejected:
        _resolve(project, stand_in, entry, project.matrices_of(entry.node, project.observer), {})
    for name in project.scopes.keys() - project.targets.keys():
        for scope in project.scopes[name].values():
            resolve_kernels(project, stand_in._replace(name=name, scope=scope), project.observer)


def _resolve(
    project: Project, target: TargetEntry, entry: KernelEntry, matrices: Matrices | None, declared: Declared
) -> ResolvedKernel:
    spec, problems = entry.spec, project.problems
    variants, dispatch, known_problems = [Variant("", {})], [], len(problems.found)
    rows, fields = (declared.get((entry.key, kind)) for kind in ("variants", "dispatch"))
    if matrices is not None:
        is_unread = not rows and reference_at(entry.node.get("variants_from"))
        assignments = [] if is_unread or (spec.dispatch_from and not fields) else matrices.expand()
        if assignments and (exclude := entry.node.get("exclude")):
            assignments = without_excluded(assignments, exclude, problems)
        if (spec.variant_order or ("listed" if rows else "sorted")) == "sorted":
            assignments.sort(key=by_values)
        variants = name_variants(assignments, entry.node, placeholders(target), matrices)
        if not (spec.function or spec.source) and any("output" in variant.params for variant in variants):
            problems.add(variants_place(entry.node), "a script gets `--output` from the build; rename that parameter")
        if variants and has_lookup(entry.node):
            dispatch = read_dispatch(variants, entry.node, fields.rows if fields else None, problems)
    check_types(spec, entry.node, (each.params for each in variants), problems)
    identifier = entry.key.replace("-", "_")
    macro = f"{project.macro_prefix}_{identifier.upper()}"
    stem = symbol_prefix(project, target) + (spec.kernel_name or identifier)
    variants = [each._replace(stem=stem if matrices is None else f"{stem}_{each.key}") for each in variants]
    if spec.symbol is not None:
        context = placeholders(target) | {"kernel_name": Scalar(*[spec.kernel_name or identifier] * 2)}
        variants = with_symbols(variants, entry.node.at("symbol"), context, symbol_prefix(project, target), problems)
    kernel = Kernel(entry.key, stem, matrices is not None, variants, dispatch, spec.kernel_name or identifier)
    kernel = kernel._replace(entry_macro=spec.entry_macro or f"{macro}_ENTRY", find_macro=f"{macro}_FIND")
    kernel = kernel._replace(cmake_name=spec.cmake_name or entry.key, defines=dict(sorted(spec.defines.items())))
    kernel = kernel._replace(func_id=spec.func_id, core=spec.core, has_lookup=has_lookup(entry.node))
    row_types, warnings = dict(rows.arg_types) if rows else {}, []
    # One slip would often give each of these errors.
    matrices = matrices if kernel.has_lookup else None  # These checks protect a lookup's arguments and their order.
    if matrices and variants and len(problems.found) == known_problems:
        with_nulls = check_columns(variants, dispatch, matrices, spec, entry.node.get("variants"))
        row_types |= dict.fromkeys(with_nulls, AMONG_NUMBERS)
        for table in (each for each in matrices.written if each is not entry.node.get("variants") and not rows):
            check_respelt_file(table, spec, problems)
    if matrices and variants and len(problems.found) == known_problems:
        warnings = _about_key_order(entry, kernel, matrices)
        kernel = kernel._replace(unsure_order=_unsure_order(entry, dispatch, matrices))
    if variants:
        kernel = kernel._replace(
            read_from=_read_from(entry, kernel, problems), placed=placed_parameters(spec, variants)
        )
    return ResolvedKernel(kernel, entry.key_node, spec, entry.node, warnings, row_types)


def _about_key_order(entry: KernelEntry, kernel: Kernel, matrices: Matrices) -> list[str]:
    """Other symbols may surprise. They are no wrong result, since a program that uses the old ones does not link."""
    file, names = entry.node.get("variants_from"), list(kernel.variants[0].params)
    looked_up = [key.name for key in kernel.dispatch if key.name not in matrices.typed_names]
    if not file or reference_at(file) or entry.spec.variant_key or looked_up == [n for n in names if n in looked_up]:
        return []
    template = "_".join(f"{name}{{{name}}}" for name in names)
    cause = "this file's keys are not in the order of `dispatch`, as after a formatter, and symbols follow the file"
    return [show(file, f"{cause}. To keep them as they are now, give the kernel `variant_key: {template}`")]


def _unsure_order(entry: KernelEntry, dispatch: list[DispatchKey], matrices: Matrices) -> list[str]:
    """A formatter may sort a file's keys. A function can vouch for their order once it has been read."""
    file = entry.node.get("variants_from")
    if not file or reference_at(file) or entry.node.get("dispatch") or entry.spec.dispatch_from:
        return []
    unsure = swappable([key for key in dispatch if key.name not in matrices.typed_names])
    if unsure and not entry.spec.function:
        matrices.problems.add(file, ask_for_dispatch(entry.key, dispatch, unsure))
    return unsure


def _read_from(entry: KernelEntry, kernel: Kernel, problems: Problems) -> dict[str, str]:
    types = {key.name: key.type for key in kernel.dispatch}
    for written, reading in entry.spec.read_from.items():
        name, place = parameter_name(written), entry.node.at("read_from").key(written)
        wanted, kind = ("dtypes", str) if reading.endswith(".dtype") else ("whole numbers", int)
        if name not in types:
            problems.add(place, f"`read_from` names '{name}', by which no variant is chosen; {suggest(name, types)}")
        elif not all(type(variant.params[name].value) is kind for variant in kernel.variants):
            problems.add(place, f"'{name}' cannot be read from {reading}, since not all its values are {wanted}")
    return {parameter_name(name): reading for name, reading in entry.spec.read_from.items()}


def _exports(kernel: ResolvedKernel, problems: Problems) -> Iterator[tuple[str, Node]]:
    for function, node in zip(kernel.spec.exports, items_of(kernel.node.get("exports")), strict=False):
        if export_name(function) in _OWN_ENDINGS:
            problems.add(node, f"its symbol would end in _{export_name(function)}, as one of ours does; rename it")
        elif function.removeprefix("::") == kernel.spec.entry.removeprefix("::"):
            problems.add(node, f"'{function}' is the kernel's entry, which is exported anyway; remove it here")
        else:
            yield export_name(function), node


def check_collisions(kernels: list[ResolvedKernel], problems: Problems) -> None:
    owners: dict[tuple[str, str], tuple[ResolvedKernel, Node, object]] = {}

    def claim(kernel: ResolvedKernel, what: str, name: str, place: Node, fix: str, value: str | None = None) -> bool:
        other, other_place, other_value = owners.setdefault((what, name), (kernel, place, value))
        clashes = (other is not kernel or other_place is not place) and (value is None or value != other_value)
        if clashes:
            who = f"'{other.model.key}' ({other_place.place}) and '{kernel.model.key}' both have"
            problems.add(place, f"the kernels {who} the {what} {name}; {fix}", other_place)
        return not clashes

    for kernel in sorted(kernels, key=lambda kernel: (kernel.key_node.file.name, kernel.key_node.line)):
        named = kernel.place_of("kernel_name")
        if claim(kernel, "kernel_name", kernel.model.kernel_name, named, "give one another `kernel_name`"):
            for variant in kernel.model.variants:
                if not claim(kernel, "symbol", variant.symbol, named, "change a `kernel_name`"):
                    break
            for export, place in _exports(kernel, problems):
                symbols = (f"{variant.stem}_{export}" for variant in kernel.model.variants)
                all(claim(kernel, "symbol", symbol, place, "rename the function or a kernel") for symbol in symbols)
        claim(
            kernel, "macro", kernel.model.entry_macro, kernel.place_of("entry_macro"), "give one another `entry_macro`"
        )
        if kernel.model.family:
            claim(kernel, "macro", kernel.model.find_macro, kernel.node.key("variants"), "rename one")
        claim(
            kernel,
            "cmake_name",
            kernel.model.cmake_name,
            kernel.place_of("cmake_name"),
            "give one another `cmake_name`",
        )
        for name, value in kernel.spec.defines.items():
            claim(kernel, "macro", name, kernel.node.at("defines").key(name), "wrappers can see only one value", value)
        if kernel.spec.func_id is not None:
            if kernel.spec.func_id not in FUNC_IDS:
                message = f"`func_id` is {kernel.spec.func_id}, but must be from 0 to {FUNC_IDS[-1]}"
                problems.add(kernel.place_of("func_id"), message)
            claim(kernel, "func_id", str(kernel.spec.func_id), kernel.place_of("func_id"), "give one another id")
