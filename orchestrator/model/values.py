"""A value as a manifest or a command line writes it, by YAML 1.2's rules."""

import json
import re
from typing import Any, NamedTuple

_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]{1,400})|(?P<based>0o[0-7]{1,400}|0x[0-9a-fA-F]{1,400})"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)|(?P<special>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)


class Scalar(NamedTuple):
    """A value, and how it was typed: a script gets `010` and `1.10` as they stand."""

    value: Any
    text: str


def scalar_of(text: str) -> Scalar:
    """Returns what an unquoted word means."""
    if text in _WORDS:
        return Scalar(_WORDS[text], text)
    match = _NUMBER.fullmatch(text) if len(text) <= 400 else None
    if match is None:
        return Scalar(text, text)
    if match["decimal"] or match["based"]:
        return Scalar(int(text, 10 if match["decimal"] else 0), text)
    return Scalar(float(text if match["float"] else text.replace(".", "")), text)


def parameter_name(written: str) -> str:
    return written.replace("-", "_")


def scalar_for(value: Any) -> Scalar:
    """Returns a Scalar for a value whose spelling is not known."""
    return Scalar(value, value if isinstance(value, str) else json.dumps(value))


def pascal_case(name: str) -> str:
    return "".join(part[:1].upper() + part[1:] for part in re.split(r"[\W_]+", name))
