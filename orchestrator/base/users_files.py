"""Rewriting a file that belongs to the user, and that other commands may be rewriting at the same time."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from .files import remove, write_file
from .locks import Lock


@contextlib.contextmanager
def exclusively(path: str) -> Iterator[None]:
    """Read and rewrite the file within this. The lock lies beside it, since its writers share no other folder."""
    folder, name = os.path.split(os.path.realpath(path))
    with Lock(lock := os.path.join(folder, f".{name}.lock")).held():
        try:
            yield
        finally:
            remove(lock)


def rewrite(path: str, text: str | bytes) -> None:
    """A link stays a link, and the file keeps its permissions."""
    path = os.path.realpath(path)
    mode = os.stat(path).st_mode if os.path.exists(path) else None
    if write_file(path, text) and mode is not None:
        os.chmod(path, mode)
