"""A lock for a file system without `flock`, such as some mounts of Lustre and NFS.

Each process that wants it leaves a file that names it, and has the lock if it then finds none of a living other. So
nobody ever has to break a lock. A process of another machine or container lives while it keeps touching its file.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable

from .files import digest_of, remove, text_if_there

_TOUCH_SECONDS, _SILENT_SECONDS = 5, 120


def _machine() -> str:
    """Equal for processes that see each other's ids."""
    namespace = os.readlink("/proc/self/ns/pid") if os.path.lexists("/proc/self/ns/pid") else ""
    return digest_of(f"{os.uname().nodename} {text_if_there('/proc/sys/kernel/random/boot_id')} {namespace}")[:12]


def _born(pid: str) -> str:
    fields = text_if_there(f"/proc/{pid}/stat").rpartition(")")[2].split()
    return fields[19] if fields and fields[0] != "Z" else ""


def _is_alive(entry: os.DirEntry[str], now: float) -> bool:
    machine, pid, born, *_ = [*entry.name.split("-"), "", ""]
    if machine == _machine() and entry.stat().st_uid == os.getuid():  # /proc may hide other users' processes
        return _born(pid) == born
    return now - entry.stat().st_mtime < _SILENT_SECONDS


def try_lock(folder: str) -> Callable[[], None] | None:
    """Returns what releases it."""
    own = os.path.join(folder, f"{_machine()}-{os.getpid()}-{_born('self')}-{os.urandom(4).hex()}")
    released = threading.Event()

    def release() -> None:
        released.set()
        remove(own)

    def keep_touching() -> None:
        while not released.wait(_TOUCH_SECONDS):
            with contextlib.suppress(OSError):
                os.utime(own)

    try:
        os.makedirs(folder, exist_ok=True)
        with open(own, "x") as file:
            now = os.fstat(file.fileno()).st_mtime  # by the file server's clock
        for entry in list(os.scandir(folder)):
            if entry.path != own:
                if _is_alive(entry, now):
                    release()
                    return None
                remove(entry.path)
    except FileNotFoundError:  # another has just let go, or removed the folder
        release()
        return None
    threading.Thread(target=keep_touching, daemon=True).start()
    return release
