"""The project's files as workers get them: chosen on the client, and laid out again in a worker's mirror."""

import contextlib
import os
import stat
import subprocess
import time
from collections.abc import Collection, Iterator, Mapping
from hashlib import sha256
from typing import NamedTuple

from ...base.files import STATE_FOLDER, is_within, read_bytes, remove, write_file

_MOST_FILES = 20_000
_UNUSED_SECONDS = 7 * 86400

# By the client's absolute path: ("file" or "program", its content's digest), or ("link", where it leads).
Listing = dict[str, tuple[str, str]]


class Snapshot(NamedTuple):
    listing: Listing
    contents: dict[str, bytes]  # by digest


def take_snapshot(roots: Mapping[str, str], needed: Collection[str], left_out: list[str], limit: int) -> Snapshot:
    """When the limit bites, `needed` comes first, then the project's own folder, and small files before large."""
    project = roots["project"]
    top = roots.get("repository", project)
    found = {*_files_under(top), *(path for path in needed if is_within(path, top))}
    if top != project and not any(is_within(path, project) for path in found - set(needed)):
        found.update(_walk(project))  # the repository ignores the whole project
    statuses = {}
    for path in found:
        if not any(is_within(path, folder) for folder in left_out):
            with contextlib.suppress(OSError):
                statuses[path] = os.lstat(path)
    ranked = sorted(statuses, key=lambda p: (p not in needed, not is_within(p, project), statuses[p].st_size, p))
    snapshot = Snapshot({}, {})
    for path in ranked[:_MOST_FILES]:
        mode, size = statuses[path].st_mode, statuses[path].st_size
        with contextlib.suppress(OSError):
            if os.path.realpath(os.path.dirname(path)) != os.path.dirname(path):
                continue  # behind a link, which travels as a link or not at all
            if stat.S_ISLNK(mode) and is_within(real := os.path.realpath(path), top):
                snapshot.listing[path] = ("link", os.path.relpath(real, os.path.dirname(path)))
            elif stat.S_ISREG(mode) and size <= limit:
                content = read_bytes(path)
                digest = sha256(content).hexdigest()
                limit -= 0 if digest in snapshot.contents else len(content)
                snapshot.contents[digest] = content
                snapshot.listing[path] = ("program" if mode & stat.S_IXUSR else "file", digest)
    return snapshot


def _files_under(folder: str) -> Iterator[str]:
    """What git ignores stays at home, and so do hidden files that it does not track: secrets live in both."""
    tracked = _git_files(folder, "--cached") if os.path.exists(os.path.join(folder, ".git")) else None
    if tracked is None:
        yield from _walk(folder)
        return
    untracked = _git_files(folder, "--others", "--exclude-standard") or []
    private = [name.partition(STATE_FOLDER)[0] for name in untracked if name.endswith(f"/{STATE_FOLDER}/lock")]
    private += [name.removesuffix("pyvenv.cfg") for name in untracked if name.endswith("/pyvenv.cfg")]
    shown = (n for n in untracked if not (n.startswith((".", *private)) or "/." in n or "__pycache__/" in n))
    for path in (os.path.normpath(os.path.join(folder, name)) for name in (*tracked, *shown)):
        is_submodule = os.path.isdir(path) and not os.path.islink(path)
        yield from _files_under(path) if is_submodule else [path]


def _git_files(folder: str, *options: str) -> list[str] | None:
    try:
        command = ["git", "ls-files", "-z", *options]
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout).split("\0")[:-1]


def _walk(top: str) -> Iterator[str]:
    for folder, folders, files in os.walk(top):
        if "pyvenv.cfg" in files or STATE_FOLDER in folders or "conda-meta" in folders:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        yield from (os.path.join(folder, name) for name in (*files, *links) if not name.startswith("."))


class Mirror:
    """The client's files under one folder of a worker, at their whole paths, so that `../` means the same."""

    def __init__(self, folder: str, contents: str) -> None:
        self.folder = folder
        self._contents = contents  # by digest; they outlive the build, so that each is sent once
        self._present: Listing = {}
        os.makedirs(contents, mode=0o700, exist_ok=True)
        for entry in os.scandir(contents):
            with contextlib.suppress(FileNotFoundError):
                if time.time() - entry.stat().st_mtime > _UNUSED_SECONDS:
                    remove(entry.path)

    def lacks(self, digests: list[str]) -> list[str]:
        lacking = []
        for digest in digests:
            try:
                os.utime(os.path.join(self._contents, digest))
            except FileNotFoundError:
                lacking.append(digest)
        return lacking

    def update(self, listing: Listing, contents: Mapping[str, bytes]) -> None:
        for digest, content in contents.items():
            write_file(os.path.join(self._contents, digest), content)
        for path, _ in self._present.items() - listing.items():
            remove(self.folder + path)
            with contextlib.suppress(OSError):
                os.removedirs(os.path.dirname(self.folder + path))
        for path, (kind, value) in listing.items() - self._present.items():
            place = self.folder + path
            os.makedirs(os.path.dirname(place), exist_ok=True)
            if kind == "link":
                os.symlink(value, place)
            else:
                write_file(place, read_bytes(os.path.join(self._contents, value)))
                os.chmod(place, 0o755 if kind == "program" else 0o644)
        self._present = listing
