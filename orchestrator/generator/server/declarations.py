"""A family's rows, or its dispatch, as the user's Python declares them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from ...base.code import load
from ...base.errors import StepError
from ..languages import language_of
from ..protocol import DATACLASS, IDENTITY, MOST_ROWS, Declared, Request
from ..tilelang.elaboration import kernel_from
from ..tilelang.served import identity_of
from ..tracing.forks import to_json
from .functions import find_function, function_of, import_generator

_PLAIN = (str, int, float, bool, type(None))
_MOST_DEPTH = 64


def read(request: Request) -> Declared:
    assert request.function
    if request.declares == IDENTITY:
        kernel = kernel_from(*function_of(request))
        return Declared("", to_json({} if isinstance(kernel, str) else identity_of(kernel)), {})
    module = import_generator(request)
    found = find_function(module, request.function, "list or function")
    file = getattr(module, "__file__", None) or module.__name__
    if request.declares == "tune":
        return Declared(file, _configs(found, request), {})
    found = found() if callable(found) else found
    where = f"{request.function} in {file}"
    if request.declares == "dispatch" and isinstance(found, Mapping):
        found = [{name: mode} for name, mode in found.items()]
    if isinstance(found, (str, bytes, Mapping)) or not isinstance(found, Iterable):
        raise StepError(f"{where} gives a {type(found).__name__}; it must be a list, or a function that gives one")
    if isinstance(found, (set, frozenset)):
        raise StepError(f"{where} gives a set, which has no order; make it a list, as `sorted` does")
    kinds: dict[str, str] = {}
    lines = []
    # One more than the limit, so that the manifest's reader refuses an endless supply.
    for number, item in enumerate(itertools.islice(found, MOST_ROWS + 1), 1):
        try:
            lines.append(to_json(_row(item, kinds) if request.declares == "variants" else _field(item)))
        except StepError as error:
            raise StepError(f"row {number} of {where}: {error}") from None
    return Declared(file, "[" + ",\n ".join(lines) + "]", {name: kind for name, kind in kinds.items() if kind})


def _configs(function: Any, request: Request) -> str:
    """Returns each distinct list of configs, and last the place of each call's among them.

    `arguments` holds the calls, each as the fields of the request that it replaces.
    """
    lists: dict[str, int] = {}
    calls = (request._replace(**call) for call in request.arguments)
    configs_from = load(language_of(request.launch).configs_from)
    places = [lists.setdefault(to_json(configs_from(function, call)), len(lists)) for call in calls]
    return "[" + ",\n ".join([*lists, to_json(places)]) + "]"


def _field(item: Any) -> Any:
    name = item.get("name", item) if isinstance(item, Mapping) else getattr(item, "name", item)
    if not isinstance(name, (str, Mapping)):
        raise StepError(f"a {type(item).__name__} has no `name`; give a parameter's name, or an object that has one")
    return _plain(name, "it")


def _row(item: Any, kinds: dict[str, str]) -> dict[str, Any]:
    """`kinds` gets how each column has to be passed, so that the generator sees the types that the row holds."""
    if hasattr(item, "__dataclass_fields__"):
        import dataclasses

        item = {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    item = item._asdict() if hasattr(item, "_asdict") else item
    if not isinstance(item, Mapping):
        raise StepError(f"its type is {type(item).__name__}; a row is a dict, a dataclass or a named tuple")
    row = {}
    for name, value in item.items():
        if not isinstance(name, str):
            raise StepError(f"the key {name!r} is not text; use the parameter's name")
        if not name.startswith("x-"):
            kind, row[name] = _kind_of(value)
            row[name] = _plain(row[name], f"'{name}'")
            if isinstance(row[name], (str, list, dict)) and kinds.setdefault(name, kind) != kind:
                raise StepError(f"'{name}' is a {type(value).__name__}, unlike in the rows before it; make them alike")
    return row


def _kind_of(value: Any) -> tuple[str, Any]:
    """Returns the value's kind as `arg_types` names it, and the value as a manifest would write it."""
    kind = type(value)
    if kind is tuple:
        return "tuple", [_kind_of(each)[1] if type(each) is tuple else each for each in value]
    if hasattr(kind, "__dataclass_fields__") and "<locals>" not in kind.__qualname__:
        fields = {name: _kind_of(getattr(value, name))[1] for name, f in kind.__dataclass_fields__.items() if f.init}
        return f"{DATACLASS}{kind.__module__}:{kind.__qualname__}", fields
    if kind.__name__ == "dtype" and kind.__module__ == "torch":
        return "torch_dtype", str(value).rpartition(".")[2]
    if kind.__name__ in ("dtype", "DataType") and kind.__module__.startswith(("tvm", "tilelang")):
        return "dtype", "".join(str(value))
    return "", value


def _plain(value: Any, what: str, depth: int = 0) -> Any:
    """Accepts only what comes back from JSON as it was: an enum's member would come back as another object."""
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
        value = value.item()
    if type(value) in _PLAIN:
        return value
    if depth > _MOST_DEPTH:
        raise StepError(f"{what} is over the limit of {_MOST_DEPTH} levels of nesting")
    if type(value) is list:
        return [_plain(each, what, depth + 1) for each in value]
    if isinstance(value, Mapping) and all(type(key) is str for key in value):
        return {key: _plain(each, what, depth + 1) for key, each in value.items()}
    raise StepError(
        f"{what} holds a {type(value).__name__}, which cannot reach the generator as it is; "
        "use numbers, text, booleans, None, lists and dicts of those, "
        "or a tuple, a dtype or a dataclass as the whole value"
    )
