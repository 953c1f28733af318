"""One library for several GPUs. Without a GPU, a stand-in for CUDA's runtime says which one is current."""

import json

import pytest
from support.needs import REPOSITORY
from support.project import Project

import orchestrator
from orchestrator.backends.cuda.architectures import best_first
from orchestrator.base.errors import StepError
from orchestrator.model.signature import Interface, Parameter, Signature, Tensor
from orchestrator.steps.compile.join import common_interface

# As a .c file it needs none of CUDA's headers, which keeps these builds short.
WHICH = """\
static int calls;
int call(int *out) { ++calls; *out = MARK; return 0; }
int count(void) { return calls; }
void mark(int *out) { *out = MARK; }
float half_of(void) { return MARK / 2; }
const char *get_last_error(void) { return "its own"; }
"""
FAKE_RUNTIME = r"""
#include <stdio.h>
#include "kernels.h"
static const int gpus[] = {75, 80, 86, 89, 90, 100, 87};
static int current, errors_left;
extern "C" {
int __wrap_cudaGetDevice(int *device) { return *device = current, current < 0 ? 35 : 0; }
int __wrap_cudaDriverGetVersion(int *version) { return *version = 12040, 0; }
int __wrap_cudaFuncSetCacheConfig(const void *function, int) { return errors_left += !function; }
int __wrap_cudaDeviceGetAttribute(int *value, int attribute, int device) {
  return *value = attribute == 75 ? gpus[device] / 10 : gpus[device] % 10, 0;
}
}
int main() {
  for (current = -1; current < 7; ++current) {
    int out = 0, status = which_find(1)(&out);
    printf("%d %d %s\n", status, out, which_n1_last_error());
  }
  int out = 0;
  current = 3;
  printf("%d\n", which_n1_count());
  printf("%d ", which_n2_call(&out)), printf("%s\n", which_n2_last_error());
  which_n2_mark(&out);
  printf("%d %f ", out, which_n2_half_of()), printf("%d\n", errors_left);
}
"""
FAKE_DRIVER = """\
extern "C" int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
extern "C" int cuDeviceGetName(char *name, int room, int device) {
  return !__builtin_snprintf(name, room, "Model %d", device);
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("archs"))
    project.write("which.c", WHICH)
    overrides = {f"gpu/sm_{n}": {"flags": [f"-DMARK={n[:2]}"]} for n in ("80", "86", "90a")}
    overrides["gpu/sm_90a"]["variants"] = {"n": [1, 2]}
    which = {"source": "which.c", "exports": ["count", "mark", "half_of"], "variants": {"n": [1]}, "targets": overrides}
    project.manifest({"which": which}, {"gpu": {"toolchain": "cuda", "arch": ["sm_80", "sm_90a", "sm_86"]}})
    project.build()
    return project


@pytest.mark.cuda
@pytest.mark.xdist_group("archs")
def test_a_call_runs_the_best_code_for_the_current_device_or_says_that_there_is_none(built):
    built.execute(["g++", "-shared", "-fPIC", built.write("driver.cpp", FAKE_DRIVER), "-o", "libcuda.so.1"])
    built.execute(
        [
            *("g++", "-Igenerated/gpu/include", built.write("main.cpp", FAKE_RUNTIME), "-o", "main"),
            "-Wl,--wrap=cudaGetDevice,--wrap=cudaDeviceGetAttribute",
            "-Wl,--wrap=cudaDriverGetVersion,--wrap=cudaFuncSetCacheConfig",
            *built.exported("objects", "gpu"),
            *built.exported("link_libraries", "gpu"),
        ]
    )
    none = "-1 {}which [n={}]: there is no kernel image for this GPU, Model {} (sm_{}); it was built for {}".format
    lines = built.execute(["./main"], env={"LD_LIBRARY_PATH": built.root}).out.splitlines()
    assert lines[0].startswith("-1 0 which [n=1]: no GPU can be used: this machine's NVIDIA driver is for CUDA 12.4")
    assert lines[0].endswith("Upgrade the driver, or build them with CUDA 12")
    assert lines[1:] == [
        none("0 ", 1, 0, 75, "sm_80, sm_90a, sm_86"),
        *(f"0 {mark} its own" for mark in (80, 86, 86, 90)),
        none("0 ", 1, 5, 100, "sm_80, sm_90a, sm_86"),
        none("0 ", 1, 6, 87, "sm_80, sm_90a, sm_86"),
        "2",
        none("", 2, 3, 89, "sm_90a"),
        "0 nan 2",  # functions with no status ran nothing, and left CUDA an error each
    ]


@pytest.mark.cuda
@pytest.mark.xdist_group("archs")
def test_the_library_has_each_variant_once_and_says_for_what_it_is_built(built):
    own = [f"which_n{n}_{name}" for n in (1, 2) for name in ("call", "count", "mark", "half_of", "last_error")]
    assert built.symbols("gpu") == sorted(["which_find", "which_variants", *own])
    registry = built.registry("gpu")
    assert (registry["arch"], registry["archs"]) == ("sm_80,sm_90a,sm_86", ["sm_80", "sm_90a", "sm_86"])
    assert [list(each["archs"]) for each in registry["kernels"]["which"]["variants"]] == [registry["archs"], ["sm_90a"]]
    assert "which_n2_call  n=2  (only sm_90a)" in built.run("list", "--by", "variant").out
    assert "code=sm_86" in built.run("show", "which:n1", "--commands", "--arch", "sm_86").out
    assert "is not built for 'sm_80'" in built.run("show", "which:n2", "--arch", "sm_80", status=2).err
    built.run("install", "--prefix", "prefix")
    installed = json.loads((built.root / "prefix/share/kernels/registry.json").read_text())
    assert list(installed["kernels"]["which"]["variants"][1]["archs"]) == ["sm_90a"]
    assert orchestrator.load("which", {"n": 2}, prefix=built.root / "prefix").arch == "sm_90a"
    assert orchestrator.load("which", {"n": 1}, manifest=built.root / "kernels.yaml").arch == registry["arch"]


@pytest.mark.parametrize(
    ("gpu", "expected"), [(89, None), (90, "sm_90a"), (100, "sm_100f"), (103, "sm_103a"), (107, "sm_103"), (120, None)]
)
def test_the_nearest_and_then_the_most_specific_architecture_wins(gpu, expected):
    built = best_first(["sm_90", "sm_90a", "sm_100", "sm_100f", "sm_103a", "sm_103", "sm_121"])
    assert next((each.name for each in built if gpu in each.capabilities), None) == expected


@pytest.mark.parametrize(
    ("arch", "gpus"),
    [("sm_86", [86, 88, 89]), ("sm_87", [87]), ("sm_101a", [101, 110]), ("sm_100f", [100, *range(102, 110)])],
)
def test_tegra_and_its_desktop_neighbours_do_not_run_each_others_code(arch, gpus):
    assert best_first([arch])[0].capabilities == gpus


def interface(name="x", c_type="float *", **tensor):
    described = Tensor(**{"dtype": "float32", "shape": [8], "strides": None, "role": "input"} | tensor)
    return Interface(Signature("int32_t", [Parameter(name, c_type, kind="pointer", tensor=described)]), True, [])


@pytest.mark.parametrize(
    ("other", "shown"),
    [
        (interface(c_type="double *"), "sm_90a: int32_t call(double *x)"),
        (interface(name="y"), "sm_90a: int32_t call(float *y)"),
        (interface(shape=[16]), "sm_90a: float32[16], input"),
        (interface(role="output"), "sm_90a: float32[8], output"),
    ],
)
def test_architectures_that_disagree_are_an_error(other, shown):
    with pytest.raises(StepError, match="k has one symbol for all architectures") as raised:
        common_interface("k", {"sm_80": interface(), "sm_90a": other})
    assert shown in str(raised.value)


def tilelang_kernels(archs):
    kernels, checks = REPOSITORY / "kernels", f"{REPOSITORY}/kernels/checks.py"
    add = {"script": str(kernels / "elementwise.py"), "function": "vector_add", "check": f"{checks}:vector_add"}
    matmul = {"script": str(kernels / "matmul.py"), "function": "matmul", "check": f"{checks}:matmul"}
    matmul |= {"codegen_args": {"on_gpu": True}, "variants": {"n": [256, 512], "k": [512], "dtype": ["float16"]}}
    return {"add": add, "matmul": matmul}, {"gpu": {"toolchain": "cuda", "arch": archs}}


@pytest.mark.cuda
@pytest.mark.tilelang
def test_a_kernel_is_lowered_and_compiled_for_each_architecture(project):
    kernels, targets = tilelang_kernels(["sm_80", "sm_90a"])
    project.manifest({"add": kernels["add"]}, targets)
    assert project.build().ran("codegen") == ["add for sm_80", "add for sm_90a"]
    assert project.symbols("gpu") == ["add_call", "add_last_error"]
    content = project.archive("gpu").read_bytes()
    assert b"add_sm_80_add_kernel" in content and b"add_sm_90a_add_kernel" in content
    assert b"-arch sm_80" in content and b"-arch sm_90a" in content
    (variant,) = project.registry("gpu")["kernels"]["add"]["variants"]
    assert variant["signature"]["parameters"][0]["tensor"]["shape"] == ["n"]


def this_gpu_and_another():
    import torch

    major, minor = torch.cuda.get_device_capability()
    return f"sm_{major}{minor}{'a' * (major == 9)}", "sm_90" if major == 8 else "sm_80"


@pytest.mark.gpu
@pytest.mark.cuda
@pytest.mark.tilelang
@pytest.mark.xdist_group("gpu")
def test_a_library_for_two_architectures_passes_verify(project):
    own, other = this_gpu_and_another()
    kernels, targets = tilelang_kernels([other, own])
    project.manifest(kernels | {"elsewhere": kernels["add"] | {"targets": [f"gpu/{other}"]}}, targets)
    project.build()
    project.run("install", "--prefix", "prefix")
    for where in ([], ["--prefix", "prefix"]):
        output = project.run("verify", *where).out
        assert "3 passed" in output and f"it is built for {other}" in output, output


MARK = """\
__global__ void mark(float *x) { *x = __CUDA_ARCH_LIST__; }
extern "C" %s call(float *x, cudaStream_t stream) { mark<<<1, 1, 0, stream>>>(x); return %s; }
"""


@pytest.mark.gpu
@pytest.mark.cuda
@pytest.mark.xdist_group("gpu")
def test_a_gpu_runs_its_own_code_also_in_a_graph_and_is_named_if_it_has_none(project):
    import torch

    own, other = this_gpu_and_another()
    project.write("mark.cu", MARK % ("int", "cudaGetLastError()"))
    project.write("silent.cu", MARK % ("void", ""))
    elsewhere = {"targets": [f"gpu/{other}"]}
    kernels = {"both": {"source": "mark.cu"}, "elsewhere": {"source": "mark.cu", **elsewhere}}
    kernels["silent"] = {"source": "silent.cu", **elsewhere}
    manifest = project.manifest(kernels, {"gpu": {"toolchain": "cuda", "arch": [other, own]}})
    x, both = torch.zeros(1, device="cuda"), orchestrator.load("both", manifest=manifest)
    both(x)
    assert x.item() == 10 * int(own[3:].rstrip("a"))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        both(x)
    x.zero_()
    graph.replay()
    assert x.item() == 10 * int(own[3:].rstrip("a"))
    with pytest.raises(orchestrator.LaunchError) as raised:
        orchestrator.load("elsewhere", manifest=manifest)(x)
    named = f"this GPU, {torch.cuda.get_device_name()} ({own.rstrip('a')}); it was built for {other}"
    assert "status -1" in str(raised.value) and named in str(raised.value)
    with pytest.raises(orchestrator.LaunchError, match=f"built for {other}"):
        orchestrator.load("silent", manifest=manifest)(x)
