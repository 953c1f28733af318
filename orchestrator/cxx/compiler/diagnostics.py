"""A compiler's output as separate warnings, in the forms of g++, clang and nvcc."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_WARNING = re.compile(r"(?:(?P<file>.+?)(?::\d+(?::\d+)?|\(\d+\)): |\S+?:? +)warning\b")
_CONTEXT = re.compile(
    r"In (file included|function|\w+ function|(con|de)structor)| +(inlined )?from |\S.*: (In |At )|\S.*:\d+: +required "
    r"|Remark: |\d+ warnings? generated"
)


class Diagnostic(NamedTuple):
    file: str  # empty if it is about no file
    text: str  # with its excerpt and its notes
    is_inlined: bool  # then it may be about the caller's code


def warnings_in(output: str) -> Iterator[Diagnostic]:
    found: list[tuple[str, list[str], bool]] = []
    is_open = is_inlined = False
    for line in output.splitlines():
        if match := _WARNING.match(line):
            found.append((match["file"] or "", [line], is_inlined))
            is_open, is_inlined = True, False
        elif _CONTEXT.match(line):
            is_open, is_inlined = False, is_inlined or "inlined from" in line
        elif is_open and line.strip():
            found[-1][1].append(line)
    return (Diagnostic(file, "\n".join(lines), is_inlined) for file, lines, is_inlined in found)


def warning_identity(warning: str) -> str:
    """Returns a text that is the same for a compiler's warning in each generated source of a family."""
    first = warning.partition("\n")[0]
    general = re.sub(r"(?<=: ).*?/kernels/[\w-]+/[^/:(]+[:(](\d+)(:\d+)?", r"\1", first, count=1)
    return warning if general == first else general
