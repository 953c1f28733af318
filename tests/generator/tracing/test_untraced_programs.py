"""A generator that runs a program whose inputs nobody has named runs in every build, by whatever way that is made."""

import pytest
from support.project import script
from support.staleness import REMADE

import orchestrator

pytestmark = pytest.mark.cxx

ASKING = "int(os.popen('./tool').read())"


@pytest.fixture
def tooled(project):
    project.write("tool", "#!/bin/sh\necho >> runs; cat tile\n").chmod(0o755)
    project.write("tile", "1")
    project.write("gen.py", script(f"value += {ASKING}"))
    project.manifest({"gen": {"script": "gen.py"}})
    return project


def runs(project):
    return len((project.root / "runs").read_text())


def test_it_runs_once_a_build_and_what_follows_only_if_its_output_differs(tooled):
    tooled.build()
    assert tooled.build().steps == ["codegen gen"] and runs(tooled) == 2
    tooled.write("tile", "2")
    assert tooled.build().steps == REMADE and tooled.value("gen") == 2
    tooled.write("tile", "3")
    tooled.ninja()
    assert tooled.value("gen") == 3 and runs(tooled) == 4


def test_each_load_is_a_build(tooled):
    for tile in (1, 2):
        tooled.write("tile", str(tile))
        assert orchestrator.load("gen", manifest=tooled.root)() == tile and runs(tooled) == tile


def test_watch_runs_it_after_an_edit_and_then_rests(tooled):
    tooled.write("other.py", script())
    tooled.manifest({name: {"script": f"{name}.py"} for name in ("gen", "other")})
    with tooled.start("build", "--watch") as watch:
        try:
            for tile in (1, 2):
                assert any("watching" in line for line in watch.stdout)
                assert tooled.value("gen") == tile and runs(tooled) == tile
                tooled.write("tile", "2")
                tooled.write("other.py", script("value = 5"))
        finally:
            watch.terminate()


def test_rows_that_come_from_a_program_are_read_in_every_build(tooled):
    tooled.write("gen.py", script())
    tooled.write("rows.py", f"import os\nROWS = [{{'n': {ASKING}}}]")
    tooled.manifest({"gen": {"script": "gen.py", "variants_from": "rows.py:ROWS"}})
    tooled.build()
    assert tooled.build().steps == [] and runs(tooled) == 2
    tooled.write("tile", "2")
    tooled.build()
    assert tooled.evaluate("gen_n2_call()") == [2]
