"""The build back end (PEP 517) with which pip and `python -m build` package a project's PyTorch operators."""

import functools
import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, ParamSpec, TypeVar

from .backends.common.backend import all_backends
from .base.errors import OrchestratorError
from .base.typed_json import Json
from .cli import print_error
from .cli.commands.wheel import make_sdist, make_wheel
from .driver.build.plans import plan_in_memory
from .driver.packaging.pyproject import read_pyproject, settings_of
from .driver.workspace import MANIFEST_NAME, Workspace, open_workspace
from .export.pytorch.source import OLDEST_TORCH
from .plan.planner import load_project
from .tracking.records import survey_of

P = ParamSpec("P")
T = TypeVar("T")


def _hook(function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def without_traceback(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return function(*arguments, **keywords)
        except OrchestratorError as error:
            print_error(error)
            raise SystemExit(error.exit_status) from None

    return without_traceback


def _open(config_settings: dict[str, Any] | None) -> tuple[Workspace, Json]:
    """Returns the workspace, and pyproject.toml's [project]."""
    pyproject = read_pyproject(".")
    settings = settings_of(pyproject, config_settings)
    manifest, build = [MANIFEST_NAME, *settings["manifest"]][-1], ["", *settings["build-dir"]][-1]
    workspace = open_workspace(manifest, build, settings["target"], settings["set"])
    workspace = workspace._replace(overrides=(*workspace.overrides, *_outside_pips_isolation(workspace)))
    return workspace, pyproject.get("project", {"dynamic": ["dependencies"]})


def _outside_pips_isolation(workspace: Workspace) -> list[str]:
    """Overrides for the targets that have their own `python`, which pip's isolation would reach through PYTHONPATH."""
    if "/pip-build-env-" not in os.environ.get("PYTHONPATH", ""):
        return []
    targets = load_project(workspace.manifest, workspace.overrides, survey_of(workspace.build).prober).targets
    own = (name for name, each in targets.items() if each.spec.python and "PYTHONPATH" not in each.spec.env)
    return [f"{name}.env.PYTHONPATH=" for name in own]


@_hook
def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    """Returns what the targets that have no `python` of their own need of this one, and it lacks."""
    workspace, _ = _open(config_settings)
    needed = {"torch": "torch>={}.{}".format(*OLDEST_TORCH)}
    planned = plan_in_memory(workspace, survey_of(workspace.build)).values()
    own = [each for each in planned if not (each.context.target.spec.python or each.missing_compiler)]
    for context in (each.context for each in own if each.missing_generator):
        needed |= {library: library for library in context.needed_libraries() or ["tilelang"]}
    devices = {each.plan.target.device for each in own}
    for device in (each.torch for each in all_backends() if each.torch and each.device in devices):
        needed |= {name: name for name in device.packages}
    return [requirement for name, requirement in needed.items() if own and not find_spec(name)]


get_requires_for_build_sdist = get_requires_for_build_wheel  # it builds the kernels too


@_hook
def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    # pip gives a temporary folder, and then moves the wheel over any that has its name: by default, to the project.
    return os.path.basename(make_wheel(*_open(config_settings), ".", wheel_directory, also_kept_in=["."]))


@_hook
def build_sdist(sdist_directory: str, config_settings: dict[str, Any] | None = None) -> str:
    return os.path.basename(make_sdist(*_open(config_settings), ".", sdist_directory))
