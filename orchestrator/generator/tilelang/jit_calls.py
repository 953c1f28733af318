"""Counts a recorded program's calls of the manifest's `@tilelang.jit` functions, as rows that would build the same."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import os
import re
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from ...base.spool import UNCLEAR, VARIABLE, record
from ...contract.values import plain

WATCH_LIST = "watched.json"  # in the spool's folder
_WHOLE_PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w-]*)\}")
_inside = threading.local()
_being_tuned: list[Any] = []


class Watched(NamedTuple):
    """A kernel of the manifest, for one target."""

    kernel: str
    script: str
    module: str
    function: str
    arguments: list[Any] | dict[str, Any]  # its `codegen_args`
    ignored: list[str]  # arguments that are tuned or dynamic


def watch(tilelang: ModuleType) -> None:
    try:
        with open(os.path.join(os.environ.get(VARIABLE, "/nowhere"), WATCH_LIST), "rb") as file:
            watched = [Watched(*each) for each in json.load(file)]
    except OSError:  # the recording is over
        return
    jit, tuner = (sys.modules.get(f"tilelang.{name}") for name in ("jit", "autotuner.tuner"))
    if not hasattr(jit, "JITImpl"):
        print(f"warning: orchestrate record cannot see the JIT's calls in {tilelang.__file__}", file=sys.stderr)
    for owner in (getattr(jit, "JITImpl", None), getattr(tuner, "AutoTuneImpl", None)):
        for method in ("__call__", "compile"):
            if owner and method in vars(owner):
                setattr(owner, method, _counting(vars(owner)[method], watched))


def _counting(method: Callable[..., Any], watched: list[Watched]) -> Callable[..., Any]:
    @functools.wraps(method)
    def counted(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        jit = getattr(self, "jit_impl", self)
        function = getattr(jit.func, "orig_func", jit.func)
        if "_recorded_as" not in vars(function):
            function._recorded_as = [each for each in watched if _names(each, function)]
        outer = getattr(_inside, "function", None)
        # The autotuner tries its configs in threads of its own.
        is_trial = jit is self and function in _being_tuned
        if not function._recorded_as or outer is function or is_trial:
            return method(self, *arguments, **keywords)
        _inside.function = function
        _being_tuned.extend([function] * (jit is not self))
        try:
            return method(self, *arguments, **keywords)
        finally:
            _inside.function = outer
            if jit is not self:
                _being_tuned.remove(function)
            with contextlib.suppress(TypeError):  # the call has raised the same
                _count(self, jit, function, arguments, keywords)

    return counted


def _names(watched: Watched, function: Any) -> bool:
    if not hasattr(function, "__code__") or function.__qualname__ != watched.function:
        return False
    if watched.script:
        return bool(os.path.realpath(function.__code__.co_filename) == watched.script)
    main = getattr(function.__globals__.get("__spec__"), "name", None)  # under `python -m`
    return watched.module in (function.__module__, main) or function.__module__.startswith(f"{watched.module}.")


def _count(called: Any, jit: Any, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    parameters = jit.signature.parameters
    keywords = {name: value for name, value in keywords.items() if not name.startswith("__")}
    given = {**dict(zip(parameters, arguments)), **keywords}
    defaults = {name: each.default for name, each in parameters.items() if each.default is not inspect.Parameter.empty}
    left_out = set(getattr(jit.func, "tensor_args", ()))
    if called is not jit:
        configs = called.configs(*arguments, **keywords) if callable(called.configs) else called.configs
        left_out |= {name for config in configs for name in config if name not in given}
    values = {**defaults, **given, **_sizes(jit.func, given)}
    values = {name: values[name] for name in [*parameters, *values] if name in values and name not in left_out}
    rows = {
        (each.kernel, repr(row)): row
        for each in function._recorded_as
        if (row := _row(each, parameters, values, defaults))
    }
    for (kernel, _), found in rows.items():
        record(kernel, *found)
    if not rows:
        shown = ", ".join(f"{name}={value!r:.40}" for name, value in values.items())
        record(function._recorded_as[0].kernel, {UNCLEAR: f"{function.__name__}({shown}), against its `codegen_args`"})


def _sizes(func: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Returns an eager-style kernel's `T.const` sizes, as its JIT has read them from the tensors."""
    templates = [each for each in getattr(func, "p1_cache", {}).values() if each.matcher]
    with contextlib.suppress(TypeError, KeyError):
        templates = [func.p1_cache[func._parse_phase1_key(**given)[0]]] if templates else []
    for template in templates[-1:]:
        with contextlib.suppress(ValueError, IndexError, AttributeError):
            return dict(zip((size.orig_name for size in template.matcher), template._parse_phase2_key(**given)))
    return {}


def _row(
    watched: Watched, parameters: Any, values: dict[str, Any], defaults: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """Returns the row and the defaults of its parameters.

    Returns None if the manifest gives the function another value than this call.
    """
    fixed = watched.arguments if isinstance(watched.arguments, dict) else dict(zip(parameters, watched.arguments))
    row, usual = {}, {}
    for name, value in values.items():
        placed = _WHOLE_PLACEHOLDER.fullmatch(fixed[name]) if isinstance(fixed.get(name), str) else None
        key = placed[1].replace("-", "_") if placed else name
        if key in watched.ignored:
            continue
        try:
            written = plain(value)
        except TypeError:
            if name in defaults and value is defaults[name]:
                continue
            return {UNCLEAR: f"{watched.function}({name}={value!r:.80}), which no manifest can say"}, {}
        if name in fixed and not placed:
            if written != fixed[name]:
                return None
            continue
        row[key] = written
        with contextlib.suppress(KeyError, TypeError):
            usual.update({} if placed else {key: plain(defaults[name])})
    return row, usual
