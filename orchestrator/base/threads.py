"""Waiting a bounded time for something that cannot be interrupted, and doing a thing once for many threads."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

T = TypeVar("T")


def within(seconds: float, action: Callable[[], T]) -> T:
    """Raises TimeoutError, and leaves the action behind: a hung NFS mount gives no other way out."""
    future = Future[T]()

    def act() -> None:
        try:
            future.set_result(action())
        except BaseException as error:  # obstore reports a panic as no Exception
            future.set_exception(error if isinstance(error, Exception) else RuntimeError(str(error)))

    threading.Thread(target=act, daemon=True).start()
    if not wait([future], seconds).done:
        raise TimeoutError(f"no answer in {seconds:.3g} seconds")
    return future.result()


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
