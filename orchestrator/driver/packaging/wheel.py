"""`wheel`: which targets and metadata it takes, and packing what the build made."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import combinations

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ...backends.common.backend import all_backends
from ...base.code import PACKAGE
from ...base.errors import MissingToolchainError, StepError, UsageError
from ...base.files import read_bytes, remove, write_file
from ...base.typed_json import Json
from ...cxx.compiler.run_paths import without_folders
from ...export.jit.package import jit_package, with_jit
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
from ...export.pytorch.python_files import identifier_of
from ...export.pytorch.several import CHOOSER, joined_package
from ...export.pytorch.source import OLDEST_TORCH
from ...model.steps import BindArgs, Plan
from ...plan.stored import read_plan
from ..build.folder import locked, surveyed
from ..build.plans import choose_targets, current_summaries, plan_in_memory
from ..workspace import Workspace
from .own_packages import package_files


def plans_with_operators(workspace: Workspace, on_wait: Callable[[], None]) -> list[Plan]:
    """Returns the plans of the targets that were named, or else of those that can be built here."""
    with surveyed(workspace, on_wait) as survey:
        summaries, _ = choose_targets(workspace, current_summaries(workspace, survey), None)
        plans = [read_plan(workspace.build, name) for name in sorted(each.name for each in summaries)]
    if not (plans := [plan for plan in plans if plan.target.namespace or plan.target.serves_jit]):
        fix = "add `torch: {namespace: NAME}` or, for kernels that answer the JIT, `torch: {jit: true}`"
        raise UsageError(f"there are no operators; {fix} to {workspace.manifest}")
    return plans


class WheelMaker:
    """Raises whatever can be known to be wrong before anything is built.

    `project` is pyproject.toml's table. Where there is none, it says that `dependencies` are dynamic.
    """

    def __init__(
        self, workspace: Workspace, project: Json, folder: str, packages: Sequence[str], on_wait: Callable[[], None]
    ) -> None:
        self._folder, self._on_wait = folder, on_wait
        plans = plans_with_operators(workspace, on_wait)
        _check_targets(plans, folder)
        self.workspace = workspace._replace(targets=tuple(plan.target.name for plan in plans))
        self.warnings: list[str] = []
        with surveyed(workspace, on_wait) as survey:
            contexts = [each.context for each in plan_in_memory(self.workspace, survey).values()]
        manifest, self._has_version = contexts[0].project, "version" in project
        if not (manifest.torch_namespace or "name" in project):
            raise UsageError("the wheel needs a name; give --name, or add a `namespace` to the manifest's `torch`")
        self._metadata = metadata_of({"name": manifest.torch_namespace, "version": "0"} | project, folder)
        self._own_files = package_files(packages, folder, workspace.build, self.warnings.append)
        self._package = manifest.torch_namespace or self._package_from_name()
        if self._package in self._own_tops():
            raise UsageError(
                f"`packages` has {self._package}, which is the wheel's own package; choose another `namespace`"
            )
        for plan in (each for each in plans if each.target.namespace):
            self._require_torch(plan)
        self._target = ", ".join(describe_target(plan.target) for plan in plans)
        self._is_only_target = len(manifest.targets) == 1
        needs = dict.fromkeys(need for each in contexts if each.tools for need in each.tools.needs_to_run)
        self._fields = {TARGET_FIELD: [self._target], "Requires-External": list(needs)}

    def _own_tops(self) -> set[str]:
        return {name.partition("/")[0].removesuffix(".py") for name in self._own_files}

    def _package_from_name(self) -> str:
        """A library that ships itself has that name already."""
        name = identifier_of(canonicalize_name(self._metadata.name))
        name = name if name[0].isalpha() else f"kernels_{name}"
        return f"{name}_kernels" if name in self._own_tops() else name

    def _require_torch(self, plan: Plan) -> None:
        """A back end may add nothing to a field that is not dynamic, since installers read that from the project."""
        metadata = self._metadata
        listed = {canonicalize_name(each.name): each.specifier for each in metadata.dependencies}
        for needed in map(Requirement, _requirements(plan)):
            given, is_pinned = listed.get(canonicalize_name(needed.name)), str(needed.specifier).startswith("==")
            fix = f'add "{needed}" to `dependencies` in pyproject.toml, or write dynamic = ["dependencies"] instead'
            if metadata.dynamic:
                metadata.dependencies += [needed] * (needed not in metadata.dependencies)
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
        with locked(self.workspace, self._on_wait):
            plans = [read_plan(self.workspace.build, target) for target in self.workspace.targets]
            files = _built_files(plans, self.workspace.build, self._package)
        for plan in plans:
            _refuse_own_folders(files, plan)
        files |= {name: read_bytes(path) for name, path in self._own_files.items()}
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


def _check_targets(plans: list[Plan], folder: str) -> None:
    whole_for = targets_of_sdist(folder)
    for plan in plans:
        name = plan.target.name
        for missing in filter(None, (step.args.missing for step in plan.steps if isinstance(step.args, BindArgs))):
            raise MissingToolchainError(f"cannot make a wheel of {name}: {missing}")
        if whole_for and name not in whole_for:
            raise UsageError(
                f"this sdist has the files of {', '.join(whole_for)}, and may lack some of {name}'s; "
                f"build from the project, or make the sdist with -C target={name} where that target can be built"
            )
    for one, other in combinations((plan.target for plan in plans if plan.target.namespace), 2):
        if (one.device, one.arch) == (other.device, other.arch) or one.device == other.device == "cpu":
            raise UsageError(
                f"no tensor's device can choose between the targets {one.name} and {other.name}; "
                "choose with -t, or [tool.orchestrator]'s `target`"
            )


def _built_files(plans: list[Plan], build: str, package: str) -> dict[str, bytes]:
    def read_ours(name: str) -> bytes:
        return read_bytes(f"{PACKAGE}/{name}")

    targets = [plan.target for plan in plans]
    operators = {t.name: dict(_files_in(f"{build}/{t.name}/python/{package}", package)) for t in targets if t.namespace}
    files = next(iter(operators.values()), {})
    if len(operators) > 1:
        files = joined_package(package, operators, {each.name: each.device for each in targets}, read_ours(CHOOSER))
    for target in (each.name for each in targets if each.serves_jit):
        files |= dict(_files_in(f"{build}/{target}/jit", f"{jit_package(package)}/{target}"))
    return with_jit(files, package, read_ours) if any(each.serves_jit for each in targets) else files


def _files_in(top: str, place: str) -> Iterator[tuple[str, bytes]]:
    """Yields each file with its name in a wheel that has this folder at `place`."""
    for parent, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for path in (os.path.join(parent, name) for name in names):
            yield place + path.removeprefix(top), without_folders(path) if path.endswith(".so") else read_bytes(path)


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
