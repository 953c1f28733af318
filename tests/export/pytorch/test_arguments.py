"""A call means what it means to the kernel's function, whichever rows are built and however it is made."""

import ast
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from support.project import Project

import orchestrator

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.tilelang, pytest.mark.cxx, pytest.mark.xdist_group("calls")]


@pytest.fixture
def load(calls_project):
    return lambda name, **params: orchestrator.load(name, params, prefix=calls_project.root / "prefix")


def compiled(function):
    return torch.compile(lambda *a, **k: function(*a, **k), fullgraph=True, backend="aot_eager")


def ways(calls, name):
    torch._dynamo.reset()
    return getattr(calls, name), getattr(torch.ops.calls, name), compiled(getattr(calls, name))


def test_a_parameter_that_only_equals_a_size_is_not_read_from_it(calls):
    x = torch.ones(4)
    for rot in ways(calls, "rot"):
        assert rot(x, rot_dim=4, negate=True).tolist() == rot(x, dim=4, rot_dim=4, negate=True, scale=2).tolist()
        for keywords, message in [
            ({"negate": True}, "'rot_dim' must be given"),
            ({"rot_dim": 4}, "no variant fits dim=4 rot_dim=4 negate=false"),
            ({"rot_dim": 4, "negate": True, "scale": 3}, "'scale' is 3, but this was built for 2"),
            ({"rot_dim": 4, "negate": True, "scale": None}, "'scale' is None"),
            ({"dim": 8, "rot_dim": 8, "negate": True}, r"'x' has shape \[4\], but must have \[8\]"),
        ]:
            assert not calls.rot.supports(x, **keywords)
            with pytest.raises(RuntimeError, match=message):
                rot(x, **keywords)


def test_load_takes_the_functions_default_too(load):
    with pytest.raises(orchestrator.OrchestratorError, match="has no variant negate=False dim=4"):
        load("rot", dim=4)
    assert load("affine").params == {"n": 4, "with_bias": False}
    with pytest.raises(orchestrator.ArgumentError, match="'scale' is 3, but this was built for 2"):
        load("rot", dim=4, negate=True)(torch.ones(4), scale=3)


def test_a_scripts_option_is_read_from_a_tensor_only_if_it_is_its_size(calls):
    calls.scripted(x := torch.full((8,), 9.0))
    assert x.tolist() == [4] * 8 and not calls.scripted.supports(x, limit=8)


def test_read_from_gives_buckets(calls, load):
    for bucket in ways(calls, "bucket"):
        assert [bucket(torch.zeros(n))[0].item() for n in (3, 4, 5, 64)] == [4, 4, 64, 64]
        assert bucket(torch.zeros(3), tokens=64)[0] == 64
    assert not calls.bucket.supports(torch.zeros(65))
    for call in (lambda x: calls.bucket(x, tokens=4), load("bucket", tokens=4)):
        with pytest.raises(
            (RuntimeError, ValueError), match=r"x.shape\[0\] is 5, which a variant with tokens=4 does not"
        ):
            call(torch.zeros(5))


@pytest.mark.parametrize("strict", [False, True])
def test_one_exported_program_serves_every_bucket(calls, strict):
    class Model(torch.nn.Module):
        def forward(self, x):
            return calls.bucket(x) if calls.bucket.supports(x) else x

    shapes = ({0: torch.export.Dim("count", min=2, max=64)},)
    program = torch.export.export(Model(), (torch.zeros(10),), dynamic_shapes=shapes, strict=strict).module()
    assert [program(torch.zeros(n))[0].item() for n in (3, 10)] == [4, 64]


def test_an_untouched_tensor_may_be_none_and_a_scalar_has_its_default(calls, calls_project, load):
    x, bias = torch.ones(4), torch.full((4,), 10.0)
    for affine in ways(calls, "affine"):
        results = [affine(x), affine(x, None, 3.0), affine(x, bias), affine(x, bias, 3.0, True), affine(x, n=4)]
        assert [each[0].item() for each in results] == [2, 3, 2, 13, 2]
        with pytest.raises(RuntimeError, match="'bias' must be a tensor, but is None"):
            affine(x, with_bias=True)
    plain, biased = (load("affine", with_bias=each) for each in (False, True))
    for _ in range(2):
        assert [plain(x)[0], plain(x, None, 3.0)[0], biased(x, bias, 3.0, True)[0]] == [2, 3, 13]
    for call in (lambda: biased(x), lambda: biased(x, bias, 3.0, False)):
        with pytest.raises(orchestrator.ArgumentError, match=r"'bias' must be a tensor|'with_bias' is False"):
            call()
    family = calls_project.registry()["kernels"]["affine"]
    parameters = [variant["signature"]["parameters"] for variant in family["variants"]]
    assert [each[1]["tensor"]["optional"] for each in parameters] == [True, False]
    assert (parameters[0][2]["default"], family["dispatch"][1]["default"]) == (2.0, False)
    in_c = "[] { float x[4] = {1}, y[4]; return affine_find(4, 0)(x, nullptr, 5, y) ? -1 : y[0]; }()"
    assert calls_project.evaluate(in_c) == [5]


def test_the_jits_order_works_beside_the_entrys(calls, load):
    x = torch.ones(2)
    for moved in ways(calls, "moved"):
        assert [moved(x, 2, 3.0)[0], moved(x, 2, factor=3.0)[0], moved(x, 3.0, by=2)[0]] == [5, 5, 5]
    assert calls.moved(x, factor=3.0, offset=1)[0] == 4 and not calls.moved.supports(x, 7, 3.0)
    assert load("moved", by=2)(x, 2, 3.0)[0] == load("moved", by=2)(x, 3.0)[0] == 5
    for gapped in ways(calls, "gapped"):
        assert gapped(1, x, bias=None, factor=3.0)[0] == gapped(1, x, 2, None, 3.0)[0] == 4
        with pytest.raises((RuntimeError, TypeError), match=r"factor|failed to bind arguments"):
            gapped(1, x, 2, None)
    for capped in ways(calls, "capped"):
        assert [capped(2, None, x)[0], capped(2, 5, x, 3.0)[0], capped(cap=5, x=x)[0]] == [2, 8, 7]
        with pytest.raises((RuntimeError, TypeError), match=r"cap\b|failed to bind arguments"):
            capped(2, x=x)
    ast.parse(Path(calls.__file__).with_suffix(".pyi").read_text())
    for with_size in (*ways(calls, "with_size"), load("with_size")):
        assert with_size(x, 2, 7).tolist() == with_size(x, 7).tolist() == with_size(x, 7, n=2).tolist() == [8, 8]
        with pytest.raises((RuntimeError, ValueError), match=r"with n = 3 \(as given\)"):
            with_size(x, 3, 7)


@dataclass(frozen=True)
class Config:
    step: int
    sign: int = 1


def test_none_dtypes_tuples_and_dataclasses(calls, load):
    first = {"limit": None, "tile": (1, (2, 3)), "config": Config(1)}
    second = {"limit": 5, "tile": (4, (5, 6)), "config": Config(2, -1)}
    torch._dynamo.reset()
    for typed in (calls.typed, compiled(calls.typed), lambda **params: load("typed", **params)()):
        for half, single in [(torch.float16, torch.float32), ("float16", "float")]:
            assert [typed(**first, kind=half).item(), typed(**second, kind=single).item()] == [130, -135]
    assert calls.typed(**first, kind=np.float16) == load("typed", **first, kind=np.dtype("float16"))() == 130
    for change in [{"limit": 5}, {"tile": (1, (2, 4))}, {"config": Config(1, -1)}]:
        assert not calls.typed.supports(**first | change, kind="float16")
        with pytest.raises(orchestrator.OrchestratorError, match="has no variant"):
            load("typed", **first | change)


def test_every_size_is_checked(calls, load):
    for low_bits in (*ways(calls, "low_bits"), load("low_bits")):
        low_bits(torch.ones(15), y := torch.zeros(7))
        assert y.sum() == 7
        for wrong, message in [(y[:2], r"has shape \[2\], but must have .* n = 15"), (y[None], "its rank is 2")]:
            with pytest.raises((RuntimeError, ValueError), match=message):
                low_bits(torch.ones(15), wrong)


def test_a_grid_that_overflows_is_an_error(calls):
    calls.grid(count := torch.zeros(1, dtype=torch.int32), 3, 5)
    calls.grid(count, 100_000, 100_000)  # This launches nothing.
    with pytest.raises(RuntimeError, match="the grid does not fit its type"):
        calls.grid(count, 65537, 65536)
    assert count == 15


def test_sizes_gives_all_entries_one_order(calls_project):
    in_c = "[] {{ float x[6], y[3] = {{}}; return transposed_find({})(x, y, 2, 3) ? -1 : y[0] + y[1] + y[2]; }}()"
    assert calls_project.evaluate(in_c.format(0), in_c.format(1)) == [6, 6]


def test_shapes_gives_a_hand_written_entry_checks_and_outputs(calls, calls_project, load):
    for sums in (*ways(calls, "sums"), load("sums", width=3)):
        assert [each.tolist() for each in sums(torch.ones(2, 3))] == [[3, 3], [6]]
        for arguments, message in [((torch.ones(2, 3), 4), "rows = 4"), ((torch.ones(2, 3).double(),), "float64")]:
            with pytest.raises((RuntimeError, ValueError), match=message):
                sums(*arguments)
    assert calls.sums(torch.ones(1, 2))[0] == 2
    x = calls_project.registry()["kernels"]["sums"]["variants"][0]["signature"]["parameters"][0]["tensor"]
    assert (x["dtype"], x["shape"], x["role"]) == ("float32", ["rows", 2], "input")


RECORDED = """
import torch, calls
calls.rot.supports(torch.zeros(16), rot_dim=8)
calls.typed.supports(limit=None, tile=(7, (8, 9)), config={"step": 1, "sign": 1}, kind=torch.float16)
with torch._subclasses.FakeTensorMode():
    calls.rot.supports(torch.zeros(16), rot_dim=8)
"""


def test_record_has_what_the_call_asked_for(calls_project, tmp_path):
    env = {"PYTHONPATH": calls_project.generated / "cpu/python"}
    calls_project.run("record", "-o", tmp_path, "--", sys.executable, "-c", RECORDED, env=env)
    rows = {name: json.loads((tmp_path / f"{name}.json").read_text())["rows"] for name in ("rot", "typed")}
    assert rows["rot"] == [{"dim": 16, "rot_dim": 8, "negate": False, "x-count": 2}]
    (typed,) = rows["typed"]
    assert (typed["limit"], typed["tile"], typed["config"]["step"]) == (None, [7, [8, 9]], 1)


def test_what_no_call_could_get_right_fails_the_build(calls_project, tmp_path):
    project, python = Project(tmp_path), {"script": "functions.py"}
    for name in ("functions.py", "sums.cpp"):
        shutil.copy(calls_project.root / name, tmp_path)
    project.write("sorted.json", '[{"dim": 4, "negate": true, "rot_dim": 2}]')
    project.write("agreeing.json", '[{"dim": 4, "rot_dim": 2, "negate": true}]')
    sums = {"source": "sums.cpp", "flags": "-DWIDTH=2"}
    wrong = {
        "swapped": (python | {"function": "transposed", "variants": {"flip": [False, True]}}, "`sizes: [m, k]`"),
        "misnamed": (python | {"function": "transposed", "codegen_args": [True], "sizes": "n"}, "`sizes` names 'n'"),
        "root": (python | {"function": "rounded_up"}, "no call could check the size"),
        "sorted": (python | {"function": "rot", "variants_from": "sorted.json"}, "`dispatch: [dim, negate, rot_dim]`"),
        "null": (python | {"function": "moved", "variants": {"offset": [1, None]}}, "'offset' is null in this row"),
        "typo": (sums | {"shapes": {"xx": ["rows"]}}, "`shapes` names 'xx', which is no pointer of the entry"),
        "unshaped": (sums | {"shapes": {"x": ["rows"]}, "outputs": "out"}, "give its shape in `shapes`"),
    }
    right = {"agreeing": python | {"function": "rot", "variants_from": "agreeing.json"}}
    project.manifest({name: kernel for name, (kernel, _) in wrong.items()} | right)
    errors = project.build("-k", status=1).err
    assert [name for name, (_, message) in wrong.items() if message not in errors] == [], errors
    assert "agreeing" not in errors
