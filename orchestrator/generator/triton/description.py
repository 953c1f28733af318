"""What the build's other steps learn of a Triton kernel's entry: its tensors, and its function's parameters."""

from __future__ import annotations

import json
from typing import Any

from ...base.errors import KeyedError
from ..configs import plain
from ..protocol import DTYPE_AXIS
from .arguments import Arguments, names_in
from .types import ANY, NONE
from .writes import Use


def describe(arguments: Arguments, cases: list[dict[str, Any]], uses: dict[str, Use]) -> dict[str, Any]:
    """Returns part of a `Metadata` of steps/compile/metadata.py. `cases` has the values of each compiled form."""
    constants = {
        name: value
        for name, value in cases[0].items()
        if name not in arguments.types and all(each[name] == value for each in cases)
    }
    tensors, pointees = {}, {}
    for name, kind in (each for each in arguments.types.items() if each[1].kind != "scalar"):
        use = uses.get(name, Use(False, False))
        is_optional = NONE in kind.forms or (kind.kind == "pointer" and not use.is_used)
        needs: dict[str, Any] = {
            "dtype": kind.dtype,
            "alignment": 1 if ANY in kind.forms else 16,
            "optional": is_optional,
        }
        if kind.element and (layout := arguments.layout(name, constants)):
            for other in (n for size in layout[0] + layout[1] for n in names_in(size) if n in cases[0]):
                if other not in arguments.types:
                    raise KeyedError(f"a heuristic sets '{other}' at each call, so no shape can use it", "shapes", name)
            role = "inout" if use.is_written else "input"
            tensors[name] = needs | {"shape": layout[0], "strides": layout[1] or None, "role": role}
        else:
            pointees[name] = needs
    own = [name for name in arguments.types if name in arguments.parameters]
    parameters = arguments.parameters
    defaults = {name: parameters[name].default for name in own if isinstance(parameters[name].default, (int, float))}
    described = {"names": list(arguments.types), "parameters": list(map(tensors.get, own)), "pointees": pointees}
    return described | {"defaults": defaults, "function": _function(arguments, constants)}


def _function(arguments: Arguments, constants: dict[str, Any]) -> dict[str, Any]:
    shown, parameters = _shown(arguments), arguments.parameters
    values = {name: each for name, each in arguments.launch.params.items() if name in shown} | constants
    described = [
        {
            "name": name,
            "value": json.dumps(plain(values[name])) if name in values else None,
            "default": json.dumps(plain(each.default)) if (each := parameters.get(name)) and each.has_default else None,
            "is_keyword_only": name not in parameters,
            "shown": shown.get(name, []),
        }
        for name in [*parameters, *sorted(values.keys() - parameters.keys())]
    ]
    return {"style": "eager", "parameters": described}


def _shown(arguments: Arguments) -> dict[str, list[list[int]]]:
    """Returns the places where a parameter that is compiled in is a tensor's dtype, or a whole size of it."""
    shown: dict[str, list[list[int]]] = {}
    for place, name in enumerate(arguments.types):
        if parameter := arguments.launch.dtype_of.get(name):
            shown.setdefault(parameter, []).append([place, DTYPE_AXIS])
        for axis, size in enumerate(arguments.launch.shapes.get(name, {}).get("shape", ())):
            if size in arguments.launch.params and size not in arguments.types:
                shown.setdefault(size, []).append([place, axis])
    return shown
