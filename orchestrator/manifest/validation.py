"""Checks a node against a model, and words pydantic's findings for someone who is looking at YAML."""

from __future__ import annotations

from typing import Any, TypeVar

from pydantic import ValidationError

from ..errors import suggest
from .model import Model
from .nodes import Node, Problems, Scalar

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


def validate(model: type[M], node: Node, what: str, problems: Problems, later: tuple[str, ...] = ()) -> M | None:
    """The keys in `later` are left for the caller. A key at fault is dropped, so that the checks can go on."""
    if not is_mapping(node, what, problems):
        return None
    known = [field.alias or name for name, field in model.model_fields.items()]
    # A known key with no value is as good as absent.
    given = {key: item for key, item in node.value.items() if key not in known or not item.is_null}
    data: dict[str, Any] = {key: {} if key in later else item.data() for key, item in given.items()}
    for _ in range(2):
        try:
            return model.model_validate(data)
        except ValidationError as error:
            for finding in error.errors(include_url=False):
                key = str(finding["loc"][0])
                if finding["type"] != "missing" or not (key in given or _is_misspelt(key, given, known)):
                    problems.add(*_word(finding, node, what, known))
                data.pop(key, None)
    return None


def _is_misspelt(key: str, given: dict[str, Node], known: list[str]) -> bool:
    return any(suggest(name, known) == f"did you mean '{key}'?" for name in given if name not in known)


def _word(finding: Any, node: Node, what: str, known: list[str]) -> tuple[Node, str]:
    kind, path = finding["type"], finding["loc"]
    key = path[0]
    place = node.at(*path[:-2]).key(path[-2]) if path[-1] == "[key]" else node.at(*path)
    if kind == "extra_forbidden":
        if key != key.strip() or "\xa0" in key:
            return node.key(key), f"the key '{key}' has a non-breaking or other odd space in it; use plain spaces"
        return node.key(key), f"unknown key '{key[:80]}' in {what}; {suggest(key, known)}"
    if kind == "missing":
        return node, f"{what} needs the key '{key}'" + ("; add `version: 1`" if key == "version" else "")
    subject = f"`{key}`" if len(path) == 1 else f"an item of `{key}`"
    if kind == "value_error":
        return place, f"{subject} {finding['ctx']['error']}"
    if kind == "literal_error":
        return place, f"{subject} must be {finding['ctx']['expected']}, but is {describe(place)}"
    if kind in _EXPECTED:
        hint = "; put it in quotes if it is text" if kind == "string_type" else ""
        return place, f"{subject} must be {_EXPECTED[kind]}, but is {describe(place)}{hint}"
    return place, f"{subject} {finding['msg'].removeprefix('Input ')}"
