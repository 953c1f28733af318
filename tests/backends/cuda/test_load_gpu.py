"""`load` on a real GPU. The kernels are hand-written, so these need no tilelang."""

import json
import threading

import pytest
from support.project import Project

import orchestrator

pytestmark = [pytest.mark.gpu, pytest.mark.cuda, pytest.mark.xdist_group("gpu")]

SOURCE = """
#include <cuda_runtime.h>
__global__ void add_one(float *x, int n) { if (threadIdx.x < n) x[threadIdx.x] += 1; }
extern "C" const char *get_last_error() { return cudaGetErrorString(cudaGetLastError()); }
extern "C" int call(float *x, int n, cudaStream_t stream) {
  add_one<<<1, n, 0, stream>>>(%s, n);
  return cudaPeekAtLastError();
}
// orchestrator: {"parameters": [{"dtype": "float32", "shape": ["n"], "strides": [1]}]}
"""
SILENT = """
__global__ void fill(float *x) { x[0] = 1; }
extern "C" void call(float *x, int threads, cudaStream_t stream) { fill<<<1, threads, 0, stream>>>(x); }
"""
CHECKS = """
import torch
from orchestrator import InOut
def one():
    x = torch.randn(33)
    yield InOut(x, torch.add, x, 1)
"""


@pytest.fixture(scope="module")
def torch():
    import torch

    return torch


@pytest.fixture(scope="module")
def project(tmp_path_factory, torch):
    project = Project(tmp_path_factory.mktemp("gpu"))
    major, minor = torch.cuda.get_device_capability()
    project.write("one.cu", SOURCE % "x")
    project.write("faults.cu", SOURCE % "nullptr")
    project.write("silent.cu", SILENT)
    project.write("checks.py", CHECKS)
    project.manifest(
        {
            "faults": {"source": "faults.cu", "check": "checks.py:one"},
            "one": {"source": "one.cu", "check": "checks.py:one"},
            "silent": {"source": "silent.cu"},
        },
        {
            "gpu": {"toolchain": "cuda", "arch": f"sm_{major}{minor}"},
            "other": {"toolchain": "cuda", "arch": "sm_80" if major != 8 else "sm_90"},
        },
    )
    return project


@pytest.fixture(scope="module")
def one(project):
    return orchestrator.load("one", manifest=project.root)


def test_a_launch_goes_to_the_current_stream_or_the_given_one(torch, one):
    x, side = torch.zeros(8, device="cuda"), torch.cuda.Stream()
    one(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # only a launch on the capturing stream is recorded instead of run
        one(x)
    assert x[0] == 1
    graph.replay()
    assert x[0] == 2
    with torch.cuda.stream(side):
        torch.cuda._sleep(100_000_000)
        x.mul_(10)
    one(x, stream=side)
    side.synchronize()
    assert x[0] == 21


def test_a_thread_that_has_not_used_the_gpu_can_launch(torch, one):
    x = torch.zeros(8, device="cuda")
    thread = threading.Thread(target=one, args=[x])
    thread.start()
    thread.join()
    assert x.tolist() == [1] * 8


def test_a_gpu_tensor_comes_through_dlpack(torch, one):
    x = torch.zeros(8, device="cuda")

    class Foreign:
        __dlpack__, __dlpack_device__ = x.__dlpack__, x.__dlpack_device__

    one(Foreign())
    assert x.tolist() == [1] * 8


def test_faults_are_exceptions_and_leave_the_gpu_usable(torch, one, project):
    x = torch.zeros(2048, device="cuda")
    one(x[:8])
    with pytest.raises(orchestrator.ArgumentError, match="'x' is on cpu"):
        one(torch.zeros(8))
    with pytest.raises(orchestrator.ArgumentError, match="'x' is not aligned to 16 bytes"):
        one(x[1:9])
    with pytest.raises(orchestrator.LaunchError, match=r"one failed .*invalid"):
        one(x)
    with pytest.raises(orchestrator.LaunchError, match="it is built for sm_"):
        orchestrator.load("one", target="other", manifest=project.root)(x[:8])
    one(x[:8])
    assert x[:9].tolist() == [2] * 8 + [0]


def test_a_failed_launch_is_noticed_though_the_entry_returns_nothing(torch, project):
    silent, x = orchestrator.load("silent", manifest=project.root), torch.zeros(1, device="cuda")
    with pytest.raises(orchestrator.LaunchError, match="silent failed: invalid"):
        silent(x, 4096)
    silent(x, 1)
    assert x[0] == 1


def test_verify_survives_a_kernel_that_ends_the_context_and_skips_another_arch(project):
    results = json.loads(project.run("verify", "one", "faults", "--json", "--bench", status=1).out)["results"]
    found = {(each["target"], each["kernel"]): each for each in results}
    assert "illegal memory access" in found["gpu", "faults"]["message"]
    assert found["gpu", "one"]["status"] == "passed"
    assert found["gpu", "one"]["bench"]["reference_seconds"] > 0
    assert found["other", "one"]["status"] == "skipped"


def test_a_table_compiles_and_calls_a_gpu_kernel(torch, project, tmp_path):
    table = orchestrator.KernelTable("cuda", "sm_{}{}".format(*torch.cuda.get_device_capability()), cache=tmp_path)
    x = torch.zeros(8, device="cuda")
    table.compile_and_load(5, project.root / "one.cu")(x)
    assert x.tolist() == [1] * 8
