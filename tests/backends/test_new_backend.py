"""All that is particular to an accelerator can be in its own folder, or in one file."""

import io
import json
import re
import shutil
import sys
import tokenize
from pathlib import Path

import pytest
from support.needs import REPOSITORY
from support.package import use_copy_of_package

GENERATOR = """\
import os, sys
open(sys.argv[2], "w").write('''#include <abacus.h>
extern "C" abacusStatus_t call(const float *x, float *out, abacusQueue_t queue) {
  on_each_rod out[i] = x[i] * %s + (long)queue;
  return 0;
}''' % os.environ["ABACUS_RODS"])
"""
CHECK = """\
import torch
from orchestrator import Out

def slide(variant):
    assert variant.device == "beads"
    x = torch.randn(3)
    yield x, Out(x * 3 + 7)
"""
CALLER = """\
import numpy, orchestrator, sys, types
kernel = orchestrator.load("slide", prefix=sys.argv[1])
x, out = numpy.ones(3, "float32"), numpy.zeros(3, "float32")
for stream in (None, None, types.SimpleNamespace(abacus_queue=20)):
    kernel(x, out, stream=stream)
    print(kernel.device, *out)
"""


@pytest.mark.cxx
@pytest.mark.tilelang
def test_a_made_up_accelerator_builds_installs_loads_and_verifies(project, tmp_path):
    shutil.copy(Path(__file__).with_name("abacus.py"), use_copy_of_package(project) / "backends")
    project.write(
        "../toolkit/abacus.h", "typedef struct Queue *abacusQueue_t; enum Status { OK }; typedef int abacusStatus_t;"
    )
    project.write("slide.py", GENERATOR)
    project.write("check.py", CHECK)
    kernels = {"slide": {"script": "slide.py", "check": "check.py:slide"}}
    project.manifest(kernels, {"desk": {"toolchain": "abacus", "arch": 3}})
    assert "set ABACUS_HOME" in project.build(status=2).err
    project.env["ABACUS_HOME"] = tmp_path / "toolkit"

    project.run("install", "--prefix", prefix := tmp_path / "prefix")
    assert "int32_t slide_call(const float *x, float *out, void *queue);" in (prefix / "include/kernels.h").read_text()
    assert project.exported("sources", "desk")[0].endswith("slide.cc")
    printed = project.execute([sys.executable, "-c", CALLER, prefix]).out.splitlines()
    assert printed == ["beads 10.0 10.0 10.0"] * 2 + ["beads 23.0 23.0 23.0"]
    for where in ([], ["--prefix", prefix]):
        (result,) = json.loads(project.run("verify", "--json", *where).out)["results"]
        assert (result["status"], result["device"]) == ("passed", "a walnut abacus")
    assert "the abacus is unplugged" in project.run("verify", env={"ABACUS_UNPLUGGED": 1}).out


def test_code_outside_the_back_ends_names_no_accelerator():
    vendor = re.compile(r"cuda|nvcc|nvidia|ascend|\bcann\b|(?<![a-z])npu|aclrt|\bpto", re.IGNORECASE)
    naming = set()
    for path in (REPOSITORY / "orchestrator").rglob("*.py"):
        tokens = tokenize.generate_tokens(io.StringIO(path.read_text()).readline)
        if any(vendor.search(token.string) for token in tokens if not token.string.startswith(("#", '"""'))):
            naming.add(str(path.relative_to(REPOSITORY / "orchestrator")))
    assert {name for name in naming if not re.match("backends/(ascend|cuda)/", name)} == {
        "cli/options.py",  # help text
        "manifest/keys.py",  # the released key `cuda_runtime`
        "runtime/dlpack.py",  # DLPack's own table of devices
        *(f"generator/tilelang/{name}.py" for name in ("lowering", "jit/identity", "jit/serving")),  # TileLang's API
        *(f"generator/triton/{name}.py" for name in ("compiling", "language")),  # Triton's API
        "generator/server/stand_ins.py",  # the packages that make up torch
        "backends/common/toolchain.py",  # the name of TileLang's fork
        "generator/tilelang/reuse/patches.py",  # the packages that make up torch
        "steps/codegen/generate.py",  # a message
        "cli/commands/determinism.py",  # a message
        "generator/tracing/callers.py",  # the packages that make up torch
        "generator/tilelang/reserved_names.py",  # macros
    }
