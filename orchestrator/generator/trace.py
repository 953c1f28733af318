"""Sees what Python code reads: modules, files, folders and variables."""

from __future__ import annotations

import functools
import os
import sys
import time
from _thread import get_ident
from collections.abc import Callable, Collection, Iterator, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import cache_from_source
from types import CodeType, FrameType
from typing import Any

from ..base.code import PACKAGE
from ..base.files import STATE_FOLDER
from ..tracking.inputs import ABSENT, Prober, find_program, is_installed
from .forks import Journal
from .libraries import loaded_libraries

_STDLIB = os.path.dirname(os.__file__) + "/"
_OURS = PACKAGE + "/"
_WRITTEN = "written:"  # no question: it marks a path of which nothing is an input
_NOT_FILES = ("/proc/", "/sys/", "/dev/")
# Libraries read these to find a terminal, a cache folder or a compiler. They differ between any two
# shells, so they count only when the user's own code asks.
_AMBIENT = frozenset(
    "PATH HOME USER LOGNAME LNAME USERNAME SHELL PWD TERM COLUMNS LINES LANG LANGUAGE LC_ALL LC_CTYPE LC_MESSAGES "
    "TMPDIR TEMP TMP NO_COLOR FORCE_COLOR XDG_CACHE_HOME LD_LIBRARY_PATH VIRTUAL_ENV CI".split()
)


def _is_stdlib(path: str) -> bool:
    return path.startswith(_STDLIB) and "-packages" not in path[len(_STDLIB) :]


def _asked_by_user() -> bool:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if not (file.startswith(("<frozen", _OURS)) or _is_stdlib(file)):
            return not is_installed(file)
        frame = frame.f_back
    return False


class Tracer:
    def __init__(self, build: str) -> None:
        self.prober = Prober({}, build)
        self.looked_up: set[str] = set()  # top-level module names, found or not
        self._busy: set[int] = set()
        self.before_exec: Callable[[], None] = lambda: None
        self.on_installed_file: Callable[[str], None] = lambda path: None
        self.journal: Journal | None = None
        self._libraries = loaded_libraries()
        self.reset()

    def reset(self) -> None:
        self.started_ns = time.time_ns()
        self.cwd = os.getcwd()
        self._seen: dict[str, str | None] = {}
        self._assigned: set[str] = set()
        self._has_loaded_code = False

    def inputs(self) -> dict[str, str | None]:
        """Questions with their answers when asked. None leaves the answer to the broker, which caches them."""
        self._complete()
        made = tuple(question.partition(":")[2] + "/" for question in self._seen if question.startswith(_WRITTEN))
        return {q: answer for q, answer in self._seen.items() if not (q.partition(":")[2] + "/").startswith(made)}

    def _complete(self) -> None:
        """Add what can be learned only at the end."""
        for question, answer in self.journal.told() if self.journal else ():
            self._seen.setdefault(question, answer)
        if self._has_loaded_code:
            before, self._libraries = self._libraries, loaded_libraries()
            for path in filter(os.path.isfile, sorted(self._libraries - before)):
                self.note("file", path)

    def _keep(self, question: str, answer: str | None) -> None:
        if question not in self._seen:
            self._seen[question] = answer
            if self.journal:
                self.journal.tell(question, answer)

    def install(self) -> None:
        self._note_startup()
        self._trace_modules()
        self._trace_variables()
        for name in ("stat", "lstat", "access", "readlink"):
            self._trace_look(name)
        handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "import": self._on_import,
            "ctypes.dlopen": self._on_dlopen,
            "os.listdir": self._on_list,
            "os.scandir": self._on_list,
            "os.mkdir": self._on_mkdir,
            "os.rename": self._on_rename,
            "os.exec": self._on_exec,
            "os.posix_spawn": self._on_spawn,
            "subprocess.Popen": self._on_spawn,
            "sqlite3.connect": self._note_if_file,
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

    def quietly(self, action: Callable[..., None], *arguments: Any) -> None:
        """Run our own code, whose reading is not the generator's."""
        thread = get_ident()
        if thread not in self._busy:
            self._busy.add(thread)
            try:
                action(*arguments)
            finally:
                self._busy.discard(thread)

    def note(self, kind: str, raw_path: Any) -> None:
        path = _absolute(raw_path)
        question = f"{kind}:{path}"
        if path is None or question in self._seen or self._is_ignored(path):
            return
        deferred = kind == "file" and is_installed(path) and os.path.isfile(path)
        self._keep(question, None if deferred else self.prober.answer(question))
        if deferred:
            self.on_installed_file(path)

    def note_lookup(self, name: str, folders: Sequence[Any]) -> None:
        """Note the places that an import searches, up to the one that has the module."""
        for folder in folders:
            if isinstance(folder, str) and not folder.endswith(".zip"):
                path = os.path.join(folder, name)
                self.note("module", path)
                if self._seen.get(f"module:{_absolute(path)}", ABSENT) not in (ABSENT, name):
                    return

    def note_modules(self, folder: str, names: Collection[str]) -> list[str]:
        """Note that a folder would be searched for many modules. Returns those that it has."""
        folder = os.path.abspath(folder)
        stems, is_site = self.prober.listing(folder) or {}, folder.endswith("-packages")
        if not self._is_ignored(folder + "/"):
            for name in names:
                question = f"module:{folder}/{name}"
                self._seen.setdefault(question, self.prober.answer(question) if is_site or name in stems else ABSENT)
        return [name for name in names if name in stems]

    def _is_ignored(self, path: str) -> bool:
        return (
            (path.startswith(_NOT_FILES) and not path.startswith("/dev/shm/"))
            or path.startswith(_OURS)
            or _is_stdlib(path)  # the interpreter's version stands for it
            or path.startswith(f"{self.prober.build}/{STATE_FOLDER}/")
            or "/__pycache__" in path
            # torch reads this of every installed package, which would make each of them an input.
            or path.endswith("-info/entry_points.txt")
        )

    def _on_open(self, path: Any, mode: str | None, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
            if (written := _absolute(path)) and not os.path.isdir(written):
                self._keep(_WRITTEN + written, None)
        elif not flags & os.O_DIRECTORY:
            self.note("file", path)

    def _on_mkdir(self, path: Any, *_: Any) -> None:
        if (made := _absolute(path)) and not os.path.exists(made):
            self._keep(_WRITTEN + made, None)

    def _on_rename(self, source: Any, destination: Any, *_: Any) -> None:
        self._on_open(destination, None, os.O_WRONLY)

    def _on_import(self, name: str, filename: str | None, *_: Any) -> None:
        if filename:  # given only for extension modules
            self._has_loaded_code |= not _is_stdlib(filename)
            self.note("file", filename)

    def _on_dlopen(self, name: Any) -> None:
        self._has_loaded_code = True
        self._note_if_file(name)

    def _note_if_file(self, name: Any) -> None:
        if (path := _absolute(name)) and os.path.isfile(path):
            self.note("file", path)

    def _on_list(self, path: Any) -> None:
        caller = sys._getframe(3).f_code.co_filename
        if "importlib._bootstrap" not in caller and not ("importlib" in caller and "metadata" in caller):
            self._note_if_wanted("dir", "." if path is None else path)

    def _on_spawn(self, program: Any, arguments: Any, cwd: Any = None, *_: Any) -> None:
        # What another program reads cannot be seen. The program and the files it is given can.
        if _asked_by_user():
            folder = _absolute(cwd) or ""
            words = arguments if isinstance(arguments, (list, tuple)) else []
            if "/" not in (name := os.fsdecode(program)):
                self._keep(f"which:{name}", None)
            for word in [find_program(name, os.environ), *words]:
                if isinstance(word, (str, os.PathLike)):
                    self._note_if_file(os.path.join(folder, word))

    def _on_exec(self, program: Any, arguments: Any, *_: Any) -> None:
        self._on_spawn(program, arguments)
        self.before_exec()

    def _note_if_wanted(self, kind: str, raw_path: Any) -> None:
        # Libraries look around for toolkits and caches; that says nothing about what they generate.
        path = _absolute(raw_path)
        if not path or (kind == "dir" and self.prober.is_ours(path)):
            return
        if (path.startswith(self.cwd + "/") and not is_installed(path)) or _asked_by_user():
            self.note(kind, path)

    def _on_look(self, path: Any, caller: str) -> None:
        if caller == "readlink" and _asked_by_user():
            self.note("link", path)
        if caller in ("readlink", "realpath", "_joinrealpath"):  # the latter visit every parent folder
            return
        if caller == "mtime" and (wanted := _distribution_asked_for()) and _asked_by_user():
            from glob import escape

            self.note("glob", f"{escape(os.fsdecode(path))}/{wanted}")
        # Only a caller that asks for more than existence depends on the file itself.
        asks_existence = caller.lstrip("_").startswith(("exists", "lexists", "is", "access", "stat", "lstat"))
        path = _absolute(path)
        self._note_if_wanted("exists" if asks_existence or not path or not os.path.isfile(path) else "file", path)

    def _trace_look(self, name: str) -> None:
        original = getattr(os, name)

        # A partial, unlike a function, does not turn into a method when a class stores it.
        def look(path: Any, *arguments: Any, **options: Any) -> Any:
            if options.get("dir_fd") is None:
                self.quietly(self._on_look, path, sys._getframe(1).f_code.co_name if "stat" in name else name)
            return original(path, *arguments, **options)

        traced = functools.update_wrapper(functools.partial(look), original)
        setattr(os, name, traced)
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if original in able:
                able.add(traced)

    def _trace_modules(self) -> None:
        tracer = self
        get_code = SourceFileLoader.get_code

        def get_current_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            path = loader.path
            tracer.quietly(tracer.note, "file", path)
            if is_installed(path) or _is_stdlib(path) or path.startswith(_OURS) or _bytecode_is_current(path):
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

    def note_variable(self, name: object) -> None:
        if isinstance(name, str) and name not in self._assigned and (name not in _AMBIENT or _asked_by_user()):
            self._keep(f"env:{name}", None)

    def _trace_variables(self) -> None:
        tracer = self
        base: Any = type(os.environ)
        walked: dict[int, str] = {}

        class Copy(dict):  # type: ignore[type-arg]
            """`os.environ.copy()` is mostly passed on to a program, so only its reads by key count."""

            def __getitem__(self, name: str) -> Any:
                tracer.note_variable(name)
                return super().__getitem__(name)

            def __contains__(self, name: object) -> bool:
                tracer.note_variable(name)
                return super().__contains__(name)

            def get(self, name: str, default: Any = None) -> Any:
                tracer.note_variable(name)
                return super().get(name, default)

            def __reduce__(self) -> Any:
                return dict, (dict(self),)

        class Environment(base):  # type: ignore[misc]
            def __getitem__(self, name: str) -> Any:
                # The very object that a walk handed out: this is part of the walk, not a read by key.
                if walked.get(id(name)) is not name and get_ident() not in tracer._busy:
                    tracer.note_variable(name)
                return super().__getitem__(name)

            def __setitem__(self, name: str, value: str) -> None:
                tracer._assigned.add(name)
                super().__setitem__(name, value)

            def __iter__(self) -> Iterator[str]:
                if get_ident() not in tracer._busy and _asked_by_user():
                    tracer._keep("envs:", None)
                names = list(super().__iter__())
                walked.clear()
                walked.update((id(name), name) for name in names)
                return iter(names)

            def copy(self) -> Copy:
                return Copy((os.fsdecode(name), os.fsdecode(value)) for name, value in self._data.items())

        class ByteEnvironment(base):  # type: ignore[misc]
            def __getitem__(self, name: bytes) -> Any:
                tracer.note_variable(os.fsdecode(name))
                return super().__getitem__(name)

        os.environ.__class__ = Environment
        os.environb.__class__ = ByteEnvironment


def _distribution_asked_for() -> str | None:
    """If importlib.metadata is searching for one by name, a glob for its folder."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name != "from_name":
        frame = frame.f_back
    name = frame and frame.f_locals.get("name")
    if not isinstance(name, str):
        return None
    return "".join(f"[{c.lower()}{c.upper()}]" if c.isalnum() else "[_.-]" for c in name) + "-*.*-info"


def _absolute(path: Any) -> str | None:
    try:
        text = os.fsdecode(path)
        if "\0" in text:
            return None
        # `link/..` is not the folder that holds the link.
        return os.path.realpath(text) if "/../" in text and not is_installed(text) else os.path.abspath(text)
    except (TypeError, OSError):
        return None


def _bytecode_is_current(source: str) -> bool:
    """Python's own test, by size and whole seconds, misses a quick edit that keeps the length."""
    import posix

    try:
        changed = max(posix.stat(source).st_ctime_ns, posix.lstat(source).st_ctime_ns)
        return posix.stat(cache_from_source(source)).st_mtime_ns > changed + 1_000_000_000
    except OSError:
        return False
