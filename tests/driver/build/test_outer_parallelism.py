"""A nested build runs as many steps at once as the outer one allows."""

import os

import pytest
from support.outer import ORCHESTRATE_PROGRAM, Outer
from support.project import script

from orchestrator.driver.build.outer_build import jobserver_path, make_only_pretends, outer_jobs

# Each generator waits until WANTED of them have started, lingers to let others join, and notes how many are running.
COUNTING = """
import time
mine = f"running/{args.n}"
for folder in ("running", "started"):
    os.makedirs(f"{folder}/{args.n}")
deadline = time.time() + 30
while len(os.listdir("started")) < int(os.environ["WANTED"]) and time.time() < deadline:
    time.sleep(0.01)
time.sleep(0.3)
os.makedirs(f"counts/{len(os.listdir('running'))}", exist_ok=True)
os.rmdir(mine)
"""


@pytest.fixture
def most_at_once(project):
    """The counting Python is isolated and so not traced: what it reads would rerun the generator."""
    yard = project.root.parent / "yard"
    yard.mkdir()
    project.write("count.py", f"import argparse, os, sys\nargs = argparse.Namespace(n=sys.argv[1])\n{COUNTING}")
    command = "[sys.executable, '-I', os.path.abspath('count.py'), str(args.n)]"
    run = f"subprocess.run({command}, cwd={str(yard)!r}, check=True)"
    project.write("gen.py", script(f"import subprocess\n{run}"))
    project.manifest({"gen": {"script": "gen.py", "variants": {"n": [1, 2, 3, 4]}}})
    return lambda: max(map(int, os.listdir(yard / "counts")))


@pytest.mark.cmake
@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
@pytest.mark.parametrize("jobs", [1, 3])
def test_under_cmake(project, most_at_once, generator, jobs):
    outer = Outer(project, generator).lists("find_package(Orchestrator CONFIG)\norchestrator_add_library(a)", "NONE")
    outer.configure()
    if generator == "Ninja":
        outer.build(env={"WANTED": jobs, "CMAKE_BUILD_PARALLEL_LEVEL": jobs})
    else:
        outer.build("-j", jobs, env={"WANTED": jobs})
    assert most_at_once() == jobs


@pytest.mark.cmake
def test_a_slot_that_make_uses_is_not_ours(project, most_at_once):
    project.write(
        "Makefile",
        f"all: busy kernels\nbusy:\n\twhile [ ! -e done ]; do sleep 0.1; done\n"
        f"kernels:\n\t+'{ORCHESTRATE_PROGRAM}' build --until codegen; touch done\n",
    )
    project.execute(["make", "-j4"], env={"WANTED": 3})
    assert most_at_once() == 3


@pytest.mark.cmake
def test_a_dry_run_of_make_builds_nothing(project, most_at_once):
    outer = Outer(project, "Unix Makefiles")
    outer.lists("find_package(Orchestrator CONFIG)\norchestrator_add_library(a)", "NONE").configure()
    assert "cmake build" in outer.build("--", "-n").out
    assert not list(outer.folder.glob("a_generated/cpu/kernels/*"))


def test_descriptors_that_make_has_closed_are_not_taken_for_its_jobserver(monkeypatch):
    read, write = os.pipe()
    monkeypatch.setenv("MAKEFLAGS", f" -j5 --jobserver-auth={read},{write}")
    assert jobserver_path() is None
    assert outer_jobs() == 5
    for end in (read, write):
        os.set_inheritable(end, True)
    assert os.stat(jobserver_path()).st_ino == os.fstat(read).st_ino
    for end in (read, write):
        os.close(end)
    assert jobserver_path() is None


def test_a_named_pipe_is_used_while_it_exists(monkeypatch, tmp_path):
    monkeypatch.setenv("MAKEFLAGS", f"s -j2 --jobserver-auth=fifo:{tmp_path}/slots -- NAME=value")
    assert jobserver_path() is None
    os.mkfifo(tmp_path / "slots")
    assert jobserver_path() == f"{tmp_path}/slots"
    assert not make_only_pretends()
