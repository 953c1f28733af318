"""What a command works on: a manifest, a build folder, targets and overrides."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from ..base.errors import UsageError

MANIFEST_NAME = "kernels.yaml"


class Workspace(NamedTuple):
    manifest: str
    build: str
    targets: tuple[str, ...] = ()  # none: all whose toolchain is present
    overrides: tuple[str, ...] = ()

    @property
    def project(self) -> str:
        return os.path.dirname(self.manifest)


def open_workspace(
    manifest: str | None = None, build: str | None = None, targets: Sequence[str] = (), overrides: Sequence[str] = ()
) -> Workspace:
    path = _find_manifest() if manifest is None else os.path.abspath(manifest)
    if os.path.isdir(path):
        path = os.path.join(path, MANIFEST_NAME)
    if not os.path.isfile(path):
        raise UsageError(f"there is no manifest {path}; check the path given with -f")
    # One spelling for each folder, so that reaching it through a link changes nothing.
    folder = os.path.realpath(os.path.dirname(path))
    build = os.path.realpath(build or os.path.join(folder, "generated"))
    if "\n" in folder + build:
        raise UsageError("the exported lists hold one path a line, so move the project to a path without a line break")
    return Workspace(
        os.path.join(folder, os.path.basename(path)), build, tuple(dict.fromkeys(targets)), tuple(overrides)
    )


def _find_manifest() -> str:
    folder = os.getcwd()
    while not os.path.isfile(os.path.join(folder, MANIFEST_NAME)):
        if folder == "/":
            raise UsageError(
                f"there is no {MANIFEST_NAME} here or in a parent folder; name one with -f, or run `orchestrate init`"
            )
        folder = os.path.dirname(folder)
    return os.path.join(folder, MANIFEST_NAME)
