"""A tensor's sizes and strides as lowering gives them: numbers, names, and expressions over names."""

import operator
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

_OPERATORS: dict[str, Callable[..., int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "LShift": operator.lshift,
    "RShift": operator.rshift,
    "min": min,
    "max": max,
    "ceildiv": lambda a, b: -(-a // b),
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
}


def evaluate(extent: int | str, sizes: Mapping[str, int]) -> int | None:
    """None if it has a name that nothing gives a value, or an operation that we do not know."""
    if isinstance(extent, int):
        return extent
    if extent.isidentifier():
        return sizes.get(extent)
    try:
        return _value(_parse(extent), sizes)
    except (KeyError, SyntaxError, TypeError, ZeroDivisionError):
        return None


def solve(extent: str, name: str, size: int, sizes: Mapping[str, int]) -> int | None:
    """The one value of `name` at which an extent such as `rows * 2 + 1` is `size`."""
    at = [evaluate(extent, {**sizes, name: value}) for value in (0, 1, 1 << 20)]
    if at[0] is None or at[1] is None or at[1] == at[0] or at[2] != at[0] + (at[1] - at[0] << 20):
        return None
    return max((size - at[0]) // (at[1] - at[0]), 0)


@cache
def _parse(text: str) -> Any:
    import ast

    return ast.parse(text, mode="eval").body


def _value(node: Any, sizes: Mapping[str, int]) -> int:
    kind = type(node).__name__
    if kind == "Constant":
        return operator.index(node.value)
    if kind == "Name":
        return sizes[node.id]
    if kind == "BinOp":
        return _OPERATORS[type(node.op).__name__](_value(node.left, sizes), _value(node.right, sizes))
    if kind != "Call":
        raise KeyError(kind)
    function = getattr(node.func, "attr", "")
    if function == "Cast":
        return _value(node.args[-1], sizes)
    return _OPERATORS[function](*(_value(argument, sizes) for argument in node.args))
