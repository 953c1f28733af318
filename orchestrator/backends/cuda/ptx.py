"""One variant's PTX, cut out of what nvcc made of several, in a form that does not show what else was there."""

import re
from collections.abc import Collection
from typing import NamedTuple

# nvcc writes these at the start of a line, and all that is inside a function further in, but for labels.
_START = re.compile(
    r"^(?=\.(?:visible|extern|weak|common|entry|func|global|const|shared|file|section|pragma|alias)\b)", re.M
)
_ENTRY = re.compile(r"\.visible \.entry ([\w$]+)\(")
_VARIABLE = re.compile(r"(?:\.extern \.shared|\.global|\.const) \.align \d+ \.\w+ ([\w$]+)")
_FUNCTION = re.compile(r"[^(]*\.func\s*(?:\([^)]*\))?\s*([\w$]+)")
_COMMENT_LINE = re.compile(r"^[ \t]*(?://.*)?\n", re.MULTILINE)
_NUMBERED = re.compile(r"(\$L__BB|__local_depot)\d+")
# Only these are known to be the same whatever else is compiled: a table of the math library, and shared memory.
_OWN_VARIABLE = re.compile(r"\.extern \.shared |\.\w+ \.align \d+ \.b8 __cudart_")


class Module(NamedTuple):
    head: str
    entries: dict[str, str]
    others: dict[str, str]  # variables and functions


def parse(ptx: str) -> Module | None:
    """Returns None if the PTX holds anything but functions and variables, such as debug information."""
    head, *pieces = _START.split(_COMMENT_LINE.sub("", ptx))
    module = Module(head, {}, {})
    for piece in pieces:
        if entry := _ENTRY.match(piece):
            module.entries[entry[1]] = piece
        elif other := _VARIABLE.match(piece) or _FUNCTION.match(piece):
            module.others[other[1]] = piece
        else:
            return None
    return module


def cut(module: Module, kernels: Collection[str]) -> str | None:
    """Returns None if they call a function that was not inlined, or use a string: the compiler may have shared that."""
    if not all(name in module.entries for name in kernels):
        return None
    code = "".join(_NUMBERED.sub(rf"\g<1>{number}", module.entries[name]) for number, name in enumerate(kernels))
    used = [piece for name, piece in sorted(module.others.items()) if _mentions(code, name)]
    return "".join([module.head, *used, code]) if all(map(_OWN_VARIABLE.match, used)) else None


def _mentions(code: str, name: str) -> bool:
    """The pattern starts with the name itself, which makes the search many times quicker."""
    return bool(re.search(rf"{re.escape(name)}(?<![\w$]{re.escape(name)})(?![\w$])", code))
