"""Measuring a cache and making it smaller. Files that are not the cache's own are never touched."""

import itertools
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ...base.errors import OrchestratorError, UsageError
from ...base.threads import within
from ...model.sharing import CacheSettings
from ..secrets import redact
from .entries import FORMAT, OBJECT_NAME
from .stores import Listed, describe_error, open_store, timeout_of

T = TypeVar("T")

_ABANDONED_SECONDS = 3600


class Stats(NamedTuple):
    location: str
    format: int
    results: int
    objects: int
    bytes: int
    bytes_in_other_formats: int
    least_recent_use: float | None
    most_recent_use: float | None


class Pruned(NamedTuple):
    removed: list[Listed]
    kept: list[Listed]


class Pruner:
    def __init__(self, settings: CacheSettings) -> None:
        self._location: str = settings.location
        self.shown = redact(self._location)
        self._timeout = timeout_of(settings)
        self._store = self._ask(lambda: open_store(settings))

    def stats(self) -> Stats:
        objects = self._objects()
        current = [each for each in objects if each.name.startswith(f"v{FORMAT}/")]
        results = sum("/results/" in each.name and not each.name.endswith(".tmp") for each in current)
        size, times = size_of(objects), [each.written for each in objects]
        used = min(times, default=None), max(times, default=None)
        return Stats(self.shown, FORMAT, results, len(objects), size, size - size_of(current), *used)

    def prune(self, most_bytes: int | None, most_seconds: float | None, dry_run: bool) -> Pruned:
        """Keeps what was used last. A build that loses an object under its feet just has a miss."""
        now, total = time.time(), 0
        pruned = Pruned([], [])
        # A group is written once a day and serves results that are written all day long.
        for each in sorted(self._objects(), key=lambda each: -each.written - 86400 * ("/groups/" in each.name)):
            if each.name.endswith(".tmp"):
                doomed = now - each.written > _ABANDONED_SECONDS
            else:
                total += each.size
                too_old = most_seconds is not None and now - each.written > most_seconds
                doomed = too_old or (most_bytes is not None and total > most_bytes)
            (pruned.removed if doomed else pruned.kept).append(each)
        names = [] if dry_run else [each.name for each in pruned.removed]
        while names:
            self._ask(lambda: self._store.delete(names[-100:]))
            del names[-100:]
        return pruned

    def _objects(self) -> list[Listed]:
        listing, found = self._store.listing(), []
        while chunk := self._ask(lambda: list(itertools.islice(listing, 100))):
            found += [each for each in chunk if OBJECT_NAME.fullmatch(each.name)]
        return found

    def _ask(self, action: Callable[[], T]) -> T:
        try:
            return within(6 * self._timeout, action)
        except Exception as error:
            kind = UsageError if isinstance(error, UsageError) else OrchestratorError
            raise kind(f"the cache {self.shown} cannot be used: {describe_error(error, self._location)}") from None


def size_of(objects: list[Listed]) -> int:
    return sum(each.size for each in objects)
