"""A home folder that cannot be written, a file system without `flock`, and an `ar` that is not GNU's."""

import os
import subprocess
import sys

import pytest
from support.needs import REPOSITORY
from support.project import script, source
from support.waiting import wait_until

from orchestrator.base import announced_locks

pytestmark = pytest.mark.cxx


@pytest.fixture
def without_flock(project):
    project.write("no_flock.c", "#include <errno.h>\nint flock(int fd, int how) { errno = ENOSYS; return -1; }\n")
    project.execute(["gcc", "-shared", "-fPIC", "no_flock.c", "-o", "no_flock.so"])
    project.env["LD_PRELOAD"] = project.root / "no_flock.so"


def test_without_flock_a_second_build_waits_until_the_first_is_killed(project, without_flock):
    hold = project.write("hold", "")
    body = (
        "open('run.log', 'a').write('x')\nwhile __import__('posix').access('hold', 0): __import__('time').sleep(0.05)"
    )
    project.write("gen.py", script(body))
    project.manifest({"gen": {"script": "gen.py"}})
    runs = project.write("run.log", "")
    with project.start("build") as first:
        wait_until(runs.read_text)
        with project.start("build") as second:
            try:
                assert "waiting for another build" in second.stdout.readline()
                assert runs.read_text() == "x"
                first.kill()
                wait_until(lambda: runs.read_text() == "xx")
            finally:
                hold.unlink()
    assert project.build().status == 0
    project.write("gen.py", script("value = 2"))
    project.ninja()
    project.run("clean")
    assert not project.generated.exists()


COUNTER = """
import pathlib, sys
from orchestrator.base.locks import Lock
for _ in range(40):
    with Lock(sys.argv[1] + ".lock").held():
        path = pathlib.Path(sys.argv[1])
        path.write_text(str(int(path.read_text()) + 1))
"""


def test_without_flock_no_two_hold_a_lock_at_once(project, without_flock):
    count = project.write("count", "0")
    counters = [subprocess.Popen([sys.executable, "-c", COUNTER, count], env=project.environment()) for _ in range(4)]
    assert [each.wait() for each in counters] == [0] * 4
    assert count.read_text() == "160" and (project.root / "count.lock.d").is_dir()


def test_another_machine_holds_a_lock_until_it_falls_silent(project):
    theirs = project.write("lock.d/elsewhere-1-1-0", "")
    assert announced_locks.try_lock(str(theirs.parent)) is None
    os.utime(theirs, (1, 1))
    announced_locks.try_lock(str(theirs.parent))()
    assert not os.listdir(theirs.parent)


@pytest.mark.tilelang
def test_a_home_folder_that_cannot_be_written(project, tmp_path):
    project.env |= {"HOME": project.write("not-a-folder", ""), "XDG_CACHE_HOME": None, "TILELANG_CACHE_DIR": None}
    project.manifest({"add": {"script": str(REPOSITORY / "kernels/elementwise.py"), "function": "vector_add"}})
    assert not project.build("--until", "codegen").err
    compiled = project.run("compile", project.write("k.cpp", source(1)), env={"TMPDIR": tmp_path}).out
    assert compiled.startswith(f"{tmp_path}/orchestrator-compile-")


def test_an_ar_that_knows_none_of_gnus_long_options_gives_the_same_archive(project):
    project.write("ar", '#!/bin/sh\ncase "$1" in --*) exit 1;; esac\nexec ar "$@"\n').chmod(0o755)
    project.write("k.cpp", source(7))
    project.manifest({"k": {"source": "k.cpp"}})
    project.build()
    first = project.archive().read_bytes()
    project.archive().unlink()
    project.build("--set", "cpu.ar=./ar")
    assert project.archive().read_bytes() == first and project.value("k") == 7
