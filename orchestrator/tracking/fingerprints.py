"""Digests that are committed with a project, and so are the same in every checkout of it.

A name is a file's path, a folder's path with a last `/`, or `$` and a variable's name.
"""

from __future__ import annotations

import os
from functools import lru_cache

from ..base.files import digest_of, read_bytes
from ..base.slow_digest import slow_digest
from .inputs import ABSENT, Observer

LENGTH = 16
_LARGEST_TEXT = 16 << 20


def fingerprint(name: str, folder: str, observer: Observer) -> str:
    """A relative path starts at `folder`."""
    if name.startswith("$"):
        value = observer.env(name[1:])
        return ABSENT if value is None else slow_digest(name[1:], value)[:LENGTH]
    path = os.path.normpath(os.path.join(folder, name))
    answer = observer.note(f"{'dir' if name.endswith('/') else 'file'}:{path}")
    is_text = os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_TEXT
    return (_of_text(path, answer) if is_text else answer)[:LENGTH]


@lru_cache(maxsize=4096)
def _of_text(path: str, digest: str) -> str:
    """git may give a checkout other line endings."""
    content = read_bytes(path)
    return digest_of(content if b"\0" in content else content.replace(b"\r\n", b"\n"))
