"""Gives names to a call's positional arguments, where a kernel takes them in more than one order."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .checks import Refusal


class Order(NamedTuple):
    positional: tuple[str, ...]
    required: tuple[str, ...]


def bind(
    orders: Sequence[Order],
    arguments: Sequence[Any],
    named: Mapping[str, Any],
    suits: Callable[[str, Any], bool],
    usual: Order,
    usage: str,
) -> dict[str, Any]:
    """Returns the arguments by name, in the order of the call. The first order in which each value `suits` wins.

    If there is none, the call is taken in the `usual` order, so that a later check or this one can say what is wrong.
    """
    complete = [each for each in orders if not _fault(each, arguments, named, usage)]
    chosen = next((each for each in complete if all(map(suits, each.positional, arguments))), None)
    chosen = chosen or (complete[0] if complete and usual not in complete else usual)
    if fault := _fault(chosen, arguments, named, usage):
        raise Refusal(fault)
    return {**dict(zip(chosen.positional, arguments, strict=False)), **named}


def in_either_order(function: Callable[..., Any], order: Sequence[str], moved: Sequence[int]) -> Callable[..., Any]:
    """Returns a function that also takes its arguments in that order. torch.compile can trace it.

    `moved` has the places in `order` of the arguments that the function takes earlier. None of them has a default, so
    a call is in that order if it then gives them all, or has more positional arguments than the function takes.
    """
    most = function.__code__.co_argcount

    def either(*arguments: Any, **named: Any) -> Any:
        gives_all = all(at < len(arguments) or order[at] in named for at in moved)
        if len(arguments) <= len(order) and (gives_all or len(arguments) > most):
            return function(**dict(zip(order, arguments, strict=False)), **named)
        return function(*arguments, **named)

    either.__name__, either.__doc__ = function.__name__, function.__doc__
    return either


def _fault(order: Order, arguments: Sequence[Any], named: Mapping[str, Any], usage: str) -> str:
    if len(arguments) > len(order.positional):
        return f"{usage}, but got {len(arguments)}"
    by_position = order.positional[: len(arguments)]
    for name in (name for name in by_position if name in named):
        return f"'{name}' is given twice"
    missing = [f"'{name}'" for name in order.required if name not in by_position and name not in named]
    return f"{' and '.join(missing)} must be given: {usage}" if missing else ""
