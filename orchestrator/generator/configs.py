"""An autotuner's config as a plan holds it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def plain(value: Any) -> Any:
    """Returns a value that JSON can hold, and that is the same in every process."""
    if type(value) in (str, int, bool, type(None)) or (type(value) is float and value - value == 0):
        return value
    if isinstance(value, Mapping):
        return {str(getattr(name, "value", name)): plain(each) for name, each in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(plain, value))
    if hasattr(type(value), "__members__"):  # an enum's `str` differs between versions of Python
        return f"{type(value).__name__}.{value.name}"
    return getattr(value, "__qualname__", None) or "".join(str(value)).partition(" at 0x")[0]
