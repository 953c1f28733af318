"""A marker for each thing that a test may need. Each function says whether its thing is missing."""

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
# What the Makefile's `tools` targets install for the tests.
TOOLS = REPOSITORY / ".tools"
RELEASES = ("d17114d", "03d56b1")
NEEDS = {}
# In CI, any other need that is missing fails the test instead of skipping it.
ONLY_WITH_HARDWARE = {"gpu"}


def need(missing):
    NEEDS[missing.__name__] = missing
    return missing


@need
def cxx():
    """g++ and binutils"""
    return not all(map(shutil.which, ["g++", "ar", "ld", "objcopy", "nm"]))


@need
def clang():
    """clang++-19"""
    return not shutil.which("clang++-19")


@need
def ccache():
    """ccache"""
    return not shutil.which("ccache")


@need
def system_ninja():
    """the system's own ninja"""
    return not os.path.exists("/usr/bin/ninja")


@need
def tilelang():
    """tilelang and torch"""
    return not all(map(importlib.util.find_spec, ["tilelang", "torch"]))


@need
def cuda():
    """nvcc"""
    return not shutil.which("nvcc")


@need
def gpu():
    """an NVIDIA GPU"""
    return not os.path.exists("/dev/nvidiactl")


@need
def tile_kernels():
    """the tile-kernels package (make .tools/tile-kernels)"""
    return not (TOOLS / "tile-kernels" / "tile_kernels").is_dir()


@need
def flash_qla():
    """the flash-qla package (make .tools/flash-qla)"""
    return not (TOOLS / "flash-qla" / "flash_qla").is_dir()


@need
def package_index():
    """a package index, for pip (set CI=true or ORCHESTRATOR_TEST_INSTALLS=1)"""
    return not (os.environ.get("CI") or os.environ.get("ORCHESTRATOR_TEST_INSTALLS"))


@need
def browser():
    """chromium and chromedriver"""
    return not all(map(shutil.which, ["chromium", "chromedriver"]))


@need
def mounts():
    """permission to mount a small file system, in a private namespace"""
    trial = ["unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "tmpfs", "/mnt"]
    return not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode != 0


@need
def pinned_tilelang():
    """tilelang 0.1.9 with tile-kernels (make tools)"""
    return not list((TOOLS / "pinned-tilelang").glob("lib/*/site-packages/borrowed.pth"))


@need
def engines_tilelang():
    """tilelang 0.1.12 (make tools)"""
    return not list((TOOLS / "engines-tilelang").glob("lib/*/site-packages/borrowed.pth"))


@need
def oldest_python():
    """Python 3.10 (make .tools/oldest-python)"""
    return not (TOOLS / "oldest-python/bin/python").exists()


@need
def generator_python():
    """Python 3.9 (make .tools/generator-python)"""
    return not (TOOLS / "generator-python/bin/python").exists()


@need
def shared_memory():
    """a writable /dev/shm"""
    return not os.access("/dev/shm", os.W_OK)
