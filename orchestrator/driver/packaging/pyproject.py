"""What a project's pyproject.toml says about its wheel."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from ...base.errors import UsageError, suggest
from ...base.files import read_bytes
from ...base.typed_json import Json

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FILE_NAME = "pyproject.toml"
_SETTINGS = ("manifest", "target", "build-dir", "set", "packages")


def read_pyproject(folder: str) -> Json:
    """Returns an empty table if there is no such file."""
    path = os.path.join(folder, FILE_NAME)
    try:
        return tomllib.loads(read_bytes(path).decode("utf-8-sig")) if os.path.isfile(path) else {}
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def settings_of(pyproject: Json, given: Mapping[str, Any] | None = None) -> dict[str, list[str]]:
    """Every key of [tool.orchestrator], with its values. `given` are a front end's -C, which replace them."""
    settings = {**pyproject.get("tool", {}).get("orchestrator", {}), **(given or {})}
    for name in sorted(settings.keys() - _SETTINGS):
        raise UsageError(f"{FILE_NAME}: [tool.orchestrator] and -C have no '{name}'; {suggest(name, _SETTINGS)}")
    values = {name: settings.get(name, []) for name in _SETTINGS}
    return {name: list(map(str, each if isinstance(each, list) else [each])) for name, each in values.items()}


def project_table(pyproject: Json, name: str | None, version: str | None) -> Json:
    """Returns the [project] of the wheel that `orchestrate wheel` makes, with the command's name and version."""
    is_ours = pyproject.get("build-system", {}).get("build-backend") == "orchestrator.wheel_backend"
    # With another back end, the file describes another package, unless this wheel is to hold that one.
    own = pyproject.get("project") if is_ours or settings_of(pyproject)["packages"] else None
    given = {key: value for key, value in {"name": name, "version": version}.items() if value is not None}
    project: Json = (own or {"dynamic": ["dependencies"]}) | given
    if own and isinstance(dynamic := own.get("dynamic"), list):
        if not is_ours and "dependencies" in dynamic:
            raise UsageError(f"{FILE_NAME}: only its own back end knows its dynamic `dependencies`; list them there")
        project["dynamic"] = [each for each in dynamic if not (each == "version" and version)]
    return project
