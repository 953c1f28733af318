"""Refuses the odd value in a family's column, such as 64.0, "64" or null among whole numbers.

Such a value would change its variant's symbol and the type of the lookup's argument. It is not mended, since nobody
knows what was meant.
"""

from collections import Counter
from collections.abc import Iterator

from ...model.kernel import DispatchKey, Variant
from ...model.values import Scalar, parameter_name, scalar_of
from ..keys import KernelSpec
from ..text.nodes import Node, Problems, plain
from .variants import Matrices

_WHOLE, _FLOAT, _NUMBER, _TEXT, _NULL = "whole numbers", "floats", "numbers", "text", "null"
_KINDS = {int: _WHOLE, float: _FLOAT, bool: "booleans", str: _TEXT, type(None): _NULL}
_PRECEDENCE = [_NULL, _TEXT, "lists", "booleans", _FLOAT, _NUMBER, _WHOLE]  # where two are as common


def check_columns(
    variants: list[Variant], dispatch: list[DispatchKey], matrices: Matrices, spec: KernelSpec, typed: Node | None
) -> list[str]:
    """Returns the columns that have nulls for the function to judge. `typed` is the kernel's `variants`."""
    looked_up, written = {key.name: key.type for key in dispatch}, matrices.written
    with_nulls = []
    for name in dict.fromkeys(name for variant in variants for name in variant.params):
        having = [variant for variant in variants if name in variant.params]
        values = [variant.params[name].value for variant in having]
        kinds = [_KINDS.get(type(value), "lists") for value in values]
        if len(set(kinds)) == 1 or spec.arg_types.get(name) == "any":
            continue
        if any(isinstance(value, float) and not value.is_integer() for value in values):  # as in 0.5, 1, 2
            kinds = [_NUMBER if kind in (_WHOLE, _FLOAT) else kind for kind in kinds]
        counts = Counter(kinds)
        usual = max(counts.keys() - {_NULL}, key=lambda kind: (counts[kind], _PRECEDENCE.index(kind)))
        has_quoted = any(isinstance(value, str) and type(scalar_of(value).value) in (int, float) for value in values)
        if usual in (_TEXT, "lists") and not has_quoted:
            continue  # The lookup takes a text, whatever else the column holds.
        with_nulls += [name] * bool(spec.function and _NULL in kinds)
        allowed = (usual, _NULL) if spec.function else (usual,)
        odd = [variant for variant, kind in zip(having, kinds, strict=True) if kind not in allowed]
        for variant in odd:
            scalar = variant.params[name]
            root, node = next(((r, n) for r in written for n in _nodes_of(r, name, scalar)), (written[0], written[0]))
            is_word = scalar.value is None or (isinstance(scalar.value, str) and scalar_of(scalar.value) == scalar)
            if is_word and name not in looked_up and root is typed:
                continue  # as in `stages: [auto, 2]`, typed by hand and of no effect on the lookup
            others = f" (and {len(odd) - 1} more)" if len(odd) > 1 else ""
            effect = f", and the lookup would take '{name}' as {looked_up[name]}" if name in looked_up else ""
            what = f'the text "{scalar.text[:60]}"' if isinstance(scalar.value, str) else scalar.text[:60] or "null"
            matrices.problems.add(
                node,
                f"'{name}' is {what} here{others}, where its other values are {usual}. So this variant's key would "
                f"be '{variant.key}'{effect}. Write the value as the others are, or remove its row. If it is meant, "
                f"give the kernel `arg_types: {{{name}: any}}`",
            )
            break
    return with_nulls


def check_respelt_file(rows: Node, spec: KernelSpec, problems: Problems) -> None:
    """A spreadsheet or a data frame writes every whole number as 64.0 or as "64", so that none is the odd one."""
    cells = [(parameter_name(name), cell) for row in rows.value if row.keys for name, cell in row.value.items()]
    columns: dict[str, list[Node]] = {}
    for name, cell in (each for each in cells if isinstance(each[1].value, Scalar)):
        columns.setdefault(name, []).append(cell)
    types = {type(cell.value.value) for column in columns.values() for cell in column}
    for name, column in columns.items() if int not in types else ():
        values = [cell.value.value for cell in column]
        have_a_point = all(type(value) is float and value.is_integer() for value in values)
        are_quoted = float not in types and all(type(v) is str and type(scalar_of(v).value) is int for v in values)
        if (have_a_point or are_quoted) and not name.startswith("x_") and spec.arg_types.get(name) != "any":
            how = "with a point" if have_a_point else "in quotes"
            problems.add(
                column[0],
                f"'{name}' has whole numbers {how}, and this file has none without, as a spreadsheet may save it. That "
                "changes symbols and the lookup's type. Write them plainly, or give the kernel "
                f"`arg_types: {{{name}: any}}`",
            )
            return


def _nodes_of(node: Node, name: str, scalar: Scalar, is_named: bool = False) -> Iterator[Node]:
    if isinstance(node.value, Scalar):
        if is_named and node.value is scalar:
            yield node
    elif isinstance(node.value, dict):
        for key, item in node.value.items():
            yield from _nodes_of(item, name, scalar, parameter_name(key) == name)
    elif is_named and isinstance(scalar.value, list) and plain(node.data()) == scalar.value:
        yield node
    else:
        for item in node.value:
            yield from _nodes_of(item, name, scalar, is_named)
