"""A target's Python, and the kernel languages in it, found without importing them."""

import glob
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

from ...base.errors import MissingToolchainError
from ...base.files import usual_spelling
from ...generator.languages import LANGUAGES
from .machine import Machine

_PROBE = """
import sys
del sys.path[:sys.path[:1] == [""]]
import importlib.util, json, os
specs = filter(None, map(importlib.util.find_spec, sys.argv[1:]))
print("\\n" + json.dumps({
    "executable": sys.executable,
    "version": list(sys.version_info[:3]),
    "machine": os.uname().machine,
    "path": sys.path,
    "stdlib": os.path.dirname(os.__file__),
    "libraries": {spec.name: os.path.abspath(os.path.dirname(spec.origin)) for spec in specs if spec.origin},
}))
"""
VARIABLES = ["PYTHONPATH", "PYTHONHOME", "PYTHONOPTIMIZE", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "PYTHONUTF8"]


class Interpreter(NamedTuple):
    path: str
    version: str  # with the machine type
    site_folders: list[str]
    libraries: dict[str, str]  # This has the folder of each kernel language's package that is there.
    tilelang_release: str | None  # such as "tilelang 0.1.16"
    tilelang_root: str | None  # has src/ and 3rdparty/; in a source checkout it is above the package

    @property
    def tilelang(self) -> str | None:
        return self.libraries.get("tilelang")


def find_interpreter(machine: Machine, python_path: list[str]) -> Interpreter:
    observer = machine.observer
    path, *options = machine.setting("python") or [sys.executable]
    path = usual_spelling(path)
    if options:
        raise MissingToolchainError("the target's `python` must be one program; for options, use `env` or a script")
    observer.variables([*VARIABLES, "PYENV_VERSION"])
    search = os.pathsep.join([*python_path, *filter(None, [machine.env("PYTHONPATH")])])
    wanted = [each.library for each in LANGUAGES]
    status, text = machine.ask([path, "-c", _PROBE, *wanted], {"PYTHONPATH": search} if search else {})
    try:
        found = json.loads(next(line for line in reversed(text.splitlines()) if line.startswith("{")))
    except (StopIteration, ValueError):
        raise MissingToolchainError(
            f"{path} is not a working Python (status {status}): {text.strip()[-400:]}"
        ) from None
    version = ".".join(map(str, found["version"]))
    if found["version"] < [3, 9]:
        raise MissingToolchainError(
            f"{path} is Python {version}; generators need 3.9 or later. Set the target's `python`"
        )
    machine.fingerprint([path, found["executable"]])
    if os.path.dirname(path).endswith("/shims"):
        _note_pyenv_choice(machine, os.path.dirname(os.path.dirname(path)))
    folders = [os.path.abspath(folder) for folder in found["path"]]
    sites = [folder for folder in folders if folder.endswith("-packages")]
    for folder in folders:
        for library in wanted:
            observer.note(f"module:{folder}/{library}")
    for site in sites:
        for redirection in observer.glob(f"{glob.escape(site)}/*.pth"):
            observer.note(f"file:{redirection}")
    package = found["libraries"].get("tilelang")
    return Interpreter(
        path=path,
        version=f"{version} {found['machine']}",
        site_folders=sites,
        libraries=found["libraries"],
        tilelang_release=package and _release(machine, package),
        tilelang_root=package and (package if observer.is_folder(f"{package}/src") else os.path.dirname(package)),
    )


def _note_pyenv_choice(machine: Machine, root: str) -> None:
    project = Path(machine.folder)
    for file in (f"{root}/version", *(folder / ".python-version" for folder in (project, *project.parents))):
        machine.observer.note(f"file:{file}")


def _release(machine: Machine, package: str) -> str:
    found = machine.observer.glob(f"{glob.escape(os.path.dirname(package))}/tilelang*.dist-info")
    return os.path.basename(found[0]).removesuffix(".dist-info").replace("-", " ") if found else "tilelang"
