"""Lowered kernels: device code in shared nvcc calls, launchers by the host compiler."""

import os
import re
import shutil

import pytest
from support.project import Project

pytestmark = [pytest.mark.cuda, pytest.mark.tilelang, pytest.mark.xdist_group("device_code_apart"), pytest.mark.slow]

KERNELS = """
    import tilelang.language as T

    def scale(n, dtype="float32"):
        @T.prim_func
        def main(x: T.Tensor((128,), dtype), a: T.dtype(dtype)):
            with T.Kernel(1, threads=128):
                for i in T.Parallel(128):
                    x[i] = a * x[i] + n  # EDIT
        return main

    def reverse(size):
        @T.prim_func
        def main(x: T.Tensor((size,), "float32")):
            with T.Kernel(1, threads=128):
                tile = T.alloc_shared((size,), "float32")
                T.copy(x, tile)
                for i in T.Parallel(size):
                    x[i] = tile[size - 1 - i]
        return main

    def calls(name):
        @T.prim_func
        def main(x: T.Tensor((128,), "float32")):
            with T.Kernel(1, threads=128):
                for i in T.Parallel(128):
                    x[i] = T.call_extern("float32", name, x[i])
        return main
"""
LIBRARY = {
    "scale": {"script": "kernels.py", "function": "scale", "variants": {"n": [1, 2]}},
    "reverse": {"script": "kernels.py", "function": "reverse", "codegen_args": {"size": 128}},
    "large": {"script": "kernels.py", "function": "reverse", "codegen_args": {"size": 16384}},
}
FIRST_USE = r"""
    #include <cstdio>
    #include <thread>
    #include <vector>
    #include <cuda_runtime_api.h>
    #include "kernels.h"

    // Every thread makes the first call of both kernels, and into a graph.
    float first_of_result() {
      std::vector<float> values(16384, 1);
      values.back() = 20;
      float *x;
      cudaStream_t stream;
      cudaGraph_t graph;
      cudaGraphExec_t runnable;
      if (cudaMalloc((void **)&x, 65536) || cudaMemcpy(x, values.data(), 65536, cudaMemcpyDefault)) return -1;
      if (cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)) return -2;
      if (cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal)) return -3;
      if (large_call(x, stream) || scale_n2_call(x, 2, stream)) return -4;
      if (cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&runnable, graph, 0)) return -5;
      if (cudaGraphLaunch(runnable, stream) || cudaStreamSynchronize(stream)) return -6;
      return cudaMemcpy(values.data(), x, 4, cudaMemcpyDefault) ? -7 : values[0];
    }

    int main() {
      std::vector<std::thread> threads;
      for (int n = 0; n < 8; ++n) threads.emplace_back([] { std::printf("%g\n", first_of_result()); });
      for (auto &thread : threads) thread.join();
    }
"""


def library(folder, kernels=LIBRARY, **target):
    project = Project(folder)
    project.write("kernels.py", KERNELS)
    project.write("nvcc", f'#!/bin/sh\necho "$@" >> "$CALLS"\nexec {shutil.which("nvcc")} "$@"\n').chmod(0o755)
    project.env["CALLS"] = project.root / "calls"
    project.manifest(kernels, {"gpu": {"toolchain": "cuda", "arch": "sm_90", "compiler": "./nvcc", **target}})
    return project


def calls_of(project, *arguments, **options):
    """How often a build ran nvcc for PTX, for machine code, and for a whole object."""
    log = project.write("calls", "")
    project.result = project.build(*arguments, **options)
    return [log.read_text().count(f" {option} ") for option in ("-ptx", "-fatbin", "-c")]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = library(tmp_path_factory.mktemp("apart"))
    project.cache = tmp_path_factory.mktemp("cache")
    project.calls = calls_of(project, "-j1", "--cache", project.cache)
    return project


def test_different_kernels_share_one_call_even_with_one_job(built):
    assert built.calls == [1, 4, 0]


def test_the_archive_does_not_show_what_was_shared_and_an_edit_compiles_only_its_variant(built, project):
    other = library(project.root)
    assert calls_of(other, "reverse") == [1, 1, 0]
    assert calls_of(other, "-j3")[1:] == [3, 0]
    assert other.archive("gpu").read_bytes() == built.archive("gpu").read_bytes()
    other.write("kernels.py", KERNELS.replace("n  # EDIT", "n * n"))
    assert calls_of(other) == [1, 1, 0]
    assert other.archive("gpu").read_bytes() != built.archive("gpu").read_bytes()


def test_a_new_variant_takes_the_rest_of_its_group_from_the_cache(built, project):
    other = library(project.root, {"scale": LIBRARY["scale"] | {"variants": {"n": [1, 2, 3]}}})
    assert calls_of(other, "--cache", built.cache) == [1, 1, 0]


def test_a_kernel_links_alone_and_costs_a_program_nothing_until_it_is_called(built):
    (own,) = [path for path in built.exported("objects", "gpu") if path.endswith("/reverse.o")]
    main = built.write(
        "alone.cpp", '#include "kernels.h"\nint main(int n, char **) { return n > 1 && reverse_call(0, 0); }'
    )
    built.execute(
        ["g++", "-Igenerated/gpu/include", main, own, *built.exported("link_libraries", "gpu"), "-o", "alone"]
    )
    built.execute(["./alone"])
    sections = built.execute(["readelf", "-SW", own]).out
    assert ".nv_fatbin" in sections
    assert ".init_array" not in sections
    assert int(re.search(r"\.tbss +NOBITS +\w+ \w+ (\w+)", sections)[1], 16) <= 8


def test_an_error_names_its_variant_and_the_others_still_share(project):
    kernel = {"script": "kernels.py", "function": "calls", "variants": {"name": ["fabsf", "nowhere", "floorf"]}}
    broken = library(project.root, {"k": kernel})
    assert calls_of(broken, "-j1", status=1) == [3, 2, 0]
    assert "k [name=nowhere]" in broken.result.err
    assert re.search(r'k_namenowhere\.cu\(\d+\): error: identifier "nowhere" is undefined', broken.result.err)


def test_a_launcher_that_computes_with_a_half_is_left_to_nvcc(project):
    halves = library(project.root, {"k": {**LIBRARY["scale"], "variants": {"n": [2], "dtype": ["float16"]}}})
    assert calls_of(halves)[2] == 1
    assert "k_n2_dtypefloat16_call" in halves.symbols("gpu")


@pytest.mark.gpu
def test_the_first_use_may_come_from_many_threads_under_graph_capture(built):
    headers = f"-I{os.path.realpath(shutil.which('nvcc')).removesuffix('bin/nvcc')}include"
    assert built.execute([built.link(FIRST_USE, "gpu", [headers])]).out == "42\n" * 8


@pytest.mark.gpu
@pytest.mark.parametrize("flags", [[], ["-lineinfo"]])
def test_on_another_gpu_the_message_names_both(project, flags):
    import torch

    other = library(project.root, {"k": LIBRARY["large"]}, arch="sm_75", flags=flags)
    other.build()
    main = '#include <cstdio>\n#include "kernels.h"\nint main() { return k_call(0, 0) ? !puts(k_last_error()) : 1; }'
    message = other.execute([other.link(main, "gpu")]).out
    assert torch.cuda.get_device_name() in message
    assert "built for sm_75" in message
