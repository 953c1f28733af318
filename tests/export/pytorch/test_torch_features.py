"""The package's function is the operator in all that can be observed, and no feature of PyTorch gets a wrong number."""

import shutil
import sys
from functools import partial

import pytest
from support.project import Project

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.tilelang, pytest.mark.cxx, pytest.mark.xdist_group("calls")]
pytestmark += [pytest.mark.filterwarnings("ignore:.*(torch.jit|performance drop)")]


@pytest.fixture
def both(calls):
    return calls.twice, torch.ops.calls.twice


@pytest.fixture
def library():
    with torch.library._scoped_library("calls", "FRAGMENT") as made:
        yield made


def test_an_autocast_rule_holds(both, library):
    torch.library.register_autocast("calls::twice", "cpu", torch.float16, lib=library)
    with torch.autocast("cpu", dtype=torch.float16):
        assert [twice(torch.ones(2)).dtype for twice in both] == [torch.float16] * 2


def test_a_backward_formula_holds(both, library):
    torch.library.register_autograd("calls::twice", lambda _, gradient: gradient * 2, lib=library)
    for twice in both:
        twice(x := torch.ones(2, requires_grad=True)).sum().backward()
        assert x.grad.tolist() == [2, 2]
        with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
            torch.func.jacfwd(twice)(torch.ones(2))
    torch._dynamo.reset()
    torch.compile(lambda x: both[0](x), fullgraph=True, backend="aot_eager")(x).sum().backward()
    assert x.grad.tolist() == [4, 4]


def test_a_vmap_rule_holds(both, library):
    torch.library.register_vmap("calls::twice", lambda info, dims, x, **_: (x * 7, dims[0]), lib=library)
    assert [torch.vmap(twice)(torch.ones(3, 2)).unique().tolist() for twice in both] == [[7], [7]]


def test_a_kernel_of_the_users_holds(both, library):
    assert [twice(torch.ones(1)).item() for twice in both] == [2, 2]
    library.impl("twice", lambda x, **_: x * 7, "CPU")
    assert [twice(torch.ones(1)).item() for twice in both] == [7, 7]


def test_modes_and_the_profiler_see_the_operator_and_nothing_else(both):
    from torch.overrides import TorchFunctionMode
    from torch.utils._python_dispatch import TorchDispatchMode

    def note(self, function, types, arguments=(), keywords=None):
        seen.append(str(function).removesuffix(".default"))
        return function(*arguments, **(keywords or {}))

    x = torch.ones(2)
    for twice in both:
        for base, method in [(TorchFunctionMode, "__torch_function__"), (TorchDispatchMode, "__torch_dispatch__")]:
            seen = []
            with type("Mode", (base,), {method: note})():
                twice(x)
            assert seen == ["calls.twice"]
        with torch.profiler.profile() as profile:
            twice(x)
        assert {each.name for each in profile.events() if "calls" in each.name} == {"calls::twice"}


def test_a_tangent_is_never_dropped(calls, both):
    from torch.autograd import forward_ad

    for twice in both:
        with pytest.raises(NotImplementedError, match=r"calls\.twice has no forward-mode derivative"):
            torch.func.jacfwd(twice)(torch.ones(2))
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(torch.ones(4), torch.ones(4))
        for call in (
            *both,
            *(partial(f, step=torch.ones(1), y=torch.ones(4)) for f in (calls.running, torch.ops.calls.running)),
        ):
            with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
                call(dual)
        assert calls.twice(torch.ones(1)) == 2


def test_a_gradient_under_vmap_is_never_dropped(both):
    for twice in both:
        y = torch.vmap(twice)(x := torch.ones(3, 2, requires_grad=True))
        assert y.unique().tolist() == [2]
        with pytest.raises(RuntimeError, match="has no backward pass"):
            (y + x).sum().backward()
        for transform in (torch.func.grad, lambda f: torch.vmap(torch.func.grad(f))):
            with pytest.raises(RuntimeError):
                transform(lambda x, twice=twice: (twice(x) + x).sum())(
                    torch.ones(2, 2)[0 if transform is torch.func.grad else ...]
                )


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_overlapping_tensors_give_the_same_in_a_graph(calls, backend):
    def model(shifted, same, step):
        own = shifted * 2
        calls.running(own[:4], step, own[1:])
        calls.running(shifted[:4], step, shifted[1:])
        torch.ops.calls.running(same, step, same)
        return own

    def outcome(function):
        inputs = torch.arange(5.0), torch.arange(1.0, 5.0), torch.ones(1)
        return [each.tolist() for each in (function(*inputs), *inputs)], inputs[2]._version

    assert outcome(model) == outcome(torch.compile(model, fullgraph=True, backend=backend))
    assert outcome(model)[0][2] == [3, 6, 7, 8]


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_lazy_views_are_read_alike_and_never_written(calls, backend):
    def model(x, step, y):
        calls.running(x, step, y)
        return y, calls.twice(x), calls.twice(torch._neg_view(y)), calls.twice(x[1:])

    def negated(size):
        return torch._neg_view(torch.ones(size))

    for function in (model, torch.compile(model, fullgraph=True, backend=backend)):
        results = function(negated(4), negated(1), torch.zeros(4))
        assert [each.unique().tolist() for each in results] == [[-3], [-2], [6], [-2]]
        with pytest.raises(RuntimeError, match="'y' is a lazily negated or conjugated view"):
            function(torch.ones(4), torch.ones(1), negated(4))
    assert calls.running.supports(negated(4), negated(1), torch.ones(4))
    assert not calls.running.supports(torch.ones(4), torch.ones(1), negated(4))


BY_PATH = """
import sys, torch
torch.ops.load_library(sys.argv[1])
print(torch.ops.calls.twice(torch.ones(1)).item())
torch.ops.calls.twice(torch.ones(1, requires_grad=True))
"""


def test_the_library_defines_its_operators_without_the_package(calls_project):
    library = calls_project.generated / "cpu/python/calls/_operators.so"
    result = calls_project.execute([sys.executable, "-c", BY_PATH, library], status=1)
    assert result.out == "2.0\n" and "'x' may need a gradient, and there is no backward pass" in result.err


COMPILED = """
import torch, rebuilt
model = lambda x: rebuilt.sums(x)[1] + 0.5
assert torch.equal(model(torch.ones(2, 2)), torch.compile(model, fullgraph=True)(torch.ones(2, 2)))
print(torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"])
"""


@pytest.mark.slow
def test_the_compilers_cache_serves_only_the_same_build(calls_project, tmp_path):
    project, hits = Project(tmp_path), []
    shutil.copy(calls_project.root / "sums.cpp", tmp_path)
    project.env = {"TORCHINDUCTOR_CACHE_DIR": tmp_path / "inductor", "PYTHONPATH": "generated/cpu/python"}
    for dtype in ("float32", "int32", "int32"):
        shapes = {"x": ["rows", 2], "out": ["rows"], "counts": {"shape": [1], "dtype": dtype}}
        kernel = {"source": "sums.cpp", "flags": "-DWIDTH=2", "shapes": shapes, "outputs": ["out", "counts"]}
        project.manifest({"sums": kernel}, torch={"namespace": "rebuilt"})
        project.build()
        hits.append(int(project.execute([sys.executable, "-c", COMPILED]).out))
    assert hits == [0, 0, 1]
