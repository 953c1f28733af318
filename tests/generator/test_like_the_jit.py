"""A built kernel does what it does under TileLang's JIT: the same bytes from the same inputs."""

import json
import shutil
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.tilelang, pytest.mark.cxx]
HOPPER = {"gpu": {"toolchain": "cuda", "arch": "sm_90a"}}
ANYWHERE = {
    name: {"script": "anywhere.py", "function": name}
    for name in "branch loop computed_grid assumes names dtypes first_is_output".split()
}
ANYWHERE["first_is_output"]["outputs"] = "y"
FOR_CUDA = {
    name: {"script": "gpu.py", "function": name}
    for name in "workspace tensor_maps composite_size cluster cooperative dependent_launch_and_l2_hint eager".split()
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
    shutil.copytree(Path(__file__).with_name("constructs"), project.root, dirs_exist_ok=True)
    return project


def compare(project, kernels, *arguments):
    project.execute([sys.executable, "compare.py", *arguments], env={"TILELANG_DISABLE_CACHE": "1"})
    results = json.loads((project.root / "results.json").read_text())
    assert results.keys() == kernels.keys()
    if "cpu" in arguments:  # the JIT checks T.assume only on a GPU
        results["assumes"]["jit"][-1] = "refused"
    assert {name: each["ours"] for name, each in results.items()} == {n: each["jit"] for n, each in results.items()}
    assert [name for name, each in results.items() if "refused" in each["ours"]] == ["assumes"]


def tensors(project, kernel, target):
    parameters = project.registry(target)["kernels"][kernel]["variants"][0]["signature"]["parameters"]
    return {p["name"]: (p["tensor"]["role"], p["tensor"]["allocated"]) for p in parameters if p.get("tensor")}


def test_on_the_cpu(constructs):
    constructs.manifest(ANYWHERE)
    constructs.build()
    compare(constructs, ANYWHERE, "cpu", "anywhere")
    assert tensors(constructs, "first_is_output", "cpu") == {"y": ("output", True), "x": ("input", False)}
    assert tensors(constructs, "loop", "cpu") == {"x": ("inout", False)}
    assert constructs.evaluate("names_call(0, 0, 0, 1.0f, 1, 0)", "assumes_call(0, 3)") == [0, -1]


@pytest.mark.gpu
@pytest.mark.cuda
def test_on_a_gpu(constructs):
    constructs.manifest(ANYWHERE | FOR_CUDA, HOPPER)
    constructs.build()
    compare(constructs, ANYWHERE | FOR_CUDA, "cuda", "anywhere", "gpu")


@pytest.mark.cuda
def test_every_part_of_a_cuda_launcher_compiles_and_links(constructs):
    kernels = {name: FOR_CUDA[name] for name in ("workspace", "tensor_maps", "dependent_launch_and_l2_hint")}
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


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"outputs": ["why"]}, "`outputs` names 'why', which is no tensor"),
        ({"outputs": [2]}, "it has 0 (y), 1 (x)"),
        ({"arg_types": {"fact": "dtype"}}, "`arg_types` names 'fact'"),
    ],
)
def test_a_key_that_names_nothing_is_an_error(constructs, keys, message):
    constructs.manifest({"k": ANYWHERE["first_is_output"] | keys})
    assert message in constructs.build(status=1).err
