"""Which ninja runs the graph."""

import os
import re
import shutil
import subprocess
from functools import cache
from typing import NamedTuple

from ..base.errors import UsageError

_PACKAGED = (1, 13)  # the oldest that pyproject.toml allows, and the first that takes job slots from make
_OLDEST = (1, 10)


class Ninja(NamedTuple):
    path: str
    version: tuple[int, int]  # it is this or later

    @property
    def takes_job_slots(self) -> bool:
        return self.version >= _PACKAGED


@cache
def find_ninja() -> Ninja:
    """Returns the one that pip brought.

    Distributions and `pip install --target` leave that package without its program.
    """
    import ninja

    if packaged := ninja.BIN_DIR and shutil.which("ninja", path=ninja.BIN_DIR):
        return Ninja(packaged, _PACKAGED)
    fix = "run `pip install --force-reinstall ninja`, or put ninja {}.{} or later on PATH".format(*_OLDEST)
    if not (path := shutil.which("ninja")):
        raise UsageError(f"the ninja package has no program, and PATH has none; {fix}")
    printed = subprocess.run([path, "--version"], capture_output=True, text=True, errors="replace").stdout
    found = re.match(r"(\d+)\.(\d+)", printed)
    version = (int(found[1]), int(found[2])) if found else (0, 0)
    if version < _OLDEST:
        raise UsageError(f"the ninja package has no program, and {path} is version {printed.strip() or '?'}; {fix}")
    return Ninja(os.path.abspath(path), min(version, _PACKAGED))
