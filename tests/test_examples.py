"""Each folder of examples/ is built as its first lines say, and run."""

import os
import re
import shutil
import sys
import zipfile

import pytest
from support.ascend import ASCEND_PYTHON, NO_CANN
from support.jit import Installed
from support.needs import REPOSITORY
from support.outer import ORCHESTRATE_PROGRAM, Outer
from support.project import Project

pytestmark = [pytest.mark.cmake, pytest.mark.tilelang, pytest.mark.slow]


def copy_of(name, folder):
    ignored = shutil.ignore_patterns("build", "generated")
    project = Project(shutil.copytree(REPOSITORY / "examples" / name, folder / "an example", ignore=ignored))
    project.env["PATH"] = f"{ORCHESTRATE_PROGRAM.parent}:{os.environ['PATH']}"
    return project


def test_cmake_engine(tmp_path):
    project = copy_of("cmake_engine", tmp_path)
    outer = Outer(project)
    outer.configure()
    outer.build()
    assert outer.output("serve") == ["1 2 3 4 1 2 3 4 "]
    assert project.execute([outer.folder / "serve", 5], status=1).err == (
        "add_bias has no variant for width=5; it has [width=4] [width=8] [width=16]. "
        "Extend kernels.yaml: kernels.add_bias.variants\n"
    )


def test_family_engine(tmp_path):
    project = copy_of("family_engine", tmp_path)
    outer = Outer(project)
    outer.configure()
    outer.build()

    for width, head_dim in [(64, 64), (16, 4)]:
        printed = project.execute([outer.folder / "serve", width, head_dim]).out.split()
        assert list(map(float, printed)) == [(i + 3) / head_dim**0.5 for i in range(2 * width)]
    refusal = project.execute([outer.folder / "serve", 64, 4], status=1).err
    assert refusal == "scale has no variant for this shape; it has w64_d64 w16_d4\n"


@pytest.mark.tilelang_ascend
def test_family_engine_is_generated_for_ascend_without_cann(tmp_path):
    project = copy_of("family_engine", tmp_path)
    project.env.update(NO_CANN, ASCEND_PYTHON=ASCEND_PYTHON)
    assert len(project.build("-t", "npu", "--until", "rename").ran("codegen")) == 4
    folder = project.generated / "npu"
    sources = "".join(path.read_text() for path in folder.glob("kernels/*/*.cpp") if path.name.count(".") == 1)
    assert sources.count("__global__ __aicore__") == 4
    text = '#include "dispatch.h"\n#include "scale.table.inc"\n#include "residual_add.table.inc"\n'
    text += "const void *tables[] = {kScaleTable, kResidualAddTable};"
    project.execute(["g++", "-c", "-Iwrappers", f"-I{folder}/include", project.write("tables.cpp", text)])
    wanted = project.execute(["nm", "--undefined-only", "--just-symbols", "tables.o"]).out.split()
    assert sorted(re.findall(r'extern "C" void (\w+_call)\(', sources)) == wanted
    assert "engine_scale__w16_d4_call" in wanted


def test_makefile(tmp_path):
    project = copy_of("makefile", tmp_path)
    project.execute(["make", "-j2"])
    assert project.execute(["build/app"]).out == "squares; in place: 1 4 9 16\n"
    assert "main.cpp" not in project.execute(["make"]).out
    wrapper = project.root / "print_squares.cpp"
    wrapper.write_text(wrapper.read_text().replace("first++", "first--"))
    project.execute(["make"])
    assert project.execute(["build/app"]).out == "squares; in place: 1 0 1 4\n"


def test_wheel(tmp_path):
    project = copy_of("wheel", tmp_path)
    project.execute([sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-index", "."])
    (wheel,) = project.root.glob("scaled-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "installed")
    program = "import array, scaled; x = array.array('f', [2, 6]); scaled.scale(x, 0.5); print(*x); scaled.scale(x, 3)"
    # -S: with no site-packages, so with neither orchestrator nor tilelang.
    result = project.execute([sys.executable, "-S", "-c", program], cwd=tmp_path / "installed", status=1)
    assert result.out == "1.0 3.0\n"
    assert "ValueError: that factor was not built; extend kernels.yaml: kernels.scale.variants" in result.err


def test_jit_program(tmp_path):
    project, installed = copy_of("jit_program", tmp_path), Installed(tmp_path / "env")
    shutil.copy(REPOSITORY / "kernels.yaml", project.root.parent)  # As in this checkout, a parent has its own manifest.
    with_the_jit = project.run("record", "-o", "shapes", "--", sys.executable, "serve.py").out
    installed.add(project, project.run("wheel", "--name", "my-kernels", "--version", "1.0").out.splitlines()[-1])
    assert installed.run(project, "serve.py").out.split() == ["6.0", "12.0"]
    assert with_the_jit.endswith("12.0\n")
