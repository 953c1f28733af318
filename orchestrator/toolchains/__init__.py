"""One file for each toolchain. Nothing outside this folder knows one by name."""

from __future__ import annotations

from abc import ABCMeta
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .base import Toolchain


@cache
def all_toolchains() -> dict[str, type[Toolchain]]:
    """Every class in this folder that has a `name`, so that a new accelerator is one new file."""
    import pkgutil
    from importlib import import_module

    from .base import Toolchain

    modules = [import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    # Not by isinstance(value, type), which in Python 3.10 also holds for an alias such as dict[str, Any].
    classes = (value for module in modules for value in vars(module).values() if type(value) is ABCMeta)
    return {kind.name: kind for kind in classes if issubclass(kind, Toolchain) and "name" in vars(kind)}
