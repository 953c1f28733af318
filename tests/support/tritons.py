"""The two releases of Triton that are tested. A machine that has only its own tests that one."""

import importlib.util
import sys

import pytest

from .needs import TOOLS, need

_PYTHONS = {release: TOOLS / f"triton-{release}/bin/python" for release in ("3.6.0", "3.9.0")}
if importlib.util.find_spec("triton") and not TOOLS.exists():
    _PYTHONS = {"installed": sys.executable}
EACH = [pytest.param(path, id=name, marks=pytest.mark.xdist_group(f"triton {name}")) for name, path in _PYTHONS.items()]
NEWEST = str(list(_PYTHONS.values())[-1])


@need
def triton():
    """Triton (make tools)"""
    return "installed" not in _PYTHONS and len(list(TOOLS.glob("triton-*/lib/*/site-packages/borrowed.pth"))) < 2


def target(python=NEWEST, **keys):
    return {"gpu": {"toolchain": "cuda", "arch": "sm_90a", "python": str(python), **keys}}
