"""An sdist: the files that the kernels' build used, once a build of those alone has given the same kernels."""

import glob
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping

from pyproject_metadata import License, StandardMetadata

from ...base.errors import OrchestratorError, StepError, UsageError, abridge
from ...base.files import is_within, read_bytes, write_file
from ...base.roots import Roots
from ...base.typed_json import Json
from ...export.packaging.sdist import pack_sdist
from ...export.packaging.wheel import metadata_of
from ...model.steps import CodegenArgs, Plan, RenameArgs
from ...plan.stored import read_plan
from ...tracking.inputs import is_installed
from ..build.builder import Builder, Options
from ..workspace import Workspace, open_workspace
from .own_packages import package_files
from .project_files import paths_used, reasons_to_leave_out
from .pyproject import FILE_NAME, read_pyproject, settings_of
from .wheel import plans_with_operators

_LICENCES = ("LICEN[CS]E*", "COPYING*", "NOTICE*")


class SdistMaker:
    """`project` is the table of the pyproject.toml in `folder`."""

    def __init__(self, workspace: Workspace, project: Json, folder: str, on_wait: Callable[[], None]) -> None:
        self._folder = os.path.realpath(folder)
        self._metadata = metadata_of(project, self._folder)
        plans = plans_with_operators(workspace, on_wait)
        self.workspace = workspace._replace(targets=tuple(plan.target.name for plan in plans))
        named = [workspace.manifest, *_described_by(self._metadata, self._folder)]
        packages = settings_of(read_pyproject(self._folder))["packages"]
        self._own_files = list(package_files(packages, self._folder, workspace.build, print).values())
        named += self._own_files
        named += [path for plan in plans for path in _kernels_files(plan) if not is_installed(path)]
        if left_out := reasons_to_leave_out(named, self._folder):
            raise UsageError(f"an sdist cannot hold all that it needs.{self._advice(left_out)}")

    def pack(self, output: str) -> str:
        """Returns the sdist's path. The workspace must have been built."""
        folder = self._folder
        plans = [read_plan(self.workspace.build, name) for name in self.workspace.targets]
        used = {path for plan in plans for path in paths_used(plan)}
        licences = (path for pattern in _LICENCES for path in glob.glob(f"{glob.escape(folder)}/{pattern}"))
        wanted = {*used, *self._own_files, *_described_by(self._metadata, folder), *filter(os.path.isfile, licences)}
        left_out = reasons_to_leave_out(wanted, folder)
        with tempfile.TemporaryDirectory() as made:
            # Deep down, so that a path which leaves the project finds nothing there.
            copy = os.path.join(os.path.realpath(made), *["sdist"] * folder.count("/"))
            for path in sorted(wanted - left_out.keys()):
                _copy(path, os.path.join(copy, os.path.relpath(path, folder)))
            name, content = pack_sdist(copy, self._metadata, self.workspace.targets)
            if problem := self._difference(plans, copy, os.path.join(made, "build")):
                shown = {path: why for path, why in left_out.items() if path in used and self._is_near(path)}
                raise StepError(f"there is no sdist, since from its files {problem}{self._advice(shown)}")
        write_file(path := os.path.join(output, name), content)
        return path

    def _difference(self, plans: list[Plan], copy: str, build: str) -> str:
        """Builds the copy, and says how that differs from the project's build, if it does."""
        workspace, folder = self.workspace, self._folder
        manifest = os.path.join(copy, os.path.relpath(workspace.manifest, folder))
        trial = open_workspace(manifest, build, workspace.targets, workspace.overrides)
        try:
            with Builder(trial, Options(aside=True)) as builder:
                for event in builder.build().failures:
                    raise StepError(f"{event.id}: {event.message}")
        except OrchestratorError as error:
            return f"the build fails:\n{str(error).replace(f'{copy}/', '')}"
        for plan in plans:
            again = read_plan(trial.build, plan.target.name)
            used_again = paths_used(again)
            if stray := sorted(path for path in used_again if is_within(path, folder) and os.path.isfile(path)):
                return (
                    f"the build still reads {abridge(stray, 3)}. Reach the project's files by relative paths, "
                    "and its modules through the manifest's `python_path`."
                )
            as_before = {folder + path[len(copy) :] if is_within(path, copy) else path for path in used_again}
            # Some flags put a temporary folder's name in an object. Then the same inputs have to do.
            kinds = ("rename", "export", "compile") if paths_used(plan) - as_before else ("rename", "export")
            if changed := list(dict.fromkeys(_changed_steps(plan, again, kinds))):
                return f"{plan.target.name} gets other kernels: {abridge(changed, 4)} would differ."
        return ""

    def _is_near(self, path: str) -> bool:
        """Returns whether it is likely to be the user's, and no part of the system."""
        return is_within(path, os.path.dirname(self._folder)) and os.path.isfile(path)

    def _advice(self, left_out: Mapping[str, str]) -> str:
        if not left_out:
            return "\nIf a generator's own programs or compiled code read a file, list it in the kernel's `depends`"
        listed = [f"{os.path.relpath(path, self._folder)} ({why})" for path, why in sorted(left_out.items())]
        return f"\nIt has to leave out {abridge(listed, 8)}. Move what is needed into the project, and add it to git"


def _described_by(metadata: StandardMetadata, folder: str) -> Iterator[str]:
    """pyproject.toml, and the files that it names."""
    texts = [metadata.readme, metadata.license if isinstance(metadata.license, License) else None]
    files = [*(each.file for each in texts if each and each.file), *(metadata.license_files or ())]
    return (os.path.normpath(os.path.join(folder, name)) for name in [FILE_NAME, *map(str, files)])


def _kernels_files(plan: Plan) -> Iterator[str]:
    for args in (step.args for step in plan.steps):
        if isinstance(args, CodegenArgs) and args.script:
            yield Roots(plan.roots).expand(args.script)
        elif isinstance(args, RenameArgs) and not args.source.startswith("${build}/"):
            yield from Roots(plan.roots).expand_all([args.source, *args.further_sources])


def _copy(source: str, destination: str) -> None:
    if os.path.isdir(source):
        os.makedirs(destination, exist_ok=True)
    elif os.path.isfile(source):
        os.makedirs(os.path.dirname(destination), exist_ok=True)
        shutil.copy(source, destination)


def _changed_steps(plan: Plan, again: Plan, kinds: tuple[str, ...]) -> Iterator[str]:
    """Returns what each step of these kinds works on, if its first output differs between the two builds."""

    def made(each: Plan) -> dict[tuple[str, str], bytes]:
        build, steps = each.roots["build"], (step for step in each.steps if step.kind in kinds)
        return {(step.kind, step.subject): read_bytes(f"{build}/{step.outputs[0]}") for step in steps}

    ours, theirs = made(plan), made(again)
    return (key[1] for key in ours | theirs if ours.get(key) != theirs.get(key))
