"""A built kernel does what it does under TileLang's JIT: the same bytes from the same inputs."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.needs import REPOSITORY, TOOLS
from support.project import Project
from support.runtime import kernel, tensor

import orchestrator

pytestmark = [pytest.mark.tilelang, pytest.mark.cxx, pytest.mark.slow]
CONSTRUCTS = Path(__file__).with_name("constructs")
HOPPER = {"gpu": {"toolchain": "cuda", "arch": "sm_90a"}}
CONTROL = "branch loop computed_grid assumes zero_rows workspace first_is_output".split()
SPELLING = "names more_names dtypes tensor_dtypes scalar_dtypes".split()
LAUNCHES = "sized_workspace tensor_maps cluster cooperative dependent_launch_and_l2_hint".split()
ANYWHERE = {name: {"script": "anywhere.py", "function": name} for name in [*CONTROL, *SPELLING]}
ANYWHERE["first_is_output"]["outputs"] = "y"
FOR_CUDA = {
    name: {"script": "gpu.py", "function": name} for name in [*LAUNCHES, "composite_size", "gpu_dtypes", "eager"]
}
FOR_CUDA["eager"]["codegen_args"] = {"width": 128}
ASKS = """
    import torch
    def cores():
        return f'extern "C" int call() {{ return {torch.cuda.get_device_properties(0).multi_processor_count}; }}'
"""
PARALLEL = """
    import tilelang
    import tilelang.language as T

    @tilelang.jit(out_idx=[1], compile_flags=["-fopenmp -O1"])
    def threads():
        @T.prim_func
        def main(x: T.Tensor((1,), "int32"), y: T.Tensor((1,), "int32")):
            with T.Kernel(1):
                T.import_source('extern "C" int omp_get_num_threads();')
                y[0] = x[0] + T.call_extern("int32", "omp_get_num_threads")
        return main
"""


@pytest.fixture
def constructs(project):
    shutil.copytree(CONSTRUCTS, project.root, dirs_exist_ok=True)
    return project


def compare(project, kernels, device, python=sys.executable):
    project.manifest(
        kernels, {"it": {"python": python, **(HOPPER["gpu"] if device == "cuda" else {"toolchain": "host"})}}
    )
    project.run("install", "--prefix", "prefix")
    env = {"TILELANG_DISABLE_CACHE": "1", "PYTHONPATH": f"{REPOSITORY}:{os.getenv('PYTHONPATH', '')}"}
    project.execute([python, "compare.py", device, *kernels], env=env)
    results = json.loads((project.root / "results.json").read_text())
    assert results.keys() == kernels.keys()
    if device == "cpu" and python == sys.executable:  # T.assume is in the host IR, which this JIT does not run
        results["assumes"]["jit"][-1] = "refused"
    if device == "cuda":  # where every tensor is empty, `load` has always returned without a launch
        results["first_is_output"]["jit"][-1] = [["torch.float32", 0, 8, ""]] * 2
    assert {name: each["ours"] for name, each in results.items()} == {n: each["jit"] for n, each in results.items()}
    return {name for name, each in results.items() if "refused" in each["ours"]}


def tensors(project, kernel, target):
    parameters = project.registry(target)["kernels"][kernel]["variants"][0]["signature"]["parameters"]
    return {p["name"]: (p["tensor"]["role"], p["tensor"]["allocated"]) for p in parameters if p.get("tensor")}


def test_on_the_cpu(constructs):
    assert compare(constructs, ANYWHERE, "cpu") == {"assumes"}
    assert tensors(constructs, "first_is_output", "it") == {"y": ("output", True), "x": ("input", False)}
    assert tensors(constructs, "loop", "it") == {"x": ("inout", False)}
    assert constructs.evaluate("names_call(0, 0, 0, 1.0f, 1, 0)", "assumes_call(0, 3)", target="it") == [0, -1]


@pytest.mark.pinned_tilelang
def test_on_the_cpu_with_the_oldest_tilelang(constructs):
    """Its IR nests these statements differently."""
    kernels = {name: ANYWHERE[name] for name in ("branch", "loop", "workspace")}
    assert compare(constructs, kernels, "cpu", str(TOOLS / "pinned-tilelang/bin/python")) == set()


@pytest.mark.gpu
@pytest.mark.cuda
def test_on_a_gpu(constructs):
    # On a GPU the JIT passes no scalar of less than 32 bits, and no uint64.
    kernels = {name: each for name, each in (ANYWHERE | FOR_CUDA).items() if name != "scalar_dtypes"}
    assert compare(constructs, kernels, "cuda") == {"assumes", "zero_rows"}


@pytest.fixture(scope="module")
def with_workspace(tmp_path_factory):
    """It writes 2 * x, reversed, by way of T.alloc_global."""
    project = Project(shutil.copytree(CONSTRUCTS, tmp_path_factory.mktemp("workspace") / "project"))
    project.manifest({"k": FOR_CUDA["sized_workspace"]}, HOPPER)
    project.build()
    return orchestrator.load("k", manifest=project.root)


@pytest.mark.gpu
@pytest.mark.cuda
def test_a_workspace_is_captured_in_a_graph_even_by_the_first_call(with_workspace):
    import torch

    x, y, other = torch.rand(3, 4096, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with_workspace(x, y)
    for _ in range(3):
        x.uniform_()
        with_workspace(other, torch.empty_like(other))
        graph.replay()
        assert torch.equal(y, 2 * x.flip(0))


@pytest.mark.gpu
@pytest.mark.cuda
def test_each_thread_and_stream_has_a_workspace_of_its_own(with_workspace):
    import torch

    def is_right(count):
        with torch.cuda.stream(torch.cuda.Stream()):
            inputs, outputs = torch.rand(2, 100, count, device="cuda")
            for x, y in zip(inputs, outputs, strict=True):
                with_workspace(x, y)
            return torch.equal(outputs, 2 * inputs.flip(1))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(is_right, [1 << 16, 1 << 14] * 4)) == [True] * 8


@pytest.mark.cuda
def test_every_part_of_a_cuda_launcher_compiles_and_links(constructs):
    kernels = {name: FOR_CUDA[name] for name in ("sized_workspace", "tensor_maps", "dependent_launch_and_l2_hint")}
    constructs.manifest(kernels, HOPPER)
    constructs.build()
    assert constructs.evaluate(*(f"sizeof((void *){name}_call)" for name in kernels), target="gpu") == [8] * 3
    assert tensors(constructs, "tensor_maps", "gpu")["c"] == ("output", True)


def test_a_generator_hears_of_the_targets_chip_and_runs_again_when_that_changes(project):
    project.write("asks.py", ASKS)
    kernels = {"cores": {"script": "asks.py", "function": "cores"}}
    project.manifest(kernels, HOPPER)
    assert "chip: {cores: ...}" in project.build("--until", "rename", status=1).err
    for cores in (114, 132):
        project.manifest(kernels, {"gpu": HOPPER["gpu"] | {"chip": {"cores": cores}}})
        project.build("--until", "rename")
        assert f"return {cores};" in (project.generated / "gpu/kernels/cores/cores.cu").read_text()


def test_a_decorators_openmp_reaches_the_link_lists_and_load(project):
    project.write("threads.py", PARALLEL)
    project.manifest({"threads": {"script": "threads.py", "function": "threads"}})
    project.build()
    assert "-fopenmp" in project.exported("link_libraries")
    call = "import numpy, orchestrator; print(repr(orchestrator.load('threads')(numpy.array([4], 'int32'))))"
    assert project.execute([sys.executable, "-c", call]).out == "array([5], dtype=int32)\n"


def test_a_key_that_names_nothing_and_a_chain_of_launches_in_python_are_errors(constructs):
    wrong = {"a": {"outputs": ["why"]}, "b": {"outputs": [2]}, "c": {"arg_types": {"fact": "dtype"}}}
    wrong["d"] = {"function": "launches_twice"}
    constructs.manifest({name: ANYWHERE["first_is_output"] | keys for name, keys in wrong.items()})
    errors = constructs.build("-k", status=1).err
    assert "`outputs` names 'why', which is no tensor" in errors
    assert "it has 0 (y), 1 (x)" in errors
    assert "`arg_types` names 'fact'" in errors
    assert "launches_twice launches 2 kernels from Python" in errors


@pytest.mark.parametrize(("c_type", "suffix"), [("uint8_t", ""), ("float", "_handle")])
def test_only_the_suffix_that_tilelang_ascend_adds_is_no_part_of_a_name(project, c_type, suffix):
    import numpy

    text = kernel(
        f"{c_type} *x_handle, {c_type} *y_handle", "__builtin_memcpy(y_handle, x_handle, 4)", *[tensor(1)] * 2
    )
    text = "#include <stdint.h>" + text
    project.write("k.py", f"def copy(): return {text!r}")
    project.manifest({"k": {"script": "k.py", "function": "copy", "outputs": f"y{suffix}"}})
    assert orchestrator.load("k", manifest=project.root)(**{f"x{suffix}": numpy.float32([3])}).tolist() == [3]
