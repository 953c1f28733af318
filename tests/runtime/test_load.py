import ctypes
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.project import Project, script, source
from support.runtime import kernel, scaling, tensor

import orchestrator
from orchestrator import ArgumentError, LaunchError, LoadError, OrchestratorError

pytestmark = [pytest.mark.cxx, pytest.mark.xdist_group("load")]

SOURCES = {
    "scale": scaling(),
    "returns": scaling(outputs=[1]),
    "strided": kernel(
        "float *x, long *seen, int step, int rows",
        "seen[0] = rows; seen[1] = step",
        tensor("rows", 4, strides=["step", 1]),
        tensor("rows * 2 + 1", dtype="int64"),
    ),
    "plain": 'extern "C" double call(const float *x, int n, unsigned char k) { return x[n - 1] * k; }',
    "halves": 'struct half { unsigned short bits; };\nextern "C" long call(half *x, half h) { return h.bits; }',
    "packed": kernel(
        "char *x, long *n_seen, int n", "*n_seen = n", tensor("n", dtype="int4"), tensor(1, dtype="int64")
    ),
    "raw": kernel("float *x, long *seen, int n", "*seen = n + 1", tensor("n"), None),
    "fails": kernel("float *x", "return 7", before='extern "C" const char *get_last_error() { return "no room"; }'),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("load"))
    project.manifest({name: {"source": project.write(f"{name}.cpp", text).name} for name, text in SOURCES.items()})
    project.run("install", "--prefix", "prefix")
    return project


@pytest.fixture(scope="module")
def load(built):
    return lambda name: orchestrator.load(name, prefix=built.root / "prefix")


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OldDLPack:
    def __init__(self, array):
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDLPack, OldDLPack, lambda array: array.__dlpack__()])
def test_sizes_come_from_the_tensors(load, wrap):
    scale = load("scale")
    for n in (5, 1, 0, 5):
        x, out = floats(n + 2), np.zeros(n + 1, np.float32)
        assert scale(wrap(x[2:]), wrap(out[:n]), 2) is None
        assert out.tolist() == [*(2 * x[2:]), 0]


def test_arguments_go_by_name_too_and_sizes_may_be_given(load):
    scale, x, out = load("scale"), floats(3), floats(3)
    for factor in (2.0, 3.0):
        scale(factor=factor, out=out, x=x)
        assert out[1] == factor
    scale(x, out, np.float32(4), 3)
    assert out[1] == 4
    assert repr(scale) == "<kernel scale(x: float32[n], out: float32[n], factor: float) on cpu>"


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({0: np.zeros(4)}, "'x' has dtype float64, but must have float32"),
        ({1: floats(3)}, r"'out' has shape \[3\], but must have \[n\] with n = 4 \(from 'x'\)"),
        ({0: floats(2, 2)}, r"'x' has shape \[2, 2\], but must have \[n\]"),
        ({0: floats(8)[::2]}, r"'x' has strides \[2\], but must be contiguous"),
        ({0: floats(4)[::-1]}, "'x' has strides"),
        ({0: OnlyDLPack(floats(8)[::2])}, "'x' has strides"),
        ({0: floats(4).astype(">f4")}, "'x' cannot be passed to a kernel: its byte order"),
        ({0: np.zeros(17, np.uint8)[1:].view(np.float32)}, "'x' is not aligned to 4 bytes"),
        ({1: read_only(floats(4))}, "'out' is read-only"),
        ({1: OnlyDLPack(read_only(floats(4)))}, "'out' is read-only"),
        ({0: [1.0, 2.0]}, "'x' must be a torch tensor, .* but is list"),
        ({0: None}, "'x' must be"),
        ({0: 4096}, "'x' must be"),
        ({2: "2"}, "'factor' must be a number, but is str"),
        ({2: floats(4)}, "'factor' must be a number"),
        ({3: 5}, r"'x' has shape \[4\], but must have \[n\] with n = 5 \(as given\)"),
        ({3: 4, 4: 0}, "it takes 3 arguments"),
    ],
)
def test_a_wrong_argument_is_named_even_after_a_good_call(load, change, message):
    scale, good = load("scale"), [floats(4), floats(4), 2.0]
    scale(*good)
    scale(*good, 4)
    with pytest.raises(ArgumentError, match=f"^scale: {message}"):
        scale(*(dict(enumerate(good)) | change).values())


def test_missing_unknown_and_repeated_arguments(load):
    scale, x = load("scale"), floats(4)
    with pytest.raises(TypeError, match="'out' and 'factor' must be given"):
        scale(x)
    with pytest.raises(TypeError, match="no argument 'factr'; did you mean 'factor'"):
        scale(x, x, factr=1)
    with pytest.raises(TypeError, match="'x' is given twice"):
        scale(x, x, 1, x=x)


@pytest.mark.tilelang
def test_torch_tensors(load):
    import torch

    scale, x, out = load("scale"), torch.arange(4.0, requires_grad=True), torch.zeros(4)
    for factor in (2.0, 3.0):
        scale(x, out, factor)
        assert out.tolist() == [0, factor, 2 * factor, 3 * factor]
    freed = torch.zeros(4)
    freed.untyped_storage().resize_(0)
    for wrong, message in [
        (out.half(), "has dtype float16"),
        (out.to("meta"), "is on meta, but the kernel was built for cpu"),
        (out.to_sparse(), "cannot be passed to a kernel: it is not dense"),
        (out[:1].expand(4), "has strides"),
        (torch._neg_view(out), "cannot be passed to a kernel: it is a lazy view"),
        (freed, "has no memory"),
    ]:
        with pytest.raises(ValueError, match=f"'x' {message}"):
            scale(wrong, out, 2.0)


@pytest.mark.parametrize("library", ["numpy", pytest.param("torch", marks=pytest.mark.tilelang)])
def test_every_call_that_leaves_an_output_out_gets_a_new_one(load, library):
    ones, scale = pytest.importorskip(library).ones, load("returns")
    inputs = [ones(count, dtype=sys.modules[library].float32) for count in (2, 2, 3, 2, 0, 3)]
    outputs = [scale(x, float(place)) for place, x in enumerate(inputs)]
    assert [each.tolist() for each in outputs] == [[0, 0], [1, 1], [2, 2, 2], [3, 3], [], [5, 5, 5]]
    assert {(type(each), each.dtype) for each in outputs} == {(type(inputs[0]), inputs[0].dtype)}
    assert scale(inputs[0], outputs[0], 7.0) is None and outputs[0].tolist() == [7, 7]


def test_empty_tensors_beside_a_raw_pointer_are_launched(load):
    seen = np.zeros(1, np.int64)
    load("raw")(floats(0), seen)
    assert seen[0] == 1


def test_strides_expressions_and_packed_elements(load):
    strided, seen = load("strided"), np.zeros(7, np.int64)
    strided(floats(3, 10)[:, 2:6], seen)
    assert seen[:2].tolist() == [3, 10]
    with pytest.raises(ArgumentError, match=r"'seen' has shape \[6\], but must have \[rows \* 2 \+ 1\] with rows = 3"):
        strided(floats(3, 4), seen[:6])
    with pytest.raises(ArgumentError, match=r"'x' has strides \[1, 3\], but must have \[step, 1\]"):
        strided(floats(4, 3).T, seen)
    load("packed")(np.zeros(5, np.uint8), seen[:1])
    assert seen[0] == 10


def test_without_metadata_the_c_signature_is_checked(load):
    plain, x = load("plain"), read_only(floats(2, 3))
    assert [plain(x, 6, 255), plain(x, 6, 128), plain(ctypes.c_void_p(x.ctypes.data), 2, True)] == [1275, 640, 1]
    for arguments, message in [
        ((x.astype(np.int32), 6, 1), "'x' has dtype int32, but must have float32"),
        ((x.T, 6, 1), "'x' has strides"),
        ((x, 6.0, 1), "'n' must be an integer, but is float"),
        ((x, 2**31, 1), "'n' is 2147483648, which does not fit in int32_t"),
        ((x, 6, 256), "'k' is 256"),
        ((x, 6, -1), "'k' is -1"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            plain(*arguments)
    halves = load("halves")
    assert [halves(np.zeros(1, np.float16), 1.0) for _ in range(2)] == [0x3C00] * 2
    with pytest.raises(ArgumentError, match="must have float16"):
        halves(x, 1.0)


def test_a_failed_launch_gives_its_cause(load):
    fails = load("fails")
    for _ in range(2):
        with pytest.raises(LaunchError, match="fails failed with status 7: no room"):
            fails(floats(1))


def test_a_moved_prefix_loads_with_no_tools_and_no_heavy_import(built, tmp_path):
    shutil.copytree(built.root / "prefix", tmp_path / "moved")
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["tilelang", "torch", "pydantic", "yaml", "ninja", "subprocess"]))
import orchestrator
kernel = orchestrator.load("plain", manifest={str(tmp_path / "moved")!r})
del sys.modules["subprocess"]  # NumPy needs it under Python 3.10
import numpy
print(kernel(numpy.ones(1, "float32"), 1, 3))
"""
    assert built.execute([sys.executable, "-c", program], env={"PATH": ""}).out == "3.0\n"


def test_a_damaged_prefix_is_an_exception(built, tmp_path):
    prefix = shutil.copytree(built.root / "prefix", tmp_path / "prefix")
    library = prefix / "lib" / "libkernels.so"
    library.write_bytes(library.read_bytes()[:5000])
    with pytest.raises(LoadError, match="cut short"):
        orchestrator.load("scale", prefix=prefix)
    with pytest.raises(OrchestratorError, match="does not hold the target 'gpu'"):
        orchestrator.load("scale", prefix=prefix, target="gpu")
    with pytest.raises(OrchestratorError, match=r"has no share/\*/registry.json"):
        orchestrator.load("scale", prefix=tmp_path)


def test_only_what_is_needed_is_built_and_an_edit_gives_a_new_kernel(project):
    project.write("value.h", "#define VALUE 1\n")
    project.write("one.cpp", source("VALUE", '#include "value.h"'))
    project.write("other.cpp", "broken")
    project.manifest({"one": {"source": "one.cpp"}, "other": {"source": "other.cpp"}})
    first = orchestrator.load("one", manifest=project.root / "kernels.yaml")
    assert sorted(path.name for path in (project.generated / "cpu").rglob("*.[oa]")) == ["one.o"]
    project.write("value.h", "#define VALUE 2\n")
    second = orchestrator.load("one", manifest=project.root)
    assert (first(), second()) == (1, 2)
    assert orchestrator.load("one", manifest=project.root).address == second.address
    assert project.build("one").steps == []
    project.write("value.h", "#define VALUE undeclared\n")
    with pytest.raises(OrchestratorError, match=r"(?s)compile one failed.*undeclared"):
        orchestrator.load("one", manifest=project.root)


def test_a_variant_is_chosen_as_its_lookup_would(project):
    project.write("make.py", script())
    family = {"script": "make.py", "variants": {"n": [8, 32], "dtype": ["float16", "int8"]}}
    project.manifest({"family": family | {"dispatch": {"dtype": "exact", "n": "at_least"}}})

    def load(params, name="family"):
        return orchestrator.load(name, params, manifest=project.root)

    assert load({"n": 8, "dtype": "int8"})() == 8
    assert load({"n": np.int64(9), "dtype": np.float16}).params == {"n": 32, "dtype": "float16"}
    assert load("n32_dtypeint8")() == 32
    for arguments, message in [
        ([{"n": 33, "dtype": "int8"}], "has no variant n=33 dtype=int8"),
        ([{"n": 8}], "2 variants of 'family' fit"),
        ([{"m": 8}], "has no parameter 'm'"),
        ([None, "famly"], "did you mean 'family'"),
    ]:
        with pytest.raises(OrchestratorError, match=message):
            load(*arguments)


def test_threads_and_processes_share_one_build(project):
    project.write("make.py", script("open('runs', 'a').write('x')"))
    project.manifest({"one": {"script": "make.py", "codegen_args": {"n": 5}}})
    command = [sys.executable, "-c", "import orchestrator; print(orchestrator.load('one')())"]
    jobs = [lambda: orchestrator.load("one", manifest=project.root)(), lambda: int(project.execute(command).out)] * 3
    with ThreadPoolExecutor(len(jobs)) as pool:
        assert list(pool.map(lambda job: job(), jobs)) == [5] * 6
    assert (project.root / "runs").read_text() == "x"


@pytest.mark.tilelang
def test_importing_tilelang_makes_nothing_out_of_date(project):
    project.write("make.py", script())
    project.manifest({"one": {"script": "make.py"}})
    project.execute([sys.executable, "-c", "import tilelang, orchestrator; orchestrator.load('one')"])
    assert project.build("one").steps == []


def test_an_npu_launch_takes_torch_npus_current_stream(project, monkeypatch):
    from contextlib import nullcontext
    from types import SimpleNamespace

    from support.ascend import StandInCann

    project.write("npu.cpp", '#include "acl/acl.h"\nextern "C" long call(aclrtStream stream) { return (long)stream; }')
    project.manifest({"npu": {"source": "npu.cpp"}}, {"a3": {"toolchain": "ascendc", "arch": "a3"}})
    monkeypatch.setenv("ASCEND_HOME_PATH", str(StandInCann(project.root / "cann").root))
    npu = SimpleNamespace(current_stream=lambda index: SimpleNamespace(npu_stream=77), device=nullcontext)
    monkeypatch.setitem(sys.modules, "torch_npu", SimpleNamespace(npu=npu))
    launch = orchestrator.load("npu", manifest=project.root)
    assert [launch(), launch(), launch(stream=5), launch(stream=SimpleNamespace(npu_stream=6))] == [77, 77, 5, 6]


@pytest.mark.tilelang
def test_a_private_npu_format_is_refused_even_after_an_equal_call(project, monkeypatch):
    from collections import namedtuple
    from contextlib import nullcontext
    from types import SimpleNamespace

    import torch
    from support.ascend import StandInCann

    class OnNpu(torch.Tensor):
        device, format = namedtuple("Device", "type index")("npu", 0), 2

    project.write("npu.cpp", kernel("float *x, void *stream", "x[0] += 1", tensor(1)))
    project.manifest({"npu": {"source": "npu.cpp"}}, {"a3": {"toolchain": "ascendc", "arch": "a3"}})
    monkeypatch.setenv("ASCEND_HOME_PATH", str(StandInCann(project.root / "cann").root))
    npu = SimpleNamespace(current_stream=lambda _: SimpleNamespace(npu_stream=0), device=nullcontext)
    monkeypatch.setitem(sys.modules, "torch_npu", SimpleNamespace(npu=npu, get_npu_format=lambda x: x.format))
    launch, x = orchestrator.load("npu", manifest=project.root), torch.zeros(1).as_subclass(OnNpu)
    launch(x)
    launch(x)
    x.format = 29
    with pytest.raises(ArgumentError, match=r"'x' cannot be passed .* FRACTAL_NZ .*npu_format_cast"):
        launch(x)
    assert x.tolist() == [2]
