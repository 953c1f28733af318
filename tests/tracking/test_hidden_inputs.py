"""Inputs that a step depends on without ever opening them itself."""

import os
import re
import shutil
import sys
import tempfile
import time
import venv

import pytest
from support.project import Project, relink, script, source
from support.staleness import REMADE, assert_remade, built

import orchestrator

pytestmark = pytest.mark.cxx

FINDER = """\
import importlib.util, sys
MAPPING = {{'tuned': '{folder}/tuned.py'}}
class Finder:
    def find_spec(name, *_):
        return importlib.util.spec_from_file_location(name, MAPPING[name]) if name in MAPPING else None
sys.meta_path.insert({place}, Finder)
"""


@pytest.fixture
def site(project, tmp_path):
    """The site-packages of an empty environment, in which generators then run."""
    venv.create(tmp_path / "env", symlinks=True)
    project.env["GENERATOR_PYTHON"] = tmp_path / "env/bin/python"
    return next(tmp_path.glob("env/lib/*/site-packages"))


@pytest.mark.parametrize(
    ("place", "cached"), [(None, True), (0, False), (99, True)], ids=["a folder", "a finder first", "a finder last"]
)
def test_an_editable_install_that_is_made_moved_and_removed(project, tmp_path, site, place, cached):
    def install(number):
        folder = project.write(tmp_path / f"checkout{number}/tuned.py", f"value = {number}").parent
        (site / "tuned.pth").write_text(f"{folder}\n" if place is None else "import __editable___tuned\n")
        if place is not None:
            (site / "__editable___tuned.py").write_text(FINDER.format(folder=folder, place=place))

    project.env |= {"ORCHESTRATOR_CACHE": tmp_path / "cache" if cached else None, "PYTHONDONTWRITEBYTECODE": 1}
    built(project, "try:\n    from tuned import value\nexcept ImportError:\n    value = 1")
    for number in (2, 3):
        install(number)
        assert "the installed package tuned changed" in project.run("explain").out
        assert_remade(project, number)
    (site / "unrelated.pth").write_text(f"{project.write(tmp_path / 'unrelated/module.py', '').parent}\n")
    assert project.build().steps == []
    (site / "tuned.pth").unlink()
    project.build()
    assert project.value("gen") == 1


def test_what_python_runs_as_it_starts(project, site):
    project.env["PYTHONPATH"] = site  # before the standard library, where Debian has a sitecustomize of its own
    built(project, "value = getattr(sys, 'tile', 1)")
    for number in (2, 33):
        (site / "sitecustomize.py").write_text(f"import sys; sys.tile = {number}")
        project.build()
        assert project.value("gen") == number


def test_the_version_of_a_package_that_was_not_installed(project, site):
    body = (
        "import importlib.metadata as m\ntry:\n    value = m.version('fast-tiles')\nexcept ImportError:\n    value = 1"
    )
    built(project, body)
    project.write(site / "unrelated-1.dist-info/METADATA", "Name: unrelated\nVersion: 1\n")
    assert project.build().steps == []
    project.write(site / "Fast_Tiles-2.dist-info/METADATA", "Name: fast-tiles\nVersion: 2\n")
    assert "the installed package fast_tiles changed" in project.run("explain").out
    assert_remade(project, 2)


def test_a_library_that_another_library_loads(project):
    def compile_inner(number):
        project.write("inner.c", f"int inner(void) {{ return {number}; }}")
        project.execute(["gcc", "-shared", "-fPIC", "inner.c", "-o", "libinner.so"])

    compile_inner(1)
    project.write("outer.c", "int inner(void); int outer(void) { return inner(); }")
    project.execute(["gcc", "-shared", "-fPIC", "outer.c", "-o", "libouter.so", "-L.", "-linner", "-Wl,-rpath,$ORIGIN"])
    built(project, "import ctypes; value = ctypes.CDLL('./libouter.so').outer()")
    compile_inner(2)
    assert_remade(project, 2)


def test_what_a_forked_worker_reads(project):
    body = """
        import multiprocessing, tempfile
        def work(_):
            from sizes import N
            with tempfile.TemporaryDirectory() as folder:
                with open(folder + "/own", "w") as file:
                    file.write(os.environ.get("TILE", "0"))
                return N + int(open("n.txt").read()) + int(open(folder + "/own").read())
        with multiprocessing.get_context("fork").Pool(2) as pool:
            value = pool.map(work, [0])[0]
    """
    built(project, body, {"sizes.py": "N = 1", "n.txt": "10"})
    project.write("sizes.py", "N = 2")
    assert_remade(project, 12)
    project.write("n.txt", "20")
    assert_remade(project, 22)
    assert_remade(project, 122, {"TILE": 100})


@pytest.mark.parametrize(
    "reading", ["value = open(os.path.realpath('current') + '/n.txt').read()", "value = os.readlink('current')[1:]"]
)
def test_a_link_that_the_generator_resolves(project, reading):
    relink(project.root / "current", "v1")
    built(project, reading, {"v1/n.txt": "1", "v2/n.txt": "2"})
    relink(project.root / "current", "v2")
    assert "the link current leads elsewhere now" in project.run("explain").out
    assert_remade(project, 2)


def test_a_script_behind_a_link_gets_the_helpers_of_its_new_place(project):
    for number in (1, 2):
        project.write(f"v{number}/gen.py", script("from sizes import value"))
        project.write(f"v{number}/sizes.py", f"value = {number}")
    project.manifest({"gen": {"script": "current/gen.py"}})
    for number in (1, 2):
        relink(project.root / "current", f"v{number}")
        project.build()
        assert project.value("gen") == number


@pytest.mark.parametrize(
    ("including", "header"),
    [
        ("#include <cerrno>", "errno.h"),
        ("#include <cerrno>", "linux/errno.h"),
        ("#define HEADER <late.h>\n#include HEADER", "late.h"),
    ],
)
def test_a_header_that_now_hides_one_that_no_line_of_the_users_names(project, including, header):
    project.write("late/late.h", "")
    project.write("include/linux/unrelated.h", "")
    project.write("k.cpp", source("N", including + "\n#ifndef N\n#define N 1\n#endif"))
    project.manifest({"k": {"source": "k.cpp"}}, {"cpu": {"toolchain": "host", "include_dirs": ["include", "late"]}})
    project.build()
    project.write("include/unrelated.h", "")
    assert project.build().steps == []
    project.write(f"include/{header}", f"#include_next <{header}>\n#define N 2")
    assert f"include/{header} now exists" in project.run("explain").out
    project.build()
    assert project.value("k") == 2


@pytest.mark.clang
@pytest.mark.parametrize("change", ["the link", "PATH"])
def test_the_compiler_behind_a_launcher(project, change):
    for name in ("first", "second"):
        (project.root / name).mkdir()
    relink(project.root / "first/real-cxx", shutil.which("g++"))
    project.write("cxx", '#!/bin/sh\nexec real-cxx "$@"\n').chmod(0o755)
    project.write("k.cpp", source("__GNUC__"))
    project.manifest({"k": {"source": "k.cpp"}}, {"cpu": {"toolchain": "host", "compiler": "./cxx"}})
    project.env["PATH"] = f"{project.root}/first:{os.environ['PATH']}"
    project.build()
    assert project.build(env={"PATH": project.env["PATH"] + ":/nowhere"}).steps == []
    assert project.build().steps == []
    folder = "first" if change == "the link" else "second"
    relink(project.root / folder / "real-cxx", shutil.which("clang++-19"))
    project.env["PATH"] = f"{project.root}/{folder}:{os.environ['PATH']}"
    project.build()
    assert project.value("k") == 4  # what clang calls itself


@pytest.mark.cuda
def test_the_toolkit_behind_a_launcher(project):
    """Plans alone: the second toolkit has the first one's nvcc, and no more."""
    said = project.execute(["nvcc", "--dryrun", "-E", "-x", "cu", os.devnull]).err
    nvcc = re.search("_HERE_=(.*)", said)[1] + "/nvcc"
    for version in ("12", "13"):
        project.write(f"cuda-{version}/bin/nvcc.profile", "")
        relink(project.root / f"cuda-{version}/bin/nvcc", nvcc)
    project.write("nvcc", f'#!/bin/sh\nexec "{project.root}/cuda/bin/nvcc" "$@"\n').chmod(0o755)
    project.write("k.cu", source(1))
    project.manifest({"k": {"source": "k.cu"}}, {"gpu": {"toolchain": "cuda", "arch": "sm_80", "compiler": "./nvcc"}})
    for version in ("12", "13"):
        relink(project.root / "cuda", f"cuda-{version}")
        project.build("--until", "rename")
        assert f"/cuda-{version}" in (project.generated / ".orchestrate/plans/gpu/steps.json").read_text()


def test_the_environment_behind_a_pyenv_shim(project, tmp_path):
    shim = project.write(
        tmp_path / "shims/python", f'#!/bin/sh\nexec "{tmp_path}/$(cat .python-version)/bin/python" "$@"'
    )
    shim.chmod(0o755)
    for number in (1, 2):
        venv.create(tmp_path / f"env{number}", symlinks=True)
        (next(tmp_path.glob(f"env{number}/lib/*/site-packages")) / "tuned.py").write_text(f"value = {number}")
    project.env["GENERATOR_PYTHON"] = shim
    built(project, "from tuned import value", {".python-version": "env1"})
    project.write(".python-version", "env2")
    project.build()
    assert project.value("gen") == 2


@pytest.mark.parametrize("flag", ["-specs=own.specs", "@outer.rsp"])
def test_a_file_that_a_flag_names(project, flag):
    project.write("outer.rsp", "'@inner flags.rsp'")
    project.write("inner flags.rsp", "-specs=own.specs")
    project.write("k.cpp", source("N"))
    project.manifest({"k": {"source": "k.cpp", "flags": [flag]}}, {"cpu": {"toolchain": "host", "compiler": "g++"}})
    for number in (1, 2):
        project.write("own.specs", f"*cpp:\n+ -DN={number}\n")
        project.build()
        assert project.value("k") == number


def test_a_helper_behind_a_link_is_not_served_from_the_old_bytecode(project):
    for number in (1, 2):
        os.utime(project.write(f"v{number}.py", f"value = {number}"), (1e9, 1e9))
    relink(project.root / "sizes.py", "v1.py")
    time.sleep(1.1)  # bytecode is trusted only if it is a second newer than its source
    project.execute([sys.executable, "-c", "import py_compile; py_compile.compile('sizes.py')"])
    built(project, "from sizes import value")
    relink(project.root / "sizes.py", "v2.py")
    assert_remade(project, 2)


@pytest.mark.shared_memory
def test_a_project_in_shared_memory():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        project = Project(folder)
        built(project, "from sizes import value", {"sizes.py": "value = 1"})
        project.write("sizes.py", "value = 2")
        assert project.build().steps == REMADE  # no program is run, since the folder may forbid that


def test_a_program_that_path_now_gives_from_elsewhere(project):
    for number in (1, 2):
        project.write(f"v{number}/tile-size", f"#!/bin/sh\necho {number}").chmod(0o755)
    paths = [{"PATH": f"{project.root}/v{number}:{os.environ['PATH']}"} for number in (1, 2)]
    body = "import subprocess; value = subprocess.check_output(['tile-size'], text=True)"
    built(project, body, env=paths[0], depends=["gen.py"])
    assert "PATH now gives another tile-size" in project.run("explain", env=paths[1]).out
    assert_remade(project, 2, paths[1])


@pytest.mark.parametrize("linked", [["lib/libown.a"], ["-Llib", "own"]], ids=" ".join)
def test_a_static_library_that_goes_into_a_shared_one(project, linked):
    project.write("k.cpp", source("own()", "int own();"))
    project.manifest({"k": {"source": "k.cpp"}}, {"cpu": {"toolchain": "host", "link_libraries": linked}})
    for number in (1, 2):
        project.write("lib/own.cpp", f"int own() {{ return {number}; }}")
        project.execute(["sh", "-c", "cd lib && g++ -fPIC -c own.cpp && ar rc libown.a own.o"])
        assert orchestrator.load("k", manifest=project.root)() == number
