"""TileLang writes a `T.device_assert` differently in each folder, and not at all where it finds no CUDA toolkit."""

import shutil
import zipfile

import pytest
from support.jit import NEWEST, NO_COMPILER, OF_ENGINES, OLDEST, Installed
from support.project import Project

pytestmark = [pytest.mark.tilelang, pytest.mark.cuda, pytest.mark.slow]
NO_TOOLKIT = {"CUDA_HOME": "", "CUDA_PATH": ""}
LIBRARY = """
import tilelang.language as T

@T.macro
def check(value, least):
    T.device_assert(value > least, "too small")

def checking(least):
    @T.prim_func
    def main(x: T.Tensor((8,), "int32")):
        with T.Kernel(1, threads=8):
            check(x[0], least if isinstance(least, int) else least())
            x[1] = 1
    return main
"""
# No row can hold the second argument, so that function is saved.
PROGRAM = """
import tilelang, library
for least in 1, lambda: 2:
    kernel = tilelang.compile(library.checking(least), target={"kind": "cuda", "arch": "sm_80"})
    print(type(kernel).__name__, "at library.py:5 in check" in kernel.get_kernel_source())
"""
SEES_A_GPU = "import torch\ntorch.cuda.is_available, torch.cuda.device_count = lambda: True, lambda: 1\n"


@pytest.mark.parametrize("python", [OF_ENGINES, NEWEST])
def test_a_wheel_serves_them_in_another_folder_and_with_no_toolkit(project, python, tmp_path_factory):
    project.write("library.py", LIBRARY.lstrip())
    project.write("program.py", PROGRAM)
    project.env["TILELANG_DISABLE_CACHE"], project.python = "1", python
    assert "1 kept as rows, 1 saved whole" in project.run("record", "-o", "shapes", "--", python, "program.py").err
    wheel = project.root / project.run("wheel", "--name", "built").out.splitlines()[-1]
    with zipfile.ZipFile(wheel) as packed:
        shipped = [*map(packed.read, packed.namelist()), *(e.read_bytes() for e in project.root.glob("shapes/*/*"))]
    assert not any(project.root.parent.name.encode() in each for each in shipped)

    elsewhere = Project(tmp_path_factory.mktemp("moved") / 'an "odd" folder, é')
    elsewhere.write("library.py", LIBRARY.lstrip())
    installed = Installed(elsewhere.root.parent / "env", python)
    installed.add(elsewhere, wheel)
    served = installed.run(elsewhere, "-c", SEES_A_GPU + PROGRAM, env=NO_COMPILER | NO_TOOLKIT)
    assert served.out.endswith("BuiltKernel True\n" * 2)

    elsewhere.write("library.py", LIBRARY.lstrip().replace("too small", "too little"))
    assert "whose code differs" in installed.run(elsewhere, "-c", PROGRAM, status=1).err


@pytest.mark.parametrize("python", [OLDEST, OF_ENGINES, NEWEST])
def test_a_build_keeps_them_though_tilelang_finds_no_toolkit(project, python):
    project.write("library.py", LIBRARY)
    target = {"toolchain": "cuda", "arch": "sm_80", "python": str(python), "compiler": shutil.which("nvcc")}
    kernel = {"script": "library.py", "function": "checking", "codegen_args": {"least": 1}}
    project.manifest({"checking": kernel}, {"gpu": target | {"env": NO_TOOLKIT}})
    project.run("build", "--until", "codegen")
    (source,) = project.root.glob("generated/**/*.lowered.cu")
    assert "too small" in source.read_text()
