"""`verify` with many variants: in parallel, summed up, and on a simulator that cannot judge them all."""

import json

import pytest
from support.needs import TOOLS
from support.project import script
from support.terminal import left_on_screen, on_a_terminal

pytestmark = [pytest.mark.cxx, pytest.mark.tilelang]

MEETING = """
import os, time
from orchestrator import Case

def check(n):
    open(f"{os.path.dirname(__file__)}/arrived{n}", "w").close()
    while not os.path.exists(f"{os.path.dirname(__file__)}/arrived2"):  # the first waits for the second
        time.sleep(0.05)
    yield Case(returns=min(n, 2))
"""


def test_checks_run_side_by_side_and_a_terminal_gets_them_by_family(project):
    project.write("gen.py", script())
    project.write("checks.py", MEETING)
    project.manifest({"k": {"script": "gen.py", "variants": {"n": [1, 2, 3, 4, 5]}, "check": "checks.py:check"}})
    passed, failed, _, alike, totals = left_on_screen(on_a_terminal(project, "verify", "-j2", status=1))
    assert (passed, failed) == ("passed  cpu: k: 2 of 5 variants, 2 cases", "FAILED  cpu: k [n=3]")
    assert alike.strip() == "2 more failed in the same way: 2 of k"
    assert totals == "2 passed, 3 failed, 0 skipped"


ADD_ONE = """\
import sys
bodies = {
    "float": "*x += 1;",
    "named": "*(bfloat16_t *)x += 1;",
    "hidden": "*(element *)x += 1;",
    "mixed": "\\n#if defined(__DAV_C220_VEC__) || defined(__DAV_C220_CUBE__)\\n*x += 1;\\n#endif\\n",
}
with open(sys.argv[2], "w") as file:
    file.write('#include "element.h"\\n')
    file.write('extern "C" void call(void *p) { float *x = (float *)p; %s }' % bodies[sys.argv[4]])
"""
CHECK = """
import torch
from orchestrator import InOut

def check(kind):
    x = torch.ones(1, dtype=torch.bfloat16 if kind == "hidden" else torch.float32)
    yield InOut(x, x + 1)
"""


@pytest.mark.tilelang_ascend
@pytest.mark.clang
@pytest.mark.slow
def test_what_the_simulator_cannot_judge_is_not_checked_and_holds_up_nothing(project):
    project.write("gen.py", ADD_ONE)
    project.write("checks.py", CHECK)
    project.write("element.h", "using element = bfloat16_t;")
    kernel = {"script": "gen.py", "variants": {"kind": ["float", "named", "hidden", "mixed"]}}
    target = {"toolchain": "pto_sim", "arch": "a3", "include_dirs": ["."], "flags": ["-O0"]}
    project.manifest({"k": kernel | {"check": "checks.py:check"}}, {"sim": target})
    project.env["PTO_ISA_ROOT"] = TOOLS / "tilelang-ascend/site/tilelang/3rdparty/pto-isa"
    results = {each["params"]["kind"]: each for each in json.loads(project.run("verify", "--json").out)["results"]}
    assert results.pop("float")["status"] == "passed"
    for kind, reason in {"named": "bfloat16", "hidden": "bfloat16", "mixed": "both cube and vector"}.items():
        assert results[kind]["status"] == "skipped"
        assert results[kind]["message"].startswith("not checked: ") and reason in results[kind]["message"]
