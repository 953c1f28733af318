"""Sees what a generator writes. What is no log, cache or temporary file is an output.

A file of the user's is also an input if the generator read what it held before.
"""

from __future__ import annotations

import os
from typing import Any

from ...base.files import read_bytes, write_file
from ...base.locks import Lock
from .callers import asked_by_user, is_library_routine
from .notebook import Notebook
from .paths import absolute


def is_incidental(relative: str) -> bool:
    """Returns whether its name marks it as a log, or as something that tools keep for themselves."""
    return relative.endswith(".log") or _is_hidden(relative)


def _is_hidden(relative: str) -> bool:
    return any(part.startswith((".", "__pycache__")) for part in relative.split("/"))


class Writes:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._removed: set[str] = set()
        self.lock: Lock | None = None  # It keeps two generators from writing one file at once.

    def on_write(self, given: Any, flags: int = os.O_TRUNC) -> None:
        path, notebook = absolute(given), self._notebook
        if not path or os.path.isdir(path):
            return
        is_added_to, is_users = flags & os.O_APPEND and path not in self._removed, self._is_users(path)
        if notebook.keep(f"written:{path}", None) and is_users and not self._is_a_helpers_work(path):
            if is_added_to:
                notebook.keep(f"appended:{path}", None)
            else:
                notebook.keep(f"replaced:{path}", notebook.answer_to(f"file:{path}"))
        is_output = is_users and not is_added_to and not path.endswith(".log")
        if is_output and notebook.keep(f"output:{path}", None) and notebook.is_first() and self.lock:
            # It is held until this process ends, so that what the files then hold is its own.
            self.lock.acquire()
            self.lock = None

    def on_rename(self, source: Any, destination: Any, _: int, folder: int) -> None:
        if moved := absolute(destination, folder if folder >= 0 else None):
            if not os.path.isdir(source):
                return self.on_write(moved)
            self._notebook.keep(f"written:{moved}", None)
            for parent, _folders, names in os.walk(source):
                for name in names:
                    self.on_write(os.path.join(moved, os.path.relpath(parent, source), name))

    def on_remove(self, path: Any, *_: Any) -> None:
        self._removed.add(absolute(path) or "")

    def on_mkdir(self, path: Any, *_: Any) -> None:
        if (made := absolute(path)) and not os.path.exists(made):
            self._notebook.keep(f"written:{made}", None)

    def on_temporary(self, path: Any) -> None:
        self._notebook.keep(f"temporary:{absolute(path)}/", None)

    def _is_a_helpers_work(self, path: str) -> bool:
        """Returns whether a program that the generator started has just written it, as before the generator
        mends it.
        """
        notebook = self._notebook
        return (
            os.path.exists(path) and os.stat(path).st_ctime_ns >= notebook.started_ns and notebook.has_started_others()
        )

    def _is_users(self, path: str) -> bool:
        """Returns False for a temporary file, and for one that a library keeps for itself."""
        notebook = self._notebook
        if notebook.is_ignored(path) or is_library_routine():
            return False
        if (path + "/").startswith(tuple(notebook.marked("temporary"))):
            return False
        below = os.path.relpath(path, os.path.commonpath([path, notebook.cwd]))
        return asked_by_user() or (notebook.is_in_checkout(path) and not _is_hidden(below))

    def copy_outputs(self, start: str) -> dict[str, str]:
        """Returns the path of each one's copy, which starts as given."""
        outputs = filter(os.path.isfile, self._notebook.marked("output"))
        copies = {path: f"{start}.{number}" for number, path in enumerate(outputs)}
        for path, copy in copies.items():
            write_file(copy, read_bytes(path))
        return copies
