"""The build folder: claiming it, and removing what we made in it and nothing else."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterator, Mapping

from ...base.errors import UsageError
from ...base.files import STATE_FOLDER, is_within, remove_made, scratch_folder, state_path, text_if_there, write_file
from ...base.locks import folder_lock
from ...tracking.records import RecordStore, Survey, survey_of
from ...tracking.saved_digests import save_prober
from ..workspace import Workspace

TOP_FILES = ("build.ninja", "compile_commands.json")


def _is_ours(build: str) -> bool:
    return os.path.isdir(state_path(build))


@contextlib.contextmanager
def locked(workspace: Workspace, on_wait: Callable[[], None]) -> Iterator[None]:
    build = workspace.build
    if not _is_ours(build):
        if is_within(workspace.manifest, build.rstrip("/")):
            raise UsageError(f"the build folder {build} holds the manifest; give -B a folder of its own")
        if os.path.exists(build) and not os.path.isdir(build):
            raise UsageError(f"the build folder {build} is a file; give -B a new or an empty folder")
        theirs = [name for name in TOP_FILES if os.path.exists(os.path.join(build, name))]
        if theirs and not _is_ours(build):
            raise UsageError(f"{build} has a {theirs[0]} that is not ours; give -B a new or an empty folder")
    with folder_lock(build).held(on_wait):
        _empty(scratch_folder(build))
        yield


@contextlib.contextmanager
def surveyed(
    workspace: Workspace, on_wait: Callable[[], None] = lambda: None, environ: Mapping[str, str] | None = None
) -> Iterator[Survey]:
    """Gives a look at the machine while the folder is locked."""
    with locked(workspace, on_wait):
        survey = survey_of(workspace.build, environ)
        yield survey
        save_prober(survey.prober)


def _empty(folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    if os.listdir(folder):
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
        os.makedirs(folder, exist_ok=True)


class Ledger:
    """Every file that a plan of one target has ever named, less those since removed."""

    def __init__(self, build: str, target: str) -> None:
        self.build = build
        self.path = state_path(build, "plans", target, "made.txt")

    def read(self) -> set[str]:
        return set(text_if_there(self.path).split())

    def add(self, paths: set[str]) -> None:
        self._write(self.read() | paths)

    def keep_only(self, paths: set[str], side_outputs: Collection[str] = ()) -> None:
        """A record that goes takes its side outputs along, except those that another step now writes."""
        made, store = self.read(), RecordStore(self.build)
        records = filter(None, (store.read_at(path) for path in made - paths if path.startswith(STATE_FOLDER)))
        gone = {path for record in records for path in record.made_in(self.build)}.difference(side_outputs)
        remove_made(self.build, gone - paths)
        remove_made(self.build, made - paths)
        self._write(made & paths)

    def _write(self, paths: set[str]) -> None:
        write_file(self.path, "".join(f"{path}\n" for path in sorted(paths)))


def planned_targets(build: str) -> list[str]:
    plans = state_path(build, "plans")
    return sorted(os.listdir(plans)) if os.path.isdir(plans) else []


def forget_target(build: str, target: str) -> None:
    import shutil

    Ledger(build, target).keep_only(set())
    for part in ("records", "plans"):
        shutil.rmtree(state_path(build, part, target), ignore_errors=True)


def clean(workspace: Workspace, on_wait: Callable[[], None]) -> list[str]:
    """Returns what is left in the folder because it is not ours."""
    import shutil

    build = workspace.build
    if not os.path.exists(build) or (os.path.isdir(build) and not os.listdir(build)):
        return []
    if not _is_ours(build):
        raise UsageError(f"{build} is not a build folder of ours (it has no {STATE_FOLDER}), so nothing was removed")
    with locked(workspace, on_wait):
        for target in workspace.targets or planned_targets(build):
            if target in planned_targets(build):
                forget_target(build, target)
        remove_made(build, TOP_FILES)
        if workspace.targets:
            return []
        shutil.rmtree(state_path(build))
    left = sorted(os.listdir(build))
    if not left:
        with contextlib.suppress(OSError):
            os.rmdir(build)
    return left
