"""The cores that compiler calls may use.

ninja counts steps, but a compile step may have many calls to make, or wait for a call that it shares with others.
So a compile step lends its place, and each call takes one of those, or one that ninja is not using.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from ..base.errors import StepError


class Slots:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.limit: int | None = 1  # ninja's -j; if that is unknown, the most steps that it was seen to run
        self.is_closed = False
        self.busy = 0  # steps other than compiles
        self.coming: set[str] = set()  # compile steps that have begun, and do not yet wait for anything
        self.stirred = 0.0  # when either of those last changed
        self._lent = self._taken = self._peak = 0
        self._weights: list[int] = []  # of the calls that wait

    @property
    def capacity(self) -> int:
        return max(self._lent, (self.limit or self._peak) - self.busy)

    @property
    def is_free(self) -> bool:
        return self._taken < self.capacity

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        with self.changed:
            yield
            self._peak, self.stirred = max(self._peak, self.busy + self._lent), time.monotonic()
            self.changed.notify_all()

    @contextlib.contextmanager
    def step(self, lends: bool) -> Iterator[None]:
        """While one of ninja's steps runs here."""
        with self._changing():
            self._lent, self.busy = self._lent + lends, self.busy + (not lends)
        try:
            yield
        finally:
            with self._changing():
                self._lent, self.busy = self._lent - lends, self.busy - (not lends)

    def expect(self, *steps: str) -> None:
        with self.changed:
            self.coming.update(steps)

    def arrive(self, step: str) -> None:
        if step in self.coming:
            with self._changing():
                self.coming.discard(step)

    def wait_for(self, condition: Callable[[], object], seconds: float | None = None) -> None:
        """The caller holds `changed`."""
        self.changed.wait_for(lambda: self.is_closed or condition(), seconds)
        if self.is_closed:
            raise StepError("the build has stopped")

    def take(self, weight: int = 0) -> None:
        """The heaviest work that waits goes first."""
        with self.changed:
            self._weights.append(weight)
            self._weights.sort()
            try:
                self.wait_for(lambda: self.is_free and weight == self._weights[-1])
                self._taken += 1
            finally:
                self._weights.remove(weight)
                self.changed.notify_all()

    def give_back(self) -> None:
        with self.changed:
            self._taken -= 1
            self.changed.notify_all()

    def set_closed(self, is_closed: bool) -> None:
        with self._changing():
            self.is_closed = is_closed
