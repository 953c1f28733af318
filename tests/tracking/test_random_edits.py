"""For a long run: RANDOM_EDITS=1000 RANDOM_EDITS_SEED=7 pytest tests/tracking/test_random_edits.py"""

import os

import pytest
from support.random_edits import Edits, differences, run_random_edits
from support.random_lowerings import run_random_lowerings

pytestmark = [pytest.mark.cxx, pytest.mark.slow]


def test_after_any_edits_the_build_equals_a_clean_one(project):
    run_random_edits(project, int(os.environ.get("RANDOM_EDITS_SEED", 1)), int(os.environ.get("RANDOM_EDITS", 40)))
    assert project.build().steps == []


@pytest.mark.tilelang
def test_after_any_edits_a_lowering_equals_a_clean_one_and_is_reused_where_it_can_be(project):
    seed, edits = int(os.environ.get("RANDOM_EDITS_SEED", 1)), int(os.environ.get("RANDOM_EDITS", 40))
    sources = run_random_lowerings(project, seed, max(edits // 5, 8))
    assert len(set(sources.values())) > 1


def test_the_comparison_notices_a_stale_build(project):
    edits = Edits(project, 0, ())
    project.build()
    project.write("include/inner.h", edits.other_text("include/inner.h"))
    project.write("generated/cpu/kernels/old.o", "")
    (project.generated / "cpu/lists/objects.txt").unlink()
    found = differences(project)
    assert found["cpu/libkernels.a"] == "differs"
    assert found["cpu/kernels/old.o"] == "is left over"
    assert found["cpu/lists/objects.txt"] == "is missing"
