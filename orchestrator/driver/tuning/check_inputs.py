"""Sees what a check reads, in the process that runs it. A winner holds only while all of that stays the same."""

import os
import sys
from collections.abc import Callable, Sequence
from types import CodeType, FrameType
from typing import Any

from ...base.files import is_within
from ...generator.tracing.callers import OURS, is_pythons, is_stdlib
from ...generator.tracing.paths import absolute, is_virtual
from ...model.kernel import Check
from ...tracking.fingerprints import fingerprint
from ...tracking.inputs import Observer, Prober, is_installed


def name_from(check: Check, path: str) -> str:
    """It starts at the check's folder, which is the same in the project and in a prepared copy."""
    name = os.path.relpath(path, os.path.dirname(check.file))
    return f"./{name}" if name.startswith("$") else name


class CheckInputs:
    """It lasts as long as its process, which must run the checks of one file only: a module is read but once."""

    def __init__(self, check: Check, checkout: str, build: str, tell: Callable[[str, str], None]) -> None:
        """`tell` gets each name with its digest, as in tracking/fingerprints.py."""
        self._check, self._folders, self._tell = check, [checkout, *check.path], tell
        self._observer = Observer(Prober(dict(os.environ), build))
        self._known: set[str] = set()  # the names that it has told, and the paths that the check has made
        self._asking_file = OURS  # of the code behind the latest event
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "exec": lambda code: self._on_file(code.co_filename if isinstance(code, CodeType) else None),
            "import": lambda _, extension, *__: self._on_file(extension),
            "ctypes.dlopen": self._on_file,
            "sqlite3.connect": self._on_file,
            "subprocess.Popen": lambda _, words, *__: self._on_command(words),
            "os.listdir": self._on_folder,
            "os.scandir": self._on_folder,
            "os.mkdir": lambda path, *_: self._on_made_folder(path),
        }

    def install(self) -> None:
        self.note(self._check.file)
        sys.addaudithook(self._audit)
        inputs, base = self, type(os.environ)

        class Environment(base):  # type: ignore[misc,valid-type]
            def __getitem__(self, name: str) -> Any:
                if _is_users(_asker(sys._getframe(1))):
                    inputs._keep(f"${name}")
                return super().__getitem__(name)

        os.environ.__class__ = Environment

    def note(self, path: str, ending: str = "") -> None:
        is_near = any(is_within(path, folder) for folder in self._folders)
        self._keep((name_from(self._check, path) if is_near else path) + ending)

    def _keep(self, name: str) -> None:
        if name not in self._known:
            self._known.add(name)
            self._tell(name, fingerprint(name, os.path.dirname(self._check.file), self._observer))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in self._handlers:
            self._asking_file = _asker(sys._getframe(1))
            if not self._asking_file.startswith(OURS):
                self._handlers[event](*arguments)

    def _on_open(self, given: Any, _: str | None, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
            self._known.add(absolute(given) or "")
        elif (path := self._wanted(given)) and not os.path.isdir(path):
            self.note(path)

    def _on_made_folder(self, given: Any) -> None:
        if (path := absolute(given)) and not os.path.exists(path):
            self._known.add(path)

    def _on_file(self, given: Any) -> None:
        if (path := self._wanted(given)) and os.path.isfile(path):
            self.note(path)

    def _on_command(self, words: Sequence[Any]) -> None:
        for word in words:
            if (path := absolute(word)) and any(is_within(path, folder) for folder in self._folders):
                self._on_file(path)

    def _on_folder(self, given: Any) -> None:
        is_import = sys._getframe(2).f_code.co_filename.startswith("<frozen importlib")
        if not is_import and _is_users(self._asking_file) and (path := self._wanted(given or ".")):
            self.note(path, "/")

    def _wanted(self, given: Any) -> str | None:
        """Outside the checkout, libraries read their own caches and settings, which differ between machines."""
        path = absolute(given)
        if not path or path in self._known or "/__pycache__" in path or self._observer.prober.is_ours(path):
            return None
        if not _is_users(path) or is_virtual(path):
            return None
        is_near = any(is_within(path, folder) for folder in self._folders)
        return path if is_near or _is_users(self._asking_file) else None


def _asker(frame: FrameType | None) -> str:
    """Returns the file of the nearest code that is not Python's own."""
    while frame and is_pythons(frame):
        frame = frame.f_back
    return frame.f_code.co_filename if frame else OURS


def _is_users(file: str) -> bool:
    return not (file.startswith(OURS) or is_installed(file) or is_stdlib(file))
