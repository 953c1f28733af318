"""Generators run under Python 3.9, in an environment that lacks this package and its dependencies."""

import pytest
from support.needs import TOOLS
from support.project import script

FUNCTION = """\
import sys, tilelang
from orchestrator import Out, lower

def make(n):
    return 'extern "C" int call() { return %d; }' % (sys.version_info[1] * n + tilelang.IMPORTED_BY_THE_SERVER)
"""


@pytest.mark.cxx
@pytest.mark.generator_python
def test_generators_run_under_python_3_9_and_are_tracked(project):
    # tilelang needs a later Python. This stands in for it, so that the warm server runs too.
    project.write(
        "lib/tilelang/__init__.py", "import sys\nfrom . import engine\nIMPORTED_BY_THE_SERVER = 'server' in sys.argv[1]"
    )
    project.write("lib/tilelang/engine.py", "def lower(): pass")
    for name in ("language", "jit/adapter/wrapper"):
        project.write(f"lib/tilelang/{name}.py", "")
    project.write(
        "lib/tilelang/backend/target.py",
        "from contextlib import nullcontext\ndef determine_target(*_, **__): return nullcontext()",
    )
    project.write("lib/helper.py", "BASE = 100")
    project.write("plain.py", script("import helper\nvalue = helper.BASE + sys.version_info[1]"))
    project.write("warm.py", FUNCTION)
    kernels = {"plain": {"script": "plain.py"}, "warm": {"script": "warm.py", "function": "make", "codegen_args": [2]}}
    target = {"toolchain": "host", "python": str(TOOLS / "generator-python/bin/python")}
    project.manifest(kernels, {"cpu": target}, python_path=["lib"])
    project.build()
    assert project.evaluate("plain_call()", "warm_call()") == [109, 19]
    project.write("lib/helper.py", "BASE = 200")
    assert project.build().ran("codegen") == ["plain"]
    assert project.value("plain") == 209
