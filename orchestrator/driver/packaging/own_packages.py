"""The maintainer's own Python packages, which `packages` in [tool.orchestrator] adds to a wheel."""

import os
from collections.abc import Callable, Iterator, Sequence

from ...base.errors import UsageError
from .project_files import IGNORED, reasons_to_leave_out
from .pyproject import FILE_NAME

_CODE = (".py", ".pyi", ".so")


def package_files(packages: Sequence[str], folder: str, build: str, warn: Callable[[str], None]) -> dict[str, str]:
    """Returns each file's path, by its name in the wheel. Hidden files stay out, and so does data that git ignores."""
    files: dict[str, str] = {}
    for written in packages:
        top = os.path.normpath(os.path.join(os.path.realpath(folder), written))
        name = os.path.basename(top)
        is_module = top.endswith(".py") and os.path.isfile(top)
        if not (is_module or os.path.isdir(top)) or not name.removesuffix(".py").isidentifier():
            fix = "give a package's folder or a module's file, from the folder of that file"
            raise UsageError(f"{FILE_NAME}: `packages` has '{written}', which is no Python package; {fix}")
        paths = [top] if is_module else list(_files_below(top, build))
        left_out = reasons_to_leave_out(paths, os.path.realpath(folder))
        # A generated module, such as one with the version, is part of the package though git ignores it.
        left_out = {path: why for path, why in left_out.items() if why != IGNORED or not path.endswith(_CODE)}
        for path, why in left_out.items():
            if path.endswith(_CODE):
                raise UsageError(f"the package {written} cannot go in the wheel, since {path} is {why}")
            warn(f"the wheel lacks {os.path.relpath(path, folder)}, which is {why}")
        files |= {os.path.relpath(path, os.path.dirname(top)): path for path in paths if path not in left_out}
    return files


def _files_below(top: str, build: str) -> Iterator[str]:
    for parent, folders, names in os.walk(top, followlinks=True):
        folders[:] = [
            each for each in folders if each[0] != "." and each != "__pycache__" and f"{parent}/{each}" != build
        ]
        yield from (os.path.join(parent, name) for name in names if not name.startswith("."))
