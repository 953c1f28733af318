"""A parsed file's values with their places, and the problems found at them."""

from __future__ import annotations

import unicodedata
from typing import Any, NamedTuple

from ...base.errors import ManifestError
from ...model.values import Scalar

_MOST_SHOWN = 50
_BLOCK = 1 << 16
# A long text counts as several values, so that the limits on values bound its copies too.
CHARACTERS_IN_A_VALUE = 64


class SourceFile(NamedTuple):
    path: str
    name: str  # as messages show it
    text: str
    is_declared: bool = False  # rows from Python, as JSON with one on each line

    @property
    def is_json(self) -> bool:
        return self.is_declared or self.path.lower().endswith(".json")

    def line(self, number: int) -> str:
        """Found block by block, since a list of millions of lines would take hundreds of megabytes."""
        text, start = self.text, 0
        while start < len(text) and (breaks := text.count("\n", start, start + _BLOCK)) < number:
            start, number = start + _BLOCK, number - breaks
        start += sum(len(line) + 1 for line in text[start : start + _BLOCK].split("\n")[:number])
        end = text.find("\n", start)
        return text[start:] if end < 0 else text[start:end]


class Node:
    """`value` is a Scalar, a list of nodes, or a dict of nodes. Lines and columns count from 0."""

    __slots__ = ("column", "file", "keys", "line", "value")

    def __init__(self, value: Any, file: SourceFile, line: int, column: int) -> None:
        self.value = value
        self.file = file
        self.line = line
        self.column = column
        self.keys: dict[str, Node] | None = {} if isinstance(value, dict) else None

    @property
    def is_null(self) -> bool:
        return isinstance(self.value, Scalar) and self.value.value is None

    @property
    def place(self) -> str:
        if self.file.is_declared:
            return f"{self.file.name}, row {self.line + 1}"
        return f"{self.file.name}:{self.line + 1}:{self.column + 1}"

    def get(self, key: str) -> Node | None:
        found = self.value.get(key) if isinstance(self.value, dict) else None
        return None if found is None or found.is_null else found

    def key(self, name: str) -> Node:
        return (self.keys or {}).get(name, self)

    def at(self, *path: str | int) -> Node:
        """Returns the node at a path, or the nearest one above it."""
        node = self
        for part in path:
            items: Any = () if isinstance(node.value, Scalar) else node.value
            if part in (range(len(items)) if isinstance(items, list) else items):
                node = items[part]
        return node

    def data(self) -> Any:
        """Returns the value as lists, dicts and Scalars."""
        if isinstance(self.value, list):
            return [item.data() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.data() for key, item in self.value.items()}
        return self.value

    def size(self) -> int:
        """Returns how many values it holds, with aliases expanded."""
        if isinstance(self.value, Scalar):
            return 1 + len(self.value.text) // CHARACTERS_IN_A_VALUE
        return 1 + sum(item.size() for item in (self.value if self.keys is None else self.value.values()))

    def overlaid(self, other: Node | None = None, without: tuple[str, ...] = ()) -> Node:
        """Returns a mapping less some keys, and with those of another."""
        merged = Node(
            {key: item for key, item in self.value.items() if key not in without}, self.file, self.line, self.column
        )
        merged.keys = {**(self.keys or {}), **((other and other.keys) or {})}
        merged.value.update(other.value if other else {})
        return merged


def plain(data: Any) -> Any:
    """Returns the value with plain values in place of the Scalars."""
    if isinstance(data, Scalar):
        return data.value
    if isinstance(data, list):
        return [plain(item) for item in data]
    return {key: plain(item) for key, item in data.items()} if isinstance(data, dict) else data


def _width(character: str) -> int:
    return 0 if unicodedata.combining(character) else 2 if unicodedata.east_asian_width(character) in "WF" else 1


def show(node: Node, message: str) -> str:
    line = node.file.line(node.line)
    start = max(0, node.column - 80)
    excerpt = "".join(c if c.isprintable() else " " for c in line[start : start + 160]).rstrip()
    indent = sum(map(_width, excerpt.ljust(160)[: node.column - start]))
    margin = f"{node.line + 1:>5} | "
    message = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message[:2000])
    return f"{node.place}: {message}\n{margin}{excerpt}\n{'| ':>{len(margin)}}{' ' * indent}^"


class Problems:
    """Collects every problem, so that the user sees them all at once."""

    def __init__(self, most: int | None = None) -> None:
        self.most = most  # after so many, reading on would only cost time
        self.found: dict[tuple[str, int, int, str], tuple[Node, Node | None]] = {}

    def add(self, node: Node, message: str, other: Node | None = None) -> None:
        """`other` is the earlier place that this one clashes with."""
        self.found.setdefault((node.file.name, node.line, node.column, message), (node, other))
        if self.most and len(self.found) >= self.most:
            raise ManifestError(f"{self.text()}, and the rest was not read")

    def text(self) -> str:
        shown = []
        for key in sorted(self.found)[:_MOST_SHOWN]:
            node, other = self.found[key]
            shown += [show(node, f"error: {key[3]}"), *([show(other, "note: the other is here")] if other else [])]
        if len(self.found) > _MOST_SHOWN:
            shown.append(f"and {len(self.found) - _MOST_SHOWN} more errors")
        return "\n".join(shown)

    def raise_if_any(self) -> None:
        if self.found:
            raise ManifestError(self.text())


def fatal(node: Node, message: str) -> ManifestError:
    """Reports a problem after which reading on makes no sense."""
    return ManifestError(show(node, f"error: {message}"))
