"""Divides the work that could share a compiler call into calls. A call parses the headers once for all its work."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from typing import Any, NamedTuple


class Work(NamedTuple):
    """One variant's share of a compiler call."""

    name: str
    kind: Hashable  # Only work of one kind can share a call.
    weight: int  # This is the size of its source, in bytes.
    batch: int  # A call takes no more variants than this.
    make_call: Callable[[list[Work]], None]  # It sets the answer of each that it can serve.
    subject: Any  # Only `make_call` looks at this.
    answer: Future[Any]


def weight_of(call: Iterable[Work]) -> int:
    return sum(work.weight for work in call)


def all_calls(gathered: list[Work], cores: int) -> list[list[Work]]:
    """Divides all of it into calls of about equal length, and into enough of them for every core."""
    total, found = weight_of(gathered), []
    for kind in _by_kind(gathered):
        batch, own_cores = kind[0].batch, max(1, round(cores * weight_of(kind) / total))
        needed = math.ceil(len(kind) / batch)
        wanted = min(own_cores * math.ceil(needed / own_cores), len(kind))
        calls: list[list[Work]] = [[] for _ in range(max(needed, wanted))]
        for work in kind:
            min((call for call in calls if len(call) < batch), key=weight_of).append(work)
        found += calls
    return found


def full_call(gathered: list[Work], variants_to_come: int, cores: int) -> list[Work]:
    """Returns a call that would not gain by waiting: it has a whole batch, or one core's part of all that is left.

    The result is empty if there is none yet. What is slow to generate comes last and is also slow to compile. So an
    early call takes the lightest work, and never so few variants that the later calls would need more.
    """
    left = len(gathered) + variants_to_come
    least, part = math.ceil(left / cores), weight_of(gathered) * left / len(gathered) / cores
    for kind in _by_kind(gathered):
        call: list[Work] = []
        for work in reversed(kind):
            call.append(work)
            if len(call) == work.batch or (len(call) >= least and weight_of(call) >= part):
                return call
    return []


def _by_kind(gathered: list[Work]) -> list[list[Work]]:
    """The heaviest work comes first in its kind."""
    kinds: dict[Hashable, list[Work]] = {}
    for work in sorted(gathered, key=lambda each: (-each.weight, each.name)):
        kinds.setdefault(work.kind, []).append(work)
    return list(kinds.values())
