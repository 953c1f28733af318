"""The variables that a build started from this process should see."""

import os
import sys

from ..base.code import PACKAGE

RECORDING_STARTUP = f"{PACKAGE}/generator/tilelang/jit/startup"
STARTUP_VARIABLE = "ORCHESTRATOR_RECORD_STARTUP"  # The .pth file in that folder reads it.


def build_environment() -> dict[str, str]:
    """Leaves out the paths that `record` and `import tilelang` add, which would make every kernel look out of date."""
    environ = _without_tilelang(dict(os.environ))
    environ.pop(STARTUP_VARIABLE, None)
    if RECORDING_STARTUP in (folders := environ.get("PYTHONPATH", "").split(os.pathsep)):
        environ["PYTHONPATH"] = os.pathsep.join(folder for folder in folders if folder != RECORDING_STARTUP)
        if not environ["PYTHONPATH"]:
            del environ["PYTHONPATH"]
    return environ


def _without_tilelang(environ: dict[str, str]) -> dict[str, str]:
    package = getattr(sys.modules.get("tilelang"), "__file__", None)
    if not package:
        return environ
    folder = os.path.dirname(package)
    own = (folder if os.path.isdir(f"{folder}/src") else os.path.dirname(folder)) + "/"
    at_start = _starting_environment()
    for name, value in list(environ.items()):
        if own in value and name.startswith(("PYTHONPATH", "TL_", "TVM_", "TILELANG_")):
            before = at_start.get(name, "").split(os.pathsep)
            kept = [part for part in value.split(os.pathsep) if not part.startswith(own) or part in before]
            if kept:
                environ[name] = os.pathsep.join(kept)
            else:
                del environ[name]
    return environ


def _starting_environment() -> dict[str, str]:
    with open("/proc/self/environ", "rb") as file:
        pairs = (os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0"))
    return {name: value for name, _, value in pairs}
