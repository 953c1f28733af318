"""Hand-written CUDA under flags that reach the link, and nvcc's host compiler as an input."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support.project import Project

pytestmark = [pytest.mark.cuda, pytest.mark.xdist_group("hand_written_cuda")]

TARGET = {"gpu": {"toolchain": "cuda", "arch": "sm_90"}}
LAUNCH = """
extern __device__ int factor();
__global__ void fill(int *out) { *out = 21 * factor(); }
extern "C" int call(int *out) { if (out) fill<<<1, 1>>>(out); return 0; }
"""
NESTED = """
__global__ void inner(int *out) { *out = 7; }
__global__ void outer(int *out) { inner<<<1, 1>>>(out); }
int call(int *out) { if (out) outer<<<1, 1>>>(out); return 0; }
"""
DRIVER = """
#include <cuda.h>
extern "C" CUresult call(CUstream stream, CUdeviceptr x, int n) { return n ? CUresult(x >> 40) : cuInit(0); }
"""


@pytest.fixture(scope="module")
def relocatable(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("rdc"))
    project.write("k.cu", LAUNCH)
    project.write("nested.cu", NESTED)
    project.write("factor.cu", "__device__ int factor() { return N; }\n")
    kernels = {"k": {"source": ["k.cu", "factor.cu"], "flags": ["-rdc=true", "-DN={n}"], "variants": {"n": [2, 3]}}}
    project.manifest(kernels | {"nested": {"source": "nested.cu", "flags": ["-rdc=true"]}}, TARGET)
    project.build()
    return project


def test_relocatable_device_code_links_with_the_host_compiler(relocatable):
    assert relocatable.evaluate("k_n2_call(0)", "k_n3_call(0)", "nested_call(0)", target="gpu") == [0, 0, 0]


@pytest.mark.gpu
def test_each_kernels_relocatable_device_code_is_its_own(relocatable):
    code = """if True:
        import orchestrator, torch
        out = torch.zeros(1, dtype=torch.int32, device="cuda")
        for key, params in [("k", {"n": 2}), ("k", {"n": 3}), ("nested", None)]:
            orchestrator.load(key, params)(out)
            print(out.item())
    """
    assert relocatable.execute([sys.executable, "-c", code]).out.split() == ["42", "63", "7"]


def test_a_sanitizer_for_the_host_reaches_the_link_and_a_host_compiler_is_an_input_however_chosen(project):
    project.write("k.cu", 'extern "C" int call(int *p) { return p ? *p : V; }\n')
    project.write("options.txt", f"-ccbin {project.root.parent}/tools/c++\n")
    project.manifest({"k": {"source": "k.cu", "flags": ["-Xcompiler", "-fsanitize=address"]}}, TARGET)
    tools = Path(os.path.realpath(project.root.parent)) / "tools"
    tools.mkdir()
    shutil.move(project.root / "options.txt", tools)
    project.env |= {"NVCC_APPEND_FLAGS": f"--options-file {tools}/options.txt", "ASAN_OPTIONS": "detect_leaks=0"}
    for value in (1, 2):
        (tools / "c++").write_text(f'#!/bin/sh\nexec g++ -DV={value} "$@"\n')
        (tools / "c++").chmod(0o755)
        project.build()
        assert project.evaluate("k_call(0)", target="gpu") == [value]


def toolkit_with_a_stub(project):
    """This toolkit, made of links, with a stand-in for the stub that NVIDIA's full toolkit has."""
    here = re.search(r"_HERE_=(.*)", project.execute(["nvcc", "--dryrun", "-E", "-x", "cu", "/dev/null"]).err)[1]
    real, toolkit = Path(here).resolve().parent, project.root.parent / "toolkit"
    for folder in ("", "bin", "lib64"):
        (toolkit / folder).mkdir()
        for path in (real / folder).glob("*"):
            if path.name == "nvcc":
                shutil.copy(path, toolkit / folder)
            elif path.name not in ("bin", "lib64", "stubs"):
                (toolkit / folder / path.name).symlink_to(path)
    (toolkit / "lib64/stubs").mkdir()
    stub = project.write("stub.c", "int cuInit(unsigned flags) { return 34; }\n")
    project.execute(["gcc", "-shared", "-Wl,-soname,libcuda.so.1", stub, "-o", toolkit / "lib64/stubs/libcuda.so"])
    return toolkit


@pytest.mark.cmake
def test_the_driver_api_links_against_the_stub_which_is_in_no_run_path(project):
    project.env["CUDACXX"] = toolkit_with_a_stub(project) / "bin/nvcc"
    project.write("k.cu", DRIVER)
    project.manifest({"k": {"source": "k.cu"}}, TARGET)
    project.write("main.cpp", '#include "kernels.h"\nint main() { return k_call(0, 0, 1); }\n')
    project.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.20)
        project(engine CXX)
        find_package(Orchestrator CONFIG REQUIRED)
        orchestrator_add_library(mine MANIFEST kernels.yaml)
        add_executable(main main.cpp)
        target_link_libraries(main PRIVATE mine::kernels)
        """,
    )
    project.execute(["cmake", "-B", "build", f"-DOrchestrator_DIR={project.run('--cmake-dir').out.strip()}"])
    project.execute(["cmake", "--build", "build"])
    dynamic = project.execute(["readelf", "-d", "build/main"]).out
    assert "libcuda.so.1" in dynamic
    assert "stubs" not in dynamic
    header = next(project.root.glob("build/**/include/kernels.h")).read_text()
    assert "uint32_t k_call(void *stream, uint64_t x, int32_t n);" in header


@pytest.mark.slow
def test_a_toolkit_that_is_reached_through_a_link_has_its_headers_known_as_its_own(project, tmp_path):
    project.write("k.cu", 'extern "C" int call() { return 1; }')
    project.manifest({"k": {"source": "k.cu"}}, {"gpu": {"toolchain": "cuda", "arch": "sm_80"}})
    toolkit = re.search(r"toolkit +(\S+)", project.run("doctor").out)[1]
    (tmp_path / "link").symlink_to(toolkit)
    project.build(env={"CUDACXX": tmp_path / "link/bin/nvcc"})
    read = "".join(path.read_text() for path in project.generated.glob(".orchestrate/**/*.json"))
    assert "/cuda_runtime.h" in read and not re.search(r'/link/[^"]*/cuda_runtime\.h', read)
