"""Writes a small project that builds at once."""

import os
import re
from importlib.metadata import distributions
from importlib.util import find_spec

from ..backends.common.backend import all_toolchains
from ..base.errors import UsageError, abridge
from ..base.files import read_text, write_file
from ..export.cmake.text import quoted
from ..manifest.schema import schema_text

_TEMPLATES = os.path.join(os.path.dirname(os.path.dirname(__file__)), "starter")


def _scale_template() -> str:
    """Returns a kernel that the installed tilelang can lower for the CPU.

    tilelang-ascend has another name, and lowers none.
    """
    installed = find_spec("tilelang") and next(iter(distributions(name="tilelang")), None)
    if not installed:
        return "scale_text.py"
    release = tuple(map(int, re.findall(r"\d+", installed.version)[:3]))
    return "scale_old_tilelang.py" if release < (0, 1, 12) else "scale_tilelang.py"


def write_starter(manifest: str, kind: str = "") -> list[str]:
    """Returns the files that it wrote beside the manifest. It replaces none. `kind` names a folder of templates."""
    folder, name = os.path.split(manifest)
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise UsageError(f"{folder} is a file; give `init` a folder")

    def taken(files: dict[str, str]) -> list[str]:
        return [path for path in files if os.path.lexists(os.path.join(folder, path))]

    def template(name: str) -> str:
        return read_text(os.path.join(_TEMPLATES, kind, f"{name}.in"))

    kernels = {"add.py": "add.py"} if kind else {"add.cpp": "add.cpp", "scale.py": _scale_template()}
    files = {name: template("kernels.yaml"), "kernels.schema.json": schema_text(all_toolchains())}
    files |= {f"kernels/{path}": template(each) for path, each in kernels.items()}
    if present := taken(files):
        raise UsageError(f"{folder} already has {abridge(present, 4)}; nothing was written. Give `init` another folder")
    # A project that has these already keeps its own.
    program = {"CMakeLists.txt": template("CMakeLists.txt").replace("kernels.yaml", quoted(name))}
    for optional in (
        program | {"main.cpp": template("main.cpp")},
        {".gitignore": template("../gitignore" if kind else "gitignore")},
    ):
        files |= {} if taken(optional) else optional
    for path, text in files.items():
        write_file(os.path.join(folder, path), text)
    return list(files)
