"""Describes the Python that made a kernel: its parameters in order, their defaults, and the tensors that show them.

The result is a `Function` of model/signature.py, as JSON.
"""

from __future__ import annotations

import functools
import inspect
import json
import re
import sys
from collections.abc import Mapping
from typing import Any

from ...contract.values import plain
from .shown_parameters import Reader


def describe_function(kernel: Any, python: Any, given: Mapping[str, Any], is_eager: bool) -> dict[str, Any]:
    """`given` has the values with which the function `python` was called to make `kernel`, less its defaults."""
    parameters = inspect.signature(python).parameters
    named = {
        name: each for name, each in parameters.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }
    defaults = {name: each.default for name, each in named.items() if each.default is not each.empty}
    run_time = _names_of(kernel) if is_eager else []
    values = {name: value for name, value in {**defaults, **given}.items() if name not in run_time}
    reader = Reader(_name_of(kernel), {name: each for name, each in values.items() if _as_json(each)}, python_function)
    reader.read_function(python, list(values))
    shown = _by_position(kernel, reader)
    # An eager-style function's T.const sizes are in no signature, so they go in the order of its tensors.
    further = sorted(values.keys() - named.keys(), key=lambda name: (shown.get(name, [[len(kernel.params)]]), name))
    described = [
        {
            "name": name,
            "value": _as_json(values[name]) if name in values else None,
            "default": _as_json(defaults[name]) if name in defaults else None,
            "is_keyword_only": name not in named or named[name].kind is inspect.Parameter.KEYWORD_ONLY,
            "is_real": name in named and bool(re.search(r"\bfloat\b", str(named[name].annotation))),
            "shown": shown.get(name, []),
        }
        for name in [*named, *further]
    ]
    return {"style": "eager" if is_eager else "lazy", "parameters": described}


def describe_script(kernel: Any) -> dict[str, Any]:
    """Of a script's options, only those are known that are a size or a dtype."""
    reader = Reader(_name_of(kernel), {}, python_function)
    reader.read_script(sys.modules["__main__"])
    shown = _by_position(kernel, reader)
    return {"style": "none", "parameters": [{"name": name, "shown": places} for name, places in shown.items()]}


def python_function(function: Any) -> Any:
    """Returns the plain function inside TileLang's decorators and those that use `functools.wraps`."""
    while not isinstance(function, functools.partial):
        names = ("jit_impl", "orig_func", "func") if type(function).__module__.startswith("tilelang") else ()
        inner = (inspect.getattr_static(function, name, None) for name in (*names, "__wrapped__"))
        if (found := next((each for each in inner if each is not None), None)) is None:
            break
        function = found
    return function


def scalar_defaults(function: Any) -> dict[str, Any]:
    """Returns those of a Python function's defaults that a scalar of the entry could have."""
    parameters = inspect.signature(function).parameters if callable(function) else {}
    return {name: each.default for name, each in parameters.items() if isinstance(each.default, (int, float))}


def _as_json(value: Any) -> str | None:
    try:
        return json.dumps(plain(value))
    except (TypeError, RecursionError):  # A call cannot pass such a value.
        return None


def _name_of(kernel: Any) -> str:
    return str(kernel.attrs["global_symbol"])


def _names_of(kernel: Any) -> list[str]:
    return [str((kernel.buffer_map[each] if each in kernel.buffer_map else each).name) for each in kernel.params]


def _by_position(kernel: Any, reader: Reader) -> dict[str, list[list[int]]]:
    names = _names_of(kernel)
    found = reader.places().items()
    return {name: sorted([names.index(tensor), axis] for tensor, axis in at if tensor in names) for name, at in found}
