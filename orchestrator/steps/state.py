"""What the driver and the broker both keep in a build folder: its lock, and the digests of files."""

from __future__ import annotations

import fcntl
import marshal
import os
import time
from collections.abc import Callable
from typing import Any

from .files import STATE_FOLDER, read_bytes, write_file
from .inputs import Prober


def lock_folder(build: str, on_wait: Callable[[], None]) -> int:
    """Returns a descriptor that holds the lock. The kernel frees it however the process ends."""
    path = os.path.join(build, STATE_FOLDER, "lock")
    while True:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            if not _try_lock(descriptor):
                on_wait()
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        except BaseException:
            os.close(descriptor)
            raise
        if os.fstat(descriptor).st_nlink:  # `clean` may have removed it meanwhile
            return descriptor
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    for _ in range(10):  # a build that has just ended needs a moment to let go
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
        else:
            return True
    return False


def read_marshalled(path: str) -> Any:
    try:
        return marshal.loads(read_bytes(path))
    except (OSError, EOFError, ValueError, TypeError):
        return None


def _digests_path(build: str) -> str:
    """The number must change with what a Prober remembers, or a new release would trust an old one's answers."""
    return os.path.join(build, STATE_FOLDER, "digests.2")


def load_prober(build: str) -> Prober:
    return Prober(dict(os.environ), build, read_marshalled(_digests_path(build)))


def merge_saved_digests(prober: Prober) -> None:
    """Take over what the other process has learned. An outdated entry is harmless: its signature differs."""
    prober.known.update(read_marshalled(_digests_path(prober.build)) or {})


def save_prober(prober: Prober) -> None:
    if prober.learned:
        prober.learned = False
        write_file(_digests_path(prober.build), marshal.dumps(dict(prober.known)))
