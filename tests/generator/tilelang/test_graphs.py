"""A function that has been through JSON, to be saved or to have a variable renamed, is lowered as it was."""

import pytest
from support.jit import NEWEST, OF_ENGINES, OLDEST

pytestmark = [pytest.mark.tilelang, pytest.mark.cuda, pytest.mark.slow]
# Its loop has a variable with the name that layouts give to their first axis.
WITH_LAYOUTS = """
import tilelang, tilelang.language as T

def copying():
    @T.prim_func
    def main({name}: T.Tensor((64, 64), "float16"), y: T.Tensor((64, 64), "float16"), z: T.Tensor((64,), "float16")):
        with T.Kernel(1, threads=128):
            tile, row = T.alloc_shared((64, 64), "float16"), T.alloc_fragment((64,), "float16")
            twice = T.Fragment((64,), forward_thread_fn=lambda i, copy: i * 2 + copy, replicate=2)
            T.annotate_layout({{tile: tilelang.layout.make_swizzled_layout(tile), row: twice}})
            for _i, _j in T.Parallel(64, 64):
                tile[_i, _j] = {name}[_j, _i]
            for i, j in T.Parallel(64, 64):
                y[i, j] = tile[j, i]
            T.copy(tile[0, :], row)
            T.copy(row, z)
    return main

if __name__ == "__main__":
    target = tilelang.tvm.target.Target({{"kind": "cuda", "arch": "sm_80"}})
    open("jit.cu", "w").write(tilelang.compile(copying(), target=target).get_kernel_source())
"""


def statements(source):
    return source[source.rindex('extern "C" __global__') :].partition("\n}\n")[0].splitlines()[1:]


def built(project):
    (source,) = project.root.glob("generated/**/*.lowered.cu")
    return statements(source.read_text())


@pytest.mark.parametrize("python", [OLDEST, OF_ENGINES, NEWEST])
def test_layouts_hold_when_a_variable_is_renamed(project, python):
    project.write("program.py", WITH_LAYOUTS.format(name="v_this"))
    project.execute([python, "program.py"], env={"TILELANG_DISABLE_CACHE": "1"})
    project.write("program.py", WITH_LAYOUTS.format(name="this"))
    target = {"toolchain": "cuda", "arch": "sm_80", "python": str(python)}
    project.manifest({"copying": {"script": "program.py", "function": "copying"}}, {"gpu": target})
    project.run("build", "--until", "codegen")
    assert built(project) == statements((project.root / "jit.cu").read_text())


@pytest.mark.parametrize("python", [OF_ENGINES, NEWEST])
def test_layouts_hold_in_a_saved_function(project, python):
    project.write("program.py", WITH_LAYOUTS.format(name="x"))
    project.env["TILELANG_DISABLE_CACHE"], project.python = "1", python
    assert "1 saved whole, 0 not kept" in project.run("record", "-o", "shapes", "--", python, "program.py").err
    assert built(project) == statements((project.root / "jit.cu").read_text())
