"""orchestrator_add_library, with real CMake."""

import os
import re
import shutil

import pytest
from support.cmake_needs import OLDEST_CMAKE
from support.needs import REPOSITORY
from support.outer import AWKWARD_DEFINES, AWKWARD_TEXTS, GENERATORS, Outer, printing
from support.project import Project, script, source

pytestmark = [pytest.mark.cmake, pytest.mark.slow]

EVERY_CMAKE = [
    *(pytest.param(generator, "cmake", id=generator) for generator in GENERATORS),
    *(pytest.param(each, OLDEST_CMAKE, id=f"{each} 3.20", marks=pytest.mark.oldest_cmake) for each in GENERATORS),
]


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "source tree")
    project.write("one.cpp", source(1))
    project.write("main.cpp", printing("KERNELS_ONE_ENTRY()"))
    project.manifest({"one": {"source": "one.cpp"}})
    return project


@pytest.mark.parametrize(("generator", "cmake"), EVERY_CMAKE[::3])
def test_a_bare_build_follows_every_edit(project, generator, cmake):
    project.write("sizes.py", "SIZE = 10\n")
    project.write("gen.py", script("import sizes\nvalue += sizes.SIZE"))
    project.write("more/first.yaml", "kernels: {}\n")
    optional = "#ifndef KERNELS_ONE_ENTRY\n#define KERNELS_ONE_ENTRY() 0\n#endif\n"
    before = f"{optional}#ifndef EXTRA\n#define EXTRA 0\n#endif\nint wrapped() __attribute__((weak));"
    values = ["KERNELS_GEN_ENTRY()", "KERNELS_ONE_ENTRY()", "EXTRA", "wrapped ? wrapped() : 0"]
    project.write("main.cpp", printing(*values, before=before))

    def manifest(**keys):
        project.manifest({"gen": {"script": "gen.py", **keys}}, include=["more/*.yaml"])

    manifest()
    outer = Outer(project, generator, cmake).driving("MANIFEST kernels.yaml TARGET cpu", link="wrappers")
    outer.configure()
    assert not list(outer.folder.glob("mine_generated/cpu/kernels/*")), "configuring ran a step"
    assert outer.rebuilt_output() == ["10", "0", "0", "0"]
    assert outer.work_of_a_build() == []

    project.write("sizes.py", "SIZE = 20\n")
    assert outer.rebuilt_output() == ["20", "0", "0", "0"]
    project.write("gen.py", script("import sizes\nvalue += sizes.SIZE  # a comment"))
    assert outer.work_of_a_build() == ["codegen gen"]

    project.write("w.cpp", '#include "kernels.h"\nint wrapped() { return KERNELS_GEN_ENTRY() + EXTRA; }\n')
    manifest(codegen_args=["--n", 1], defines={"EXTRA": 5}, wrappers=["w.cpp"])
    assert outer.rebuilt_output() == ["21", "0", "5", "26"]
    added = project.write("more/second.yaml", "kernels: {one: {source: ../one.cpp}}\n")
    assert outer.rebuilt_output() == ["21", "1", "5", "26"]

    added.unlink()
    (project.root / "w.cpp").unlink()
    manifest()
    assert outer.rebuilt_output() == ["20", "0", "0", "0"]
    assert outer.work_of_a_build() == []
    assert not project.generated.exists()


@pytest.mark.parametrize(("generator", "cmake"), EVERY_CMAKE[1:3])
def test_one_build_recompiles_what_includes_the_header(project, generator, cmake):
    project.write("main.cpp", printing("sizeof one_call()"))
    outer = Outer(project, generator, cmake).driving()
    outer.configure()
    assert outer.rebuilt_output() == ["4"]
    project.write("one.cpp", 'extern "C" double call() { return 1; }\n')
    assert outer.rebuilt_output() == ["8"]
    outer.build("--target", "clean")
    assert outer.rebuilt_output() == ["8"]


@pytest.mark.parametrize("generator", GENERATORS)
def test_two_libraries_with_wrappers_in_a_shared_library(project, generator):
    project.write("wrappers/text.h", "void print_texts();\n")
    prints = "".join(f"puts({name});" for name in AWKWARD_DEFINES)
    project.write("wrappers/text.cpp", f"#include <stdio.h>\nvoid print_texts() {{ {prints} }}\n")
    project.manifest({"one": {"source": "one.cpp", "defines": AWKWARD_DEFINES, "wrappers": ["wrappers/text.cpp"]}})
    other = Project(project.root / "other")
    other.write("include dir/offset.h", "#define OFFSET 30\n")
    other.write("one.cpp", source("OFFSET + SET + helper()", '#include "offset.h"\nint helper();'))
    other.write("helper.cpp", "int helper() { return 100; }\n")
    (other.root / "lib dir").mkdir()
    other.execute(["g++", "-shared", "-fPIC", "helper.cpp", "-o", "lib dir/libhelper.so"])
    links = ["-L", "lib dir", "helper", f"-Wl,-rpath,{other.root}/lib dir"]
    target = {"toolchain": "host", "include_dirs": ["include dir", "not there"], "link_libraries": links}
    other.manifest({"one": {"source": "one.cpp", "defines": {"THEIRS": "(1 + 1)"}}}, {"x": target}, library="other")
    other.write("CMakeLists.txt", 'orchestrator_add_library(theirs SET symbol_prefix=b_ "flags=-DSET=4 -DUNUSED=;")')
    includes = "".join(f'#include "{name}.h"\n' for name in ["kernels", "other", "offset", "text"])
    project.write("ops.cpp", includes + "int sum() { print_texts(); return one_call() + b_one_call() + THEIRS; }\n")
    project.write("main.cpp", printing("sum()", before="int sum();", header="stddef.h"))
    outer = Outer(project, generator).lists("""
        find_package(Orchestrator CONFIG REQUIRED)
        orchestrator_add_library(mine)
        add_subdirectory(other)
        add_library(mine SHARED ops.cpp)
        target_link_libraries(mine PRIVATE mine::wrappers theirs::kernels)
        add_executable(app main.cpp)
        target_link_libraries(app PRIVATE mine)
        """)
    outer.configure()
    outer.build("-j2")
    assert outer.output() == [*AWKWARD_TEXTS, "137"]
    assert outer.work_of_a_build() == []


@pytest.mark.parametrize("generator", GENERATORS)
def test_hand_written_xllm_cmake_keeps_working(project, generator):
    project.write("gen.py", script())
    rope = {"source": "one.cpp", "kernel_name": "rope_in_place", "cmake_name": "tilelang_rope"}
    family = {"script": "gen.py", "variants": {"n": [7, 8]}}
    project.manifest({"rope": rope, "family": family}, library="tilelang_kernels")
    declarations = 'extern "C" int ENTRY(), (*family_find(long))();\n'
    project.write("wrapper.cpp", declarations + "int sum() { return ENTRY() + family_find(8)(); }\n")
    project.write("main.cpp", printing("sum()", before="int sum();", header="stddef.h"))
    outer = Outer(project, generator).lists("""
        find_package(Orchestrator CONFIG REQUIRED)
        set(TILELANG_KERNEL_DEP_TARGETS not_moved_yet)
        add_custom_target(not_moved_yet ${CMAKE_COMMAND} -E touch ran)
        orchestrator_add_library(tilelang_kernels EXCLUDE_FROM_ALL)

        add_library(tilelang_kernels wrapper.cpp ${TILELANG_KERNEL_OBJECTS})
        add_dependencies(tilelang_kernels ${TILELANG_KERNEL_DEP_TARGETS})
        target_compile_definitions(tilelang_kernels PRIVATE ENTRY=${tilelang_rope_ENTRY_SYMBOL})
        add_executable(app main.cpp)
        target_link_libraries(app tilelang_kernels)

        add_library(one_by_one SHARED wrapper.cpp "${tilelang_rope_KERNEL_OBJ}" "${family_KERNEL_OBJ}")
        add_dependencies(one_by_one ${tilelang_rope_OBJ_TARGET} ${family_OBJ_TARGET})
        target_compile_definitions(one_by_one PRIVATE ENTRY=${tilelang_rope_ENTRY_SYMBOL})
        add_executable(second main.cpp)
        target_link_libraries(second one_by_one)
        """)
    outer.configure()
    assert outer.rebuilt_output() == outer.output("second") == ["9"]
    assert (outer.folder / "ran").exists()
    project.write("one.cpp", source(2))
    assert outer.rebuilt_output() == outer.output("second") == ["10"]
    assert outer.work_of_a_build() == []


def test_the_migration_guide_builds(project):
    after = (REPOSITORY / "docs/migration.md").read_text().partition("## After")[2].partition("\n## ")[0]
    manifest, lists = re.findall(r"```\w+\n(.*?)```", after, re.DOTALL)
    project.write("kernels.yaml", manifest.replace("toolchain: ascendc, arch: a3", "toolchain: host"))
    project.write("kernels/rope.py", script("value = rest[1]"))
    wrapper = "int rope() { return XLLM_TL_ROPE_ENTRY() - XLLM_TL_ROPE_ROPE_DIM; }"
    project.write("rope_wrapper.cpp", f'#include "tilelang_kernels.h"\n{wrapper}\n')
    project.write("main.cpp", printing("rope()", before="int rope();", header="stddef.h"))
    outer = Outer(project).lists(lists + "add_executable(app main.cpp)\ntarget_link_libraries(app ops)\n")
    outer.configure()
    assert outer.rebuilt_output() == ["512"]


def test_cmake_watches_all_that_the_manifest_is_made_from_and_no_more(project):
    project.write("parts/a/kernels.yaml", "kernels: {}")
    project.write("sizes.json", '[{"n": 1}]')
    project.write("data/first.txt", "")
    family = {"source": "one.cpp", "variants_from": "sizes.json", "depends": ["data"], "flags": ["-DN={n}"]}
    project.manifest({"one": family}, include=["parts/**/kernels.yaml"])
    outer = Outer(project).lists("""
        find_package(Orchestrator CONFIG REQUIRED)
        orchestrator_add_library(mine)
        file(WRITE ${CMAKE_BINARY_DIR}/objects "${TILELANG_KERNEL_OBJECTS}")
        """)
    outer.configure()
    project.write("data/second.txt", "")
    assert "Configuring done" not in outer.work_of_a_build()
    project.write("sizes.json", '[{"n": 2}]')
    outer.build()
    assert "one_n2.o" in (outer.folder / "objects").read_text()
    project.write("parts/b/c/kernels.yaml", "kernels: {deep: {source: ../../../one.cpp}}")
    outer.build()
    assert "deep.o" in (outer.folder / "objects").read_text()


@pytest.mark.aarch64
@pytest.mark.parametrize(
    "compiler",
    [
        f"set(CMAKE_CXX_COMPILER {shutil.which('aarch64-linux-gnu-g++')})",
        pytest.param(
            f"set(CMAKE_CXX_COMPILER {shutil.which('clang++-19')})\nset(CMAKE_CXX_COMPILER_TARGET aarch64-linux-gnu)",
            marks=pytest.mark.clang,
        ),
    ],
    ids=["gcc", "clang"],
)
def test_a_cross_build_and_a_native_one_do_not_meet(project, compiler):
    project.write("one.cpp", source("N + ARM", "#ifdef __aarch64__\n#define ARM 64\n#else\n#define ARM 0\n#endif"))
    project.manifest({"one": {"source": "one.cpp", "variants": {"n": [1, 2]}, "flags": ["-DN={n}"]}})
    project.write("main.cpp", printing("one_find(2)()"))
    toolchain = project.write(
        "aarch64.cmake",
        f"set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR aarch64)\n{compiler}\n"
        "set(CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu)\n"
        + "".join(f"set(CMAKE_FIND_ROOT_PATH_MODE_{kind} ONLY)\n" for kind in ["PROGRAM", "PACKAGE", "LIBRARY"]),
    )
    cross, native = Outer(project, folder="cross tree").driving(), Outer(project)
    cross.configure(f"-DCMAKE_TOOLCHAIN_FILE={toolchain}")
    native.configure()
    cross.build()
    assert native.rebuilt_output() == ["2"]
    assert cross.work_of_a_build() == []
    assert cross.output(launcher=["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]) == ["66"]


def test_cmake_hands_over_its_compiler_and_sysroot_unless_the_manifest_names_one(project):
    log = project.root / "calls"
    compiler = project.write("my bin/cxx", f'#!/bin/sh\necho "$@" >> "{log}"\nexec g++ "$@"\n')
    compiler.chmod(0o755)
    (project.root / "sys root").symlink_to("/")
    outer = Outer(project).driving()
    outer.configure(f"-DCMAKE_CXX_COMPILER={compiler}", f"-DCMAKE_SYSROOT={project.root}/sys root")

    def kernel_compiles():
        log.write_text("")
        assert "compile one" in outer.build(env={"CXX": "no-such-compiler"}).steps
        return [line for line in log.read_text().splitlines() if "-fno-gnu-unique" in line]

    assert all(f"--sysroot={project.root}/sys root" in line for line in kernel_compiles() or [""])
    project.manifest({"one": {"source": "one.cpp"}}, {"cpu": {"toolchain": "host", "compiler": "g++"}})
    assert kernel_compiles() == []


def test_the_build_sees_the_variables_that_configuring_saw(project):
    project.write("sdk/gen.py", script("value = int(os.environ['TILE'])"))
    target = {"toolchain": "host", "env": {"TILE": "${TILE:-1}", "KEY": "${SECRET:-}"}}
    project.manifest({"one": {"script": "${SDK}/gen.py"}}, {"cpu": target})
    outer = Outer(project).driving()
    outer.configure(env={"SDK": project.root / "sdk", "SECRET": "hunter2"})
    assert outer.rebuilt_output() == ["1"]
    assert outer.rebuilt_output(env={"SDK": "/nowhere", "TILE": 2}) == ["2"]
    (project.root / "CMakeLists.txt").touch()
    assert "Configuring done" in outer.work_of_a_build()
    assert not [path for path in outer.folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]

    project.write("newer sdk/gen.py", script("value = 3"))
    outer.configure(env={"SDK": project.root / "newer sdk"})
    assert outer.rebuilt_output() == ["3"]
    (outer.folder / "CMakeCache.txt").unlink()
    assert "the variable SDK is not set" in outer.configure(status=1).err


@pytest.mark.cuda
def test_a_cuda_library_links_without_cuda_in_cmake_or_on_the_path_of_the_build(project):
    kernel = '__global__ void k() {}\nextern "C" int call(int launch) { if (launch) k<<<1, 1>>>(); return 9; }\n'
    project.write("one.cu", kernel)
    project.write("main.cpp", printing("one_call(0)"))
    project.manifest({"one": {"source": "one.cu"}}, {"gpu": {"toolchain": "cuda", "arch": "sm_80"}})
    outer = Outer(project).driving()
    outer.configure()
    assert outer.rebuilt_output(env={"PATH": os.path.dirname(shutil.which("cmake")), "CUDA_HOME": "/none"}) == ["9"]


def test_a_change_that_cmake_cannot_see_is_never_built_stale(project):
    project.write("main.cpp", printing("VALUE"))
    project.manifest({"one": {"source": "one.cpp", "defines": {"VALUE": 1}}})
    outer = Outer(project).driving()
    outer.configure()
    outer.build()
    os.utime(project.manifest({"one": {"source": "one.cpp", "defines": {"VALUE": 2}}}), (1e9, 1e9))
    assert "build again" in outer.build(status=1).err
    assert outer.rebuilt_output() == ["2"]


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_failure_stops_the_outer_build_until_it_is_mended(project, generator):
    outer = Outer(project, generator).driving()
    outer.configure()
    project.manifest({"one": {"sorce": "one.cpp"}})
    broken = outer.build(status=None)
    assert broken.status and re.search(r"kernels.yaml:\d+:5: error: unknown key 'sorce'", broken.err), broken.err
    project.manifest({"one": {"source": "one.cpp"}})
    project.write("one.cpp", source("undeclared"))
    broken = outer.build(status=None)
    assert broken.status and "undeclared" in broken.err
    project.write("one.cpp", source(4))
    assert outer.rebuilt_output() == ["4"]


def test_several_configurations_share_one_library(project):
    outer = Outer(project, "Ninja Multi-Config").driving("BUILD_ARGS --verbose")
    outer.configure()
    assert "-fPIC" in outer.build("--config", "Debug").out
    assert outer.build("--config", "Release").steps == []
    assert outer.output("Debug/app") == outer.output("Release/app") == ["1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mine", "the manifest has several targets; choose one with TARGET: cpu, gone"),
        ("mine TARGET cpo", "did you mean 'cpu'?"),
        ("mine TARGET", "TARGET needs a value"),
        ("mine TARGETS cpu", "unknown argument 'TARGETS;cpu'"),
        ("MANIFEST kernels.yaml", "'MANIFEST' cannot name a library"),
        ("mine MANIFEST nothing.yaml", "MANIFEST starts at the folder of its CMakeLists.txt"),
        ("mine TARGET cpu SET clang++", "write KEY=VALUE"),
        ("mine TARGET gone", "cannot build the target gone"),
        ("mine TARGET cpu)\norchestrator_add_library(mine TARGET cpu", "already has a library 'mine'"),
    ],
)
def test_a_wrong_call_is_explained(project, arguments, message):
    targets = {"cpu": {"toolchain": "host"}, "gone": {"toolchain": "host", "compiler": "no-such-compiler"}}
    project.manifest({"one": {"source": "one.cpp"}}, targets)
    outer = Outer(project).lists(f"find_package(Orchestrator CONFIG)\norchestrator_add_library({arguments})", "NONE")
    error = outer.configure(status=1).err
    assert message in " ".join(error.split()) and "Traceback" not in error
