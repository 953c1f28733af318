"""orchestrator_install, and arguments that differ by configuration, with real CMake."""

import shutil

import pytest
from support.cmake_needs import NEW_CMAKE_AND_LD, OLDEST_CMAKE
from support.outer import AWKWARD_DEFINES, AWKWARD_TEXTS, Outer, printing
from support.project import Project, source
from support.runtime import kernel, tensor

from orchestrator.base.errors import UsageError
from orchestrator.driver.cmake.configurations import for_configuration

pytestmark = [pytest.mark.cmake, pytest.mark.slow]

OLDEST = pytest.param(OLDEST_CMAKE, id="3.20", marks=pytest.mark.oldest_cmake)
BY_CONFIGURATION = 'SET "flags=$<IF:$<CONFIG:Debug>,-DV=1,-DV=2;-O1>"'
EXPORTING = """
    find_package(Orchestrator CONFIG REQUIRED)
    orchestrator_add_library(mine {arguments})
    orchestrator_install(mine EXPORT engine {more})
    add_subdirectory(engine)
    install(EXPORT engine NAMESPACE engine:: FILE engineConfig.cmake DESTINATION lib/cmake/engine)
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "source tree")
    project.write("one.cpp", source("V"))
    project.manifest({"one": {"source": "one.cpp"}})
    project.write("engine/engine.cpp", '#include "kernels.h"\nextern "C" int engine() { return one_call(); }\n')
    project.write(
        "engine/CMakeLists.txt",
        """
        add_library(engine STATIC engine.cpp)
        set_property(TARGET engine PROPERTY DEBUG_POSTFIX d)
        target_link_libraries(engine PRIVATE mine::kernels)
        install(TARGETS engine EXPORT engine)
        """,
    )
    return project


def consumer(tmp_path, cmake, text, link, generator="Ninja"):
    app = Project(tmp_path / "app")
    app.write("main.cpp", text)
    outer = Outer(app, generator, cmake, "app build").lists(f"""
        find_package(engine CONFIG REQUIRED)
        add_executable(app main.cpp)
        target_link_libraries(app PRIVATE {link})
        """)
    outer.configure(f"-DCMAKE_PREFIX_PATH={tmp_path}/moved here")
    return outer


@pytest.mark.parametrize("cmake", ["cmake", OLDEST])
def test_an_export_set_works_once_the_prefix_is_moved_and_the_project_is_gone(project, tmp_path, cmake):
    project.write("include/offset.h", "#define OFFSET 10\n")
    project.write("wrap/wrapper.cpp", '#include "offset.h"\nint wrapped() { return OFFSET; }\n')
    wrapped = {"source": "one.cpp", "wrappers": ["wrap/wrapper.cpp"], "defines": AWKWARD_DEFINES}
    target = {"toolchain": "host", "include_dirs": ["include"], "link_libraries": ["m"]}
    project.manifest({"one": wrapped}, {"cpu": target})
    outer = Outer(project, "Unix Makefiles", cmake)
    outer.lists(EXPORTING.format(arguments=BY_CONFIGURATION if cmake == "cmake" else "SET flags=-DV=1", more=""))
    outer.configure("-DCMAKE_BUILD_TYPE=Debug")
    install = [cmake, "--install", outer.folder, "--prefix", "/opt/engine"]
    outer.build()
    project.execute(install, env={"DESTDIR": tmp_path / "staged"})
    assert "/opt/engine/include/kernels.h" in (outer.folder / "install_manifest.txt").read_text().split("\n")
    project.write("one.cpp", "#error")
    outer.build(status=2)
    assert "its last build failed" in project.execute(install, env={"DESTDIR": tmp_path / "staged"}, status=1).err

    (tmp_path / "staged/opt/engine").rename(tmp_path / "moved here")
    shutil.rmtree(outer.folder)
    shutil.rmtree(project.root)
    before = 'extern "C" int engine();\nint wrapped();'
    text = printing("engine()", "wrapped()", "KERNELS_ONE_ENTRY()", texts=AWKWARD_DEFINES, before=before)
    app = consumer(tmp_path, cmake, text, "engine::engine engine::mine::wrappers")
    assert app.rebuilt_output() == ["1", "10", "1", *AWKWARD_TEXTS]


@pytest.mark.parametrize("cmake", ["cmake", OLDEST])
def test_each_configuration_has_its_own_kernels_also_in_one_prefix(project, tmp_path, cmake):
    project.write("main.cpp", printing("one_call()"))
    project.write("objects.cpp", 'extern "C" int one_call();\nint main() { return one_call(); }\n')
    programs = """
    add_executable(app main.cpp)
    target_link_libraries(app PRIVATE mine::kernels)
    add_executable(objects objects.cpp ${one_KERNEL_OBJ})
    add_dependencies(objects ${one_OBJ_TARGET})
    """
    outer = Outer(project, "Ninja Multi-Config", cmake)
    outer.lists(EXPORTING.format(arguments=BY_CONFIGURATION, more='DESTINATION "my kernels"') + programs)
    outer.configure("-DCMAKE_CONFIGURATION_TYPES=Debug;Release")
    for configuration, value in [("Debug", 1), ("Release", 2)]:
        outer.build("--config", configuration)
        assert outer.output(f"{configuration}/app") == [str(value)]
        project.execute([outer.folder / configuration / "objects"], status=value)
        project.execute([cmake, "--install", outer.folder, "--config", configuration, "--prefix", tmp_path / "prefix"])
    assert not outer.build("--config", "Debug").steps

    (tmp_path / "prefix").rename(tmp_path / "moved here")
    text = 'extern "C" int engine();\nint main() { return engine(); }\n'
    app = consumer(tmp_path, cmake, text, "engine::engine", "Ninja Multi-Config")
    for configuration, value in [("Debug", 1), ("Release", 2)]:
        app.build("--config", configuration)
        project.execute([app.folder / configuration / "app"], status=value)


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        ("orchestrator_install(other)", "there is no library 'other'"),
        ("orchestrator_add_library(b)\norchestrator_install(a)\norchestrator_install(b)", "both be installed"),
    ],
)
def test_a_wrong_call_says_how_to_mend_it(project, calls, message):
    outer = Outer(project).lists(f"find_package(Orchestrator CONFIG)\norchestrator_add_library(a)\n{calls}\n", "NONE")
    assert message in outer.configure(status=1).err


def test_expressions_mean_what_they_do_to_cmake(project):
    expressions = [
        "-D$<UPPER_CASE:$<CONFIG>> $<$<CONFIG:release,DEBUG>:-Wl,a:b>$<$<CONFIG:Release>:-O3> >",
        "$<IF:$<AND:$<NOT:$<CONFIG:Release>>,$<OR:0,$<BOOL:x-NOTFOUND>,$<BOOL:yes>>>,a$<COMMA>b$<ANGLE-R>,c>",
        "$<STREQUAL:$<LOWER_CASE:$<CONFIG>>,debug>$<BOOL:Off>$<BOOL:>$<CONFIG:>",
    ]
    lines = "\n".join(expressions)
    outer = Outer(project).lists(f'file(GENERATE OUTPUT values CONTENT "{lines}")', "NONE")
    outer.configure("-DCMAKE_BUILD_TYPE=Debug")
    assert [for_configuration(each, "Debug") for each in expressions] == (outer.folder / "values").read_text().split(
        "\n"
    )
    assert for_configuration("-DTEXT=$<1:z>", "Debug") == "-DTEXT=$<1:z>"
    for wrong, message in [("$<$<CONFIG:Debug>:-g", "is not closed"), ("$<CONFIG>$<TARGET_FILE:a>", "TARGET_FILE")]:
        with pytest.raises(UsageError, match=message):
            for_configuration(wrong, "Debug")


@pytest.mark.parametrize("cmake", ["cmake", OLDEST])
def test_a_runtime_that_only_lowering_asks_for_is_linked_in_the_build_and_from_the_prefix(project, tmp_path, cmake):
    openmp = {"before": "#include <omp.h>", "flags": ["-fopenmp"]}
    project.write("one.cpp", kernel("float *x = 0", "return omp_get_num_threads()", tensor(1), **openmp))
    project.write("engine/engine.cpp", '#include "kernels.h"\nextern "C" int engine() { return one_call(0); }\n')
    program = printing("engine()", before='extern "C" int engine();', header="stdio.h")
    project.write("main.cpp", program)
    app = "    add_executable(app main.cpp)\n    target_link_libraries(app PRIVATE engine)\n"
    outer = Outer(project, cmake=cmake).lists(EXPORTING.format(arguments="", more="") + app)
    outer.configure()
    assert outer.rebuilt_output() == ["1"]
    prefix = tmp_path / "moved here"
    project.execute([cmake, "--install", outer.folder, "--prefix", prefix])
    shutil.rmtree(outer.folder)
    assert consumer(tmp_path, cmake, program, "engine::engine").rebuilt_output() == ["1"]
    for path in ("pkgconfig/kernels.pc", "cmake/kernels/kernelsConfig.cmake"):
        assert "-fopenmp" in (prefix / "lib" / path).read_text()


@pytest.mark.new_cmake
def test_a_linker_that_lists_its_inputs_does_not_relink_for_ever_under_a_space(project, tmp_path):
    project.run("install", "--set", "cpu.flags=-DV=1", "--prefix", tmp_path / "a prefix")
    project.write("main.cpp", printing("one_call()"))
    project.env["COMPILER_PATH"] = NEW_CMAKE_AND_LD
    outer = Outer(project, cmake=NEW_CMAKE_AND_LD / "cmake").lists("""
        find_package(kernels CONFIG REQUIRED)
        add_executable(app main.cpp)
        target_link_libraries(app PRIVATE kernels::kernels)
        """)
    outer.configure(f"-DCMAKE_PREFIX_PATH={tmp_path}/a prefix")
    assert outer.rebuilt_output() == ["1"] and not outer.work_of_a_build()
    outer.configure("-DCMAKE_LINK_DEPENDS_USE_LINKER=ON")
    outer.build()
    assert outer.work_of_a_build() == ["Linking CXX executable app"]
