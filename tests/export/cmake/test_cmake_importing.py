"""A finished build and an installed prefix, as CMake and pkg-config find them."""

import ctypes
import json
import shlex
import shutil

import pytest
from support.ascend import StandInCann
from support.cmake_needs import OLDEST_CMAKE
from support.outer import AWKWARD_DEFINES, AWKWARD_TEXTS, Outer, printing
from support.project import Project, script, source

pytestmark = [pytest.mark.cxx, pytest.mark.xdist_group("importing")]

EXPECTED = ["41", "8", "1041", *AWKWARD_TEXTS]
PROGRAM = printing(
    "DEMO_ONE_ENTRY()", "DEMO_MANY_FIND(8)()", "wrapped()", texts=AWKWARD_DEFINES, before='#include "wrapper.h"',
    header="demo.h",
)  # fmt: skip


def built_project(root):
    project = Project(root)
    project.write("helper.cpp", "int helper() { return 40; }\n")
    project.execute(["sh", "-c", "g++ -fPIC -c helper.cpp && mkdir vendor && ar qc vendor/libhelper.a helper.o"])
    project.write("one.cpp", source("helper() + 1", "int helper();"))
    project.write("gen.py", script())
    project.write("public/hundreds.h", "#define HUNDREDS 900\n")
    project.write("common/rest.h", "#define REST 100\n")
    project.write("ops/wrapper.h", '#include "../common/rest.h"\n#include <hundreds.h>\nint wrapped();\n')
    body = "int wrapped() { return DEMO_ONE_ENTRY() + HUNDREDS + REST; }\n"
    project.write("ops/wrapper.cpp", f'#include "wrapper.h"\n#include "demo.h"\n{body}')
    one = {"source": "one.cpp", "defines": AWKWARD_DEFINES, "wrappers": ["ops/wrapper.cpp"], "cmake_name": "tl_one"}
    target = {"toolchain": "host", "include_dirs": ["public"], "link_libraries": ["vendor/libhelper.a"]}
    project.manifest(
        {"one": one, "many": {"script": "gen.py", "variants": {"n": [7, 8]}}}, {"cpu": target}, library="demo"
    )
    project.build()
    return project


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return built_project(tmp_path_factory.mktemp("finished") / "kernel sources").generated / "cpu"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after it was installed, and with the project and its build folder gone."""
    folder = tmp_path_factory.mktemp("installed")
    project = built_project(folder / "kernel sources")
    project.run("install", "--prefix", folder / "first")
    shutil.rmtree(project.root)
    return (folder / "first").rename(folder / "moved prefix")


@pytest.mark.cmake
@pytest.mark.parametrize(
    ("package", "generator", "cmake"),
    [
        ("finished", "Ninja", "cmake"),
        ("prefix", "Unix Makefiles", "cmake"),
        pytest.param("finished", "Unix Makefiles", OLDEST_CMAKE, marks=pytest.mark.oldest_cmake, id="finished 3.20"),
        pytest.param("prefix", "Ninja", OLDEST_CMAKE, marks=pytest.mark.oldest_cmake, id="prefix 3.20"),
    ],
)
def test_find_package(request, tmp_path, package, generator, cmake):
    consumer = Project(tmp_path / "source tree")
    consumer.write("main.cpp", PROGRAM)
    consumer.write(
        "old.cpp", printing("ENTRY()", before='extern "C" int ENTRY();\nint helper() { return 1; }', header="stddef.h")
    )
    outer = Outer(consumer, generator, cmake).lists("""
        find_package(demo CONFIG REQUIRED)
        find_package(demo CONFIG REQUIRED)
        add_executable(app main.cpp)
        target_link_libraries(app PRIVATE demo::wrappers)

        list(LENGTH TILELANG_KERNEL_OBJECTS count)
        file(WRITE ${CMAKE_BINARY_DIR}/count ${count})
        add_executable(demo old.cpp ${tl_one_KERNEL_OBJ} ${many_KERNEL_OBJ})
        add_dependencies(demo ${tl_one_OBJ_TARGET} ${TILELANG_KERNEL_DEP_TARGETS})
        target_compile_definitions(demo PRIVATE ENTRY=${tl_one_ENTRY_SYMBOL})
        """)
    outer.configure(f"-DCMAKE_PREFIX_PATH={request.getfixturevalue(package)}")
    assert outer.rebuilt_output() == EXPECTED
    assert outer.output("demo") == ["2"]
    assert (outer.folder / "count").read_text() == "3"
    assert outer.work_of_a_build() == []


@pytest.mark.cmake
def test_a_c_project_gets_the_cxx_runtime_and_sees_a_later_build(project):
    project.write("one.cpp", source("*new int(1)", "#include <iostream>"))
    project.write("main.c", printing("one_call()", "VALUE"))
    project.manifest({"one": {"source": "one.cpp", "defines": {"VALUE": 5}}})
    project.build()
    outer = Outer(project).lists(
        "find_package(kernels CONFIG)\nadd_executable(app main.c)\ntarget_link_libraries(app kernels::kernels)",
        "C",
    )
    outer.configure(f"-Dkernels_DIR={project.generated}/cpu")
    assert outer.rebuilt_output() == ["1", "5"]
    project.manifest({"one": {"source": "one.cpp", "defines": {"VALUE": "2 * 3"}}})
    project.build()
    assert outer.rebuilt_output() == ["1", "6"]
    project.archive().unlink()
    assert "build or install it again" in " ".join(outer.configure(status=1).err.split())


def test_the_lists_keep_definitions_intact(finished):
    project = Project(finished.parent.parent)
    assert project.execute([project.link(PROGRAM, flags=["-Iops"])]).out.splitlines() == EXPECTED


@pytest.mark.pkg_config
def test_pkg_config(project, prefix):
    def ask(*options):
        env = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
        return shlex.split(project.execute(["pkg-config", *options, "demo"], env=env).out)

    main = project.write("main.cpp", PROGRAM)
    project.execute(["g++", main, *ask("--variable=wrappers"), *ask("--cflags", "--libs"), "-o", "app"])
    assert project.execute(["./app"]).out.splitlines() == EXPECTED


def test_a_prefix_names_nothing_outside_itself(prefix):
    share = prefix / "share/demo"
    registry = json.loads((share / "registry.json").read_text())
    files = [path for k in registry["kernels"].values() for v in k["variants"] for path in v["files"].values()]
    for path in [registry["archive"], registry["header"], *files]:
        assert (share / path).is_file() and prefix in (share / path).resolve().parents
    assert not [p for p in prefix.rglob("*") if p.is_file() and bytes(prefix.parent) in p.read_bytes()]
    assert ctypes.CDLL(str(prefix / "lib/libdemo.so")).one_call() == 41


def test_installing_again_changes_only_what_changed(project):
    prefix = project.root / "prefix"
    theirs = project.write("prefix/include/theirs.h", "")
    project.write("one.cpp", source(1))
    project.write("old.cpp", "")
    target = {"cpu": {"toolchain": "host", "include_dirs": ["."]}}
    project.manifest({"one": {"source": "one.cpp", "wrappers": ["old.cpp"]}}, target)
    project.run("install", "--prefix", "prefix")

    def stamps():
        return {str(path.relative_to(prefix)): path.stat().st_mtime_ns for path in prefix.rglob("*.*")}

    before = stamps()
    assert project.run("install", "--prefix", "prefix").steps == []
    assert stamps() == before
    project.manifest({"one": {"source": "one.cpp"}}, target)
    project.run("install", "--prefix", "prefix")
    assert set(before) - set(stamps()) == {"share/kernels/wrappers/old.cpp"}
    assert theirs.exists()


def test_a_prefix_holds_one_target_and_never_a_failed_build(project):
    project.write("one.cpp", source("broken"))
    project.manifest({"one": {"source": "one.cpp"}}, {"a": {"toolchain": "host"}, "b": {"toolchain": "host"}})
    assert "choose one with -t: a, b" in project.run("install", "--prefix", "prefix", status=2).err
    assert "is a file" in project.run("install", "-t", "a", "--prefix", "one.cpp", status=2).err
    project.run("install", "-t", "a", "--prefix", "prefix", status=1)
    assert not (project.root / "prefix").exists()
    project.write("one.cpp", source(1))
    project.run("install", "-t", "a", "--prefix", "prefix")
    assert "holds the target a" in project.run("install", "-t", "b", "--prefix", "prefix", status=2).err


@pytest.mark.cmake
@pytest.mark.lld
def test_device_only_kernels_arrive_by_their_table(project, tmp_path):
    project.env.update(StandInCann(tmp_path / "cann").env)
    project.write("k.cpp", 'extern "C" long kernel_entry(long *args) { return args[0]; }\n')
    kernels = {"k": {"source": "k.cpp", "func_id": 7, "core": "aiv"}}
    project.manifest(kernels, {"npu": {"toolchain": "aicore", "arch": "a3"}})
    project.run("install", "--prefix", "prefix")
    share = project.root / "prefix/share/kernels"
    registry = json.loads((share / "registry.json").read_text())
    binary = registry["device_kernels"][0]["binary"]
    assert binary == registry["kernels"]["k"]["variants"][0]["files"]["binary"]
    assert project.exported("definitions", "npu") == []

    project.write("main.cpp", printing("kernels_device_kernel_find(7)->size"))
    outer = Outer(project).driving()
    outer.configure()
    built = outer.rebuilt_output(env={"ASCEND_HOME_PATH": None, "PTO_ISA_ROOT": None})
    assert built == [str((share / binary).stat().st_size)]


@pytest.mark.pkg_config
def test_a_shared_library_of_the_project_comes_along(project, tmp_path):
    project.write("vendor/helper.cpp", "int helper() { return 6; }\n")
    project.execute(["g++", "-shared", "-fPIC", "vendor/helper.cpp", "-o", "vendor/libhelper.so"])
    project.write("one.cpp", source("helper()", "int helper();"))
    links = ["-Lvendor", "helper", "-Xlinker", "-rpath", "-Xlinker", f"{project.root}/vendor"]
    project.manifest({"one": {"source": "one.cpp"}}, {"cpu": {"toolchain": "host", "link_libraries": links}})
    project.run("install", "--prefix", tmp_path / "prefix")
    shutil.rmtree(project.root / "vendor")
    project.write("main.c", printing("one_call()"))
    env = {"PKG_CONFIG_PATH": tmp_path / "prefix/lib/pkgconfig"}
    project.execute(["sh", "-c", "gcc main.c $(pkg-config --cflags --libs kernels)"], env=env)
    assert project.execute(["./a.out"]).out == "6\n"
