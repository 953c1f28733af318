"""Sees which variables a generator reads, from `os.environ` or from a copy of it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from .callers import asked_by_user, asked_through, asker, is_library_routine
from .notebook import Notebook
from .prefix_scans import prefixes_scanned

# Libraries read these to find a terminal, a cache folder or a compiler. They differ between any two
# shells, so they count only when the user's own code asks.
_AMBIENT = frozenset(
    "PATH HOME USER LOGNAME LNAME USERNAME SHELL PWD TERM COLUMNS LINES LANG LANGUAGE LC_ALL LC_CTYPE LC_MESSAGES "
    "TMPDIR TEMP TMP NO_COLOR FORCE_COLOR XDG_CACHE_HOME LD_LIBRARY_PATH VIRTUAL_ENV CI".split()
)
_BY_KEY = ("__getitem__", "__contains__", "get", "pop", "setdefault")
_WHOLE = ("__iter__", "__reversed__", "__repr__", "__eq__", "__ne__", "keys", "values", "items", "popitem")


class Variables:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self.assigned: set[str] = set()

    def note(self, key: object) -> None:
        if isinstance(key, (str, bytes)) and not self._notebook.is_quiet():
            name = os.fsdecode(key)
            # A shell sets `_` to each command, and any walk over the variables seems to read it by key.
            if name != "_" and name not in self.assigned and (name not in _AMBIENT or asked_by_user()):
                self._notebook.keep(f"env:{name}", None)

    def _on_walk(self) -> None:
        frame = asker()
        if frame is None or asked_through("subprocess"):  # which only hands them on: see programs.py
            return
        prefixes = prefixes_scanned(frame)
        for prefix in prefixes or ([] if is_library_routine() else [""]):
            self._notebook.keep(f"envs:{prefix}", None)

    def _note_walk(self) -> None:
        self._notebook.quietly(self._on_walk)

    def _copy_type(self) -> type:
        """A copy is mostly passed on to a program, so only what is then read from it counts."""
        variables = self

        class Copy(dict):  # type: ignore[type-arg]
            def copy(self) -> Copy:
                return Copy(dict.items(self))

            def __or__(self, other: Any) -> Any:
                merged = self.copy()
                merged.update(other)
                return merged

            def __reduce__(self) -> Any:
                return dict, (dict(self),)

        def traced(name: str) -> Any:
            def method(copy: Copy, *arguments: Any) -> Any:
                variables.note(arguments[0]) if name in _BY_KEY else variables._note_walk()
                return getattr(dict, name)(copy, *arguments)

            return method

        for name in (*_BY_KEY, *_WHOLE):
            setattr(Copy, name, traced(name))
        return Copy

    def install(self) -> None:
        variables, copy_type = self, self._copy_type()
        base: Any = type(os.environ)
        walked: dict[int, object] = {}

        class Environment(base):  # type: ignore[misc]
            def __getitem__(self, name: Any) -> Any:
                # The very object that a walk handed out: this is part of the walk, not a read by key.
                if walked.get(id(name)) is not name:
                    variables.note(name)
                return super().__getitem__(name)

            def __setitem__(self, name: Any, value: Any) -> None:
                super().__setitem__(name, value)
                variables.assigned.add(os.fsdecode(name))

            def __iter__(self) -> Iterator[Any]:
                variables._note_walk()
                names = list(super().__iter__())
                walked.clear()
                walked.update((id(name), name) for name in names if len(name) > 1)  # one letter is always one object
                return iter(names)

            def __repr__(self) -> str:
                variables._note_walk()
                return str(super().__repr__())

            def copy(self) -> Any:
                return copy_type((self.decodekey(name), self.decodevalue(value)) for name, value in self._data.items())

        os.environ.__class__ = os.environb.__class__ = Environment
