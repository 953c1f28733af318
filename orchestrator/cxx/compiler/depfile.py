"""Make-style dependency files: reading a compiler's, and writing ninja's."""

import os
import re
from collections.abc import Iterable

_WORD = re.compile(r"(?:\\[ \t#]|[^ \t\r\n])+")
# ninja cannot read these in a path, and would find the step dirty for ever. The records cover such files.
_UNREADABLE = re.compile(r"[;|*<>^`\\\x00-\x1f\x7f]|:$|: ")


def parse_depfile(text: str) -> list[str]:
    """Returns the first rule's prerequisites."""
    rule = re.sub(r"\\\r?\n", " ", text).partition("\n")[0]
    prerequisites = re.split(r":(?:\s|$)", rule, maxsplit=1)[-1]
    return [re.sub(r"\\([ \t#:])", r"\1", word).replace("$$", "$") for word in _WORD.findall(prerequisites)]


def format_depfile(output: str, paths: Iterable[str], build: str) -> str:
    # Relative, so that an odd character in the project's own path does not hide all its files from ninja.
    relative = sorted({os.path.relpath(path, build) for path in paths})
    words = [re.sub(r"([ #])", r"\\\1", path).replace("$", "$$") for path in relative if not _UNREADABLE.search(path)]
    return f"{output}: " + " \\\n  ".join(words) + "\n"
