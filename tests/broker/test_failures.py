"""Crashes, races and failing steps: the message is clear, nothing is left running, and the next build repairs it."""

import os
import signal
import subprocess
import uuid
from pathlib import Path

import pytest
from support.project import NINJA, ORCHESTRATE, script, source
from support.staleness import built_each
from support.waiting import processes_with, wait_until

pytestmark = pytest.mark.cxx

# Hangs, with a child that has left its process group, for as long as the file `hold` exists.
HANGING = """
import subprocess, time
if subprocess.call("test -e hold", shell=True) == 0:
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    with open(args.output, "w") as half:
        half.write('extern "C" int ca')
    open("started", "w").close()
    time.sleep(600)
"""


@pytest.fixture
def marked(project):
    """Returns a function that lists the processes which this test's builds have left running."""
    project.env["BUILD_MARK"] = uuid.uuid4().hex
    left = lambda: processes_with(f"BUILD_MARK={project.env['BUILD_MARK']}")  # noqa: E731
    yield left
    for pid in left():
        os.kill(pid, signal.SIGKILL)


def hanging_project(project, **keys):
    project.write("hold", "")
    project.write("gen.py", script(HANGING))
    project.manifest({"gen": {"script": "gen.py", "variants": {"n": [7]}, **keys}})


def assert_recovers(project, marked):
    wait_until(lambda: not marked(), 10)
    (project.root / "hold").unlink()
    assert "waiting" not in project.build().err
    assert project.evaluate("gen_find(7)()") == [7]
    assert not marked()


@pytest.mark.parametrize(
    ("kill", "ending", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, 130),
        (os.kill, signal.SIGKILL, -9),
        (os.killpg, signal.SIGKILL, -9),
    ],
)
def test_a_build_that_is_ended_leaves_nothing_behind(project, marked, kill, ending, status):
    hanging_project(project)
    build = project.start("build")
    wait_until((project.root / "started").exists)
    kill(build.pid, ending)
    assert "Traceback" not in build.communicate(timeout=10)[0]
    assert build.returncode == status
    assert_recovers(project, marked)


def test_ctrl_c_ends_a_compiler(project, marked):
    slow = '#!/bin/sh\ncase "$*" in *" -c "*) [ -e hold ] && touch started && sleep 600;; esac\nexec g++ "$@"\n'
    project.write("cxx", slow).chmod(0o755)
    project.write("hold", "")
    project.write("gen.py", script())
    project.manifest(
        {"gen": {"script": "gen.py", "variants": {"n": [7]}}}, {"cpu": {"toolchain": "host", "compiler": "./cxx"}}
    )
    build = project.start("build")
    wait_until((project.root / "started").exists)
    os.killpg(build.pid, signal.SIGINT)
    build.communicate(timeout=10)
    assert_recovers(project, marked)


def test_a_broker_that_dies_fails_the_build_clearly(project, marked):
    hanging_project(project)
    build = project.start("build")
    wait_until((project.root / "started").exists)
    (broker,) = (pid for pid in marked() if b"broker.server:main" in Path(f"/proc/{pid}/cmdline").read_bytes())
    os.kill(broker, signal.SIGKILL)
    assert "the process that runs the steps has gone" in build.communicate(timeout=10)[0]
    assert build.returncode == 1
    assert_recovers(project, marked)


def test_a_plain_ninja_that_is_killed_takes_its_broker_along(project, marked):
    hanging_project(project)
    (project.root / "hold").rename(project.root / "later")
    project.build()
    (project.root / "later").rename(project.root / "hold")
    project.write("gen.py", script(HANGING + "# edited"))
    ninja = subprocess.Popen([NINJA, "-C", project.generated], env=project.environment(), stdout=subprocess.DEVNULL)
    wait_until((project.root / "started").exists)
    ninja.kill()
    ninja.wait()
    assert_recovers(project, marked)


def test_a_timeout_ends_the_generator_and_its_children(project, marked):
    hanging_project(project, timeout=3)
    assert "codegen gen [n=7] failed: gen.py was ended after its timeout of 3 seconds" in project.build(status=1).err
    assert_recovers(project, marked)


def test_a_second_build_waits_and_both_end_well(project):
    project.write("gen.py", script("open('started', 'w').close()\nos.system('while [ -e hold ]; do sleep 0.05; done')"))
    hold = project.write("hold", "")
    project.manifest({"gen": {"script": "gen.py", "depends": ["gen.py"]}})
    first = project.start("build")
    wait_until((project.root / "started").exists)
    second = project.start("build")
    assert "waiting for another build" in second.stdout.readline()
    hold.unlink()
    assert "up to date" in second.communicate()[0]
    first.communicate()
    assert (first.returncode, second.returncode) == (0, 0)


FAILING = {
    "sys.exit(0)": "exited with status 0 but wrote no output",
    "open(args.output, 'w').close(); sys.exit(0)": "exited with status 0 but its output is empty",
    "open(args.output, 'w').write('int ca'); os.kill(os.getpid(), 11)": "died of signal SIGSEGV",
    "sys.exit(3)": "exited with status 3",
    "sys.exit('no such tile')": "no such tile",
    "input()": "EOFError",
    "import absent_package": "Install absent_package there",
}


@pytest.mark.parametrize("bodies", [list(FAILING)[:4], list(FAILING)[4:]])  # a build shows only its first few failures
def test_a_failing_generator_says_so_and_leaves_the_archive_whole(project, bodies):
    kernels = built_each(project, ["value = 1"] * len(bodies))
    for name, body in zip(kernels, bodies, strict=True):
        project.write(f"{name}.py", script(body))
    for _ in range(2):
        errors = project.build("-k", status=1).err
        assert [body for body in bodies if FAILING[body] not in errors] == []
    assert project.evaluate(*(f"{name}_call()" for name in kernels)) == [1] * len(kernels)
    assert not list(project.generated.rglob("gen*.lowered.cpp"))


def test_a_failure_shows_the_traceback_and_a_command_that_repeats_it(project):
    project.write(
        "gen.py", script("print('x' * 79 * 10**5, *range(10**5), sep='\\n')\nassert args.n != 2, 'two is odd'")
    )
    project.manifest({"gen": {"script": "gen.py", "variants": {"n": [1, 2]}}})
    error = project.build("-k", status=1).err
    assert "codegen gen [n=2] failed" in error and 'gen.py", line 8' in error and "AssertionError: two is odd" in error
    assert len(error) < 5000
    log, repeat = (error.split(f"{key}: ")[1].splitlines()[0] for key in ("full log", "to repeat"))
    assert Path(log).stat().st_size > 8e6
    assert "two is odd" in project.execute(["sh", "-c", repeat], status=1, cwd="/").err


def test_a_compile_error_shows_the_users_line_and_a_command_that_repeats_it(project):
    project.write(
        "k.cpp", "\n" + source("undeclared_name") + "".join(f"int f{n}() {{ return g{n}; }}\n" for n in range(99))
    )
    project.manifest({"k": {"source": "k.cpp"}})
    error = project.build(status=1).err
    assert "k.cpp:3:" in error and "undeclared_name" in error and len(error.splitlines()) < 25
    repeat = error.split("to repeat: ")[1].splitlines()[0]
    assert "undeclared_name" in project.execute(["sh", "-c", repeat], status=1, cwd="/").err


def test_keep_going_builds_the_rest_and_retries_only_what_failed(project):
    project.write("gen.py", script("assert args.n != 42 or os.system('test -e mended') == 0"))
    project.manifest(
        {"gen": {"script": "gen.py", "variants": {"n": {"from": 38, "to": 47}}}},
        {"cpu": {"toolchain": "host", "batch": 4}},
    )
    first = project.build("-k", status=1)
    assert len(first.ran("rename")) == 9 and first.ran("compile")
    project.write("mended", "")
    second = project.build()
    assert second.ran("codegen") == ["gen [n=42]"] and len(second.ran("compile")) == 1
    assert project.evaluate("gen_find(42)()") == [42]


@pytest.mark.mounts
@pytest.mark.parametrize("free_kilobytes", [0, 8, 64, 600])
def test_a_full_disk_says_so_and_the_archive_stays_whole(project, free_kilobytes):
    def version(value):
        return source("table[0]", f"volatile char table[500000] = {{{value}}};")

    project.write("k.cpp", version(1))
    project.write("new.cpp", version(2))
    project.manifest({"k": {"source": "k.cpp"}})
    project.generated.mkdir()
    steps = f"""
        mount -t tmpfs -o size=8m tmpfs generated
        "$@" build && cp generated/cpu/libkernels.a before.a && cp new.cpp k.cpp
        cat /dev/zero > generated/filler 2> /dev/null
        truncate -s -{free_kilobytes}K generated/filler
        "$@" build 2> error.txt; echo $? > status.txt
        cmp generated/cpu/libkernels.a before.a || exit 9
        rm generated/filler
        "$@" build && ! cmp -s generated/cpu/libkernels.a before.a
    """
    project.execute(["unshare", "--map-root-user", "--mount", "sh", "-c", steps, "sh", *ORCHESTRATE])
    error = (project.root / "error.txt").read_text()
    assert (project.root / "status.txt").read_text() == "1\n"
    assert "No space left on device" in error and "Traceback" not in error


def test_clean_removes_only_what_we_made(project):
    project.write("k.cpp", source(1))
    project.manifest({"k": {"source": "k.cpp"}})
    project.build()
    project.run("clean")
    assert not project.generated.exists()
    project.build()
    mine = [project.write("generated/notes.txt", ""), project.write("generated/cpu/kernels/k/mine.cpp", "")]
    project.run("clean")
    assert sorted(path for path in project.generated.rglob("*") if path.is_file()) == sorted(mine)


def test_a_folder_that_is_not_ours_is_refused(project):
    project.write("k.cpp", source(1))
    project.manifest({"k": {"source": "k.cpp"}})
    theirs = project.write("theirs/build.ninja", "# theirs")
    assert "is not a build folder of ours" in project.run("clean", "-B", "theirs", status=2).err
    assert "has a build.ninja that is not ours" in project.build("-B", "theirs", status=2).err
    assert "holds the manifest" in project.build("-B", ".", status=2).err
    assert "is a file" in project.build("-B", "k.cpp", status=2).err
    assert theirs.read_text() == "# theirs"
