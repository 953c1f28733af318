"""Checks a node against a model, and words pydantic's findings for someone who is looking at YAML."""

from functools import cache
from typing import Any, TypeVar

from pydantic import ValidationError

from ..base.errors import suggest
from ..model.values import Scalar, scalar_of
from .keys import Manifest, Model
from .text.nodes import Node, Problems

M = TypeVar("M", bound=Model)

_EXPECTED = {
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "a mapping",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "bool_type": "true or false",
}


def describe(node: Node) -> str:
    if isinstance(node.value, Scalar):
        return "empty" if node.is_null else f"'{node.value.text[:60]}'"
    return "a list" if isinstance(node.value, list) else "a mapping"


def is_mapping(node: Node, what: str, problems: Problems) -> bool:
    if not isinstance(node.value, dict):
        no_space = isinstance(node.value, Scalar) and ":" in node.value.text
        hint = " (a colon needs a space after it)" if no_space else ""
        problems.add(node, f"{what} must be a mapping of `key: value` lines, but is {describe(node)}{hint}")
    return isinstance(node.value, dict)


@cache
def _keys_of(model: type[Model]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in model.model_fields.items())


def validate(model: type[M], node: Node, what: str, problems: Problems, later: tuple[str, ...] = ()) -> M | None:
    """The keys in `later` are left for the caller. A key at fault is dropped, so that the checks can go on."""
    if not is_mapping(node, what, problems):
        return None
    known = _keys_of(model)
    # A known key with no value is as good as absent.
    given = {key: item for key, item in node.value.items() if key in known and not item.is_null}
    hints = {_report_unknown(node, key, what, known, problems) for key in node.value if key not in known}
    data: dict[str, Any] = {key: {} if key in later else item.data() for key, item in given.items()}
    for _ in range(2):
        try:
            return model.model_validate(data)
        except ValidationError as error:
            for finding in error.errors(include_url=False):
                key = str(finding["loc"][0])
                if finding["type"] != "missing" or not (key in given or f"did you mean '{key}'?" in hints):
                    problems.add(*_word(finding, node, what))
                data.pop(key, None)
    return None


def known_keys_of(model: type[Model], node: Node, what: str, problems: Problems) -> Node:
    """Reports the others. The values are left for later."""
    unknown = tuple(key for key in node.value if key not in _keys_of(model))
    for key in unknown:
        _report_unknown(node, key, what, _keys_of(model), problems)
    return node.overlaid(without=unknown)


def _report_unknown(node: Node, key: str, what: str, known: frozenset[str], problems: Problems) -> str:
    """Returns the hint that it gave."""
    hint = suggest(key.partition(":")[0], known)
    if key != key.strip() or "\xa0" in key:
        message = f"the key '{key[:80]}' has a non-breaking or other odd space in it; use plain spaces"
    elif ":" in key:
        message = f"unknown key '{key[:80]}' in {what}; a colon needs a space after it"
    elif key in Manifest.model_fields and "include" in known:
        message = f"`{key}` belongs in the top manifest; an included one adds kernels"
    else:
        message = f"unknown key '{key[:80]}' in {what}; {hint}"
    problems.add(node.key(key), message)
    return hint


def _word(finding: Any, node: Node, what: str) -> tuple[Node, str]:
    kind, path = finding["type"], finding["loc"]
    key = path[0]
    place = node.at(*path[:-2]).key(path[-2]) if path[-1] == "[key]" else node.at(*path)
    if kind == "missing":
        return node, f"{what} needs the key '{key}'" + ("; add `version: 1`" if key == "version" else "")
    subject = f"`{key}`" if len(path) == 1 else f"an item of `{key}`"
    if kind == "value_error":
        return place, f"{subject} {finding['ctx']['error']}"
    if kind == "literal_error" or kind in _EXPECTED:
        is_quoted = isinstance(place.value, Scalar) and scalar_of(place.value.text) != place.value
        hint = "; put it in quotes if it is text" if kind == "string_type" else "; remove the quotes" * is_quoted
        expected = _EXPECTED.get(kind) or finding["ctx"]["expected"]
        return place, f"{subject} must be {expected}, but is {describe(place)}{hint}"
    return place, f"{subject} {finding['msg'].removeprefix('Input ')}"
