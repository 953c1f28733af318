"""Named tuples to JSON and back, by their annotations. What crosses a process boundary is parsed here, once.

Not dataclasses or pydantic, since importing either would take a good part of a build that has nothing to do.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

from .files import read_bytes

Json = dict[str, Any]  # an object whose form some other program defines
T = TypeVar("T")
_LEAVES = frozenset({str, int, float, bool, NoneType})


def to_json(value: Any) -> Any:
    """A field that has a default is left out when it is None."""
    if type(value) in _LEAVES:
        return value
    if hasattr(value, "_fields"):
        fields = zip(value._fields, value, strict=True)
        return {name: to_json(item) for name, item in fields if item is not None or name not in value._field_defaults}
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    return list(map(to_json, value)) if isinstance(value, (list, tuple)) else value


def dumps(value: object, indent: int | None = None) -> str:
    return json.dumps(to_json(value), indent=indent)


def from_json(kind: type[T], data: object) -> T:
    """Raises ValueError if the data has another form. Keys that the type lacks are ignored."""
    try:
        parsed: T = _parser(cast(Any, kind))(data)
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"not a {kind.__name__}: {error}") from None
    return parsed


def loads(kind: type[T], text: str | bytes) -> T:
    return from_json(kind, json.loads(text))


def read_as(kind: type[T], path: str) -> T | None:
    """Returns None if the file is missing or damaged, or another release wrote it in another form."""
    try:
        return loads(kind, read_bytes(path))
    except (OSError, ValueError):
        return None


@cache
def _parser(kind: Any) -> Callable[[Any], Any]:
    origin, inner = get_origin(kind), get_args(kind)
    if hasattr(kind, "_fields"):
        hints = get_type_hints(kind)
        parsers = {name: _parser(hint) for name, hint in hints.items()}
        absent = {name: None for name, hint in hints.items() if NoneType in get_args(hint)}
        return lambda data: kind(**absent | {key: parsers[key](item) for key, item in data.items() if key in parsers})
    if origin in (list, Sequence, dict, Mapping) and inner[-1] in (str, object, Any):  # most of a large plan
        return partial(_checked, list if len(inner) == 1 else dict)
    if origin in (list, tuple, Sequence):
        each, make = _parser(inner[0]), tuple if origin is tuple else list
        return lambda data: make(map(each, _checked(list, data)))
    if origin in (dict, Mapping):
        each = _parser(inner[1])
        return lambda data: {key: each(item) for key, item in data.items()}
    if origin is UnionType and len(inner) == 2 and NoneType in inner:
        each = _parser(inner[0])
        return lambda data: None if data is None else each(data)
    if origin is UnionType and hasattr(inner[0], "_fields"):  # told apart by their keys
        by_keys = {frozenset(choice._fields): choice for choice in inner}
        return lambda data: _parser(by_keys[frozenset(data)])(data)
    choices = inner if origin is UnionType else [kind]
    return partial(
        _checked, tuple({Any: object, float: int | float}.get(each, get_origin(each) or each) for each in choices)
    )


def _checked(kind: Any, data: Any) -> Any:
    if not isinstance(data, kind):
        raise TypeError(f"it has {data!r:.40} where that cannot stand")
    return data
