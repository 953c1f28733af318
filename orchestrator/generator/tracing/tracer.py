"""Sees what Python code reads: modules and files here, and the rest in the modules that this one installs."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import cache_from_source
from types import CodeType
from typing import Any

from ...tracking.inputs import is_installed
from .callers import OURS, asked_by_user, is_stdlib
from .file_queries import FileQueries, replace_in_os
from .forks import Journal
from .notebook import Notebook
from .paths import absolute
from .programs import Programs
from .variables import Variables
from .writes import Writes

# These describe the hardware. Their content also changes from one read to the next, so it cannot be an input.
_OF_THE_MACHINE = ("/proc/cpuinfo", "/proc/meminfo", "/proc/driver/", "/sys/")


class Tracer(Notebook):
    """Hooks into Python, and notes what it sees."""

    def __init__(self, build: str) -> None:
        super().__init__(build)
        self.looked_up: set[str] = set()  # top-level module names, found or not
        self.before_exec: Callable[[], None] = lambda: None
        self.handlers: dict[str, Callable[..., None]] = {}  # by audit event
        self.variables, self.writes, self._programs = Variables(self), Writes(self), Programs(self)

    def reset(self) -> None:
        super().reset()
        self.variables.assigned.clear()

    def install(self) -> None:
        self._note_startup()
        self._trace_modules()
        queries, writes, programs = FileQueries(self), self.writes, self._programs
        self.variables.install()
        queries.install()
        programs.install()
        replace_in_os("open", self._traced_open)
        handlers = self.handlers
        handlers |= {
            "open": self._on_open,
            "import": self._on_import,
            "ctypes.dlopen": self._on_dlopen,
            "sqlite3.connect": self._note_if_file,
            "os.listdir": queries.on_list,
            "os.scandir": queries.on_list,
            "os.mkdir": writes.on_mkdir,
            "os.rename": writes.on_rename,
            "os.remove": writes.on_remove,
            "tempfile.mkstemp": writes.on_temporary,
            "tempfile.mkdtemp": writes.on_temporary,
            "os.exec": self._on_exec,
            "os.posix_spawn": programs.on_spawn,
            "os.system": programs.on_system,
            "socket.connect": programs.on_connect,
        }

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                self.quietly(handlers[event], *arguments)

        sys.addaudithook(audit)

    def _note_startup(self) -> None:
        """What Python ran, or would have, before it came to us."""
        self.note_lookup("sitecustomize", sys.path)
        for name in ("sitecustomize", "usercustomize"):
            if path := getattr(sys.modules.get(name), "__file__", None):
                self.note("file", path)
        site = sys.modules.get("site")
        if site and site.ENABLE_USER_SITE and site.USER_SITE not in sys.path:
            self.note("exists", site.USER_SITE)

    def _on_open(self, path: Any, mode: str | None, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
            if flags & os.O_RDWR and not flags & (os.O_TRUNC | os.O_EXCL):  # as in mode "a+"
                self.note("file", path)
            self.writes.on_write(path, flags)
        elif not flags & os.O_DIRECTORY:
            self.note("file", path)
            if (opened := absolute(path) or "").startswith(_OF_THE_MACHINE) and asked_by_user():
                self.keep(f"untraced:reads {opened}", None)

    def _traced_open(self, original: Any) -> Callable[..., Any]:
        def open_in_folder(path: Any, flags: int, *arguments: Any, dir_fd: int | None = None, **options: Any) -> Any:
            if dir_fd is None or self.is_quiet():
                return original(path, flags, *arguments, dir_fd=dir_fd, **options)
            # The audit event does not say in which folder.
            self.quietly(lambda: self._on_open(absolute(path, dir_fd), None, flags))
            return self.quietly(lambda: original(path, flags, *arguments, dir_fd=dir_fd, **options))

        return open_in_folder

    def _on_import(self, name: str, filename: str | None, *_: Any) -> None:
        if filename:  # given only for extension modules
            self._has_loaded_code |= not is_stdlib(filename)
            self.note("file", filename)

    def _on_dlopen(self, name: Any) -> None:
        self._has_loaded_code = True
        self._note_if_file(name)

    def _note_if_file(self, name: Any) -> None:
        if (path := absolute(name)) and os.path.isfile(path):
            self.note("file", path)

    def _on_exec(self, program: Any, arguments: Any, *_: Any) -> None:
        self._programs.on_spawn(program, arguments)
        self.before_exec()

    def _trace_modules(self) -> None:
        tracer = self
        get_code = SourceFileLoader.get_code

        def get_current_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            path = loader.path
            tracer.quietly(tracer.note, "file", path)
            if is_installed(path) or is_stdlib(path) or path.startswith(OURS) or _bytecode_is_current(path):
                return get_code(loader, name)
            return loader.source_to_code(loader.get_data(path), path)

        SourceFileLoader.get_code = get_current_code  # type: ignore[method-assign,assignment]

        class Lookout:
            @staticmethod
            def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
                if name in sys.builtin_module_names:
                    return None
                if path is None:
                    tracer.looked_up.add(name)
                folders = sys.path if path is None else [folder for folder in path if not is_installed(folder)]
                tracer.quietly(tracer.note_lookup, name.rpartition(".")[2], folders)
                return None

        sys.meta_path.insert(0, Lookout)  # ahead of the finders of editable installs


def trace_worker(build: str, journal: str, checkout: list[str]) -> None:
    """Starts tracing in a Python that a generator has started."""
    tracer = Tracer(build)
    tracer.journal, tracer.checkout = Journal(journal, is_owner=False), checkout
    tracer.install()
    atexit.register(tracer.quietly, tracer.note_libraries)


def _bytecode_is_current(source: str) -> bool:
    """Python's own test, by size and whole seconds, misses a quick edit that keeps the length."""
    import posix

    try:
        changed = max(posix.stat(source).st_ctime_ns, posix.lstat(source).st_ctime_ns)
        return posix.stat(cache_from_source(source)).st_mtime_ns > changed + 1_000_000_000
    except OSError:
        return False
