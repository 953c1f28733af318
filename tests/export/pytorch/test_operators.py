"""The sample project's operators on the CPU, against plain PyTorch."""

import json
import os
import re
import sys

import pytest

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.tilelang, pytest.mark.cxx, pytest.mark.xdist_group("operators")]


def test_the_tensors_choose_the_variant(sample):
    for n, k, dtype in [(8, 16, torch.float32), (24, 16, torch.float32), (8, 32, torch.float64)]:
        for m in (0, 1, 33):
            a, b = torch.randn(m, k, dtype=dtype), torch.randn(k, n, dtype=dtype)
            assert sample.matmul.supports(a, b) is True
            torch.testing.assert_close(sample.matmul(a, b), a @ b)
            torch.testing.assert_close(torch.ops.sample.matmul(b=b, a=a), a @ b)


def test_schemas_have_the_functions_parameters_and_say_what_is_changed(sample):
    assert {name: str(getattr(torch.ops.sample, name).default._schema) for name in sample.__all__} == {
        "axpy": "sample::axpy(Tensor x, Tensor(a1!) y, float factor, SymInt n) -> ()",
        "count_from": "sample::count_from(SymInt start, SymInt n) -> Tensor",
        "matmul": "sample::matmul(Tensor a, Tensor b, *, SymInt? n=None, SymInt? k=None, ScalarType? dtype=None)"
        " -> Tensor",
        "shift": "sample::shift(Tensor(a0!) x, float scale, *, float? by=0.5, str? mode_=None, SymInt? most=None)"
        " -> ()",
        "split": "sample::split(Tensor x) -> (Tensor, Tensor)",
    }


def shifts(sample):
    """The package's function, and the operator."""
    return sample.shift, lambda *arguments, mode, most: torch.ops.sample.shift(*arguments, mode_=mode, most=most)


def test_keywords_choose_as_the_lookup_does_and_strides_come_from_the_tensor(sample):
    for mode, most, added in [("up", 3, 10.5), ("down", 10, 9.5), ("up", 11, 100.5)]:
        for call in shifts(sample):
            whole = torch.randn(5, 9)
            expected = whole.clone()
            expected[:, 2:6] = expected[:, 2:6] * 3 + added
            call(whole[:, 2:6], 3.0, mode=mode, most=most)
            torch.testing.assert_close(whole, expected)


def test_sizes_are_solved_for_or_given_and_results_come_in_the_kernels_order(sample):
    x = torch.arange(7, dtype=torch.int32)
    odd, even = sample.split(x)
    assert (odd.tolist(), even.tolist()) == (x[1::2].tolist(), x[::2].tolist())
    assert torch.equal(sample.count_from(-3, 5), torch.arange(-3, 2))


def test_a_hand_written_source_is_an_operator_and_its_status_an_error(sample):
    x, y = torch.arange(4.0), torch.ones(4)
    sample.axpy(x, y, 2, 4)
    assert y.tolist() == [1, 3, 5, 7]
    with pytest.raises(RuntimeError, match=r"sample\.axpy: it failed with status 7: a negative length"):
        sample.axpy(x, y, 2, -1)


def test_a_lazy_view_gives_its_own_numbers(sample):
    a, b = torch.randn(3, 16), torch.randn(16, 8)
    torch.testing.assert_close(sample.matmul(torch._neg_view(a), b), -a @ b)


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, dtype=dtype)


UP = {"mode": "up", "most": 1}
WRONG = [
    ("matmul", lambda: (ones(2, 16), ones(16, 8).double()), {}, "'b' has dtype float64, but must have float32"),
    ("matmul", lambda: (ones(2, 16), ones(16, 9)), {}, "[n=8 k=16 dtype=float32]: 'b' has shape [16, 9], but must"),
    ("matmul", lambda: (ones(2, 16), ones(32, 8)), {}, "'b' has shape [32, 8], but must have [16, 8]"),
    ("matmul", lambda: (ones(16), ones(16, 8)), {}, "'a' has shape [16], but must have [m, 16]"),
    ("matmul", lambda: (ones(2, 16).half(), ones(16, 8).half()), {}, "no variant fits n=8 k=16 dtype=float16"),
    ("matmul", lambda: (ones(2, 16), ones(8, 16).T), {}, "'b' has strides [1, 16], but must have [8, 1]"),
    ("matmul", lambda: (ones(1, 16).expand(3, 16), ones(16, 8)), {}, "'a' has strides [0, 1], but must have [16, 1]"),
    ("shift", lambda: (ones(3, 8)[:, ::2], 1.0), UP, "'x' has strides [8, 2], but must have [step"),
    ("shift", lambda: (ones(1, 4).expand(3, 4), 1.0), UP, "'x' is expanded, and the kernel writes to it"),
    ("shift", lambda: (ones(3, 4), 1.0), UP | {"most": 101}, "no variant fits by=0.5 mode=up most=101"),
    ("shift", lambda: (ones(3, 4), 1.0), UP | {"by": 0.25}, "Add one to kernels.yaml: kernels.shift.variants"),
    ("shift", lambda: (ones(3, 4), 1.0), UP | {"mode": "sideways"}, "no variant fits by=0.5 mode=sideways"),
    ("split", lambda: (ones(6, dtype=torch.int32),), {}, "'x' has shape [6], but must have [n * 2 + 1"),
    ("count_from", lambda: (128, 3), {}, "'start' is 128, which does not fit in int8_t"),
    ("count_from", lambda: (0, -1), {}, "'out' would have the shape"),
    ("axpy", lambda: (ones(8)[::2], ones(4), 1.0, 4), {}, "'x' has strides [2], but must be contiguous"),
]


@pytest.mark.parametrize(("name", "arguments", "keywords", "message"), WRONG)
def test_a_wrong_call_is_refused_alike_when_it_runs_and_when_it_is_traced(sample, name, arguments, keywords, message):
    from torch._subclasses import FakeTensorMode

    operator = getattr(sample, name)
    for mode in (torch.no_grad(), FakeTensorMode()):
        with mode:
            assert operator.supports(*arguments(), **keywords) is False
            with pytest.raises(RuntimeError, match=re.escape(message)):
                operator(*arguments(), **keywords)


def test_what_is_not_plain_memory_of_this_device_is_refused(sample):
    a, b = ones(2, 16), ones(16, 8)
    shifted = torch.frombuffer(bytearray(200), dtype=torch.float32, count=32, offset=2).view(2, 16)
    for wrong, message in [(shifted, "'a' is not aligned to 4 bytes"), (a.to_sparse(), "'a' is not dense")]:
        assert not sample.matmul.supports(wrong, b)
        with pytest.raises(RuntimeError, match=message):
            sample.matmul(wrong, b)
    with pytest.raises(RuntimeError, match="'b' is on meta, but the kernel was built for cpu"):
        sample.matmul(a, b.to("meta"))
    with pytest.raises(RuntimeError, match=r"'a' must be a tensor, but is None|type 'Tensor' for argument 'a'"):
        sample.matmul(None, b)
    with pytest.raises(RuntimeError, match="type 'Tensor' for argument 'a'"):
        sample.matmul(a.numpy(), b)


def test_opcheck(sample):
    ops = torch.ops.sample
    for op, arguments, keywords in [
        (ops.matmul, (torch.randn(5, 16), torch.randn(16, 24)), {}),
        (ops.shift, (torch.randn(5, 4), 2.0), {"mode_": "down", "most": 50}),
        (ops.split, (torch.arange(9, dtype=torch.int32),), {}),
        (ops.count_from, (3, 4), {}),
        (ops.axpy, (torch.randn(4), torch.randn(4), 2.0, 4), {}),
    ]:
        assert set(torch.library.opcheck(op, arguments, keywords).values()) == {"SUCCESS"}


def layer_of(sample):
    class Layer(torch.nn.Module):
        def forward(self, a, b):
            y = sample.matmul(a, b) if sample.matmul.supports(a, b) else -(a @ b)
            sample.shift(y[:, :4], 2.0, mode="up", most=7)
            return y

    def reference(a, b, sign=1):
        y = sign * a @ b
        y[:, :4] = y[:, :4] * 2 + 10.5
        return y

    return Layer(), reference


def test_one_compiled_graph_serves_all_rows_and_another_falls_back(sample):
    from torch._dynamo.testing import CompileCounterWithBackend

    layer, reference = layer_of(sample)
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=counter)
    frames = set()
    for m in (5, 7, 40):
        a, b = torch.randn(m, 16), torch.randn(16, 8)
        torch.testing.assert_close(compiled(a, b), reference(a, b))
        frames.add(counter.frame_count)
    assert len(frames) == 1 and "sample.matmul" in counter.graphs[-1].code
    b = torch.randn(16, 12)
    torch.testing.assert_close(compiled(a, b), reference(a, b, -1))


@pytest.mark.parametrize("strict", [False, True])
def test_export_keeps_the_rows_dynamic(sample, strict):
    layer, reference = layer_of(sample)
    a, b, rows = torch.randn(5, 16), torch.randn(16, 8), torch.export.Dim("rows")
    program = torch.export.export(layer, (a, b), dynamic_shapes=({0: rows}, None), strict=strict)
    assert "sample.matmul.default" in program.graph_module.code
    a = torch.randn(19, 16)
    torch.testing.assert_close(program.module()(a, b), reference(a, b))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_graph_that_was_traced_without_gradients_refuses_them_too(sample):
    from torch.fx.experimental.proxy_tensor import make_fx

    def product(a, b):
        return sample.matmul(a, b)

    a, b = torch.randn(3, 16), torch.randn(16, 8)
    for traced in (torch.jit.trace(product, (a, b)), make_fx(product)(a, b), make_fx(product, pre_dispatch=True)(a, b)):
        torch.testing.assert_close(y := traced(a, b.clone().requires_grad_()), a @ b)
        with pytest.raises(RuntimeError, match=r"sample\.matmul has no backward pass"):
            y.sum().backward()


def test_a_backward_pass_is_an_error_and_a_forward_pass_is_not(sample):
    a, b = torch.randn(3, 16), torch.randn(16, 8, requires_grad=True)
    compiled = torch.compile(lambda a, b: sample.matmul(a, b), fullgraph=True, backend="aot_eager")
    for call in (sample.matmul, torch.ops.sample.matmul, compiled):
        y = call(a, b)
        torch.testing.assert_close(y, a @ b)
        with pytest.raises(RuntimeError, match=r"sample\.matmul has no backward pass"):
            (y.sum() + b.sum()).backward()
    for call in shifts(sample):
        with pytest.raises(RuntimeError, match=r"sample\.shift has no backward pass"):
            call(b[:, :4] * 1, 1.0, **UP)


def test_autograd_notices_a_change_to_a_tensor_that_it_saved(sample):
    for call in shifts(sample):
        x = torch.randn(3, 4)
        y = (torch.randn(3, 4, requires_grad=True) * x).sum()
        call(x, 2.0, **UP)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.backward()
        with torch.inference_mode():
            call(x := torch.zeros(3, 4), 2.0, **UP)
            assert x.unique().tolist() == [10.5]


def test_calls_keep_no_tensor_alive(sample):
    a, b = torch.randn(3, 16), torch.randn(16, 8)
    c = sample.matmul(a, b)
    sample.matmul.supports(a, b)
    with pytest.raises(RuntimeError):
        sample.matmul(a, a)
    assert [each._use_count() for each in (a, b, c)] == [1, 1, 1]


RECORDED = """
import contextlib, torch, sample
for k, n in [(16, 8), (16, 8), (40, 72)]:
    with contextlib.suppress(RuntimeError):
        sample.matmul(torch.ones(2, k), torch.ones(k, n))
sample.matmul.supports(torch.ones(2, 16), torch.ones(17, 8))
sample.shift.supports(torch.ones(2, 4), 1.0, mode="left", most=3)
"""


def test_record_sees_calls_built_or_missed_with_no_manifest_at_hand(built, project):
    env = {"PYTHONPATH": f"{built.generated}/cpu/python:{os.environ.get('PYTHONPATH', '')}"}
    result = project.run("record", "-o", ".", "--", sys.executable, "-c", RECORDED, env=env)
    assert "[a=float32[2, 16] b=float32[17, 8]]" in result.err
    assert {key: json.loads((project.root / f"{key}.json").read_text())["rows"] for key in ("matmul", "shift")} == {
        "matmul": [
            {"n": 8, "k": 16, "dtype": "float32", "x-count": 2},
            {"n": 72, "k": 40, "dtype": "float32", "x-count": 1},
        ],
        "shift": [{"by": 0.5, "mode": "left", "most": 3, "x-count": 1}],
    }
