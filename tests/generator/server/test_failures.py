"""What a generator's author is told when it fails, or writes nothing."""

import re

import pytest
from support.project import Project

KERNELS = """\
import tilelang
import tilelang.language as T

def kernel(mistake):
    @T.prim_func
    def main(a: T.Tensor((64, 64), "float16"), c: T.Tensor((64, 64), "float32")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((64, 64), "float16")
            odd = T.alloc_shared((7, 64), "float16")
            total = T.alloc_fragment((64, 64), "float32")
            few = T.alloc_fragment((7, 64), "float32")
            T.copy(a, tile)
            if mistake == "traced":
                c[0, 0, 0] = 1  # traced
            if mistake == "lowered":
                T.gemm(odd, tile, few)  # lowered
            T.gemm(tile, tile, total, clear_accum=True)
            T.copy(total, c)
    return main

def lowers_by_itself(mistake=""):
    target = tilelang.tvm.target.Target({"kind": "cuda", "arch": "sm_80"})
    with tilelang.tvm.transform.PassContext(), target:
        tilelang.lower(kernel(mistake), target=target)
    return 'extern "C" int call() { return 0; }'
"""
MISTAKES = {
    "traced": {"function": "kernel", "codegen_args": ["traced"]},
    "lowered": {"function": "kernel", "codegen_args": ["lowered"]},
    "by_itself": {"function": "lowers_by_itself", "codegen_args": ["lowered"]},
}


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("failures"))
    project.write("k.py", KERNELS)
    kernels = {name: {"script": "k.py", **keys} for name, keys in MISTAKES.items()}
    kernels["right"] = {"script": "k.py", "function": "lowers_by_itself"}
    project.manifest(kernels, {"gpu": {"toolchain": "cuda", "arch": "sm_80"}})
    project.error = project.build("-k", "--until", "codegen", status=1).err
    return project


@pytest.mark.tilelang
@pytest.mark.xdist_group("failures")
class TestUnderTileLang:
    def test_the_cause_and_the_kernels_line_come_first(self, failed):
        lines = KERNELS.splitlines()
        told = re.findall(r"failed: (.*)\n  at k.py:(\d+): (.*)", failed.error)
        assert all(lines[int(number) - 1].strip() == quoted for _, number, quoted in told)
        causes = {quoted.partition("# ")[2]: cause for cause, _, quoted in told}
        assert causes.keys() == {"traced", "lowered"}, failed.error
        assert "divisible by 16" in causes["lowered"]
        assert "1 more failed in the same way" in failed.error

    def test_the_trace_is_only_in_the_log(self, failed):
        log = (failed.generated / "gpu/kernels/lowered/lowered.codegen.log").read_text()
        assert "Traceback" in log and "tvm::" in log
        assert "Traceback" not in failed.error and "tvm::" not in failed.error

    def test_show_has_the_ir_of_a_generator_that_lowers_by_itself(self, failed):
        shown = failed.run("show", "right", "--ir").out
        assert "@T.prim_func" in shown and "gemm" in shown


IDLE = {
    "uncalled": (
        "import sys\ndef main():\n    open(sys.argv[2], 'w')\n",
        'Nothing calls its main(). End it with `if __name__ == "__main__": main()`',
    ),
    "library": (
        "class Rope:\n    def generate(self): ...\n",
        "it needs `function` in the manifest: the name of what gives the kernel. It defines Rope.generate",
    ),
    "own_options": (
        "import argparse\ndef gemm(): ...\nif __name__ == '__main__':\n    argparse.ArgumentParser().parse_args()\n",
        "it needs `function` in the manifest: the name of what gives the kernel. It defines gemm",
    ),
}


def test_a_script_that_wrote_nothing_is_told_why(project):
    for name, (text, _) in IDLE.items():
        project.write(f"{name}.py", text)
    project.manifest({name: {"script": f"{name}.py"} for name in IDLE})
    failures = project.build("-k", "--until", "codegen", status=1).err.split("error: cpu: codegen ")[1:]
    told = {failure.partition(" ")[0]: failure for failure in failures}
    assert all(advice in told[name] for name, (_, advice) in IDLE.items()), told
