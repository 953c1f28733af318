"""An environment into which wheels are installed, and which borrows all else from another."""

import subprocess
import sys

import pytest

from .needs import TOOLS

# These are the Pythons that have each release of tilelang.
OF_ENGINES = pytest.param(TOOLS / "engines-tilelang/bin/python", id="0.1.12", marks=pytest.mark.engines_tilelang)
OLDEST = pytest.param(TOOLS / "pinned-tilelang/bin/python", id="0.1.9", marks=pytest.mark.pinned_tilelang)
NEWEST = pytest.param(sys.executable, id="newest")
NO_COMPILER = {"PATH": "/nowhere", "CXX": "false", "CUDA_HOME": None, "ORCHESTRATOR_JIT": "strict"}


class Installed:
    def __init__(self, folder, lender=sys.executable):
        subprocess.run([lender, "-m", "venv", "--without-pip", folder], check=True)
        self.python, (self.site,) = folder / "bin/python", folder.glob("lib/*/site-packages")
        folders = "import sys; print(*(each for each in sys.path if each.endswith('-packages')), sep='\\n')"
        (self.site / "borrowed.pth").write_bytes(subprocess.check_output([lender, "-c", folders]))

    def add(self, project, wheel):
        options = ["--quiet", "--no-deps", "--no-index", "--force-reinstall"]
        project.execute([sys.executable, "-m", "pip", "--python", self.python, "install", *options, wheel])

    def run(self, project, *arguments, env=NO_COMPILER, **options):
        """Runs Python with an empty TileLang cache, so that nothing but the wheel can answer."""
        return project.execute(
            [self.python, *arguments],
            env={"TILELANG_DISABLE_CACHE": "1", "TILELANG_PRINT_ON_COMPILATION": "0", **env},
            **options,
        )
