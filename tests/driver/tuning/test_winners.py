"""A winner ships only on what it was checked on, and a candidate that was rejected never does."""

import json
import shutil

import pytest
from support.project import Project
from support.sharing import checkout, done_here

import orchestrator

pytestmark = [pytest.mark.cxx, pytest.mark.tilelang, pytest.mark.xdist_group("winners"), pytest.mark.slow]

# Each returns its way. Way 0 is wrong, way 1 is slow, and so way 2 wins.
BODY = """
extern "C" int usleep(unsigned);
extern "C" float call(float *y) { if (WAY == 1) usleep(2000); *y = WAY ? ONE * UNIT : 0; return WAY; }
"""
GENERATOR = f"""
import argparse, pathlib
parser = argparse.ArgumentParser()
parser.add_argument("--output", type=pathlib.Path), parser.add_argument("--way", type=int)
args = parser.parse_args()
args.output.with_name("way.h").write_text(f"#define WAY {{args.way}}\\n")
args.output.write_text(f'// {{args.output.name}}\\n#include "way.h"\\n#include "one.h"\\n' + {BODY!r})
"""
FILES = {
    "written.cpp": f'#include "one.h"\n#define HEADER "hidden.h"\n#include HEADER\n{BODY}',
    "generated.py": GENERATOR,
    "one.h": "#define ONE 1\n",
    "hidden.h": "",
    "include/forced.h": "#define UNIT 1\n",
    "reference.cpp": 'extern "C" float call() { return 1; }',
    "checks/helper.py": "SCALE = 1\n",
    "checks/data/expected.txt": "1",
    "checks/check.py": """
        import os, pathlib, helper, orchestrator

        def check(variant):
            (file,) = (pathlib.Path(__file__).parent / "data").iterdir()
            expected = float(file.read_text()) * helper.SCALE * variant.load("reference")()
            yield orchestrator.Out([expected], atol=float(os.environ.get("TOLERANCE", 0)))

        other = check
        """,
}
MANIFEST = """
version: 1
targets:
  cpu: {toolchain: host, chip: {cores: 4}, flags: [-DSTEP=1]}
kernels:
  reference: {source: reference.cpp}
  written: {source: written.cpp, flags: ["-DWAY={way}", -include, include/forced.h],
            tune: {way: [1, 0, 2]}, check: checks/check.py:check}
  generated: {script: generated.py, flags: [-include, include/forced.h],
              tune: {way: [1, 0, 2]}, check: checks/check.py:check}
"""
BOTH = ("written", "generated")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("winners") / "original")
    for name, text in (FILES | {"kernels.yaml": MANIFEST}).items():
        project.write(name, text)
    project.run("tune")
    return project


@pytest.fixture
def tuned(original, tmp_path):
    return checkout(original, tmp_path / "copy")


def edit(project, name, old, new):
    text = (project.root / name).read_text()
    assert old in text
    project.write(name, text.replace(old, new).encode())


def ways(project, kernels=BOTH, target="cpu"):
    return project.evaluate(*(f"{kernel}_call(new float)" for kernel in kernels), target=target)


def test_winners_hold_in_another_checkout_and_come_from_the_cache(tuned, tmp_path):
    assert not tuned.build("--cache", tmp_path / "cache").err and ways(tuned) == [2, 2]
    other = checkout(tuned, tmp_path / "other")
    assert not done_here(other.build("--cache", tmp_path / "cache")) and ways(other) == [2, 2]
    for name in ("one.h", "checks/check.py", "tuned/written.json"):
        other.write(name, (other.root / name).read_bytes().replace(b"\n", b"\r\n"))
    assert "2 variants already tuned" in other.run("tune").out


CHANGES = {
    "a header": ("one.h", "1", "(1)", "its code has changed", BOTH),
    "a forced header": ("include/forced.h", "1", "(1)", "its code has changed", BOTH),
    "a header that a macro names": ("hidden.h", "", "//", "../hidden.h, with which", ["written"]),
    "a file beside the output": ("generated.py", "WAY {args.way}", "WAY ({args.way})", "its code", ["generated"]),
    "a new assertion": ("generated.py", "args()", "args(); assert args.way < 2", "its code", ["generated"]),
    "the target's flags": ("kernels.yaml", "STEP=1", "STEP=4", "its flags, or the target's chip", BOTH),
    "the chip": ("kernels.yaml", "cores: 4", "cores: 8", "its flags, or the target's chip", BOTH),
    "the check": ("checks/check.py", "other = ", "another = ", "check.py, with which it was checked", BOTH),
    "another check": ("kernels.yaml", ".py:check", ".py:other", "the kernel has another `check`", BOTH),
    "its helper": ("checks/helper.py", "1", "1.0", "helper.py, with which", BOTH),
    "its data": ("checks/data/expected.txt", "1", "1.0", "data/expected.txt, with which", BOTH),
    "a kernel that it loads": ("reference.cpp", "1", "+1", "../reference.cpp, with which", BOTH),
}  # fmt: skip


@pytest.mark.parametrize("change", CHANGES)
def test_after_a_change_the_default_is_built_and_that_is_said(tuned, change):
    *replacement, reason, affected = CHANGES[change]
    edit(tuned, *replacement)
    warnings = tuned.build().err.splitlines()
    assert ways(tuned) == [1 if kernel in affected else 2 for kernel in BOTH]
    assert len(warnings) == len(affected) and all(f"since {reason}" in warning for warning in warnings)
    assert all(any(f"`orchestrate tune {kernel} -t cpu`" in each for each in warnings) for kernel in affected)


def test_the_variables_and_folders_that_a_check_reads_count(tuned):
    assert "since $TOLERANCE, with which" in tuned.build(env={"TOLERANCE": 1}).err
    tuned.write("checks/data/more.txt", "")
    assert "since data/, with which" in tuned.build().err


def test_a_build_that_fails_does_not_repeat_the_last_ones_notice(tuned):
    edit(tuned, "one.h", "1", "(1)")
    assert "the default is built" in tuned.build("generated").err
    edit(tuned, "generated.py", "args()", "args(); 1 / 0")
    assert "the default is built" not in tuned.build("generated", status=1).err


def test_plain_ninja_falls_back_too_and_the_winner_returns_with_its_code(tuned):
    tuned.build()
    edit(tuned, "one.h", "1", "(1)")
    assert "in place of the tuned winner" in tuned.ninja().out and ways(tuned) == [1, 1]
    edit(tuned, "one.h", "(1)", "1")
    assert not tuned.build().err and ways(tuned) == [2, 2]


def test_with_a_rejected_default_nothing_is_built_until_tune_has_run(tuned):
    edit(tuned, "kernels.yaml", "[1, 0, 2]", "[0, 1, 2]")
    assert not tuned.build().err
    edit(tuned, "one.h", "1", "(1)")
    message = tuned.build("-k", status=1).err
    for kernel in BOTH:
        assert (
            f"tuned/{kernel}.json has rejected its default (way=0). Run `orchestrate tune {kernel} -t cpu`" in message
        )
        with pytest.raises(orchestrator.OrchestratorError, match="has rejected its default"):
            orchestrator.load(kernel, manifest=tuned.root)
    assert "already tuned" not in tuned.run("tune").out
    assert not tuned.build().err and ways(tuned) == [2, 2]


@pytest.mark.parametrize("new", ["renamed: {", "written: {variants: {n: 1}, "], ids=["renamed", "a new parameter"])
def test_a_variant_under_a_new_name_has_no_winner_but_keeps_its_rejections(tuned, new):
    edit(tuned, "kernels.yaml", "written: {", new)
    assert "since tuned/written.json has it for written, which is gone" in tuned.build().err
    assert ways(tuned, ["renamed" if "renamed" in new else "written_n1"]) == [1]
    edit(tuned, "kernels.yaml", "[1, 0, 2]", "[0, 1, 2]")
    assert "tuned/written.json has rejected its default" in tuned.build(status=1).err


def test_a_generated_winner_with_flags_of_its_own_has_no_fallback(tuned):
    edit(tuned, "kernels.yaml", "flags: [-include", 'flags: ["-DAS={way}", -include')
    tuned.run("tune", "generated")
    edit(tuned, "one.h", "1", "(1)")
    assert "its default has other flags. Run `orchestrate tune generated" in tuned.build("generated", status=1).err


def test_two_targets_of_one_architecture_keep_a_result_each(tuned):
    second = "  debug: {toolchain: host, flags: [-g]}\nkernels:"
    edit(tuned, "kernels.yaml", "kernels:", second)
    assert "cpu: 1 variant already tuned" in tuned.run("tune", "written").out
    assert [each["target"] for each in json.loads((tuned.root / "tuned/written.json").read_text())["results"]] == [
        "cpu",
        "debug",
    ]
    assert not tuned.build("written").err


def test_a_prepared_folder_is_measured_again_after_a_change_to_its_check(tuned, tmp_path):
    tuned.write("checks/check.py", "import helper, orchestrator\ndef check(): yield orchestrator.Out([helper.SCALE])")
    tuned.run("tune", "--prepare", "candidates")
    other = Project(shutil.move(tuned.root / "candidates", tmp_path / "other"))
    other.run("tune", "--prefix", ".")
    tuned.run("tune", "--accept", other.root / "results.json")
    assert not tuned.build().err and ways(tuned) == [2, 2]
    next(other.root.glob("**/helper.py")).write_text("SCALE = 5")
    assert "no candidate is left" in other.run("tune", "generated", "--prefix", ".", status=1).out
    tuned.run("tune", "--accept", other.root / "results.json")
    assert "no candidate passed" in tuned.build(status=1).err
