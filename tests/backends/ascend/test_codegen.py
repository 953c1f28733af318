"""Real tilelang-ascend, real upstream tilelang for the 950, the real PTO simulator and the real torch_npu headers."""

import ctypes
import json
import re
from pathlib import Path

import pytest
from support.ascend import ASCEND_PYTHON, NO_CANN, TORCH_NPU
from support.needs import REPOSITORY
from support.project import Project

pytestmark = [pytest.mark.tilelang_ascend, pytest.mark.tilelang, pytest.mark.xdist_group("ascend"), pytest.mark.slow]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The project's own manifest, as far as each Ascend target goes without CANN."""
    project = Project(tmp_path_factory.mktemp("ascend"))
    project.env.update(NO_CANN, ASCEND_PYTHON=ASCEND_PYTHON)
    project.own = ("-f", REPOSITORY / "kernels.yaml", "-B", project.generated)
    targets = [word for name in ("a3", "a3_pto", "sim", "a5") for word in ("-t", name)]
    project.result = project.build(*project.own, *targets, "--until", "rename")
    return project


def renamed(project, target, kernel, name=None):
    (path,) = (project.generated / target / "kernels" / kernel).glob(f"{name or kernel}.[ac][sp][cp]")
    return path.read_text()


def test_ascendc_is_generated_with_its_barriers_and_renamed(built):
    text = renamed(built, "a3", "rope")
    assert 'extern "C" __global__ __aicore__ void rope_in_place_rope_kernel(' in text
    assert text.count("rope_in_place_rope_kernel_tiling(") == 2
    assert "rope_in_place_rope_kernel<<<" in text
    assert re.search(
        r'extern "C" void rope_in_place_call\(uint8_t\* x_handle.*int64_t rows, aclrtStream stream\)', text
    )
    assert "AscendC::SetFlag" in text
    assert not re.search(r"\b(call|rope_kernel|rope_kernel_tiling)\b", text)
    assert built.result.err == ""


def test_pto_is_generated_for_the_chip_and_each_variant_has_its_own_names(built):
    for key in ("m128_n64_k128", "m128_n128_k128"):
        text = renamed(built, "a3_pto", "matmul", f"matmul_{key}")
        assert f'extern "C" __global__ AICORE void matmul_{key}_product_kernel(' in text
        assert f'extern "C" void matmul_{key}_call(' in text
        assert "__DAV_C220_CUBE__" in text and "set_flag(" in text


def test_a_hand_written_device_kernel_gets_a_launcher(built):
    text = renamed(built, "a3_pto", "pto_add")
    assert 'extern "C" void pto_add_call(float * x, float * y, float * z, void *stream)' in text
    assert "pto_add_kernel_add<<<1, nullptr, stream>>>" in text


def test_the_950_is_generated_by_upstream_tilelang(built):
    text = renamed(built, "a5", "vector_add")
    assert "tl_templates/ascend/common.h" in text
    assert 'extern "C" __global__ __vector__ void vector_add_add_kernel(' in text
    assert "int vector_add_call(" in text and "vector_add_last_error()" in text
    assert not re.search(r"\b(call|init|add_kernel_simt_vf_0)\b", text)


def test_tilelang_ascend_generates_ascendc_for_a5(built):
    rope = ("-t", "a3", "--set", "a3.arch=a5", "rope", "--until", "rename", "-B", built.root / "for_a5")
    assert "use the toolchain ascendc_cce" in built.build(*built.own[:2], *rope, status=2).err
    built.build(*built.own[:2], *rope, "--set", "a3.toolchain=ascendc_cce")
    text = (built.root / "for_a5/a3/kernels/rope/rope.cpp").read_text()
    assert "tl_templates/ascend/common.h" in text and "AscendC::SetFlag" in text and "pto" not in text


SCRIPT_AND_JIT = """\
import argparse, os
import tilelang
import basic

jitted = tilelang.jit(pass_configs={"tl.ascend_auto_sync": False})(basic.vector_add)

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--output")
    with tilelang.tvm.transform.PassContext(opt_level=3, config={"tl.ascend_memory_planning": True}):
        text = tilelang.engine.lower(basic.vector_add(), target="pto").kernel_source
    with open(parser.parse_args().output, "w") as file:
        file.write(f"// parent {os.getppid()} {tilelang.utils.target.check_npu_availability()}\\n" + text)
"""


def test_scripts_and_jit_functions_are_warm_and_take_their_platform_from_the_arch(project):
    project.write("gen.py", SCRIPT_AND_JIT)
    kernels = {
        "one": {"script": "gen.py"},
        "two": {"script": "gen.py"},
        "jit": {"script": "gen.py", "function": "jitted"},
    }
    target = {"toolchain": "pto", "arch": "a5", "python": ASCEND_PYTHON}
    project.manifest(kernels, {"npu": target}, python_path=[str(REPOSITORY / "kernels" / "ascend")])
    result = project.build("--until", "rename", env=NO_CANN)
    assert result.err.count("no synchronisation at all") == 1
    one, two, jit = (renamed(project, "npu", name) for name in kernels)
    assert "PTO_PLATFORM_A5" in one and "PTO_PLATFORM_A5" in jit
    assert "__DAV_C310_VEC__" not in jit, "it gets no pass that its decorator does not name"
    assert "set_flag(" not in jit, "the decorator's own pass_configs count"
    assert one.partition("\n")[0] == two.partition("\n")[0]
    assert one.partition("\n")[0].endswith(" True"), "it lowers as on a machine with an NPU"
    modes = project.generated / ".orchestrate" / "modes"
    assert not modes.exists(), "no generator had to start again"


@pytest.fixture(scope="module")
def simulator(built):
    built.build(*built.own, "-t", "sim")
    library = built.root / "sim.so"
    whole = ["-Wl,--whole-archive", built.archive("sim"), "-Wl,--no-whole-archive"]
    built.execute(["g++", "-shared", "-o", library, *whole, *built.exported("link_libraries", "sim")])
    loaded = ctypes.CDLL(str(library))

    def call(symbol, *arguments):
        values = [ctypes.c_int64(a) if isinstance(a, int) else ctypes.c_void_p(a.data_ptr()) for a in arguments]
        getattr(loaded, symbol)(*values, None)

    return call


@pytest.mark.clang
def test_the_projects_kernels_pass_on_the_simulator(built):
    report = json.loads(built.run("verify", *built.own, "-t", "sim", "--json").out)
    assert report["passed"] == len(report["results"]) >= 5


@pytest.mark.clang
def test_the_simulator_gives_pytorchs_numbers(simulator):
    import torch

    torch.manual_seed(0)
    a, b, out = torch.randn(3, 1024)
    simulator("pto_add_call", a, b, out)
    assert torch.equal(out, a + b)

    a, b, out = torch.randn(3, 777)
    simulator("vector_add_call", a, b, out, 777)
    assert torch.equal(out, a + b)

    for n in (64, 128):
        a, b, out = torch.randn(128, 128).half(), torch.randn(128, n).half(), torch.zeros(128, n)
        simulator(f"matmul_m128_n{n}_k128_call", a, b, out)
        torch.testing.assert_close(out, a.float() @ b.float(), atol=1e-3, rtol=1e-3)

    x, sin, cos = (torch.randn(101, width).half() for width in (576, 64, 64))
    expected, part = x.clone(), x[:, 512:].float()
    expected[:, 512:] = part * cos + torch.stack([-part[:, 1::2], part[:, 0::2]], dim=-1).flatten(1) * sin
    simulator("rope_in_place_call", x, sin, cos, 101)
    torch.testing.assert_close(x, expected)


@pytest.mark.clang
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#ifdef __DAV_C220_VEC__\n#elif defined(__DAV_C220_CUBE__)\n#endif", "both cube and vector code"),
        ("bfloat16_t x;", "computes bfloat16 as if it were float16"),
    ],
)
def test_the_simulator_refuses_what_it_would_get_wrong(project, text, message):
    project.write("k.cpp", text + '\nextern "C" void call() {}\n')
    project.manifest({"k": {"source": "k.cpp"}}, {"sim": {"toolchain": "pto_sim", "arch": "a3"}})
    assert message in project.build("--until", "rename", status=1).err


@pytest.mark.torch_npu
@pytest.mark.clang
def test_the_torch_npu_wrapper_fits_the_real_headers_and_refuses_a_private_format(built, simulator):
    import torch

    # The simulator's exports stand for the NPU's, which need CANN: the rename step gave both one prototype.
    listed = {t: built.run("list", "rope", *built.own, "-t", t).out.splitlines()[-1] for t in ("sim", "a3", "a3_pto")}
    assert len(set(listed.values())) == 1 and "rope_in_place_call(uint8_t *" in listed["a3"]
    includes = Path(torch.__file__).parent / "include"
    folders = [includes, includes / "torch/csrc/api/include", TORCH_NPU / "include"]
    folders += [path.parents[1] for path in (TORCH_NPU / "include").glob("third_party/**/acl/acl.h")]
    libraries = includes.with_name("lib")
    built.execute(
        [
            *("g++", "-std=c++20", "-Wall", Path(__file__).with_name("call_rope_wrapper.cpp"), "-o", "wrapper"),
            *(f"-isystem{folder}" for folder in folders),
            *(f"-I{folder}" for folder in [REPOSITORY / "wrappers", *built.exported("include_dirs", "sim")]),
            *(f"-D{definition}" for definition in built.exported("definitions", "sim")),
            *(built.archive("sim"), *built.exported("link_libraries", "sim")),
            *(f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lc10", "-ltorch_cpu"),
        ]
    )
    refusals = [f"rope_in_place: {name} has the NPU format 29, but must be ND" for name in ("x", "cos")]
    assert built.execute(["./wrapper"]).out.splitlines() == [*refusals, "3 6"]
