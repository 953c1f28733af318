"""Sees which variables a generator reads, from `os.environ` or from a copy of it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from .callers import asked_by_user, asked_through, asker, is_library_routine
from .notebook import Notebook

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

    def _note_walk(self) -> bool:
        """A walk depends on every variable, unless a library does it for itself. Returns whether one does."""
        if self._notebook.is_quiet() or asker() is None or asked_through("subprocess"):  # See programs.py for those.
            return False
        if not (is_routine := is_library_routine()):
            self._notebook.keep("envs:", None)
        return is_routine

    def _name_type(self) -> type:
        """A library's walk mostly looks for its own settings, so the prefixes that it tests for count."""
        notebook = self._notebook

        class Name(str):
            def startswith(self, prefix: Any, *bounds: Any) -> bool:
                for each in prefix if isinstance(prefix, tuple) else [prefix]:
                    notebook.keep(f"envs:{each}", None)
                return super().startswith(prefix, *bounds)

            def __reduce__(self) -> Any:
                return str, (str(self),)

        return Name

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
        variables, copy_type, name_type = self, self._copy_type(), self._name_type()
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
                names = list(super().__iter__())
                if variables._note_walk() and self is os.environ:
                    names = list(map(name_type, names))
                walked.clear()
                walked.update((id(name), name) for name in names if len(name) > 1)  # one letter is always one object
                return iter(names)

            def __repr__(self) -> str:
                variables._note_walk()
                return str(super().__repr__())

            def copy(self) -> Any:
                return copy_type((self.decodekey(name), self.decodevalue(value)) for name, value in self._data.items())

        os.environ.__class__ = os.environb.__class__ = Environment
