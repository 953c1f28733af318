"""The operators in an engine that links libtorch, and for devices that are not here."""

import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.ascend import TORCH_NPU, StandInCann
from support.outer import Outer
from support.project import Project

pytestmark = [pytest.mark.tilelang, pytest.mark.cxx, pytest.mark.slow]

DOUBLE = 'extern "C" void call(const float *x, float *y, int n) { for (int i = 0; i < n; ++i) y[i] = 2 * x[i]; }'
ENGINE = """
#include <torch/csrc/stable/c/shim.h>
#include <cstdio>
int main() {
  float x[] = {1, 2, 3}, y[3];
  int64_t size = 3, stride = 1;
  StableIValue stack[3] = {0, 0, 3};
  for (int at : {0, 1}) {
    aoti_torch_create_tensor_from_blob(at ? y : x, 1, &size, &stride, 0, aoti_torch_dtype_float32(),
                                       aoti_torch_device_type_cpu(), 0, (AtenTensorHandle *)&stack[at]);
  }
  return torch_call_dispatcher("engine::twice", "", stack, TORCH_ABI_VERSION) || !printf("%g %g %g", y[0], y[1], y[2]);
}
"""


@pytest.mark.cmake
def test_an_engine_that_links_libtorch_calls_them_through_the_dispatcher_also_once_installed(project, tmp_path):
    project.write("twice.cpp", DOUBLE)
    project.write("main.cpp", ENGINE)
    project.manifest({"twice": {"source": "twice.cpp"}}, torch={"namespace": "engine"})
    outer = Outer(project).lists("""
        find_package(Torch REQUIRED)
        find_package(Orchestrator CONFIG REQUIRED)
        orchestrator_add_library(mine)
        add_executable(app main.cpp)
        target_link_libraries(app PRIVATE mine::torch)
        add_library(engine INTERFACE)
        target_link_libraries(engine INTERFACE mine::torch)
        install(TARGETS engine EXPORT engine)
        orchestrator_install(mine EXPORT engine)
        install(EXPORT engine NAMESPACE engine:: FILE engineConfig.cmake DESTINATION lib/cmake/engine)
        """)
    torch = f"{Path(find_spec('torch').origin).parent}/share/cmake"
    outer.configure(f"-DCMAKE_PREFIX_PATH={torch}", "-Wno-error=dev")
    assert outer.rebuilt_output() == ["2 4 6"]
    assert "autogradNotImplementedFallback" in project.execute(["nm", "-uC", outer.folder / "app"]).out

    project.execute(["cmake", "--install", outer.folder, "--prefix", tmp_path / "prefix"])
    shutil.rmtree(outer.folder)
    user = Project(tmp_path / "user")
    user.write("main.cpp", ENGINE)
    outer = Outer(user).lists("""
        find_package(Torch REQUIRED)
        find_package(engine CONFIG REQUIRED)
        add_executable(app main.cpp)
        target_link_libraries(app PRIVATE engine::engine engine::mine::torch)
        """)
    outer.configure(f"-DCMAKE_PREFIX_PATH={torch};{tmp_path}/prefix", "-Wno-error=dev")
    assert outer.rebuilt_output() == ["2 4 6"]


@pytest.mark.cmake
def test_they_ask_for_the_cxx_standard_that_torchs_headers_need(project):
    project.write("twice.cpp", DOUBLE)
    project.manifest({"twice": {"source": "twice.cpp"}}, torch={"namespace": "engine"})
    outer = Outer(project).lists("""
        find_package(Orchestrator CONFIG REQUIRED)
        orchestrator_add_library(mine)
        get_property(features TARGET mine::torch PROPERTY INTERFACE_COMPILE_FEATURES)
        message(STATUS "features: ${features}")
        """)
    for version, standard in [("2.13.0", 17), ("2.14.1", 20), ("", 20)]:
        assert f"features: cxx_std_{standard}" in outer.configure(f"-DTorch_VERSION={version}").out


@pytest.mark.torch_npu
def test_for_an_npu_they_compile_against_the_real_headers_of_torch_npu(project, tmp_path):
    project.env |= StandInCann(tmp_path / "cann").env
    project.write("k.cpp", '#include "acl/acl.h"\nextern "C" void call(uint8_t *x, int64_t n, aclrtStream stream) {}')
    # Its headers and library, without the package's code, which needs CANN.
    project.write("site/torch_npu/__init__.py", "")
    for part in ("include", "lib"):
        (project.root / "site/torch_npu" / part).symlink_to(TORCH_NPU / part)
    targets = {"a3": {"toolchain": "ascendc", "arch": "a3"}}
    project.manifest({"k": {"source": "k.cpp"}}, targets, torch={"namespace": "npu_ops"})
    assert project.build().ran("operators") and not (project.generated / "a3/python").exists()
    assert "operators need the headers of torch_npu" in project.run("wheel", "--version", "1", status=2).err
    project.build(env={"PYTHONPATH": project.root / "site"})
    library = project.generated / "a3/python/npu_ops/_operators.so"
    undefined = project.execute(["nm", "-DuC", library]).out
    assert "c10_npu::getCurrentNPUStream" in undefined and "get_npu_format" in undefined
    provided = project.execute(["nm", "-DC", "--defined-only", TORCH_NPU / "lib/libtorch_npu.so"]).out
    assert all(line.partition(" U ")[2] in provided for line in undefined.splitlines() if "npu" in line)
    unpinned = '[build-system]\nbuild-backend = "orchestrator.wheel_backend"\n[project]\ndependencies = ["torch"]'
    project.write("pyproject.toml", unpinned)
    refusal = project.run("wheel", env={"PYTHONPATH": project.root / "site"}, status=2).err
    assert "the wheel works only with the torch that it is built with" in refusal
    (project.root / "pyproject.toml").unlink()
    assert project.run("wheel", env={"PYTHONPATH": project.root / "site"}).out.endswith(".whl\n")
    assert "import torch_npu" in (library.parent / "__init__.py").read_text()


@pytest.mark.cuda
def test_a_package_for_a_gpu_can_be_imported_and_traced_without_one(project):
    entry = 'extern "C" void call(float *x, cudaStream_t stream) { fill<<<1, 1, 0, stream>>>(x); }'
    project.write("k.cu", f"__global__ void fill(float *x) {{ *x = 1; }}\n{entry}")
    targets = {"gpu": {"toolchain": "cuda", "arch": "sm_90a"}}
    project.manifest({"k": {"source": "k.cu"}}, targets, torch={"namespace": "on_gpu"})
    project.build()
    program = "import torch, on_gpu; on_gpu.k(torch.ones(1, device='meta')); x = torch.ones(1)"
    program += "; print(on_gpu.k.supports(x), flush=True); on_gpu.k(x)"
    result = project.execute([sys.executable, "-c", program], env={"PYTHONPATH": "generated/gpu/python"}, status=1)
    assert result.out == "False\n" and "on_gpu.k: 'x' is on cpu, but the kernel was built for cuda" in result.err
