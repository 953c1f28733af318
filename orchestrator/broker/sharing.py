"""The broker's way to do a step: from the cache, else on the cluster, else here."""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING

from ..model.sharing import SharingSettings, cache_settings
from ..remote.cache.lookup import Cache
from ..steps.job import AnyJob
from ..steps.runner import Performer, perform_locally

if TYPE_CHECKING:
    from ..remote.cluster.dispatch import Cluster


class Sharing:
    def __init__(self, settings: SharingSettings) -> None:
        self._cache = settings.cache
        self._lock = threading.RLock()
        self._told: set[str] = set()
        self._notices: list[str] = []
        self._perform: Performer | None = None
        self._cluster: Cluster | None = None
        if settings.cluster:
            from ..remote.cluster import dispatch

            self._cluster = dispatch.Cluster(settings.cluster, self._tell)

    def begin(self) -> None:
        """Another run of ninja: forget what was seen of this machine."""
        with self._lock:
            self._perform = None
            self._told.clear()
        if self._cluster:
            self._cluster.begin()

    def perform(self, job: AnyJob) -> str:
        with self._lock:
            if self._perform is None:
                settings = self._cache or cache_settings(os.environ, job.project)
                fallback: Performer = self._cluster or perform_locally
                self._perform = Cache(settings, fallback, self._tell) if settings.location else fallback
            perform = self._perform
        return perform(job)

    def remote_jobs(self, local_jobs: int) -> int:
        return self._cluster.reserve(local_jobs) if self._cluster else 0

    def take_notices(self) -> list[str]:
        """Warnings about this build alone. A step's own are recorded, and repeated until it runs again."""
        with self._lock:
            notices, self._notices = self._notices, []
        return notices

    def close(self) -> None:
        if self._cluster:
            self._cluster.close()

    def _tell(self, notice: str) -> None:
        with self._lock:
            if notice not in self._told:
                self._told.add(notice)
                self._notices.append(notice)
