"""The kernels' checks, as `verify` finds them in a plan and in an installed prefix."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..steps.files import read_bytes, read_json, write_file
from ..steps.roots import Roots
from ..steps.schema import Json, Plan

_INDEX = "checks.json"
_FOLDER = "checks"


def planned_checks(plan: Plan) -> dict[str, Json]:
    """By kernel: the check's `file` and `function`, and `path`, the folders from which it can import."""
    generators = (step["args"]["python_path"] for step in plan["steps"] if step["kind"] == "codegen")
    python_path = Roots(plan["roots"]).expand_all(next(generators, []))
    return {
        kernel["key"]: check | {"path": [os.path.dirname(check["file"]), *python_path, plan["roots"]["project"]]}
        for kernel in plan["kernels"]
        if (check := kernel["check"])
    }


def ship_checks(plan: Plan, share_folder: str | os.PathLike[str]) -> list[str]:
    """Copies each check, and the project's modules that it imports. Returns the files that it put there."""
    import json
    import shutil

    checks = planned_checks(plan)
    files: set[str] = set()
    for check in checks.values():
        _add_with_imports(check["file"], check["path"], files)
    top = os.path.commonpath([plan["roots"]["project"], *(p for check in checks.values() for p in check["path"])])

    def shipped(path: str) -> str:
        return os.path.normpath(os.path.join(_FOLDER, os.path.relpath(path, top)))

    index = {
        key: check | {"file": shipped(check["file"]), "path": list(map(shipped, check["path"]))}
        for key, check in checks.items()
    }
    contents = {shipped(file): read_bytes(file) for file in sorted(files)}
    contents[_INDEX] = json.dumps(index, indent=1).encode()
    shutil.rmtree(os.path.join(share_folder, _FOLDER), ignore_errors=True)
    for name, content in contents.items():
        write_file(os.path.join(share_folder, name), content)
    return [os.path.join(share_folder, name) for name in contents]


def shipped_checks(share_folder: str) -> dict[str, Json]:
    """As `planned_checks`, for a prefix."""
    return {
        key: check
        | {
            "file": os.path.join(share_folder, check["file"]),
            "path": [os.path.join(share_folder, folder) for folder in check["path"]],
        }
        for key, check in (read_json(os.path.join(share_folder, _INDEX)) or {}).items()
    }


def _add_with_imports(file: str, path: list[str], files: set[str]) -> None:
    if file not in files:
        files.add(file)
        for module in _imported_modules(file, path):
            for candidate in (f"{module}.py", f"{module}/__init__.py"):
                if os.path.isfile(candidate):
                    _add_with_imports(candidate, path, files)


def _imported_modules(file: str, path: list[str]) -> Iterator[str]:
    """Where each module that the file's import statements name could be, without a suffix."""
    import ast

    try:
        tree = ast.parse(read_bytes(file))
    except (SyntaxError, ValueError):
        return  # `verify` reports it
    for node in ast.walk(tree):
        folders, names = path, []
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [[*filter(None, (node.module or "").split(".")), alias.name] for alias in node.names]
            folders = [os.path.normpath(os.path.join(file, *[".."] * node.level))] if node.level else path
        for parts in names:
            if parts[0] != "orchestrator":
                yield from (os.path.join(f, *parts[: end + 1]) for f in folders for end in range(len(parts)))
