"""Runs a decorator's Python on arguments whose values only a call will have, and gives its answer as an expression.

Heuristics and pruning rules are ordinary functions of a launch's arguments. The entry has to ask the same in C.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

_MOST_PATHS, _LONGEST_TEXT = 64, 20_000
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "floordiv": "//", "mod": "%", "lshift": "<<", "rshift": ">>"}
_ARITHMETIC |= {"and": "&", "or": "|", "xor": "^"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_decisions: dict[str, bool] = {}  # The path that is being followed takes each of these conditions so.


class Unknowable(BaseException):
    """Says what the function did that no expression can stand for. A library's `except Exception` must not catch it."""


class Path(NamedTuple):
    conditions: list[str]
    result: Any


class Opaque:
    """Stands for a run-time argument of which only this is known: it is not None."""

    def __init__(self, text: str, kind: type) -> None:
        vars(self).update(text=text, _kind=kind)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """This is what `isinstance` sees."""
        return self._kind  # type: ignore[no-any-return]

    def refuse(self, *_: Any) -> NoReturn:
        raise Unknowable(f"it computes with '{self.text[:80]}' in a way that a C entry cannot follow")

    def __getattr__(self, name: str) -> Any:
        fix = "; give its shape in `shapes`" if name in ("shape", "size", "ndim") else ""
        raise Unknowable(f"it uses {self.text[:80]}.{name}{fix}")

    __bool__ = __index__ = __float__ = __hash__ = __str__ = __format__ = __getitem__ = __setitem__ = refuse


class Number(Opaque):
    """Stands for a whole number that is known at run time. Its text is a size expression."""

    def __init__(self, text: str, kind: type = int) -> None:
        super().__init__(text, kind)
        if len(text) > _LONGEST_TEXT:
            self.refuse()

    def __bool__(self) -> bool:  # type: ignore[override]
        return _decisions.setdefault(self.text, True)

    def __neg__(self) -> Number:
        return Number(f"(-{self.text})")


def _operation(sign: str, is_reflected: bool) -> Callable[[Number, Any], Any]:
    def operate(own: Number, other: Any) -> Any:
        if not isinstance(other, int):
            return NotImplemented if other is None or isinstance(other, str) else own.refuse()
        stays_true_or_false = sign in "&|^" and isinstance(own, bool) and isinstance(other, bool)
        texts = [own.text, text_of(other)][:: -1 if is_reflected else 1]
        return Number(
            f"({f' {sign} '.join(texts)})", bool if sign in _COMPARISONS.values() or stays_true_or_false else int
        )

    return operate


for _name in [*_ARITHMETIC, "truediv", "pow", *_COMPARISONS]:
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(Opaque, _method, Opaque.refuse)
        if _sign := _ARITHMETIC.get(_name) or _COMPARISONS.get(_name):
            setattr(Number, _method, _operation(_sign, _method != f"__{_name}__"))


def text_of(number: Any) -> str:
    return number.text if type(number) is Number else f"({int(number)})"


def tensor(name: str, dtype: str, shape: Sequence[Any] | None) -> Opaque:
    """Returns what stands for a tensor. Its dtype is known, and its sizes are if `shapes` has them."""
    torch = sys.modules.get("torch")
    made = Opaque(name, torch.Tensor if torch else object)
    item_size = int(bits[0]) // 8 if (bits := re.search(r"\d+", dtype)) else 1
    vars(made).update({"dtype": getattr(torch, dtype)} if torch else {}, element_size=lambda: item_size)
    if shape is not None:
        sizes = tuple(shape)
        vars(made).update(shape=sizes, ndim=len(sizes), size=lambda axis=slice(None): sizes[axis])
    return made


def paths_through(function: Callable[[], Any]) -> list[Path]:
    """Runs the function once for each way in which its branches on run-time values can go. Raises Unknowable."""
    paths, pending = [], [dict[str, bool]()]
    for decided in pending:
        if len(pending) > _MOST_PATHS:
            raise Unknowable("it has too many branches on run-time values")
        _decisions.clear()
        _decisions.update(decided)
        result, taken = function(), list(_decisions.items())
        paths.append(Path([text if is_so else f"(not {text})" for text, is_so in taken], result))
        pending += [{**dict(taken[:at]), taken[at][0]: False} for at in range(len(decided), len(taken))]
    return paths


def condition_for(paths: list[Path], value: Any) -> str | bool:
    """Returns when the function gives that value: always, never, or as a size expression says."""
    ways = []
    for conditions, result in paths:
        if type(result) is Number and isinstance(value, int):
            ways.append([*conditions, f"({result.text} == {int(value)})"])
        elif result == value:
            ways.append(conditions)
    if len(ways) == len(paths) and not any(type(each.result) is Number for each in paths):
        return True
    return " or ".join(f"({' and '.join(each)})" for each in ways) or False
