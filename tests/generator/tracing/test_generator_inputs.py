"""What a generator learns from `stat`, a listing, another process or a walk over the environment."""

import os
import re

import pytest
from support.project import script
from support.sharing import done_here, warnings_of

TRUSTED = {"depends": ["kernels.yaml"]}  # or a generator that runs a program would run in every build


def generators(project, bodies, **keys):
    for name, body in bodies.items():
        project.write(f"{name}.py", script(body))
    project.manifest({name: {"script": f"{name}.py", **keys} for name in bodies})


def generate(project, *arguments, **options):
    return project.build("--until", "codegen", *arguments, **options)


def values(project):
    files = project.generated.glob("cpu/kernels/*/*.lowered.cpp")
    return {file.parent.name: re.search(r"return (.*);", file.read_text(), re.DOTALL)[1].strip() for file in files}


def test_a_step_depends_on_the_fields_of_stat_that_it_reads(project):
    sizes = {
        "of_pathlib": "import pathlib; value = pathlib.Path('data/n').stat().st_size",
        "of_entry": "value = next(iter(os.scandir('data'))).stat().st_size",
        "in_folder": "value = os.stat('n', dir_fd=os.open('data', os.O_RDONLY)).st_size",
        "in_predicate": "def is_big(): return os.stat('data/n').st_size\nvalue = is_big()",
    }
    others = {
        "by_index": "value = os.stat('data/n')[6]",
        "modified": "value = int(os.path.getmtime('data/n'))",
        "runnable": "value = int(os.access('data/n', os.X_OK))",
        "present": "import pathlib; value = int(pathlib.Path('data/n').is_file() and os.path.exists('data/n'))",
    }
    generators(project, sizes | others)
    path = project.write("data/n", "a")
    generate(project)
    path.write_text("bb")
    assert set(generate(project).ran("codegen")) == {*sizes, "by_index", "modified"}
    os.utime(path, (7, 7))
    assert "data/n has other times now, looked at by modified" in project.run("explain").out
    assert generate(project).ran("codegen") == ["by_index", "modified"]
    path.chmod(0o755)
    generate(project)
    expected = {"by_index": "2", "modified": "7", "runnable": "1", "present": "1"}
    assert values(project) == dict.fromkeys(sizes, "2") | expected


def test_a_listing_shows_which_names_are_folders_and_may_go_by_descriptor(project):
    bodies = {
        "walked": "value = len(next(os.walk('data'))[1])",
        "opened": "value = sum(len(folders) for _, folders, _, _ in os.fwalk('data'))",
    }
    generators(project, bodies)
    path = project.write("data/n", "")
    generate(project)
    path.unlink()
    path.mkdir()
    generate(project)
    assert values(project) == dict.fromkeys(bodies, "1")


POOL = """\
import multiprocessing, os, sys
def work():
    from sizes import N
    return N + int(os.environ["TILE"])
if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[3]).Pool(1) as pool:
        open(sys.argv[2], "w").write("return %d;" % pool.apply(work))
"""


def test_a_python_that_it_starts_is_traced_and_sees_no_difference(project, tmp_path):
    project.write("pool.py", POOL)
    project.write("lib/sitecustomize.py", "import sys; sys.customized = True")
    project.write(
        "tool.py",
        """
        import os, sys, pool
        assert sys.customized and os.environ["PYTHONPATH"] == "lib" and not any("startup" in each for each in sys.path)
        print(pool.work())
        """,
    )
    run = "subprocess.check_output([sys.executable, 'tool.py'], env=os.environ.copy() | {'PYTHONPATH': 'lib'})"
    project.write("child.py", script(f"import subprocess; value = int({run})"))
    kernels = {way: {"script": "pool.py", "codegen_args": [way]} for way in ("spawn", "forkserver")}
    project.manifest(kernels | {"child": {"script": "child.py"}})
    for size, tile, runs in [(1, 10, 3), (2, 10, 3), (2, 20, 3), (1, 10, 0)]:
        project.write("sizes.py", f"N = {size}")
        result = generate(project, "--cache", tmp_path / "cache", env={"TILE": tile, "UNRELATED": runs})
        assert len(done_here(result)) == runs and not warnings_of(result)
        assert set(values(project).values()) == {str(size + tile)}


def test_what_a_shell_command_names_is_an_input_and_what_it_writes_is_none(project):
    commands = {
        "quoted": "cat 'data/the n' | tee -a seen >> all",
        "globbed": "cat data/*n",
        "entered": 'cd data && cat < "the n"',
        "option": "dd 'if=data/the n' status=none",
        "variable": "echo $TILE",
    }
    generators(project, {name: f"value = os.popen({text!r}).read() or 0" for name, text in commands.items()}, **TRUSTED)
    for name in ("seen", "all"):
        project.write(name, "")
    for number in ("1", "2"):
        project.write("data/the n", number)
        generate(project, env={"TILE": number})
        assert values(project) == dict.fromkeys(commands, number) | {"quoted": "0"}
    assert (project.root / "all").read_text() == "12"


@pytest.mark.parametrize(
    ("running", "what"),
    [
        ("os.system('true')", "runs "),
        ("import runner; runner.run()", "runs true"),
        ("import subprocess; subprocess.run([sys.executable, '-I', '-c', 'pass'])", "runs python"),
        ("open('/proc/cpuinfo').read()", "reads /proc/cpuinfo"),
        (
            "from socket import *; s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())",
            "uses",
        ),
    ],
)
def test_what_cannot_be_traced_runs_in_each_build_until_depends_is_given(project, tmp_path, running, what):
    project.write("../site-packages/runner.py", "import subprocess\ndef run(): subprocess.run(['true'])")
    project.env |= {"PYTHONPATH": tmp_path / "site-packages", "ORCHESTRATOR_CACHE": tmp_path / "cache"}
    generators(project, {"gen": running}, variants={"n": [1, 2]})
    for _ in range(2):
        assert done_here(generate(project)) == ["codegen gen [n=1]", "codegen gen [n=2]"]
    assert re.search(f"gen {what}.*has no `depends`", project.run("explain").out)
    assert not list(tmp_path.glob("cache/*/results"))
    generators(project, {"gen": running}, variants={"n": [1, 2]}, depends=["gen.py"])
    assert len(generate(project).steps) == 2 and not generate(project).steps
    assert len(list(tmp_path.glob("cache/*/results/*/*"))) == 2


def test_a_walk_over_the_environment_depends_on_all_of_it_unless_a_library_does_it_for_itself(project, tmp_path):
    library = """
        import os
        def own(prefix="SIZE"):
            return {name: value for name, value in os.environ.items() if name.startswith(prefix)}
        def lowered():
            return {name.lower(): value for name, value in os.environ.items()}
        """
    project.write("../site-packages/settings.py", library)
    project.write("../site-packages/at_import.py", "import settings\nOWN = settings.own()")
    narrow = {
        "library": "import at_import; value = at_import.OWN['SIZE']",
        "passed": "import subprocess; e = os.environ.copy(); subprocess.run(['true'], env=e); value = e.pop('SIZE')",
    }
    wide = {
        "called": "import settings; value = settings.own()['SIZE']",
        "copied": "(value,) = [v for k, v in os.environ.copy().items() if k.startswith(('SIZE', 'WARP'))]",
        "looped": "for k in sorted(os.environ):\n if not k.startswith('SIZE'): continue\n value = os.environ[k]",
        "for_the_user": "import settings; value = settings.lowered()['size']",
        "unpacked": "value = {**os.environ.copy()}['SIZE']",
        "negated": "value = {k: v for k, v in os.environ.items() if not k.startswith('_')}['SIZE']",
        "or_else": "value, = [v for k, v in os.environ.items() if k.startswith('WARP') or k == 'SIZE']",
        "as_bytes": "value = int(dict(os.environb)[b'SIZE'])",
    }
    generators(project, narrow | wide, **TRUSTED)
    project.env |= {"PYTHONPATH": tmp_path / "site-packages", "SIZE": 1, "_": "orchestrate"}
    generate(project)
    assert generate(project, env={"_": "python"}).ran("codegen") == []
    assert generate(project, env={"UNRELATED": 1}).ran("codegen") == sorted(wide)
    generate(project, env={"UNRELATED": 1, "SIZE": 2})
    assert values(project) == dict.fromkeys(narrow | wide, "2")
