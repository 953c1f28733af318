"""What a generator gives Python as a path, as the absolute one that a record holds."""

from __future__ import annotations

import os
import posix
from typing import Any

from ...tracking.inputs import is_installed


def absolute(path: Any, dir_fd: int | None = None) -> str | None:
    try:
        text = os.fsdecode(path)
        if "\0" in text:
            return None
        if dir_fd is not None:
            text = os.path.join(opened_as(dir_fd) or "", text)
        # `link/..` is not the folder that holds the link.
        return os.path.realpath(text) if "/../" in text and not is_installed(text) else os.path.abspath(text)
    except (TypeError, OSError):
        return None


def is_virtual(path: str) -> bool:
    """Returns whether Linux makes up this file's content, so that it has no digest to keep."""
    return path.startswith(("/proc/", "/sys/", "/dev/")) and not path.startswith("/dev/shm/")


def opened_as(descriptor: int) -> str | None:
    try:
        path = posix.readlink(f"/proc/self/fd/{descriptor}")
    except OSError:
        return None
    return path if path.startswith("/") and not path.endswith(" (deleted)") else None


def named_by(path: Any, dir_fd: int | None = None) -> str | None:
    """Returns the path, also if the function was given a descriptor."""
    return opened_as(path) if isinstance(path, int) else absolute(path, dir_fd)
