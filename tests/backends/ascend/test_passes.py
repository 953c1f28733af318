"""Which passes a kernel gets from the real tilelang-ascend, what they add, and what its generator hears of the NPU."""

import re

import pytest
from support.ascend import ASCEND_PYTHON, NO_CANN, StandInCann
from support.project import Project

pytestmark = [pytest.mark.tilelang_ascend, pytest.mark.xdist_group("ascend passes"), pytest.mark.slow]

KERNELS = """
    import tilelang
    import tilelang.language as T
    import torch

    def double(has_flags=False):
        @T.prim_func
        def main(x: T.Tensor((256,), "float"), y: T.Tensor((256,), "float")):
            with T.Kernel(1, is_npu=True) as (_, core):
                held = T.alloc_ub((128,), "float")
                with T.Scope("V"):
                    T.copy(x[core * 128], held)
                    if has_flags:
                        T.set_flag("mte2", "v", 5)
                        T.wait_flag("mte2", "v", 5)
                    T.tile.add(held, held, held)
                    T.copy(held, y[core * 128])
        return main

    no_passes, for_pto, for_a2 = (tilelang.jit(**each)(double) for each in ({}, {"target": "pto"}, {"platform": "A2"}))
    PASSES = ("auto_sync", "memory_planning", "auto_cross_core_sync", "auto_cv_combine")
    ALL = {f"tl.ascend_{name}": True for name in PASSES}

    @tilelang.jit(out_idx=[2], pass_configs=ALL)
    def both_cores():
        @T.prim_func
        def main(a: T.Tensor((64, 32), "float16"), b: T.Tensor((32, 32), "float16"), c: T.Tensor((64, 32), "float16")):
            with T.Kernel(2, threads=2, is_npu=True) as tile:
                left, right = T.alloc_shared((32, 32), "float16"), T.alloc_shared((32, 32), "float16")
                product, held = T.alloc_fragment((32, 32), "float"), T.alloc_shared((32, 32), "float16")
                T.copy(a[tile * 32, 0], left)
                T.copy(b[0, 0], right)
                T.gemm_v0(left, right, product, init=True)
                T.copy(product, held)
                T.tile.add(held, held, held)
                T.copy(held, c[tile * 32, 0])
        return main

    def asks(*names):
        chip = torch.npu.get_device_properties(torch.npu.current_device())
        answers = [torch.npu.is_available(), *(getattr(chip, name) for name in names)]
        return f'// {answers}\\nextern "C" void call() {{}}'
"""
CALLS = {name: {"function": name} for name in ("no_passes", "for_pto", "for_a2", "both_cores")}
CALLS["own_flags"] = {"function": "double", "codegen_args": [True], "outputs": "y"}
CALLS["cores"] = {"function": "asks", "codegen_args": ["cube_core_num", "vector_core_num"]}
CALLS["memory"] = {"function": "asks", "codegen_args": ["total_memory"]}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("passes"))
    project.env.update(NO_CANN)
    project.write("k.py", KERNELS)
    target = {"toolchain": "ascendc", "arch": "a3", "python": ASCEND_PYTHON, "chip": {"cores": 20}}
    project.manifest({name: {"script": "k.py", **keys} for name, keys in CALLS.items()}, {"a3": target})
    project.result = project.build("-k", "--until", "rename", status=1)
    return project


def source(project, kernel):
    return (project.generated / f"a3/kernels/{kernel}/{kernel}.cpp").read_text()


def test_a_bare_function_that_places_flags_gets_no_others(built):
    flags = re.findall(r"(Set|Wait)Flag<AscendC::HardEvent::(\w+)>\((\d)\)", source(built, "own_flags"))
    assert flags == [("Set", "MTE2_V", "5"), ("Wait", "MTE2_V", "5")]
    assert "PipeBarrier" not in source(built, "own_flags")


def test_only_the_kernel_without_any_synchronisation_gets_a_warning(built):
    (warning,) = (line for line in built.result.err.splitlines() if "no synchronisation at all" in line)
    assert "no_passes" in warning and "tl.ascend_auto_sync" in warning
    assert not re.search("SetFlag|PipeBarrier", source(built, "no_passes"))


def test_a_decorator_for_another_language_or_chip_is_an_error(built):
    assert set(re.findall(r"codegen (\w+) failed", built.result.err)) == {"for_pto", "for_a2", "memory"}
    assert "says target='pto', but this target is built as 'ascendc'" in built.result.err
    assert "says platform='A2', but this target is built as 'A3'" in built.result.err


def test_torch_npu_answers_for_the_chip_or_names_the_key_to_set(built):
    assert "// [True, 20, 40]" in source(built, "cores")
    assert re.search(r"k\.py:\d+ asks the device for its total_memory.*`chip: \{memory: \.\.\.\}`", built.result.err)


@pytest.mark.cxx
def test_a_workspace_that_the_passes_add_is_in_the_prototype_and_the_registry_with_its_size(built, project):
    lowered = (built.generated / "a3/kernels/both_cores/both_cores.lowered.cpp").read_text()
    # Only CANN can compile the bodies, and the exports need no more than the entry and the last line.
    entry = re.search(r'extern "C" void call\(.*\)', lowered)[0]
    project.write("k.cpp", f'#include "acl/acl.h"\n{entry} {{}}\n{lowered.splitlines()[-1]}\n')
    project.manifest({"k": {"source": "k.cpp"}}, {"a3": {"toolchain": "ascendc", "arch": "a3"}})
    project.build(env=StandInCann(project.root / "cann").env)
    header = (project.generated / "a3/include/kernels.h").read_text()
    assert re.search(r"k_call\(.*\*c_handle, uint8_t \*workspace_\w+, void \*stream\)", header)
    *tensors, _ = project.registry("a3")["kernels"]["k"]["variants"][0]["signature"]["parameters"]
    assert [[each["tensor"][key] for key in ("dtype", "shape", "role", "allocated")] for each in tensors] == [
        ["float16", [64, 32], "input", False],
        ["float16", [32, 32], "input", False],
        ["float16", [64, 32], "output", True],
        ["float16", [2, 32, 32], "workspace", True],
    ]
