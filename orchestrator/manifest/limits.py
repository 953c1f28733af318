"""What a manifest may not exceed. A file is measured before any value is built, which takes no memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import yaml

from .nodes import CHARACTERS_IN_A_VALUE, Node, SourceFile, fatal

MOST_BYTES = 16 << 20
MOST_VARIANTS = 100_000  # of all targets together
MOST_TARGETS = 256
MOST_PARAMETERS = 100
MOST_VALUES = 1_000_000  # with aliases expanded
MOST_ARGUMENTS = 5_000_000  # of all variants together
MOST_DEPTH = 64


class Budget:
    """What is left for a manifest and all that it includes."""

    def __init__(self) -> None:
        self.bytes = MOST_BYTES
        self.values = MOST_VALUES


def events_of(file: SourceFile) -> Iterator[Any]:
    return iter(getattr(yaml, "CSafeLoader", yaml.SafeLoader)(file.text).get_event, None)


def measure(file: SourceFile, budget: Budget) -> None:
    """Raises at the first value that is over a limit."""
    anchors: dict[str, tuple[int, int]] = {}  # size and height
    above: list[tuple[Any, int, int, int]] = []  # for each open list or mapping: its event, and the counts at its start
    count = items = height = 0  # the last two are of the innermost list or mapping
    most = budget.values

    def refuse(event: Any, message: str) -> Exception:
        return fatal(Node(None, file, event.start_mark.line, event.start_mark.column), message)

    for event in events_of(file):
        kind = type(event)
        if kind is yaml.ScalarEvent:
            size = 1 + len(event.value) // CHARACTERS_IN_A_VALUE
            count += size
            if event.anchor:
                anchors[event.anchor] = size, 0
        elif kind is yaml.SequenceStartEvent or kind is yaml.MappingStartEvent:
            above.append((event, count, items, height))
            count, items, height = count + 1, -1, 0
            if len(above) > MOST_DEPTH:
                raise refuse(event, f"this is over the limit of {MOST_DEPTH} levels of nesting")
        elif kind is yaml.SequenceEndEvent or kind is yaml.MappingEndEvent:
            start, before, items, outer_height = above.pop()
            if start.anchor:
                anchors[start.anchor] = count - before, height + 1
            height = max(outer_height, height + 1)
        elif kind is yaml.AliasEvent:
            size, its_height = anchors.get(event.anchor, (1, 0))
            count, height = count + size, max(height, its_height)
            if count > most or len(above) + its_height > MOST_DEPTH:
                limit = f"{MOST_VALUES:,} values" if count > most else f"{MOST_DEPTH} levels of nesting"
                raise refuse(event, f"runaway alias expansion: this is over the limit of {limit}")
        items += 1
        if count > most:
            raise refuse(event, f"this is over the limit of {MOST_VALUES:,} values; use ranges")
        if items > MOST_VARIANTS:
            start = above[-1][0] if above else event
            if type(start) is not yaml.MappingStartEvent or items > 2 * MOST_VARIANTS:
                raise refuse(start, f"this has more items than the limit of {MOST_VARIANTS:,} variants")
    budget.values -= count
