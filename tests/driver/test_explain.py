"""`explain` names each kind of cause, and the build then does what it said."""

import json

import pytest
from support.project import script

pytestmark = pytest.mark.cxx

BODY = """
import sizes
value = f"{sizes.N + len(os.listdir('tables')) + os.path.exists('local.json') + len(os.getenv('TILE', ''))} + H"
"""


def test_each_cause_in_the_users_words(project):
    project.write("ops/gen.py", script(BODY).replace("'extern", '\'#include "h.h"\\nextern'))
    project.write("lib/sizes.py", "N = 1")
    project.write("ops/h.h", "#define H 1")
    project.write("tables/a", "")
    kernel = {"script": "ops/gen.py"}

    def change_manifest(**keys):
        kernel.update(keys)
        project.manifest({"k": kernel}, python_path=["lib"])

    def explained():
        steps = json.loads(project.run("explain", "--json").out)["steps"]
        return {step["label"].partition(": ")[2]: step for step in steps}

    def edit_and_build_in_part():
        project.write("ops/sizes.py", "N = 5")
        project.build("--until", "codegen")

    made = "generated/cpu/kernels/k/k"
    changes = [
        (change_manifest, "codegen k", "it has not been built"),
        (lambda: project.write("ops/h.h", "#define H 2"), "compile k", "ops/h.h changed, included by k"),
        (lambda: project.write("tables/b", ""), "codegen k", "the folder tables has other files now, listed by k"),
        (lambda: project.write("local.json", ""), "codegen k", "local.json now exists, looked for by k"),
        (lambda: project.write("ops/sizes.py", "N = 3"), "codegen k", "a module ops/sizes has appeared where k"),
        (lambda: project.env.update(TILE="1"), "codegen k", "the variable TILE is now set, read by k"),
        (lambda: change_manifest(codegen_args=["--n", 2]), "codegen k", "its arguments changed"),
        (lambda: change_manifest(flags=["-O0"]), "compile k", "its flags changed"),
        ((project.root / f"{made}.o").unlink, "compile k", f"its output {made}.o is missing"),
        (edit_and_build_in_part, "rename k", f"{made}.lowered.cpp was made again, and differs"),
    ]
    for change, label, cause in changes:
        change()
        steps = explained()
        assert [each[: len(cause)] for each in steps[label]["causes"]] == [cause]
        assert {name for name, step in steps.items() if step["certain"]} <= set(project.build().steps) <= set(steps)
    assert explained() == {}
