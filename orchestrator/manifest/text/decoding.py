"""A manifest's bytes as text, however an editor saved them."""

import json
import os

from ...tracking.inputs import Observer
from .limits import MOST_BYTES, Budget
from .nodes import Node, SourceFile, fatal

# Stands for a byte that is not UTF-8. In a comment that does no harm; in a value it is an error.
UNDECODABLE = "\ufffd"


def note_version(path: str, observer: Observer) -> str:
    """Hashing a file that is far over the limit would only delay its refusal."""
    is_huge = os.path.isfile(path) and os.path.getsize(path) > 4 * MOST_BYTES
    return "" if is_huge else observer.note(f"file:{path}")


def read_source(path: str, name: str, budget: Budget | None = None) -> SourceFile:
    budget = budget or Budget()
    with open(path, "rb") as file:
        data = file.read(budget.bytes + 1)
    budget.bytes -= len(data)
    if budget.bytes < 0:
        start = Node(None, SourceFile(path, name, data[:200].decode(errors="replace")), 0, 0)
        raise fatal(start, "this file brings the manifest over the limit of 16 MiB; use ranges")
    text = data.decode(json.detect_encoding(data), errors="replace").lstrip("\ufeff").rstrip("\x1a\0")
    return SourceFile(path, name, text.replace("\r\n", "\n").replace("\r", "\n"))
