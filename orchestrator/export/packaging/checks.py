"""The kernels' checks in an installed prefix, where `verify` finds them without the project."""

import os
from collections.abc import Callable, Iterator
from functools import partial

from ...base.files import read_bytes, write_file
from ...base.typed_json import dumps, read_as
from ...model.kernel import Check
from ...model.steps import Plan

_INDEX = "checks.json"
_FOLDER = "checks"


def install_checks(plan: Plan, share_folder: str) -> list[str]:
    """Copies each check, and the project's modules that it imports. Returns the files that it put there."""
    import shutil

    checks = {kernel.key: kernel.check for kernel in plan.kernels if kernel.check}
    files: set[str] = set()
    for check in checks.values():
        _add_with_imports(check.file, check.path, files)
    top = os.path.commonpath([plan.roots["project"], *(path for check in checks.values() for path in check.path)])

    def installed(path: str) -> str:
        return os.path.normpath(os.path.join(_FOLDER, os.path.relpath(path, top)))

    contents = {installed(file): read_bytes(file) for file in sorted(files)}
    contents[_INDEX] = dumps({key: _moved(check, installed) for key, check in checks.items()}, indent=1).encode()
    shutil.rmtree(os.path.join(share_folder, _FOLDER), ignore_errors=True)
    for name, content in contents.items():
        write_file(os.path.join(share_folder, name), content)
    return [os.path.join(share_folder, name) for name in contents]


def installed_checks(share_folder: str) -> dict[str, Check]:
    index = read_as(dict[str, Check], os.path.join(share_folder, _INDEX)) or {}
    return {key: _moved(check, partial(os.path.join, share_folder)) for key, check in index.items()}


def _moved(check: Check, new_place: Callable[[str], str]) -> Check:
    return Check(new_place(check.file), check.function, list(map(new_place, check.path)))


def _add_with_imports(file: str, path: list[str], files: set[str]) -> None:
    if file not in files:
        files.add(file)
        for module in _imported_modules(file, path):
            for candidate in (f"{module}.py", f"{module}/__init__.py"):
                if os.path.isfile(candidate):
                    _add_with_imports(candidate, path, files)


def _imported_modules(file: str, path: list[str]) -> Iterator[str]:
    """Yields where each module that the file's import statements name could be, without a suffix."""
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
