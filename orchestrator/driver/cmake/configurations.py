"""Generator expressions that ask for CMake's configuration, as in `SET "flags=$<$<CONFIG:Debug>:-g>"`.

CMake evaluates them only after configuring, which is too late: the flags decide what there is to link.
"""

import re
from collections.abc import Callable

from ...base.errors import UsageError

_FALSE = re.compile(r"(?i:|0|false|off|n|no|ignore)|(.*-)?NOTFOUND")
_CHARACTERS = {"COMMA": ",", "SEMICOLON": ";", "ANGLE-R": ">"}


def _is_true(condition: str) -> bool:
    return {"0": False, "1": True}[condition]


_OPERATIONS: dict[str, Callable[..., str | bool]] = {
    "0": lambda *_: "",
    "1": lambda *parts: ",".join(parts),
    "IF": lambda condition, yes, no: yes if _is_true(condition) else no,
    "NOT": lambda condition: not _is_true(condition),
    "AND": lambda *conditions: all(map(_is_true, conditions)),
    "OR": lambda *conditions: any(map(_is_true, conditions)),
    "BOOL": lambda text: not _FALSE.fullmatch(text),
    "STREQUAL": lambda left, right: left == right,
    "LOWER_CASE": str.lower,
    "UPPER_CASE": str.upper,
}


def depends_on_configuration(argument: str) -> bool:
    """Any other argument is plain text, whatever it holds."""
    return "$<CONFIG" in argument


def for_configuration(argument: str, configuration: str) -> str:
    if not depends_on_configuration(argument):
        return argument
    open_expressions = [[""]]  # each is its name, and then its parameters
    for token in re.findall(r"\$<|.", argument):
        parts, is_inside = open_expressions[-1], len(open_expressions) > 1
        if token == "$<":
            open_expressions.append([""])
        elif is_inside and token == ">":
            name, *parameters = open_expressions.pop()
            open_expressions[-1][-1] += _value(name, parameters, configuration, argument)
        elif is_inside and token == (":" if len(parts) == 1 else ","):
            parts.append("")
        else:
            parts[-1] += " " if is_inside and token == ";" else token  # a CMake list of flags
    if len(open_expressions) > 1:
        raise UsageError(f"{argument}: a `$<` is not closed; put the whole argument in quotes")
    return open_expressions[0][0]


def _value(name: str, parameters: list[str], configuration: str, argument: str) -> str:
    if name == "CONFIG":
        return str(int(configuration.lower() in map(str.lower, parameters))) if parameters else configuration
    try:
        value = _CHARACTERS.get(name) or _OPERATIONS[name](*parameters)
    except (KeyError, TypeError):
        known = ", ".join(["CONFIG", *list(_OPERATIONS)[2:], *_CHARACTERS])
        raise UsageError(f"{argument}: cannot evaluate $<{name}:{','.join(parameters)}>; use only {known}") from None
    return value if isinstance(value, str) else str(int(value))
