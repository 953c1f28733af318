"""Real tilelang: the project's own manifest, and kernels that other people wrote."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.needs import REPOSITORY, TOOLS
from support.outer import Outer, printing
from support.project import Project

pytestmark = [pytest.mark.tilelang, pytest.mark.cxx, pytest.mark.slow]
own_manifest = pytest.mark.xdist_group("own manifest")
OVERLAPS = r'orchestrator_kernel kernel = \{[^"]*"\w+", -?\d+, true'
HOPPER = {"toolchain": "cuda", "arch": "sm_90a"}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("own"))
    for folder in ("kernels", "wrappers"):
        shutil.copytree(REPOSITORY / folder, project.root / folder)
    shutil.copy(REPOSITORY / "kernels.yaml", project.root)
    project.build("-t", "cpu")
    return project


def takes_every_address(project, target):
    """A program that needs every entry, so that all the archive's objects are linked."""
    registry = project.registry(target)
    symbols = [variant["symbol"] for kernel in registry["kernels"].values() for variant in kernel["variants"]]
    addresses = ", ".join(f"(void *){symbol}" for symbol in symbols)
    return (
        f'#include "{registry["library"]}.h"\nvoid *entries[] = {{{addresses}}};\nint main() {{ return !entries[0]; }}'
    )


@own_manifest
def test_every_cpu_kernel_gives_the_right_numbers_from_the_exported_lists(own):
    report = own.execute([REPOSITORY / "examples/check_kernels/run.sh", own.generated / "cpu"]).out
    assert all(f" {kernel}" in report for kernel in own.registry()["kernels"])
    assert own.build("-t", "cpu").steps == []


@own_manifest
def test_the_registry_has_tensors_and_show_has_each_stage(own):
    parameters = own.registry()["kernels"]["rope"]["variants"][0]["signature"]["parameters"]
    assert parameters[0]["tensor"] == {
        "dtype": "float32",
        "shape": ["rows", 576],
        "strides": [576, 1],
        "role": "inout",
        "allocated": False,
        "alignment": 4,
        "optional": False,
    }
    assert (parameters[3]["name"], parameters[3]["type"]) == ("rows", "int32_t")
    variant = "matmul:n=64,k=256"
    assert "int32_t call(" in own.run("show", variant, "--lowered", "-t", "cpu").out
    assert "int32_t matmul_n64_k256_dtypefloat32_call(" in own.run("show", variant, "-t", "cpu").out
    assert "@T.prim_func" in own.run("show", variant, "--ir", "-t", "cpu").out


@own_manifest
def test_warm_codegen_gives_a_fresh_interpreters_bytes_and_ropes_own_check_passes(own):
    command = own.run("show", "rope", "--commands", "-t", "cpu").out.splitlines()[1]
    by_hand = command.replace(" --skip-ref-check", " --output by_hand.cpp")
    assert "rope matches its reference" in own.execute(["sh", "-c", by_hand]).out
    assert (own.root / "by_hand.cpp").read_bytes() == (own.generated / "cpu/kernels/rope/rope.lowered.cpp").read_bytes()


@own_manifest
@pytest.mark.cuda
def test_the_cuda_library_links_and_only_the_pdl_consumer_overlaps(own):
    commands = own.build("-t", "hopper", "-v").out
    own.execute([own.link(takes_every_address(own, "hopper"), "hopper")])
    assert all(symbol.endswith(("_call", "_last_error", "_find", "_variants")) for symbol in own.symbols("hopper"))
    overlapping = [path for path in own.exported("sources", "hopper") if re.search(OVERLAPS, Path(path).read_text())]
    assert [path.rpartition("/")[2] for path in overlapping] == ["pdl_shift.cu"]
    compiles = [line for line in commands.splitlines() if " -gencode " in line]
    assert compiles and not [line for line in compiles if ".unit." not in line and " -fatbin " not in line]


@own_manifest
@pytest.mark.parametrize("target", ["cpu", pytest.param("hopper", marks=[pytest.mark.cuda, pytest.mark.gpu])])
def test_the_projects_kernels_pass_verify(own, target):
    report = json.loads(own.run("verify", "-t", target, "--json").out)
    assert report["passed"] == len(report["results"]) >= 5


OPTIONS = """\
import tilelang, tilelang.language as T

@tilelang.jit(pass_configs={"tl.enable_fast_math": True}, compile_flags=["-DFROM_JIT=1"])
def eager(x, dtype: T.dtype, n: int):
    x: T.Tensor[[n], dtype]
    with T.Kernel(1, threads=32):
        for i in T.Parallel(n):
            x[i] = x[i] * 2
"""


def test_jit_options_and_pass_configs_reach_the_compiler_and_pdl_names_the_arch(project):
    project.write("k.py", OPTIONS)
    kernel = {"script": "k.py", "function": "eager", "codegen_args": {"dtype": "float16", "n": 64}}
    pdl = {"script": str(REPOSITORY / "kernels/pdl.py"), "function": "shift"}
    ampere = {"ampere": {"toolchain": "cuda", "arch": "sm_80"}}
    entry = project.generated / "ampere/kernels/k/k.entry.json"

    project.manifest({"k": kernel, "chained": pdl}, ampere)
    error = project.build("-k", "--until", "rename", status=1).err
    assert "codegen chained failed" in error and "needs sm_90 or later, but this target's `arch` is sm_80" in error
    assert "Set `arch: sm_90a`" in error and len(error.splitlines()) < 8
    assert '"flags": ["--use_fast_math", "-DFROM_JIT=1"]' in entry.read_text() and "half_t" in entry.read_text()

    project.manifest({"k": {**kernel, "pass_configs": {"tl.enable_fast_math": False}}}, ampere)
    assert project.build("--until", "rename").steps == ["codegen k", "rename k"]
    assert '"flags": ["-DFROM_JIT=1"]' in entry.read_text()


@pytest.mark.cuda
def test_a_cuda_archive_is_the_same_in_another_folder(project, tmp_path):
    text = "static __global__ void add(int *x) { *x += N; }\n__device__ int table[4];\n"
    text += 'extern "C" int call(int *x) { add<<<1, 1>>>(x); return *__FILE__; }\n'
    project.write("gen.py", f"def f(n): return {text!r}.replace('N;', f'{{n}};')")
    project.write("k.cu", "#include <cuda/std/utility>\n" + text.replace("N;", "1;"))
    kernels = {"gen": {"script": "gen.py", "function": "f", "variants": {"n": [2]}}, "k": {"source": "k.cu"}}
    project.manifest(kernels, {"hopper": HOPPER})
    other = Project(shutil.copytree(project.root, tmp_path / "another" / "folder"))
    project.build("-j", "1")
    other.build("-j", "4")
    assert project.archive("hopper").read_bytes() == other.archive("hopper").read_bytes()


@pytest.mark.cuda
@pytest.mark.tile_kernels
def test_other_peoples_kernel_files_build_unedited_and_link_together(project):
    folder = TOOLS / "tile-kernels" / "tile_kernels" / "mhc"
    post = {"function": "_mhc_post_fwd", "codegen_args": {"mhc": 4}, "variants": {"hidden": [4096, 7168]}}
    arguments = {"hidden_size": 4, "token_block_size": 1, "repeat": 10, "eps": 1e-6}
    kernels = {
        "post": {"script": str(folder / "post_kernel.py"), **post},
        "sinkhorn": {
            "script": str(folder / "sinkhorn_kernel.py"),
            "function": "_mhc_sinkhorn_fwd",
            "codegen_args": arguments,
        },
    }
    project.manifest(kernels, {"hopper": HOPPER})
    project.build()
    project.execute([project.link(takes_every_address(project, "hopper"), "hopper")])
    assert project.evaluate("post_find(7168) == post_hidden7168_call", target="hopper") == [1]


@pytest.mark.cuda
@pytest.mark.cmake
@pytest.mark.pinned_tilelang
def test_another_library_builds_by_module_under_its_own_tilelang(tmp_path):
    project = Project(tmp_path / "source tree")
    kernels = {
        "transpose": {
            "module": "tile_kernels.transpose.batched_transpose_kernel",
            "function": "get_batched_transpose_kernel",
            "codegen_args": [0, 0, "bfloat16"],
        },
    }
    project.manifest(kernels, {"hopper": {**HOPPER, "python": str(TOOLS / "pinned-tilelang/bin/python")}})
    entries = "void *volatile used[] = {(void *)transpose_call};"
    project.write("main.cpp", printing("!used[0]", before=entries))
    outer = Outer(project).driving()
    outer.configure()
    assert outer.rebuilt_output() == ["0"]
    assert "tilelang 0.1.9" in project.run("doctor").out
    project.generated = outer.folder / "mine_generated"
    tensor = project.registry("hopper")["kernels"]["transpose"]["variants"][0]["signature"]["parameters"][0]["tensor"]
    assert tensor["shape"] == ["num_batches", "shape_x", "shape_y"]
    assert tensor["strides"] == ["shape_x * stride_x", "stride_x", 1]
    # The entry raises the kernel's limit of dynamic shared memory by itself.
    assert '_kernel", 33792, ' in (project.generated / "hopper/kernels/transpose/transpose.cu").read_text()


@pytest.mark.cuda
@pytest.mark.flash_qla
def test_a_library_that_chooses_its_code_as_it_is_imported_builds_from_a_manifest_alone(project):
    example = ("-f", REPOSITORY / "examples/flash_qla/kernels.yaml", "-B", project.generated)
    project.build(*example, "warmup_chunks")
    (built,) = (project.generated / "hopper/kernels/warmup_chunks").glob("*.o")
    assert " T warmup_chunks_call\n" in project.execute(["nm", built]).out


WIDEN = """\
import tilelang.language as T

def widen(dtype: T.dtype):
    @T.prim_func
    def main(x: T.Tensor((256,), dtype), y: T.Tensor((256,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(256):
                y[i] = x[i]
    return main
"""
WIDEN_ON_THE_GPU = """\
#include <cstdio>
#include "kernels.h"
extern "C" int cudaMallocManaged(void **, size_t, unsigned);
extern "C" int cudaDeviceSynchronize();
int main(int count, char **) {
  if (count == 1) return !widen_find("float4_e2m1fn");
  void *x, *y;
  if (cudaMallocManaged(&x, 1024, 1) || cudaMallocManaged(&y, 1024, 1)) return 2;
  *static_cast<unsigned short *>(x) = 0x7f81;
  float *wide = static_cast<float *>(y);
  for (auto *variant = widen_variants(); variant->key; ++variant) {
    if (variant->call(x, wide, nullptr) || cudaDeviceSynchronize()) return 3;
    std::printf("%s %g %g\\n", variant->params.dtype, wide[0], wide[1]);
  }
}
"""


@pytest.mark.cuda
@pytest.mark.gpu
def test_dtypes_that_tilelangs_own_wrapper_lacks(project):
    project.write("k.py", WIDEN)
    variants = {"dtype": ["float4_e2m1fn", "float8_e8m0fnu"]}
    project.manifest({"widen": {"script": "k.py", "function": "widen", "variants": variants}}, {"hopper": HOPPER})
    project.build()
    printed = project.execute([project.link(WIDEN_ON_THE_GPU, "hopper"), "run"]).out
    assert printed == "float4_e2m1fn 0.5 -0\nfloat8_e8m0fnu 4 1\n"
