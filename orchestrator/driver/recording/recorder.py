"""`record`: runs a command with a spool to count in, and merges what it counted into a folder of files."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from ...base.errors import UsageError
from ...base.files import is_within, read_bytes, write_file
from ...base.locks import Lock
from ...base.spool import VARIABLE, entries_in
from ...base.typed_json import Json, dumps, read_as
from ...generator.tilelang.jit.identity import Identity
from ...generator.tilelang.jit.seen import COUNTED_AS, FOLDER, WATCH_LIST, Seen, Watch
from ...manifest.fields import NAME_PATTERN
from ...manifest.paths import path_at
from ...manifest.project import Project
from ..caller_environment import RECORDING_STARTUP, STARTUP_VARIABLE
from ..workspace import Workspace
from .discovery import included_in, is_included
from .merging import Merged, merge, open_project
from .sightings import Sighting

_SPOOLS = ".recording"


class Recording:
    """The workspace's manifest need not exist.

    `new` is a project that could be started in the current folder. It takes the recording if a parent folder's
    manifest turns out to have nothing to do with the program.
    """

    def __init__(self, workspace: Workspace, folder: str, discovers: bool, new: Workspace | None) -> None:
        self._workspace, self._folder, self._spools = workspace, folder, os.path.join(folder, _SPOOLS)
        project = open_project(workspace)
        has_room = included_in(folder) != workspace.manifest
        self._discovers = discovers or (has_room and (project is None or is_included(project, folder)))
        if self._discovers and not has_room:
            raise UsageError(
                f"the discovered kernels would go in {workspace.manifest} itself; give -o a folder of its own"
            )
        may_start = new and not self._discovers and is_within(os.path.dirname(folder), new.project)
        self._new = new if may_start and not (project and _has_rows_in(project, folder)) else None
        functions = (each.spec.function for each in (project.all_kernels if project else []))
        self._functions = sorted({each.rpartition(".")[2] for each in functions if each})

    def run(self, command: Sequence[str]) -> int:
        """Returns its exit status, as a shell would give it."""
        write_file(os.path.join(self._spools, ".gitignore"), "*\n")
        with self._lock().held():
            spool = tempfile.mkdtemp(dir=self._spools)
            in_use = Lock(f"{spool}.lock").acquire()
        try:
            env = os.environ | {VARIABLE: spool}
            if (saves := self._discovers or bool(self._new)) or self._functions:
                write_file(os.path.join(spool, WATCH_LIST), dumps(Watch(self._functions, self._folder, saves)))
                env["PYTHONPATH"] = os.pathsep.join(filter(None, [RECORDING_STARTUP, env.get("PYTHONPATH")]))
                env[STARTUP_VARIABLE] = RECORDING_STARTUP
            return _status_of(command, env)
        finally:
            in_use.release()

    def merge(self, tell: Callable[[str], None]) -> Merged:
        """Takes in every spool that is no longer in use, such as that of a `record` that was itself killed."""
        with self._lock().held():
            spools = [each.path for each in os.scandir(self._spools) if each.is_dir() and _is_free(each.path)]
            counts: Counter[bytes] = Counter()
            for file in (
                file for spool in spools for file in os.scandir(spool) if file.name not in (WATCH_LIST, FOLDER)
            ):
                for text, count in entries_in(read_bytes(file.path)):
                    counts[text] += count
            entries = list(_parsed(counts))
            of_the_jit = ((entry["row"]["seen"], count) for entry, count in entries if entry["kernel"] == COUNTED_AS)
            sightings = [each for name, count in of_the_jit if (each := _sighting(spools, name, count))]
            sightings.sort(key=lambda each: (each.seen.name, each.kernel))
            others = [(entry, count) for entry, count in entries if entry["kernel"] != COUNTED_AS]
            merged = merge(self._workspace, self._folder, self._discovers, others, sightings, tell)
            if self._new and sightings and not (merged.tables or merged.sightings):
                tell(f"{self._workspace.manifest} has none of this program's kernels, so a project starts here")
                merged = merge(self._new, self._folder, True, [], sightings, tell)
            for spool in spools:
                shutil.rmtree(spool, ignore_errors=True)
                os.unlink(f"{spool}.lock")
        return merged

    def _lock(self) -> Lock:
        return Lock(os.path.join(self._spools, "lock"))


def _has_rows_in(project: Project, folder: str) -> bool:
    files = (each.node.get("variants_from") for each in project.all_kernels)
    return any(is_within(os.path.realpath(path_at(each, project.observer)), folder) for each in files if each)


def _sighting(spools: list[str], name: str, count: int) -> Sighting | None:
    for folder in (os.path.join(spool, FOLDER) for spool in spools):
        if seen := read_as(Seen, f"{folder}/{name}.seen"):
            return Sighting(seen, count, f"{folder}/{Identity(**seen.identity).key}.saved" if seen.identity else "")
    return None


def _is_free(spool: str) -> bool:
    lock = Lock(f"{spool}.lock")
    is_free = not spool.endswith(".d") and lock.try_acquire()
    lock.release()
    return is_free


def _parsed(counts: Counter[bytes]) -> Iterator[tuple[Json, int]]:
    for text, count in sorted(counts.items()):
        with suppress(ValueError, KeyError, TypeError):  # the machine went down before it was all on the disk
            entry = json.loads(text.decode(errors="replace"))
            if entry["kernel"] == COUNTED_AS or re.fullmatch(NAME_PATTERN, entry["kernel"]):
                yield entry, count


def _status_of(command: Sequence[str], env: dict[str, str]) -> int:
    try:
        child = subprocess.Popen(command, env=env, close_fds=False)
    except OSError as error:
        raise UsageError(f"cannot run {command[0]}: {error.strerror}") from None
    # The program decides what a signal means. Ctrl-C reaches it from the terminal.
    signal.signal(signal.SIGINT, lambda *_: None)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: child.send_signal(number))
    status = child.wait()
    return status if status >= 0 else 128 - status
