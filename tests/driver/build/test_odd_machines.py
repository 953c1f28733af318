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


@pytest.mark.system_ninja
def test_a_ninja_on_path_serves_when_the_package_has_no_program(project):
    project.write("site/ninja/__init__.py", "BIN_DIR = ''")  # what the package says then
    project.write("k.cpp", source(7))
    project.manifest({"k": {"source": "k.cpp"}})
    project.write("old/ninja", "#!/bin/sh\necho 1.8.2").chmod(0o755)
    project.env |= {"PYTHONPATH": project.root / "site", "PATH": "/usr/bin:/bin"}
    refusal = project.build(status=2, env={"PATH": f"{project.root}/old:/usr/bin:/bin"}).err
    assert "old/ninja is version 1.8.2; run `pip install --force-reinstall ninja`" in refusal
    project.build()
    assert project.value("k") == 7
    project.write("k.cpp", source(8))
    project.execute(["/usr/bin/ninja", "-C", "generated"])
    assert project.value("k") == 8 and not project.build().steps


@pytest.mark.ccache
@pytest.mark.parametrize(
    ("variable", "target"),
    [
        ("CXX", {"toolchain": "host"}),
        pytest.param("CUDAHOSTCXX", {"toolchain": "cuda", "arch": "sm_90a"}, marks=pytest.mark.cuda),
    ],
)
def test_a_compiler_with_a_launcher_and_options(project, tmp_path, variable, target):
    project.env |= {variable: "ccache g++ -DFROM_THE_VARIABLE=40", "CCACHE_DIR": tmp_path / "ccache"}
    project.write("k.c", '#include "value.h"\nint call(void) { return FROM_THE_VARIABLE + VALUE; }\n')
    project.manifest({"k": {"source": "k.c"}}, {"cpu": target})
    for value in (1, 2):
        project.write("value.h", f"#define VALUE {value}\n")
        project.build()
        assert project.value("k") == 40 + value


@pytest.mark.cuda
def test_a_launcher_with_settings_that_nvcc_would_lose_is_refused(project):
    project.write("k.cu", source(1))
    project.manifest({"k": {"source": "k.cu"}}, {"gpu": {"toolchain": "cuda", "arch": "sm_90a"}})
    error = project.build("-t", "gpu", status=2, env={"CUDAHOSTCXX": "env CPATH=include g++"}).err
    assert "CUDAHOSTCXX has `CPATH=include` before the compiler" in error
