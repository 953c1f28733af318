"""What `compile` has made. A result is used again for as long as all that its build asked gets the same answers."""

import contextlib
import json
import os
import stat
from collections.abc import Callable
from typing import NamedTuple

from ..base.errors import UsageError
from ..base.files import can_write_in, digest_of, read_bytes, remove, user_cache_path, write_file
from ..base.locks import Lock
from ..driver.caller_environment import build_environment
from ..driver.catalogs import PathLike
from ..tracking.records import read_sealed, seal, survey_of
from ..tracking.saved_digests import save_prober
from .eviction import claim, evict, size_limit

# Gets an empty folder. Returns the files that it made there, by name, and its questions with their answers.
Maker = Callable[[str], tuple[dict[str, str], dict[str, str]]]
_MOST_RESULTS = 16  # for one request; they differ in headers or compilers


class Made(NamedTuple):
    result: str  # its folder among the objects
    files: dict[str, str]  # their digests, by name
    answers: dict[str, str]


def _default_folder() -> str:
    usual = user_cache_path("compile")
    if can_write_in(usual):
        return usual
    import tempfile

    folder = os.path.join(tempfile.gettempdir(), f"orchestrator-compile-{os.getuid()}")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    status = os.lstat(folder)
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o077:
        raise UsageError(f"{usual} cannot be written, and {folder} is not private; set ORCHESTRATOR_COMPILE_CACHE")
    return folder


class ObjectCache:
    def __init__(self, folder: PathLike | None) -> None:
        self.folder = os.path.realpath(folder or os.environ.get("ORCHESTRATOR_COMPILE_CACHE") or _default_folder())
        self._limit = size_limit()
        self._objects = os.path.join(self.folder, "objects")

    def holds(self, path: str) -> bool:
        """If it does, the file is not evicted while this process lives."""
        if is_ours := (real := os.path.realpath(path)).startswith(self._objects + "/"):
            claim(self.folder, os.path.dirname(real))
        return is_ours

    def get(self, request: str, name: str, make: Maker) -> str:
        """Returns the path of the result's file `name`. Of several equal requests at once, one makes it."""
        folder = os.path.join(self.folder, "requests", digest_of(request))
        claim(self.folder, folder)
        with Lock(os.path.join(folder, "lock")).held():
            entries = [entry for entry in os.scandir(folder) if entry.name.endswith(".json")]
            records = [entry.path for entry in sorted(entries, key=lambda entry: -entry.stat().st_mtime_ns)]
            if found := self._find(records, name):
                return found
            for oldest in records[_MOST_RESULTS - 1 :]:
                remove(oldest)
            made = self._make(folder, make)
        evict(self.folder, self._limit)
        return os.path.join(made, name)

    def _find(self, records: list[str], name: str) -> str | None:
        survey = survey_of(self.folder, build_environment())
        try:
            for record in filter(None, (read_sealed(Made, path) for path in records)):
                files = {f"file:{self._objects}/{record.result}/{n}": d for n, d in record.files.items()}
                if name in record.files and not any(survey.changed(record.answers)):
                    claim(self.folder, os.path.join(self._objects, record.result))
                    if not any(survey.changed(files)):
                        return os.path.join(self._objects, record.result, name)
            return None
        finally:
            with contextlib.suppress(FileNotFoundError):  # its folder has just been evicted
                save_prober(survey.prober)

    def _make(self, request_folder: str, make: Maker) -> str:
        import shutil

        work = os.path.join(request_folder, "work")
        shutil.rmtree(work, ignore_errors=True)  # of a process that was killed
        try:
            files, answers = make(work)
            contents = {name: read_bytes(path) for name, path in files.items()}
        finally:
            shutil.rmtree(work, ignore_errors=True)
        digests = {name: digest_of(content) for name, content in contents.items()}
        result = digest_of(json.dumps(digests, sort_keys=True))
        claim(self.folder, os.path.join(self._objects, result))
        for name, content in contents.items():
            write_file(os.path.join(self._objects, result, name), content)
        record = seal(Made(result, digests, answers))
        write_file(os.path.join(request_folder, f"{digest_of(record)}.json"), record)
        return os.path.join(self._objects, result)

    def keep(self, name: str, content: bytes) -> str:
        """Returns a copy that nobody will overwrite while it is loaded."""
        path = os.path.join(self._objects, digest_of(content), name)
        claim(self.folder, os.path.dirname(path))
        if write_file(path, content):
            evict(self.folder, self._limit)
        return path
