"""The build back end (PEP 517) with which `pip wheel .` makes a wheel of a project's PyTorch operators."""

import functools
import os
from collections.abc import Callable
from typing import Any, ParamSpec

from .base.errors import OrchestratorError, UsageError, suggest
from .cli import print_error
from .cli.wheel import make_wheel
from .driver.wheel import read_pyproject
from .driver.workspace import MANIFEST_NAME, open_workspace

_SETTINGS = ("manifest", "target", "build-dir", "set")
P = ParamSpec("P")


def _hook(function: Callable[P, str]) -> Callable[P, str]:
    @functools.wraps(function)
    def without_traceback(*arguments: P.args, **keywords: P.kwargs) -> str:
        try:
            return os.path.basename(function(*arguments, **keywords))
        except OrchestratorError as error:
            print_error(error)
            raise SystemExit(error.exit_status) from None

    return without_traceback


@_hook
def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    pyproject = read_pyproject(".")
    settings = pyproject.get("tool", {}).get("orchestrator", {}) | (config_settings or {})
    for name in sorted(settings.keys() - _SETTINGS):
        raise UsageError(f"pyproject.toml: [tool.orchestrator] and -C have no '{name}'; {suggest(name, _SETTINGS)}")
    targets, overrides = (_listed(settings.get(name, [])) for name in ("target", "set"))
    workspace = open_workspace(settings.get("manifest", MANIFEST_NAME), settings.get("build-dir"), targets, overrides)
    return make_wheel(workspace, pyproject.get("project", {}), ".", wheel_directory)


@_hook
def build_sdist(sdist_directory: str, config_settings: dict[str, Any] | None = None) -> str:
    project = read_pyproject(".").get("project", {})
    from .export.sdist import write_sdist
    from .export.wheel import metadata_of

    return write_sdist(".", metadata_of(project, "."), sdist_directory)


def _listed(setting: object) -> list[str]:
    return list(map(str, setting if isinstance(setting, list) else [setting]))
