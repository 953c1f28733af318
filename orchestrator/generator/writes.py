"""Sees what a generator writes. None of that is an input, and what is no log, cache or temporary file is an output."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING, Any

from ..base.files import read_bytes, write_file
from ..base.locks import lock_path
from .callers import asked_by_user, is_library_routine
from .paths import absolute

if TYPE_CHECKING:
    from .trace import Tracer


def is_incidental(relative: str) -> bool:
    """Whether its name marks it as a log, or as something that tools keep for themselves."""
    return relative.endswith(".log") or any(part.startswith((".", "__pycache__")) for part in relative.split("/"))


class Writes:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._removed: set[str] = set()
        self.locks = ""  # the folder of the locks that keep two generators from writing one file at once

    def on_write(self, given: Any, flags: int = os.O_TRUNC) -> None:
        path, tracer = absolute(given), self._tracer
        if not path or os.path.isdir(path):
            return
        tracer.keep(f"written:{path}", None)
        is_added_to = flags & os.O_APPEND and path not in self._removed
        if not is_added_to and self._is_output(path) and tracer.keep(f"output:{path}", None) and tracer.is_first():
            # Held until this process ends, so that what it then finds in the file is its own.
            with contextlib.suppress(OSError):
                lock_path(self.locks, path)

    def on_rename(self, source: Any, destination: Any, _: int, folder: int) -> None:
        if moved := absolute(destination, folder if folder >= 0 else None):
            if not os.path.isdir(source):
                return self.on_write(moved)
            self._tracer.keep(f"written:{moved}", None)
            for parent, _folders, names in os.walk(source):
                for name in names:
                    self.on_write(os.path.join(moved, os.path.relpath(parent, source), name))

    def on_remove(self, path: Any, *_: Any) -> None:
        self._removed.add(absolute(path) or "")

    def on_mkdir(self, path: Any, *_: Any) -> None:
        if (made := absolute(path)) and not os.path.exists(made):
            self._tracer.keep(f"written:{made}", None)

    def on_temporary(self, path: Any) -> None:
        self._tracer.keep(f"temporary:{absolute(path)}/", None)

    def _is_output(self, path: str) -> bool:
        tracer = self._tracer
        if tracer.is_ignored(path) or path.endswith(".log") or is_library_routine():
            return False
        if (path + "/").startswith(tuple(tracer.marked("temporary"))):
            return False
        below = os.path.relpath(path, os.path.commonpath([path, tracer.cwd]))
        return asked_by_user() or (tracer.is_in_checkout(path) and not is_incidental(below))

    def copy_outputs(self, start: str) -> dict[str, str]:
        """Returns the path of each one's copy, which starts as given."""
        outputs = filter(os.path.isfile, self._tracer.marked("output"))
        copies = {path: f"{start}.{number}" for number, path in enumerate(outputs)}
        for path, copy in copies.items():
            write_file(copy, read_bytes(path))
        return copies
