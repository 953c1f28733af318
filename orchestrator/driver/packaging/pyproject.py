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
