"""The files of `record` and `tune`: their frozen samples, and what a person may do to them or to the manifest."""

import json
import shutil
from pathlib import Path

import pytest
from support.manifests import arguments_of, error_of, plans_of
from support.project import Project

import orchestrator
from orchestrator.driver.recording.rows import RecordedRows
from orchestrator.driver.tuning.results_file import ResultsFile

FROZEN = Path(__file__).parents[2] / "formats"


@pytest.fixture
def frozen(tmp_path):
    return Project(shutil.copytree(FROZEN, tmp_path / "frozen"))


@pytest.mark.cxx
def test_the_first_results_do_not_say_what_they_were_checked_on_but_do_rule_out_a_default(frozen):
    assert "since the result does not say what it was checked on" in frozen.build("k:n=10").err
    assert orchestrator.load("k", {"n": 10}, manifest=frozen.root)() == 11
    assert "tuned/k.json has rejected its default (tile=1)" in frozen.build(status=1).err


@pytest.mark.cxx
def test_results_that_say_it_still_hold(frozen):
    assert not frozen.build("checked").err
    assert orchestrator.load("checked", manifest=frozen.root)() == 14


@pytest.mark.cxx
def test_a_result_survives_a_formatter(frozen):
    document = json.loads((FROZEN / "tuned/checked.json").read_text(), parse_int=float) | {"format": 1}
    frozen.write("tuned/checked.json", json.dumps(document, indent="\t", sort_keys=True).encode("utf-16"))
    assert not frozen.build("checked").err


@pytest.mark.parametrize("name", ["tuned/k.json", "tuned/checked.json"])
def test_format_1_is_written_as_it_was_read(frozen, name):
    assert RecordedRows(str(FROZEN / "shapes/k.json"), [], []).text() == (FROZEN / "shapes/k.json").read_text()
    results = ResultsFile(str(FROZEN / name)).read().values()
    ResultsFile(str(frozen.root / "copy.json")).add(list(reversed(results)), {})
    assert (frozen.root / "copy.json").read_text() == (FROZEN / name).read_text()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("shapes/k.json", '"format": 1', '"format": 2', "shapes/k.json:2:13: error: this release reads format 1"),
        ("tuned/k.json", '"format": 1', '"format": 2', "tuned/k.json:2:13: error: this release reads format 1"),
        ("tuned/k.json", '"format": 1', '"format": "1"', "`format` is a number; write it as 1"),
        ("tuned/k.json", '"format": 1,', "", "this file lacks its version"),
        ("tuned/k.json", '"winner"', '"best"', "tuned/k.json:4:5: error: a result has kernel, arch, params, winner"),
        ("tuned/k.json", "cuda/sm_90a", "host", "there is an earlier result for this variant"),
        ("tuned/checked.json", '"host"', '"Host "', "has the `arch` 'Host '; write 'host'"),
        ("kernels.yaml", "tile: [1", "n: [1", "'n' is in `tune`, and also in `codegen_args` or a variant"),
        ("kernels.yaml", "tile: [1", "block: [1", """nothing gives the source 'block'; add a flag such as "-DBLOCK="""),
        ("kernels.yaml", "[1, 2, 4]", "{from: 1, to: 1000000000}", "candidates, over the limit of 10,000"),
        ("kernels.yaml", "{tile: [1, 2, 4]}", "[]", "`tune` is empty"),
        ("kernels.yaml", "{tile: [1, 2, 4]}", "autotune", "`autotune` needs a `function`"),
        ("kernels.yaml", "tune: {tile: [1, 2, 4]}", "tuned: best.json", "`tuned` needs `tune`"),
    ],
)
def test_a_mistake_is_named_at_its_place(frozen, file, old, new, message):
    frozen.write(file, (frozen.root / file).read_text().replace(old, new).encode())
    assert message in error_of(frozen.root / "kernels.yaml")


def test_new_rows_are_spelt_and_completed_as_the_manifest_has_them(tmp_path):
    known = [{"dtype": "float8_e4m3", "shape": [2, 3], "scale": 1, "block": block, "n": block} for block in (8, 16)]
    table = RecordedRows(str(tmp_path / "k.json"), known, ["dtype", "shape", "scale", "n"])
    table.add({"n": 16, "dtype": "float8_e4m3fn", "shape": "[2, 3]", "scale": 1.0}, {}, 2)
    table.add({"n": 5, "dtype": "int8", "shape": "[4]", "scale": 2.5, "fast": False}, {"fast": False}, 1)
    table.add({"n": 5, "dtype": "int8", "shape": "[4]", "scale": float("inf")}, {}, 1)
    assert table.rows == [
        known[1] | {"x-count": 2},
        {"dtype": "int8", "shape": [4], "scale": 2.5, "n": 5, "x-count": 1},
    ]
    assert table.newly_unclear == ["dtype=int8 shape=[4] scale=Infinity n=5"]


def test_a_mapping_that_comes_as_text_and_a_dtype_are_spelt_as_the_manifest_has_them(tmp_path):
    known = [{"dtype": "torch.float16", "tile": tile} for tile in (None, {"n": 2.0, "m": 1})]
    table = RecordedRows(str(tmp_path / "k.json"), known, [])
    for tile in (None, '{"m": 1, "n": 2}', '{"m": 8}'):
        table.add({"dtype": "float16", "tile": tile}, {}, 1)
    expected = [*known, {"dtype": "torch.float16", "tile": {"m": 8}}]
    assert json.dumps(table.rows) == json.dumps([row | {"x-count": 1} for row in expected])


@pytest.mark.cuda
def test_each_architecture_of_a_target_takes_its_own_winner(frozen):
    text = (frozen.root / "kernels.yaml").read_text()
    frozen.write("kernels.yaml", text.replace("{toolchain: host}", "{toolchain: cuda, arch: [sm_80, sm_90a]}"))
    plan = plans_of(frozen.root / "kernels.yaml")["cpu"]
    flags = {step["name"]: step["flags"] for step in arguments_of(plan, "rename")}
    assert [flags[f"checked_n10.{arch}"][-1] for arch in ("sm_80", "sm_90a")] == ["-DTILE=1", "-DTILE=4"]
    assert [step["arch"] for step in arguments_of(plan, "tuned") if not step["optional"]] == ["cuda/sm_90a"]


@pytest.mark.tilelang
@pytest.mark.slow
def test_a_function_that_was_saved_in_the_first_format_builds(tmp_path):
    project = Project(shutil.copytree(FROZEN / "saved", tmp_path / "saved"))
    x = __import__("torch").zeros(4)
    orchestrator.load("main_saved", manifest=project.root)(x)
    assert x.tolist() == [9] * 4
    (file,) = project.root.glob("shapes/main_saved/*.json")
    file.write_text(file.read_text().replace('"format": 1', '"format": 2'))
    assert "has the format 2, and this release reads 1" in project.build(status=1).err
