"""The part of a tool's output that belongs on the terminal. The log keeps the rest."""

import os
import re
from collections.abc import Callable, Sequence

from ..base.files import text_if_there

_ERROR = re.compile(r"\berror\b|\bfatal\b", re.IGNORECASE)
_LIBRARY_FRAME = re.compile(r'  File "(.*-packages/|<unknown>|<frozen |.*\.(pxi|pyx|cc|h)"|.*/orchestrator/generator/)')


def _window(lines: list[str], start: int, most: int) -> str:
    shown = [line if len(line) <= 300 else f"{line[:200]} ... {line[-100:]}" for line in lines[start : start + most]]
    after = len(lines) - start - most
    return "\n".join([*(["..."] if start else []), *shown, *([f"... {after} more lines"] if after > 0 else [])])


def first_errors(output: str) -> str:
    lines = output.splitlines()
    first = next((index for index, line in enumerate(lines) if _ERROR.search(line)), 0)
    return _window(lines, max(0, first - 3), 16)


def generator_failure(log: str, generator: str, most: int = 30) -> str:
    """Returns the end of a log; with a traceback, the user's own frames and the start of the message.

    `generator` is a script's path or a module's name. If it is in an installed package, that package counts as own.
    """
    package = re.split(r"[./]", generator.rpartition("-packages/")[2])[0]
    try:
        with open(log, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - (1 << 18)))
            lines = _without_library_frames(file.read().decode(errors="replace").splitlines(), package)
    except FileNotFoundError:
        return ""
    # tilelang appends whole programs to some messages, so the last lines may not show the cause.
    start = max((index for index, line in enumerate(lines) if line.startswith("Traceback (most")), default=len(lines))
    cause = next((index for index in range(start + 1, len(lines)) if lines[index][:1].strip()), len(lines))
    end = min(len(lines), cause + 8)
    return _window(lines, max(0, end - most), min(most, end))


def kernel_failure(cause: str, places: Sequence[str], display: Callable[[str], str]) -> str:
    """Returns the cause's first line, the user's lines, and then the rest of the cause."""
    first, *rest = cause.splitlines() or [""]
    quoted: list[str] = []
    for path, _, number in (place.rpartition(":") for place in places):
        line = "".join(text_if_there(path).split("\n")[int(number) - 1 : int(number)]).strip()
        quoted.append(f"{'or ' if quoted else 'at '}{display(path)}:{number}: {line}")
    return _window([first, *quoted, *rest], 0, 12)


def _without_library_frames(lines: list[str], package: str) -> list[str]:
    kept: list[str] = []
    skipping = False
    for line in lines:
        if _LIBRARY_FRAME.match(line) and not re.search(rf"-packages/{re.escape(package)}[./]", line):
            kept += [] if skipping else ["  (frames in libraries)"]
            skipping = True
        elif not (skipping and (line.startswith("    ") or not line)):
            kept.append(line)
            skipping = False
    return kept
