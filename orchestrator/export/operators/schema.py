"""An operator's schemas, in PyTorch's notation."""

import math
import re

from .description import Key, Operator

_TYPES = {"tensor": "Tensor", "integer": "SymInt", "boolean": "bool", "text": "str", "dtype": "ScalarType"}


def schemas(operator: Operator) -> dict[str, str]:
    """By name: the operator; its twin without autograd, for calls that need none; and the one behind `supports`."""
    name, returns = operator.name, ", ".join(["Tensor"] * operator.results)
    returns = returns if operator.results == 1 else f"({returns})"
    plain = [f"{_TYPES.get(each.kind, 'float')} {each.name}" for each in operator.arguments]
    marked = [
        f"Tensor(a{each.argument}!) {each.name}" if each.is_written else text
        for each, text in zip(operator.arguments, plain, strict=True)
    ]
    keywords = [f"{_TYPES.get(key.kind, 'float')} {key.spelling}" for key in operator.keywords]
    with_defaults = [text + _default(key) for key, text in zip(operator.keywords, keywords, strict=True)]
    forms = {
        name: ([*marked, *["*"] * bool(keywords), *with_defaults], returns),
        f"_run_{name}": ([*marked, *keywords], returns),
        f"_supports_{name}": ([*plain, *keywords], "Tensor"),
    }
    return {name: f"{name}({', '.join(arguments)}) -> {result}" for name, (arguments, result) in forms.items()}


def has_default(key: Key) -> bool:
    """Where there is a choice, only the caller knows. A rounded one says how large the call is."""
    return len(key.values) == 1 and key.mode == "exact"


def _default(key: Key) -> str:
    value = key.values[0]
    if not has_default(key) or key.kind == "dtype" or (key.kind == "real" and not math.isfinite(value)):
        return ""
    if key.kind == "text":
        return f'="{value}"' if re.fullmatch(r"[\w .-]*", value, re.ASCII) else ""
    return f"={bool(value) if key.kind == 'boolean' else value!r}"
