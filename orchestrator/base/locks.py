"""A build folder's lock, which keeps two builds from writing there at once."""

import errno
import fcntl
import os
import time
from collections.abc import Callable

from .files import digest_of, state_path


def lock_folder(build: str, on_wait: Callable[[], None]) -> int:
    """Returns a descriptor that holds the lock. The kernel frees it however the process ends."""
    path = state_path(build, "lock")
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


def lock_path(folder: str, path: str) -> int:
    """Keeps a build's other processes from writing `path` while the returned descriptor is open.

    The kernel refuses such a lock, with an OSError, where two processes would wait for each other.
    """
    descriptor = os.open(os.path.join(folder, digest_of(path)), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX)
    except OSError as error:
        if error.errno == errno.EDEADLK:
            os.close(descriptor)
            raise
    return descriptor


def _try_lock(descriptor: int) -> bool:
    for _ in range(10):  # a build that has just ended needs a moment to let go
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
        else:
            return True
    return False
