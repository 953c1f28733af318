import shutil
import sys
from pathlib import Path

import pytest
from support.jit import Installed
from support.needs import TOOLS
from support.project import Project


@pytest.fixture(
    scope="package",
    params=[
        pytest.param(sys.executable, id="newest", marks=pytest.mark.xdist_group("jit")),
        pytest.param(
            TOOLS / "engines-tilelang/bin/python",
            id="0.1.12",
            marks=[pytest.mark.engines_tilelang, pytest.mark.xdist_group("jit of engines")],
        ),
    ],
)
def served(request, tmp_path_factory):
    """A program that was recorded with no manifest, and an environment that has the wheel of its kernels."""
    folder = tmp_path_factory.mktemp("jit")
    project = Project(shutil.copytree(Path(__file__).with_name("program"), folder / "a program"))
    project.env["TILELANG_CACHE_DIR"], project.python = folder / "cache", request.param
    project.recording = project.run("record", "-o", "shapes", "--", request.param, "app.py").err
    project.installed = Installed(folder / "env", request.param)
    project.installed.add(project, project.run("wheel", "--name", "my-kernels", "--version", "1").out.splitlines()[-1])
    return project
