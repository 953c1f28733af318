"""Sees what a generator learns of files without opening them: by `stat`, `access`, `readlink` and listings."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from ...tracking.inputs import is_installed
from .callers import asked_by_user, is_pythons
from .notebook import Notebook
from .paths import absolute, named_by

Note = Callable[[str], None]  # gets a kind of question


class _Standing:
    """Stands for an object of a type that cannot be subclassed."""

    _real: Any

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._real)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class Status(_Standing):
    """A `stat` result. The fields that are read say what the generator depends on."""

    def __init__(self, real: os.stat_result, note: Note) -> None:
        self._real, self._note = real, note

    def __getattr__(self, name: str) -> Any:
        value, frame = getattr(self._real, name), sys._getframe(1)
        # Python and libraries read times and modes to copy them or to keep a cache, which changes no result.
        is_told = not is_pythons(frame) or frame.f_code.co_name in ("getmtime", "getctime", "owner", "group")
        if name not in ("st_mode", "st_ino", "st_dev"):
            self._note("file")
        if name != "st_size" and is_told:
            self._note("mode" if name == "st_mode" else "status")
        return value

    def _whole(self) -> os.stat_result:
        for kind in ("file", "mode", "status"):
            self._note(kind)
        return self._real  # type: ignore[no-any-return]

    def __getitem__(self, index: Any) -> Any:
        return self._whole()[index]

    def __len__(self) -> int:
        return len(self._real)

    def __eq__(self, other: object) -> bool:
        return self._whole() == (other._whole() if type(other) is Status else other)

    def __hash__(self) -> int:
        return hash(self._whole())

    def __repr__(self) -> str:
        return repr(self._whole())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._whole().__reduce_ex__(protocol)


class Entry(_Standing):
    """What `os.scandir` gives, whose own `stat` would go unseen."""

    def __init__(self, real: os.DirEntry[Any]) -> None:
        self._real = real

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._real.path, follow_symlinks=follow_symlinks)

    def __fspath__(self) -> Any:
        return self._real.path

    def __repr__(self) -> str:
        return repr(self._real)


class Entries(_Standing):
    def __init__(self, real: Iterator[os.DirEntry[Any]]) -> None:
        self._real = real

    def __iter__(self) -> Entries:
        return self

    def __next__(self) -> Entry:
        return Entry(next(self._real))

    def __enter__(self) -> Entries:
        return self

    def __exit__(self, *_: object) -> None:
        self._real.close()


def replace_in_os(name: str, make: Callable[[Any], Callable[..., Any]]) -> None:
    original = getattr(os, name)
    # A partial, unlike a function, does not turn into a method when a class stores it.
    traced = functools.update_wrapper(functools.partial(make(original)), original)
    setattr(os, name, traced)
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if original in able:
            able.add(traced)


class FileQueries:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook

    def install(self) -> None:
        for name in ("stat", "lstat", "fstat"):
            replace_in_os(name, self._traced_stat)
        replace_in_os("access", lambda original: self._traced(original, self._on_access))
        replace_in_os("readlink", lambda original: self._traced(original, self._on_readlink))
        replace_in_os("scandir", self._traced_scandir)

    def on_list(self, path: Any) -> None:
        caller = sys._getframe(3).f_code.co_filename
        if "importlib._bootstrap" not in caller and not ("importlib" in caller and "metadata" in caller):
            folder = named_by("." if path is None else path)
            if folder and not self._notebook.prober.is_ours(folder) and self._is_wanted(folder + "/"):
                self._notebook.note("dir", folder)

    def _is_wanted(self, path: str) -> bool:
        # Libraries look around for toolkits and caches; that says nothing about what they generate.
        return self._notebook.is_in_checkout(path) or asked_by_user()

    def _traced(self, original: Any, on_look: Callable[..., None]) -> Callable[..., Any]:
        def look(path: Any, *arguments: Any, **options: Any) -> Any:
            self._notebook.quietly(lambda: on_look(absolute(path, options.get("dir_fd")), *arguments))
            return original(path, *arguments, **options)

        return look

    def _on_access(self, path: str | None, mode: int = os.R_OK) -> None:
        if path and self._is_wanted(path):
            self._notebook.note("exists", path)
            if mode != os.F_OK and os.path.isfile(path):
                self._note_field(path, "mode")

    def _on_readlink(self, path: str | None) -> None:
        if asked_by_user():
            self._notebook.note("link", path)

    def _traced_stat(self, original: Any) -> Callable[..., Any]:
        def stat(path: Any, *arguments: Any, **options: Any) -> Any:
            noted = self._notebook.quietly(self._on_stat, path, options.get("dir_fd"), sys._getframe(1))
            real = original(path, *arguments, **options)
            return Status(real, functools.partial(self._notebook.quietly, self._note_field, noted)) if noted else real

        return stat

    def _on_stat(self, given: Any, dir_fd: int | None, caller: FrameType) -> str | None:
        """Returns the path if it is an input."""
        function = caller.f_code.co_name if is_pythons(caller) else ""
        if function in ("realpath", "_joinrealpath"):  # they visit every parent folder
            return None
        if function == "mtime" and (wanted := _distribution_asked_for()) and asked_by_user():
            from glob import escape

            self._notebook.note("glob", f"{escape(os.fsdecode(given))}/{wanted}")
        path = named_by(given, dir_fd)
        if not path or not self._is_wanted(path):
            return None
        self._notebook.note("exists", path)
        if function in ("islink", "is_symlink") and os.path.islink(path):
            self._on_readlink(path)
        return path

    def _note_field(self, path: str, kind: str) -> None:
        if os.path.isfile(path) if kind == "file" else asked_by_user() and not self._notebook.prober.is_ours(path):
            self._notebook.note(kind, path)

    def _traced_scandir(self, original: Any) -> Callable[..., Any]:
        def scandir(path: Any = None) -> Any:
            caller, entries = sys._getframe(1), original(path)
            is_users = not (is_pythons(caller) or is_installed(caller.f_code.co_filename) or self._notebook.is_quiet())
            return Entries(entries) if is_users and not isinstance(path, int) else entries

        return scandir


def _distribution_asked_for() -> str | None:
    """If importlib.metadata is searching for one by name, a glob for its folder."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name != "from_name":
        frame = frame.f_back
    name = frame and frame.f_locals.get("name")
    if not isinstance(name, str):
        return None
    return "".join(f"[{c.lower()}{c.upper()}]" if c.isalnum() else "[_.-]" for c in name) + "-*.*-info"
