"""Finds the calls of Python functions that made a kernel, from the JIT's objects and from the program's stack."""

from __future__ import annotations

import contextlib
import inspect
import linecache
import os
import sys
from collections.abc import Collection, Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ....tracking.inputs import is_installed
from ...tracing.callers import OURS, is_pythons
from ..function_parameters import python_function
from .seen import Call
from .spelling import spelt


class Maker(NamedTuple):
    """A call that was on the stack as a kernel was defined. Its frame is not kept, since that holds tensors."""

    call: Call
    frame: tuple[int, CodeType] | None  # If it is there, the call is a factory only once it has returned.


def users_frames() -> Iterator[FrameType]:
    """Yields the innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if not (is_pythons(frame) or frame.f_code.co_filename.startswith(OURS) or package in ("tilelang", "tvm")):
            yield frame
        frame = frame.f_back


def makers_on_stack(watched: Collection[str]) -> list[Maker]:
    """Returns the innermost call, and those of the manifest's functions."""
    makers = []
    for depth, frame in enumerate(users_frames()):
        code = frame.f_code
        if (not depth or code.co_name in watched) and (found := _function_running(frame)):
            parameters, values = inspect.signature(found[1]).parameters, frame.f_locals
            given = {name: values[name] for name in parameters if name in values and name not in ("self", "cls")}
            given = {name: each for name, each in given.items() if each is not parameters[name].default}
            call = _describe(found[1], found[0], given)
            call = call._replace(is_factory=call.is_factory and not depth and found[0] == code.co_name)
            is_returning = linecache.getline(code.co_filename, frame.f_lineno).lstrip().startswith("return ")
            makers.append(Maker(call, None if is_returning else (id(frame), code)))
    return makers


def settled(makers: list[Maker]) -> list[Call]:
    """A function that is still running when its kernel is compiled does more than make it, as `main` does."""
    running = set()
    for top in sys._current_frames().values():
        frame: FrameType | None = top
        while frame is not None:
            running.add((id(frame), frame.f_code))
            frame = frame.f_back
    return [call._replace(is_factory=call.is_factory and place not in running) for call, place in makers]


def _function_running(frame: FrameType) -> tuple[str, Any] | None:
    """Returns the name under which its module has the frame's function, and that function."""
    name = frame.f_code.co_name
    owner = frame.f_locals.get("cls") or type(frame.f_locals.get("self"))
    for dotted in [name, f"{getattr(owner, '__name__', '')}.{name}", getattr(frame.f_code, "co_qualname", name)]:
        first, *rest = dotted.split(".")
        found = frame.f_globals.get(first)
        for part in rest:
            found = inspect.getattr_static(found, part, None)
        function = python_function(getattr(found, "__func__", found))
        if getattr(function, "__code__", None) is frame.f_code:
            return dotted, function
    return None


def call_of_jit(jit: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Call | None:
    """Returns None for a JIT function that is defined inside another."""
    function, parameters = python_function(jit), jit.signature.parameters
    if "<locals>" in getattr(function, "__qualname__", "<locals>"):
        return None
    given = {**dict(zip(parameters, arguments)), **keywords}
    given |= _constant_sizes(jit.func, given)
    tensors = getattr(jit.func, "tensor_args", ())
    call = _describe(function, function.__qualname__, {k: v for k, v in given.items() if k not in tensors})
    return call._replace(defaults={name: each for name, each in call.defaults.items() if name not in tensors})


def _constant_sizes(func: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Returns an eager-style kernel's `T.const` sizes, as its JIT has read them from the tensors."""
    with contextlib.suppress(TypeError, KeyError, ValueError, IndexError, AttributeError):
        template = func.p1_cache[func._parse_phase1_key(**given)[0]]
        return dict(sorted(zip((size.orig_name for size in template.matcher), template._parse_phase2_key(**given))))
    return {}


def _describe(function: Any, name: str, given: dict[str, Any]) -> Call:
    parameters, unwritten = inspect.signature(function).parameters, ""
    for key in [key for key in given if key in parameters and parameters[key].kind is inspect.Parameter.VAR_KEYWORD]:
        given = {**{other: each for other, each in given.items() if other != key}, **given[key]}
    arguments, defaults = {}, {}
    for key in [*parameters, *(key for key in given if key not in parameters)]:
        parameter = parameters.get(key) or inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY)
        with contextlib.suppress(TypeError):
            defaults[key] = spelt(parameter.default, parameter.annotation)
        try:
            arguments.update({key: spelt(given[key], parameter.annotation)} if key in given else {})
        except (TypeError, RecursionError):
            if given[key] is not parameter.default:
                unwritten = unwritten or f"{name}({key}=<a {type(given[key]).__name__}>)"
    file = os.path.realpath(function.__code__.co_filename)
    # Under `python -m`, the manifest knows the program's module by its real name.
    module = getattr(function.__globals__.get("__spec__"), "name", None) or function.__module__
    levels = module.count(".") + 1 + file.endswith("/__init__.py")
    root = "" if is_installed(file) else os.path.normpath(os.path.join(file, *[".."] * levels))
    can_be_imported = function.__module__ != "__main__"  # Importing the program itself might run it.
    return Call(module, name, file, root, list(parameters), arguments, defaults, unwritten, can_be_imported, [])
