"""The files of `record` and `tune`: their frozen samples, and what a person may do to them or to the manifest."""

import shutil
from pathlib import Path

import pytest
from support.manifests import arguments_of, error_of, plans_of
from support.project import Project

from orchestrator.driver.recorded_rows import RecordedRows
from orchestrator.driver.tuning.results_file import ResultsFile

FROZEN = Path(__file__).parents[1] / "formats"


@pytest.fixture
def frozen(tmp_path):
    return Project(shutil.copytree(FROZEN, tmp_path / "frozen"))


@pytest.mark.cxx
def test_format_1_builds_its_winners_and_is_up_to_date(frozen):
    assert not frozen.build().err
    assert frozen.evaluate('k_find(10, "float16")()', 'k_find(20, "bfloat16")()') == [14, 22]


def test_format_1_is_written_as_it_was_read(frozen):
    assert RecordedRows(str(FROZEN / "shapes/k.json"), [], []).text() == (FROZEN / "shapes/k.json").read_text()
    ResultsFile(str(frozen.root / "copy.json")).add(
        *reversed(ResultsFile(str(FROZEN / "tuned/k.json")).read().values())
    )
    assert (frozen.root / "copy.json").read_text() == (FROZEN / "tuned/k.json").read_text()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("shapes/k.json", '"format": 1', '"format": 2', "shapes/k.json:2:13: error: this release reads format 1"),
        ("tuned/k.json", '"format": 1', '"format": 2', "tuned/k.json:2:13: error: this release reads format 1"),
        ("tuned/k.json", '"format": 1,', "", "this file lacks its version"),
        ("tuned/k.json", '"winner"', '"best"', "tuned/k.json:4:5: error: a result has kernel, arch, params, winner"),
        ("tuned/k.json", "cuda/sm_90a", "host", "there is an earlier result for this variant"),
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


@pytest.mark.cuda
def test_each_architecture_of_a_target_takes_its_own_winner(frozen):
    text = (frozen.root / "kernels.yaml").read_text()
    frozen.write("kernels.yaml", text.replace("{toolchain: host}", "{toolchain: cuda, arch: [sm_80, sm_90a]}"))
    plan = plans_of(frozen.root / "kernels.yaml")["cpu"]
    flags = {step["name"]: step["flags"] for step in arguments_of(plan, "rename")}
    assert [flags[f"k_n10_dtypefloat16.{arch}"][-1] for arch in ("sm_80", "sm_90a")] == ["-DTILE=1", "-DTILE=2"]
    assert [step["arch"] for step in arguments_of(plan, "tuned") if not step["optional"]] == ["cuda/sm_90a"]
