"""Locks between processes, such as a build folder's, which keeps two builds from writing there at once."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import time
from collections.abc import Callable, Iterator

from .files import state_path

_NO_FLOCK = (errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOLCK, errno.EINVAL, 524)  # the last is the kernel's own ENOTSUPP


class Lock:
    """It is free again however its holder ends."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.release: Callable[[], None] = lambda: None

    def acquire(self, on_wait: Callable[[], None] = lambda: None) -> Lock:
        tries = 0
        while not self.try_acquire(waits=tries >= 10):
            tries += 1
            if tries == 10:  # a build that has just ended needs a moment to let go
                on_wait()
            time.sleep(min(tries, 20) * os.urandom(1)[0] / 32_000)  # at random, or two could keep meeting
        return self

    @contextlib.contextmanager
    def held(self, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
        self.acquire(on_wait)
        try:
            yield
        finally:
            self.release()

    def try_acquire(self, waits: bool = False) -> bool:
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        with contextlib.ExitStack() as stack:
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
            stack.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))
            except BlockingIOError:
                return False
            except OSError as error:
                if error.errno not in _NO_FLOCK:
                    raise
                from .announced_locks import try_lock

                if (release := try_lock(self._path + ".d")) is None:
                    return False
                stack.callback(release)
            if not os.fstat(descriptor).st_nlink:  # `clean` has removed it meanwhile
                return False
            self.release = stack.pop_all().close
        return True


def folder_lock(build: str) -> Lock:
    return Lock(state_path(build, "lock"))
