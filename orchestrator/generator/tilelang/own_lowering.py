"""Keeps the IR of a generator that calls TileLang's `lower` by itself, for `orchestrate show --ir`."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

from .. import notices
from ..import_watcher import imports
from . import lowering

_HOMES = ("tilelang", "tilelang.engine", "tilelang.engine.lower")
on_lower: Callable[[], None] = lambda: None  # noqa: E731


def install() -> None:
    imports.after("tilelang", _watch)


def ir() -> str:
    return lowering.last_ir or "\n\n".join(notices.ir)


def _watch(tilelang: Any) -> None:
    original = getattr(getattr(tilelang, "engine", None), "lower", None)
    if not callable(original):
        return

    @functools.wraps(original)
    def lower(*arguments: Any, **keywords: Any) -> Any:
        on_lower()
        if not lowering.last_ir:
            with contextlib.suppress(Exception):  # lowering itself says what is wrong with its argument
                notices.ir.append(next(iter([*arguments, *keywords.values()])).script())
        return original(*arguments, **keywords)

    for module in filter(None, map(sys.modules.get, _HOMES)):
        if vars(module).get("lower") is original:
            vars(module)["lower"] = lower
