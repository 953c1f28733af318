"""Makes a store harmless: whatever goes wrong with it costs one warning and a bounded wait."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from ...base.threads import within
from ...model.sharing import CacheSettings
from ..secrets import redact
from .stores import Store, Stored, describe_error, open_store, timeout_of

T = TypeVar("T")

# What a request may take before it counts as slow.
_FAIR_SECONDS = 0.5
_FAIR_BYTES_A_SECOND = 2e6


class TolerantStore:
    """Serves one run of ninja, so that `--watch` tries a store again that was down."""

    def __init__(self, settings: CacheSettings, tell: Callable[[str], None]) -> None:
        self.location: str = settings.location
        self.readable = True
        self.writable: bool = not settings.read_only
        self._tell = tell
        self._warned = False
        self._lock = threading.Lock()
        self._lost_seconds = 0.0
        self._charged_until = 0.0
        try:
            self._timeout = timeout_of(settings)
            self._store: Store = open_store(settings)
        except Exception as error:
            self.give_up(error)

    def get(self, name: str) -> Stored | None:
        if not self.readable:
            return None
        started = time.monotonic()
        try:
            stored = within(self._timeout, lambda: self._store.get(name))
        except Exception as error:
            self.give_up(error)
            return None
        self._charge(started, len(stored.content) if stored else 0)
        return stored

    def put(self, name: str, content: bytes) -> bool:
        if not self.writable:
            return False
        started = time.monotonic()
        try:
            within(self._timeout, lambda: self._store.put(name, content))
        except Exception as error:
            self.writable = False
            self._warn("cannot be written, so this build adds nothing more to it", error)
            return False
        self._charge(started, len(content))
        return True

    def give_up(self, error: Exception) -> None:
        self.readable = self.writable = False
        self._warn("cannot be used, so this build goes on without it", error)

    def _charge(self, started: float, size: int) -> None:
        """A store that answers each request just in time would otherwise cost a build without bound."""
        now, due = time.monotonic(), started + _FAIR_SECONDS + size / _FAIR_BYTES_A_SECOND
        with self._lock:
            if now > due:
                self._lost_seconds += max(0.0, now - max(due, self._charged_until))  # waits that overlap count once
                self._charged_until = max(now, self._charged_until)
        if self._lost_seconds > self._timeout:
            self.give_up(TimeoutError(f"it is slow, and has cost {self._lost_seconds:.0f} seconds of waiting"))

    def _warn(self, consequence: str, error: Exception) -> None:
        with self._lock:
            warned, self._warned = self._warned, True
        if not warned:
            self._tell(f"the cache {redact(self.location)} {consequence}: {describe_error(error, self.location)}")
