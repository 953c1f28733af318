"""Waiting a bounded time for something that cannot be interrupted, and doing a thing once for many threads."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


def within(seconds: float, action: Callable[[], T]) -> T:
    """Raises TimeoutError, and leaves the action behind: a hung NFS mount gives no other way out."""
    values: list[T] = []
    errors: list[BaseException] = []

    def act() -> None:
        try:
            values.append(action())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=act, daemon=True)
    thread.start()
    thread.join(seconds)
    if errors:
        # obstore reports a panic as no Exception.
        raise errors[0] if isinstance(errors[0], Exception) else RuntimeError(str(errors[0]))
    if not values:
        raise TimeoutError(f"no answer in {seconds:.3g} seconds")
    return values[0]


class Once(Generic[T]):
    """A value for each key. One thread makes it while the others that want it wait; an error is not kept."""

    def __init__(self) -> None:
        self.values: dict[Hashable, T] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self.values:
                self.values[key] = make()
            return self.values[key]
