"""A built Triton kernel has the JIT's machine code, and is launched as the JIT launches it."""

import os
import shutil
from pathlib import Path

import pytest
from support import tritons
from support.project import Project

pytestmark = [pytest.mark.triton, pytest.mark.cuda, pytest.mark.slow]
HERE = Path(__file__).parent


@pytest.fixture(scope="module", params=tritons.EACH)
def built(request, tmp_path_factory):
    project = Project(shutil.copytree(HERE / "project", tmp_path_factory.mktemp("triton") / "a project"))
    project.python = project.env["TRITON_PYTHON"] = request.param
    project.build()
    project.paths = {"PYTHONPATH": os.pathsep.join([".", "generated/gpu/python", os.environ.get("PYTHONPATH", "")])}
    return project


@pytest.mark.parametrize("options", [None, "-suppress-debug-info"], ids=["instructions", "whole cubin"])
def test_each_launch_has_the_jits_code_grid_and_parameters_and_a_broken_promise_launches_nothing(built, options):
    include = Path(built.exported("link_libraries", "gpu")[0][2:]).parent / "include"
    for target in ("gpu", "old"):
        archive = ["-Wl,--whole-archive", built.archive(target), "-Wl,--no-whole-archive"]
        built.execute(["g++", "-shared", "-fPIC", f"-I{include}", HERE / "runtime.cpp", *archive, "-o", f"{target}.so"])
    env = built.paths | {"TRITON_CACHE_DIR": built.root / "cache", "PTXAS_OPTIONS": options}
    assert built.execute([built.python, HERE / "against_the_jit.py"], env=env).out.splitlines() == [
        "17 launches, 17 cubins",
        "add: 'x' is not aligned to 16 bytes",
        "add: a size of its grid or of a descriptor is negative or too large",
        "affine: 'width' is 17, but `arg_types` promises a multiple of 16; to serve any value, add \"|i32\" there",
        "affine: a size of its grid or of a descriptor is negative or too large",
        "total: it was not built for this call: its heuristic does not give BLOCK=16",
        "matmul: it was not built for this call: its autotuner rules this config out",
        "matmul: 'b_row' is 16, but `arg_types` promises 1; to serve any value, add \"|i32\" there",
    ]


def test_the_header_says_which_pointers_are_only_read(built):
    header = (built.generated / "gpu/include/kernels.h").read_text()
    for prototype in [
        "affine_call(float *x, const float *bias, int32_t width, int32_t seed, float scale, int64_t rows,",
        "matmul_call(const void *a, const void *b, void *c, int32_t M,",
        "described_call(const float *source, float *out, int64_t rows, int64_t width, int64_t step, void *stream)",
        "with_scratch_call(float *x, ",
    ]:
        assert prototype in header


def test_an_operator_reads_its_dtype_and_sizes_from_the_tensors(built):
    code = """
import torch, tritons
from torch._subclasses import FakeTensorMode
with FakeTensorMode():
    x, y = (torch.empty(5, dtype=dtype, device="cuda") for dtype in (torch.half, torch.float8_e5m2))
    print(tritons.add(x, x))
    for wrong in (lambda: tritons.add(y, y), lambda: tritons.total(x, x, 5, BLOCK=16)):
        try:
            wrong()
        except RuntimeError as error:
            print(str(error).splitlines()[0])
print(torch.ops.tritons.affine.default._schema)
"""
    made, unbuilt, mistyped, schema = built.execute([built.python, "-c", code], env=built.paths).out.splitlines()
    assert made.endswith("size=(5,), dtype=torch.float16)") and "no variant fits dtype=float8_e5m2" in unbuilt
    assert "'x' has dtype float16, but must have float8_e5m2" in mistyped
    assert "(Tensor(a0!) x, Tensor? bias, SymInt? width=None, " in schema


def test_another_folder_gets_the_same_archive_and_an_edit_to_a_called_function_is_noticed(built, tmp_path):
    copy = Project(shutil.copytree(HERE / "project", tmp_path / "elsewhere"))
    copy.env = built.env
    copy.build("-t", "old")
    assert copy.archive("old").read_bytes() == built.archive("old").read_bytes()
    assert not copy.build("-t", "old").steps
    copy.build("-t", "gpu", "add")
    copy.write("helpers.py", (HERE / "project/helpers.py").read_text().replace("(2)", "(3)"))
    assert copy.build("-t", "gpu", "add").ran("compile")
    assert copy.build("-t", "old", env={"DISABLE_LLVM_OPT": 1}).ran("codegen")


@pytest.mark.gpu
def test_every_way_of_calling_gives_the_jits_bytes_on_a_gpu(built):
    assert built.execute([built.python, HERE / "on_the_gpu.py"], env=built.paths).out.split()[-1] == "16"


@pytest.mark.gpu
def test_the_autotuners_configs_are_tuned_and_verified_on_a_gpu(built):
    built.run("tune", "-t", "gpu", "matmul")
    assert '"BM"' in (built.root / "tuned/matmul.json").read_text()
    assert "passed" in built.run("verify", "-t", "gpu", "matmul", "--json").out
