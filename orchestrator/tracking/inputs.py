"""Questions that a step asked of the machine, and their present answers as digests.

A question is a string, `kind:subject`:

    file:PATH          a file's content
    exists:PATH        whether a file, a folder or nothing is there
    mode:PATH          its permissions
    status:PATH        the rest of what `stat` says, such as its times
    dir:PATH           the names in a folder, and which of them are folders
    among:DIR/A|B|C    which of these names a folder has
    module:DIR/NAME    what `import NAME` could find in a folder, or through the editable installs in it
    imports:PATH       the packages that a Python file imports by name, and `sys.path` if it mentions that
    glob:PATTERN       the paths that match
    link:PATH          where a path leads once links are followed
    which:NAME         the program that PATH gives
    search:            PATH as a launcher searches it; unlike env:PATH, it does not send PATH to a worker
    env:NAME           a variable
    envs:PREFIX        all variables whose names start so
    unseen:TIME WHAT   whether this build had begun at the time when a step used what cannot be traced
"""

from __future__ import annotations

import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Mapping
from hashlib import sha256
from typing import Any

from ..base.files import digest_of, is_within
from .editable import places_in, redirections_in

ABSENT = "absent"
# Stands for an input that changed while its step ran. It equals no answer, so the step runs again.
UNSETTLED = "unsettled"
UNSEEN = "unseen:"
PATH_KINDS = ("file", "exists", "mode", "status", "dir", "among", "module", "imports", "glob", "link")

# These differ between two runs of one command, so a walk over all variables leaves them out.
_VOLATILE = frozenset({"_", "OLDPWD", "PWD", "SHLVL", "MAKEFLAGS", "MAKELEVEL", "MFLAGS", "NINJA_STATUS"})
_IMPORT = re.compile(rb"^(?:from +([\w.]+)|import +([\w., ]+))", re.MULTILINE)
SYSTEM_FOLDERS = ("/usr/include/", "/usr/lib/", "/usr/lib64/", "/usr/libexec/", "/lib/", "/lib64/")
_PTH_FILES = ".pth"  # their key in a listing, which no stem can equal
_HUGE = 64 << 20

Known = dict[str, tuple[tuple[int, ...], object]]  # by path: what `stat` said, and what was read then


def is_installed(path: str) -> bool:
    """Returns whether a package manager, rather than the user, looks after this path."""
    return "/site-packages/" in path or "/dist-packages/" in path or path.startswith(SYSTEM_FOLDERS)


def imports_installed(answer: str, package: str) -> bool:
    """Takes the answer to an `imports:` question. A file that mentions `sys.path` may bring a copy of its own."""
    return package in (names := answer.split()) and "sys.path" not in names


def find_program(name: str, environ: Mapping[str, str]) -> str | None:
    folders = [""] if "/" in name else environ.get("PATH", os.defpath).split(os.pathsep)
    for folder in folders:
        path = os.path.join(folder, name)
        if os.access(path, os.X_OK) and os.path.isfile(path):
            return os.path.abspath(path)
    return None


def matching_paths(pattern: str) -> list[str]:
    from glob import glob

    return sorted(path for path in glob(pattern, recursive=True) if "/__pycache__" not in path)


class Prober:
    """Answers questions. It reads a file again only if its size, inode, mtime or ctime differs."""

    def __init__(self, environ: Mapping[str, str], build: str = "", known: Known | None = None) -> None:
        self.environ = environ
        self.build = build
        self.known: Known = known if known is not None else {}
        self.learned = False
        self.build_began_ns = time.time_ns()  # whoever keeps a prober for several builds sets it anew

    def answer(self, question: str) -> str:
        kind, _, subject = question.partition(":")
        return _ANSWERS[kind](self, subject)

    def file(self, path: str) -> str:
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                return "special"
            return str(self._remembered(path, status, self._digest))
        except OSError:
            return ABSENT

    def _digest(self, path: str) -> str:
        return _hash_file(path)

    def exists(self, path: str) -> str:
        try:
            return "folder" if stat.S_ISDIR(os.stat(path).st_mode) else "file"
        except (OSError, ValueError):
            return ABSENT

    def mode(self, path: str) -> str:
        return _fields_of(path, "st_mode")

    def status(self, path: str) -> str:
        return _fields_of(path, "st_mtime_ns", "st_ctime_ns", "st_ino", "st_nlink", "st_uid", "st_gid")

    def dir(self, path: str) -> str:
        try:
            with os.scandir(path) as entries:
                shown = [entry for entry in entries if entry.name != "__pycache__" and entry.path != self.build]
                return digest_of("\0".join(sorted(entry.name + "/" * entry.is_dir() for entry in shown)))
        except OSError:
            return ABSENT

    def among(self, subject: str) -> str:
        folder, _, names = subject.rpartition("/")
        present = {name for group in (self.listing(folder or "/") or {}).values() for name in group}
        return "|".join(sorted(present.intersection(names.split("|")))) or ABSENT

    def module(self, subject: str) -> str:
        folder, _, name = subject.rpartition("/")
        found = self._module_files(folder, name)
        if folder.endswith("-packages"):
            found += self._editable_places(folder, name)
        return " ".join(found) or ABSENT

    def _editable_places(self, site: str, name: str) -> list[str]:
        places = []
        for path in (f"{site}/{entry}" for entry in (self.listing(site) or {}).get(_PTH_FILES, ())):
            folders, finders = redirections_in(path, self.file(path))
            places += [f"{folder}/{entry}" for folder in folders for entry in self._module_files(folder, name)]
            places += filter(None, (places_in(finder, self.file(finder)).get(name) for finder in finders))
        return places

    def _module_files(self, folder: str, name: str) -> list[str]:
        found = [
            entry
            for entry in (self.listing(folder or "/") or {}).get(name, ())
            if entry == name or entry.endswith(".so") or entry[len(name) :] in (".py", ".pyc")
        ]
        if name in found and os.path.exists(f"{folder}/{name}/__init__.py"):
            found.append("__init__")
        return found

    def imports(self, path: str) -> str:
        try:
            with open(path, "rb") as file:
                text = file.read()
        except OSError:
            return ABSENT
        listed = (each.split() for found in _IMPORT.findall(text) for each in b"".join(found).decode().split(","))
        packages = {words[0].partition(".")[0] for words in listed if words}
        return " ".join(sorted(packages) + ["sys.path"] * (b"sys.path" in text))

    def glob(self, pattern: str) -> str:
        return digest_of("\0".join(path for path in matching_paths(pattern) if not self.is_ours(path)))

    def link(self, path: str) -> str:
        return digest_of(os.path.realpath(path))

    def which(self, name: str) -> str:
        return find_program(name, self.environ) or ABSENT

    def search(self, _: str) -> str:
        return self.env("PATH")

    def env(self, name: str) -> str:
        value = self.environ.get(name)
        return ABSENT if value is None else digest_of(f"{name}={value}")

    def envs(self, prefix: str) -> str:
        names = sorted(
            name
            for name in self.environ
            if name.startswith(prefix) and name not in _VOLATILE and not name.startswith("ORCHESTRATOR_")
        )
        return digest_of("\0".join(f"{name}={self.environ[name]}" for name in names)) if names else ABSENT

    def unseen(self, subject: str) -> str:
        is_recent = self.build_began_ns <= int(subject.partition(" ")[0]) <= time.time_ns()
        return "in this build" if is_recent else "in an earlier build"

    def is_ours(self, path: str) -> bool:
        return bool(self.build) and is_within(path, self.build)

    def is_of_tools(self, path: str, toolchain: str | None) -> bool:
        return (is_installed(path) or is_within(path, toolchain or "\0")) and not self.is_ours(path)

    def is_common(self, question: str, toolchain: str | None) -> bool:
        """Returns whether many steps ask it, so that it is stored once for all."""
        kind, _, subject = question.partition(":")
        return (kind in ("module", "among") and not self.is_ours(subject)) or self.is_of_tools(subject, toolchain)

    def listing(self, folder: str) -> dict[str, list[str]] | None:
        try:
            stems: dict[str, list[str]] = self._remembered(folder + "/", os.stat(folder), self._names_by_stem)
        except OSError:
            return None
        return stems

    def _names_by_stem(self, folder: str) -> dict[str, list[str]]:
        stems: dict[str, list[str]] = {}
        for name in sorted(os.listdir(folder)):
            if name != "__pycache__" and folder + name != self.build:
                is_pth = name.endswith(".pth") and folder.endswith("-packages/")
                stems.setdefault(_PTH_FILES if is_pth else name.partition(".")[0], []).append(name)
        return stems

    def _remembered(self, path: str, status: os.stat_result, read: Callable[[str], Any]) -> Any:
        # Nobody can set a ctime back, which is what catches `cp -p` and `tar`.
        signature = (status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino)
        entry = self.known.get(path)
        if entry is not None and entry[0] == signature:
            return entry[1]
        # A second write within the same clock tick would leave the signature as it is.
        tick = 20_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
        settled = time.time_ns() - status.st_ctime_ns > tick
        value = read(path)
        if settled:
            self.known[path] = (signature, value)
            self.learned = True
        return value


def _fields_of(path: str, *names: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ABSENT
    return digest_of(str([getattr(status, name) for name in names]))


def _hash_file(path: str) -> str:
    if os.path.getsize(path) > _HUGE:
        from .installed_digests import listed_sha256

        if listed := listed_sha256(path):
            return listed[:32]
    content = sha256()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(1 << 18):
            content.update(chunk)
    return content.hexdigest()[:32]


_ANSWERS: dict[str, Callable[[Prober, str], str]] = {
    kind: getattr(Prober, kind) for kind in (*PATH_KINDS, "which", "search", "env", "envs", "unseen")
}


class Observer:
    """Looks at the machine on someone's behalf, and notes each question with the answer it had."""

    def __init__(self, prober: Prober, copy: dict[str, str] | None = None) -> None:
        self.prober = prober
        self.seen: dict[str, str] = {}
        self.copy = {} if copy is None else copy  # for a caller that wants the notes of several observers

    def note(self, question: str) -> str:
        # The first answer stands: if it changes later, the record is out of date, as it should be.
        if question not in self.seen:
            self.seen[question] = self.copy[question] = self.prober.answer(question)
        return self.seen[question]

    def note_after(self, path: str, started_ns: int) -> None:
        """Note a file that another program read at some time since `started_ns`."""
        question = f"file:{path}"
        if question not in self.seen:
            answer = self.prober.file(path)
            settled = answer != ABSENT and not started_ns <= os.stat(path).st_ctime_ns <= time.time_ns()
            self.seen[question] = answer if settled else UNSETTLED

    def note_unseen(self, what: str) -> None:
        """The result holds for this build alone. `what` says why, as in "runs git"."""
        self.note(f"{UNSEEN}{time.time_ns()} {what}")

    def env(self, name: str) -> str | None:
        self.note(f"env:{name}")
        return self.prober.environ.get(name)

    def variables(self, patterns: Iterable[str]) -> None:
        """Note variables that compiled code reads unseen. A pattern is a name, or a prefix and `*`."""
        for pattern in patterns:
            self.note(f"envs:{pattern[:-1]}" if pattern.endswith("*") else f"env:{pattern}")

    def is_file(self, path: str) -> bool:
        return self.note(f"exists:{path}") == "file"

    def is_folder(self, path: str) -> bool:
        return self.note(f"exists:{path}") == "folder"

    def which(self, name: str) -> str | None:
        found = self.note(f"which:{name}")
        return None if found == ABSENT else found

    def glob(self, pattern: str) -> list[str]:
        self.note(f"glob:{pattern}")
        return [path for path in matching_paths(pattern) if not self.prober.is_ours(path)]

    def program(self, path: str) -> str:
        """Returns a program's digest. A link that now leads elsewhere counts as a change."""
        self.note(f"link:{path}")
        return self.note(f"file:{path}")
