"""`wheel`: which target and metadata it takes, and packing what the build made."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import sha256

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ...backends.common.backend import all_backends
from ...base.errors import MissingToolchainError, StepError, UsageError
from ...base.files import read_bytes, remove, write_file
from ...base.typed_json import Json
from ...cxx.compiler.run_paths import without_folders
from ...export.packaging.sdist import targets_of_sdist
from ...export.packaging.wheel import (
    TARGET_FIELD,
    Wheel,
    describe_target,
    file_stem,
    metadata_of,
    pack_wheel,
    target_of_wheel,
)
from ...export.pytorch.source import OLDEST_TORCH
from ...model.steps import BindArgs, Plan
from ...plan.stored import read_plan
from ..build.folder import locked, surveyed
from ..build.plans import choose_targets, current_summaries, plan_in_memory
from ..workspace import Workspace


def plans_with_operators(workspace: Workspace, on_wait: Callable[[], None]) -> list[Plan]:
    """Returns the plans of the targets that were named, or else of those that can be built here."""
    with surveyed(workspace, on_wait) as survey:
        summaries, _ = choose_targets(workspace, current_summaries(workspace, survey), None)
        plans = [read_plan(workspace.build, name) for name in sorted(each.name for each in summaries)]
    if not (plans := [plan for plan in plans if plan.target.namespace]):
        raise UsageError(f"there are no operators; add `torch: {{namespace: NAME}}` to {workspace.manifest}")
    return plans


class WheelMaker:
    """Raises whatever can be known to be wrong before anything is built.

    `project` is pyproject.toml's table. Where there is none, it says that `dependencies` are dynamic.
    """

    def __init__(self, workspace: Workspace, project: Json, folder: str, on_wait: Callable[[], None]) -> None:
        self._folder, self._on_wait = folder, on_wait
        plan, *others = plans = plans_with_operators(workspace, on_wait)
        if others:
            names = ", ".join(each.target.name for each in plans)
            raise UsageError(
                f"a wheel holds one target; choose one with -t, or [tool.orchestrator]'s `target`: {names}"
            )
        name = plan.target.name
        if missing := _binding(plan).missing:
            raise MissingToolchainError(f"cannot make a wheel of {name}: {missing}")
        if (whole_for := targets_of_sdist(folder)) and name not in whole_for:
            raise UsageError(
                f"this sdist has the files of {', '.join(whole_for)}, and may lack some of {name}'s; "
                f"build from the project, or make the sdist with -C target={name} where that target can be built"
            )
        self.workspace = workspace._replace(targets=(name,))
        self.warnings: list[str] = []
        self._has_version = "version" in project
        self._metadata = metadata_of({"name": plan.target.namespace, "version": "0"} | project, folder)
        self._require_torch(plan)
        with surveyed(workspace, on_wait) as survey:
            context = plan_in_memory(self.workspace, survey)[name].context
        assert context.tools
        self._target, self._is_only_target = describe_target(plan.target), len(context.project.targets) == 1
        self._fields = {TARGET_FIELD: [self._target], "Requires-External": context.tools.needs_to_run}

    def _require_torch(self, plan: Plan) -> None:
        """A back end may add nothing to a field that is not dynamic, since installers read that from the project."""
        metadata = self._metadata
        listed = {canonicalize_name(each.name): each.specifier for each in metadata.dependencies}
        for needed in map(Requirement, _requirements(plan)):
            given, is_pinned = listed.get(canonicalize_name(needed.name)), str(needed.specifier).startswith("==")
            fix = f'add "{needed}" to `dependencies` in pyproject.toml, or write dynamic = ["dependencies"] instead'
            if metadata.dynamic:
                metadata.dependencies.append(needed)
            elif is_pinned and not any(
                each.operator == "==" and each.version.removesuffix(".*") in needed.specifier for each in given or ()
            ):
                raise UsageError(f"the wheel works only with the {needed.name} that it is built with; {fix}")
            elif given is None:
                self.warnings.append(f"installing the wheel will not bring {needed.name}, which it imports; {fix}")

    def pack(self, output: str, also_kept_in: Sequence[str] = ()) -> str:
        """Returns the wheel's path. The workspace must have been built.

        `also_kept_in` are folders to which the caller may move the wheel.
        """
        build, (target,) = self.workspace.build, self.workspace.targets
        with locked(self.workspace, self._on_wait):
            plan = read_plan(build, target)
            files = dict(_package_files(os.path.join(build, target, "python"), plan.target.namespace))
        _refuse_own_folders(files, plan)
        if not self._has_version:  # pip does not install a version that it already has, whatever the wheel holds
            digest = sha256(b"".join(name.encode() + sha256(files[name]).digest() for name in sorted(files)))
            self._metadata.version = Version(f"0+g{digest.hexdigest()[:12]}")
        wheel = pack_wheel(files, self._metadata, self._fields, self._folder)
        for folder in (output, *also_kept_in):
            self._refuse_to_replace_another(os.path.join(folder, wheel.name))
        write_file(path := os.path.join(output, wheel.name), wheel.content)
        self._remove_superseded(output, wheel)
        if wheel.foreign:
            self.warnings.append(
                f"the wheel needs {', '.join(wheel.foreign)} from the machine that it runs on, so it has no manylinux "
                "tag. `auditwheel repair` copies such libraries in, or with --exclude trusts them to be there"
            )
        return path

    def _refuse_to_replace_another(self, path: str) -> None:
        if not os.path.isfile(path):
            return
        other = target_of_wheel(read_bytes(path))
        if other != self._target and (other or not self._is_only_target):
            whose = f"is the wheel of {other}" if other else "may be another target's wheel"
            raise UsageError(
                f"{path} {whose}, and this one is of {self._target}. Remove that file, or give each target its own "
                "folder (-o), --name or --version, such as 1.0+cpu"
            )

    def _remove_superseded(self, output: str, wheel: Wheel) -> None:
        """A wheel with a version replaces its like by its name. One without does so here."""
        stem = file_stem(self._metadata).rpartition("-")[0]
        for name in [] if self._has_version else glob.glob(f"{stem}-0+g*.whl", root_dir=output):
            if name != wheel.name and target_of_wheel(read_bytes(os.path.join(output, name))) == self._target:
                remove(os.path.join(output, name))


def _package_files(top: str, package: str) -> Iterator[tuple[str, bytes]]:
    for parent, folders, names in os.walk(os.path.join(top, package)):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for path in (os.path.join(parent, name) for name in names):
            yield os.path.relpath(path, top), without_folders(path) if path.endswith(".so") else read_bytes(path)


def _refuse_own_folders(files: Mapping[str, bytes], plan: Plan) -> None:
    """Code that opens such a path would work here and nowhere else. /usr is on every machine."""
    folders = sorted(path for path in plan.roots.values() if os.path.isdir(path) and path not in ("/", "/usr"))
    either = b"|".join(re.escape(os.fsencode(folder)) for folder in folders)
    # As a whole text, or as the start of a path: a short folder's name alone may be in machine code by chance.
    pattern = re.compile(rb"(?<=\0)(?:%s)(?=\0)|(?<![\w./-])(?:%s)/[ -~]{3,200}" % (either, either))
    for name, content in files.items():
        if found := pattern.search(content):
            raise StepError(
                f"{name} would name {os.fsdecode(found[0])}, which is on this machine only. Take the path out of the "
                "kernel's source or flags. If it is from debug information, coverage or __FILE__, build the wheel "
                "without those flags, or with -ffile-prefix-map"
            )


def _binding(plan: Plan) -> BindArgs:
    return next(step.args for step in plan.steps if isinstance(step.args, BindArgs))


def _requirements(plan: Plan) -> list[str]:
    """A package that adds a device to torch has no stable ABI, and ties the wheel to the torch of its build."""
    device = next(each.torch for each in all_backends() if each.device == plan.target.device)
    if device and device.packages:
        return [f"{name}=={_binding(plan).torch}.*" for name in ("torch", *device.packages)]
    return ["torch>={}.{}".format(*OLDEST_TORCH)]
