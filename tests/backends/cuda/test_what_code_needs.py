"""What lowering finds out about a CUDA kernel's tensors, and what its entry checks before a launch."""

import importlib
import sys
import threading

import pytest
from support.project import Project

import orchestrator

pytestmark = [pytest.mark.tilelang, pytest.mark.cuda, pytest.mark.xdist_group("needs"), pytest.mark.slow]

KERNELS = """
import tilelang.language as T

def mixed():
    @T.prim_func
    def main(x: T.Tensor((8192,), "float32"), y: T.Tensor((8192,), "float32"), one: T.Tensor((2,), "float32"),
             total: T.Tensor((1,), "float32"), unused: T.Tensor((4,), "float32")):
        with T.Kernel(8, threads=128) as tile:
            for i in T.Parallel(1024):
                y[tile * 1024 + i] = x[tile * 1024 + i] + one[0]
            T.atomic_add(total[0], one[1])
    return main

def flat():
    m, k = T.dynamic("m"), T.dynamic("k")
    @T.prim_func
    def main(x: T.Tensor((m, k), "uint8"), seed: T.int32):
        with T.Kernel(T.ceildiv(m * k, 256), threads=1) as block:
            x[0, 0] = T.cast(block + seed * 40503, "uint8")
    return main

def mapped():
    @T.prim_func
    def main(x: T.Tensor((32,), "float32"), y: T.Tensor((32,), "float32")):
        T.annotate_host_mapped_buffers(x)
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                y[i] = x[i] + 1
    return main

def of_source():
    @T.prim_func
    def main(x: T.Tensor((32,), "float32"), y: T.Tensor((32,), "float32")):
        T.CUDASourceCodeKernel(1, threads=32, source_code_or_path=
            'extern "C" __global__ void main_kernel(float *x, float *y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }')
    return main

def external():
    @T.prim_func
    def main(x: T.Tensor((4,), "float32"), y: T.Tensor((4,), "float32")):
        with T.Kernel(1, threads=1):
            T.import_source("__device__ void put(const float *y, float x) { *(float *)y = x; }")
            T.call_extern("handle", "put", T.access_ptr(y, "r"), x[0])
    return main

def through_a_table():
    @T.prim_func
    def main(table: T.Tensor((1,), "int64")):
        with T.Kernel(1, threads=1):
            target = T.make_tensor(table[0], (1,), "float32")
            target[0] = 1
    return main

def flip(size=48 * 1024):
    @T.prim_func
    def main(x: T.Tensor((size,), "float32"), y: T.Tensor((size,), "float32")):
        with T.Kernel(1, threads=256):
            held = T.alloc_shared((size,), "float32")
            for i in T.Parallel(size):
                held[i] = x[i]
            for i in T.Parallel(size):
                y[i] = held[size - 1 - i]
    return main
"""
FAKE_RUNTIME = r"""
#include <cuda_runtime_api.h>
#include <stdio.h>
#include "kernels.h"
static long long blocks;
static void *first_argument;
static int opted_in;
static float pinned[32];
extern "C" {
int __wrap_cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *, void **arguments) {
  if (config->dynamicSmemBytes > 49152 && !opted_in) return cudaErrorInvalidValue;
  return blocks = config->gridDim.x, first_argument = *(void **)arguments[0], 0;
}
int __wrap_cudaFuncSetAttribute(const void *, int, int) { return opted_in = 1, 0; }
int __wrap_cudaHostGetDevicePointer(void **there, void *here, unsigned) {
  return *there = (void *)4096, here != pinned;
}
int __wrap_cudaGetDevice(int *device) { return *device = 0; }
int __wrap_cudaLibraryLoadData(void **library, ...) { return *library = &blocks, 0; }
int __wrap_cudaLibraryGetKernel(void **kernel, ...) { return *kernel = &blocks, 0; }
int __wrap_cudaLibraryUnload(void *) { return 0; }
int __wrap_cudaThreadExchangeStreamCaptureMode(void *) { return 0; }
}
#define SHOW(name, ...) \
  blocks = 0, puts(name##_call(__VA_ARGS__, nullptr) ? name##_last_error() : blocks ? "launched" : "?")
int main() {
  float *const at = (float *)4096;
  SHOW(flat, (uint8_t *)at, 1 << 30, 100, 1024), printf("%lld\n", blocks);
  SHOW(flat, (uint8_t *)at, 0, 65537, 65536);
  SHOW(mixed, at, at, at + 1, at + 1, nullptr);
  SHOW(mixed, at + 1, at, at, at, nullptr);
  SHOW(mapped, pinned, at), printf("%d\n", first_argument == at);
  SHOW(mapped, pinned + 1, at);
  SHOW(flip, at, at);
  opted_in = 0;  // as in a new context
  SHOW(flip, at, at);
}
"""


def of_functions(*names):
    return {name: {"script": "kernels.py", "function": name} for name in names}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("needs"))
    project.write("kernels.py", KERNELS)
    kernels = of_functions("mixed", "flat", "mapped", "of_source", "external", "through_a_table", "flip")
    kernels["mapped"]["outputs"] = "y"
    project.manifest(kernels, {"gpu": {"toolchain": "cuda", "arch": "sm_90a"}}, torch={"namespace": "needs"})
    project.build()
    return project


def of_tensors(project, kernel, key):
    parameters = project.registry("gpu")["kernels"][kernel]["variants"][0]["signature"]["parameters"]
    return [each["tensor"].get(key) for each in parameters if "tensor" in each]


def test_each_tensor_has_the_alignment_that_its_code_needs(built, project):
    assert of_tensors(built, "mixed", "alignment") == [16, 16, 4, 4, 4]
    assert of_tensors(built, "mixed", "optional") == [False, False, False, False, True]
    assert of_tensors(built, "of_source", "alignment") == [16, 16]
    project.write("kernels.py", KERNELS)
    project.manifest(of_functions("mixed"), {"gpu": {"toolchain": "cuda", "arch": ["sm_90a", "sm_100a"]}})
    project.build()
    assert of_tensors(project, "mixed", "alignment") == [32, 32, 4, 4, 4]


def test_what_code_that_we_cannot_read_may_reach_counts_as_written(built):
    assert of_tensors(built, "of_source", "role") == ["inout", "inout"]
    assert of_tensors(built, "external", "role") == ["input", "inout"]
    assert of_tensors(built, "through_a_table", "role") == ["inout"]


def test_the_entry_checks_before_it_launches(built):
    wrapped = [
        word.partition("(")[0].removeprefix("__wrap_") for word in FAKE_RUNTIME.split() if word.startswith("__wrap_")
    ]
    toolkit = next(word[2:] for word in built.exported("link_libraries", "gpu") if word.startswith("-L"))
    program = built.link(FAKE_RUNTIME, "gpu", [f"-isystem{toolkit}/../include", *(f"-Wl,--wrap={e}" for e in wrapped)])
    assert built.execute([program]).out.splitlines() == [
        *("launched", "400"),
        "main: the grid does not fit its type; make the sizes in it int64, or split the work",
        *("launched", "main: 'x' is not aligned to 16 bytes"),
        *("launched", "1", "main: 'x' is host-mapped, so it must be pinned memory on the cpu"),
        *("launched", "launched"),
    ]


def test_more_shared_memory_than_the_target_has_fails_the_build(project):
    project.write("kernels.py", KERNELS)
    project.manifest(of_functions("flip"), {"gpu": {"toolchain": "cuda", "arch": "sm_120"}})
    error = project.build(status=1).err
    assert "needs 196608 bytes of shared memory, but a block on sm_120 can have 101376" in error


@pytest.mark.gpu
def test_on_a_gpu(built):
    import torch

    sys.path.append(str(built.generated / "gpu/python"))
    needs, x = importlib.import_module("needs"), torch.arange(32.0)
    for mapped in (needs.mapped, orchestrator.load("mapped", manifest=built.root)):
        for _ in range(2):
            assert torch.equal(mapped(pinned := x.pin_memory()), x.cuda() + 1) and pinned.is_pinned()
        for wrong in (x, x.cuda()):
            with pytest.raises((RuntimeError, ValueError), match=r"'x' .*is host-mapped"):
                mapped(wrong)
    assert not needs.mapped.supports(x)

    def twice(x):
        needs.of_source(x, y := torch.zeros_like(x))
        return y

    assert torch.equal(torch.compile(twice, fullgraph=True)(x.cuda()).cpu(), 2 * x)
    wide, small = torch.ones(2, 8192, device="cuda"), torch.ones(4, device="cuda")
    needs.mixed(wide[0], wide[1], small[1:3], small[3:], None)
    assert wide[1].unique().tolist() == [2] and small[3] == 1 + 8 * 128


@pytest.mark.gpu
def test_a_second_context_can_have_large_shared_memory_too(built):
    import ctypes

    import torch

    flip, driver = orchestrator.load("flip", manifest=built.root), ctypes.CDLL("libcuda.so.1")
    flip(*torch.ones(2, 48 * 1024, device="cuda"))
    statuses = []

    def in_another_context():
        context, memory = ctypes.c_void_p(), ctypes.c_void_p()
        statuses.append(driver.cuCtxCreate_v2(ctypes.byref(context), 0, 0))
        statuses.append(driver.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(4 * 48 * 1024)))
        entry = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)(flip.address)
        statuses.extend([entry(memory, memory, None), driver.cuCtxSynchronize(), driver.cuCtxDestroy_v2(context)])

    thread = threading.Thread(target=in_another_context)
    thread.start()
    thread.join()
    assert statuses == [0] * 5
