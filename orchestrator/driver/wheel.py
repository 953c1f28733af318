"""`wheel`: which target and metadata it takes, and packing what the build made."""

import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ..backends.common.backend import all_backends
from ..base.errors import MissingToolchainError, UsageError
from ..base.files import read_bytes, read_text
from ..base.typed_json import Json
from ..export.operators.source import OLDEST_TORCH
from ..model.steps import BindArgs, Plan
from ..plan.stored import read_plan
from .folder import locked, surveyed
from .plans import choose_targets, current_summaries
from .workspace import Workspace

if TYPE_CHECKING:
    from ..export.wheel import Wheel

_LIBRARIES = (
    "auditwheel",
    "packaging",
    "pyproject_metadata",
    "wheel",
    "tomllib" if sys.version_info >= (3, 11) else "tomli",
)


def read_pyproject(folder: str) -> Json:
    """Empty if there is none."""
    if absent := [name for name in _LIBRARIES if not find_spec(name)]:
        raise UsageError(f"making a wheel needs {', '.join(absent)}; install orchestrator with its extra `wheel`")
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    path = os.path.join(folder, "pyproject.toml")
    try:
        return tomllib.loads(read_text(path)) if os.path.isfile(path) else {}
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


class WheelMaker:
    """Raises whatever can be known to be wrong before anything is built. `project` is pyproject.toml's table."""

    def __init__(self, workspace: Workspace, project: Json, folder: str, on_wait: Callable[[], None]) -> None:
        from ..export.wheel import metadata_of

        self._folder, self._on_wait = folder, on_wait
        with surveyed(workspace, on_wait) as survey:
            summaries, _ = choose_targets(workspace, current_summaries(workspace, survey), None)
            plans = [read_plan(workspace.build, each.name) for each in summaries]
        if not (plans := [plan for plan in plans if plan.target.namespace]):
            raise UsageError(f"there are no operators; add `torch: {{namespace: NAME}}` to {workspace.manifest}")
        if len(plans) > 1:
            names = ", ".join(sorted(plan.target.name for plan in plans))
            raise UsageError(
                f"a wheel holds one target; choose one with -t, or [tool.orchestrator]'s `target`: {names}"
            )
        if missing := _binding(plans[0]).missing:
            raise MissingToolchainError(f"cannot make a wheel of {plans[0].target.name}: {missing}")
        if "version" not in project:
            raise UsageError("the wheel needs a version; give --version, or `version` in pyproject.toml's [project]")
        self.workspace = workspace._replace(targets=(plans[0].target.name,))
        self._metadata = metadata_of({"name": plans[0].target.namespace} | project, folder)

    def pack(self, output: str) -> "Wheel":
        """The workspace must have been built."""
        from ..export.wheel import write_wheel

        build, (target,) = self.workspace.build, self.workspace.targets
        with locked(self.workspace, self._on_wait):
            plan, top = read_plan(build, target), f"{target}/python/"
            made = (path for step in plan.steps for path in step.outputs if path.startswith(top))
            files = {path.removeprefix(top): read_bytes(os.path.join(build, path)) for path in made}
        return write_wheel(files, self._metadata, self._folder, _requirements(plan), output)


def _binding(plan: Plan) -> BindArgs:
    return next(step.args for step in plan.steps if isinstance(step.args, BindArgs))


def _requirements(plan: Plan) -> list[str]:
    """A package that adds a device to torch has no stable ABI, and ties the wheel to the torch of its build."""
    device = next(each.torch for each in all_backends() if each.device == plan.target.device)
    if device and device.packages:
        return [f"{name}=={_binding(plan).torch}.*" for name in ("torch", *device.packages)]
    return ["torch>={}.{}".format(*OLDEST_TORCH)]
