"""Writes a program's arguments as the values of a row. ../conversion.py turns those back into what they were."""

from __future__ import annotations

import math
import sys
from enum import Enum
from typing import Any

from ....contract.values import CLASS

_MOST_ITEMS = 256
_LANGUAGE = "tilelang.language"


def spelt(value: Any, annotation: object = "") -> Any:
    """Raises TypeError for a value that no row can hold."""
    kind = type(value)
    if value is None or kind in (bool, str) or (kind is int and abs(value) < 2**63):
        return value
    if kind is float and math.isfinite(value):
        return value
    if kind in (tuple, list) and len(value) <= _MOST_ITEMS:
        return [spelt(each, annotation) for each in value]
    if kind is dict and len(value) <= _MOST_ITEMS and all(type(name) is str for name in value):
        return {name: spelt(each) for name, each in value.items()}
    if kind.__name__ == "dtype" and kind.__module__ == "torch":
        return str(value)
    if kind.__name__ in ("dtype", "DataType") and kind.__module__.startswith(("tvm", "tilelang")):
        name = "".join(str(value))
        is_text = "str" in str(annotation) or not hasattr(sys.modules[_LANGUAGE], name)
        return name if is_text else f"T.{name}"
    if kind.__module__ == "numpy" and getattr(value, "shape", None) == ():
        return spelt(value.item())
    if kind.__name__ in ("Var", "SizeVar"):
        return {CLASS: f"{_LANGUAGE}:dynamic", "name": str(value.name), "dtype": "".join(str(value.dtype))}
    if kind.__module__ != "__main__" and "<locals>" not in kind.__qualname__ and (fields := _fields(value)) is not None:
        return {CLASS: f"{kind.__module__}:{kind.__qualname__}", **fields}
    raise TypeError(f"no row can hold a {kind.__name__}")


def _fields(value: Any) -> dict[str, Any] | None:
    """Returns the keywords with which its class would make it again."""
    if isinstance(value, Enum):
        return {"value": spelt(value.value)}
    if hasattr(type(value), "__dataclass_fields__"):
        import dataclasses

        return {f.name: spelt(getattr(value, f.name), f.type) for f in dataclasses.fields(value) if f.init}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return {name: spelt(each) for name, each in value._asdict().items()}
    return None
