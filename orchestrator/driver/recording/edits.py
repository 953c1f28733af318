"""The user's files that one recording changes, so that it can take all its changes back and try again."""

import contextlib
import os
from collections.abc import Collection
from typing import Any

from ...base.files import read_bytes, remove
from ...base.users_files import rewrite
from ...manifest.text.additions import with_item
from ...manifest.text.decoding import read_source


class Edits:
    def __init__(self) -> None:
        self._before: dict[str, bytes | None] = {}

    def note(self, path: str) -> str:
        """Remembers the file as it is now, unless it has been noted. Returns its path."""
        self._before.setdefault(os.path.realpath(path), read_bytes(path) if os.path.exists(path) else None)
        return path

    def write(self, path: str, content: str | bytes) -> None:
        rewrite(self.note(path), content)

    def add_item(self, manifest: str, section: str, name: str | None, value: Any) -> None:
        self.write(manifest, with_item(read_source(manifest, manifest), section, name, value))

    def is_new(self, name: str) -> bool:
        return any(content is None and os.path.basename(path) == name for path, content in self._before.items())

    def undo(self, keep: Collection[str] = ()) -> None:
        kept = set(map(os.path.realpath, keep))
        for path in [each for each in self._before if each not in kept]:
            content = self._before.pop(path)
            if content is not None:
                rewrite(path, content)
                continue
            remove(path)
            with contextlib.suppress(OSError):
                os.rmdir(os.path.dirname(path))
