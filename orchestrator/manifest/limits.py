"""What a manifest may not exceed. A file is measured before any node is built, which takes several times as long."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import yaml

from .nodes import CHARACTERS_IN_A_VALUE, Node, SourceFile, fatal

MOST_BYTES = 16 << 20
MOST_VARIANTS = 100_000  # of all targets together
MOST_TARGETS = 256
MOST_PARAMETERS = 100
MOST_VALUES = 1_000_000  # with aliases expanded
MOST_ARGUMENTS = 5_000_000  # of all variants together
MOST_DEPTH = 64
_VALUES_BETWEEN_CHECKS = 10_000


class Budget:
    """What is left for a manifest and all that it includes."""

    def __init__(self) -> None:
        self.bytes = MOST_BYTES
        self.values = MOST_VALUES


def events_of(file: SourceFile) -> Iterator[Any]:
    return iter(getattr(yaml, "CSafeLoader", yaml.SafeLoader)(file.text).get_event, None)


@contextmanager
def collector_paused() -> Iterator[None]:
    """What is read forms no cycles, and looking for some would take a third of the time."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()


class Sketch(NamedTuple):
    """A file's bare shape: a scalar is its text, a list a list, and a mapping a tuple of keys and values in turn."""

    documents: list[Any]
    starts: dict[int, Any]  # by id, the marks of the mappings that are as deep as a kernel


def measure(file: SourceFile, budget: Budget) -> Sketch:
    """Raises at what is over a limit. The loop runs two million times for the worst files, so it calls nothing."""
    anchors: dict[str, tuple[Any, int, int]] = {}  # value, size and height
    above: list[tuple[Any, list[Any], int, int]] = []  # for each open list or mapping: its event, and the state there
    items: list[Any] = []  # of the innermost list or mapping, as is the height
    sketch = Sketch(items, {})
    count = height = next_check = 0
    scalar, alias = yaml.ScalarEvent, yaml.AliasEvent
    list_start, list_end = yaml.SequenceStartEvent, yaml.SequenceEndEvent
    mapping_start, mapping_end = yaml.MappingStartEvent, yaml.MappingEndEvent

    def refuse(event: Any, message: str) -> Exception:
        return fatal(Node(None, file, event.start_mark.line, event.start_mark.column), message)

    def check_length(start: Any, length: int) -> None:
        if length > MOST_VARIANTS * (2 if type(start) is mapping_start else 1):
            raise refuse(start, f"this has more items than the limit of {MOST_VARIANTS:,} variants")

    for event in events_of(file):
        kind = type(event)
        if kind is scalar:
            value = event.value
            items.append(value)
            size = 1 + len(value) // CHARACTERS_IN_A_VALUE
            count += size
            if event.anchor:
                anchors[event.anchor] = value, size, 0
        elif kind is list_start or kind is mapping_start:
            above.append((event, items, count, height))
            items, count, height = [], count + 1, 0
            if len(above) > MOST_DEPTH:
                raise refuse(event, f"this is over the limit of {MOST_DEPTH} levels of nesting")
        elif kind is list_end or kind is mapping_end:
            value = items if kind is list_end else tuple(items)
            start, items, before, outer_height = above.pop()
            items.append(value)
            if count - before > MOST_VARIANTS:
                check_length(start, len(value))
            if start.anchor:
                anchors[start.anchor] = value, count - before, height + 1
            if kind is mapping_end and len(above) == 2:
                sketch.starts[id(value)] = start.start_mark
            height = outer_height if outer_height > height else height + 1
        elif kind is alias:
            value, size, its_height = anchors.get(event.anchor, ("", 1, 0))
            items.append(value)
            count, height = count + size, its_height if its_height > height else height
            if count > budget.values or len(above) + its_height > MOST_DEPTH:
                limit = f"{MOST_VALUES:,} values" if count > budget.values else f"{MOST_DEPTH} levels of nesting"
                raise refuse(event, f"runaway alias expansion: this is over the limit of {limit}")
        if count > next_check:
            if count > budget.values:
                raise refuse(event, f"this is over the limit of {MOST_VALUES:,} values; use ranges")
            check_length(above[-1][0] if above else event, len(items))
            next_check = min(count + _VALUES_BETWEEN_CHECKS, budget.values)
    budget.values -= count
    return sketch
