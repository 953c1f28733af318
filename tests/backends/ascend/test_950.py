"""The entry that we write for the Ascend 950, from upstream tilelang's host IR. Only its host code can run here."""

import re

import pytest
from support.ascend import NO_CANN
from support.project import Project

pytestmark = [pytest.mark.tilelang, pytest.mark.xdist_group("950")]

KERNELS = """
    import tilelang
    import tilelang.ascend.language as T
    from tilelang.carver.arch import driver

    n = T.dynamic("n")

    def steps():
        cores = driver.get_ascend_device_properties().cube_core_num

        @T.prim_func
        def main(x: T.Tensor((n,), "float32"), times: T.int32):
            T.assume(n % 2 == 0)
            for step in T.serial(times):
                with T.Kernel(T.ceildiv(n, 32)) as tile, T.SimtVF(threads=32):
                    for i in T.Parallel(32):
                        x[tile * 32 + i] += step
            if times > 1:
                with T.Kernel(cores) as tile, T.SimtVF(threads=32):
                    for i in T.Parallel(32):
                        x[tile * 32 + i] = 0.0
        return main

    for_cuda = tilelang.jit(target="cuda")(steps)

    def reads_on_the_host():
        @T.prim_func
        def peek(x: T.Tensor((32,), "float32")):
            if x[0] > 0:
                with T.Kernel(1), T.SimtVF(threads=32):
                    for i in T.Parallel(32):
                        x[i] = 0.0
        return peek
"""
# In CANN's place: a launch prints its blocks, and fails on the null stream.
RUNTIME = """
#include <stdint.h>
#include <stdio.h>
#define __gm__
enum { ACL_RT_THREAD_LEVEL };
static int failure;
static int aclrtGetLastError(int) { return failure; }
static auto launch(int blocks, int, void *stream) {
  printf("%d ", blocks);
  failure = stream ? 0 : 107003;
  return [](auto...) {};
}
"""
CALLS = """
int main() {
  float x;
  struct { int times, n; void *stream; } calls[] = {{1, 66, &x}, {2, 64, &x}, {0, 64, &x}, {1, 65, &x}, {2, 64, 0}};
  for (auto each : calls) puts(call(&x, each.times, each.n, each.stream) ? get_last_error() : "done");
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("950"))
    project.write("k.py", KERNELS)
    kernels = {name: {"script": "k.py", "function": name} for name in ("steps", "for_cuda", "reads_on_the_host")}
    project.manifest(kernels, {"a5": {"toolchain": "ascendc", "arch": "a5", "chip": {"cores": 28}}})
    project.result = project.build("-k", "--until", "rename", status=1, env=NO_CANN)
    return project


@pytest.mark.cxx
def test_the_entry_checks_loops_branches_and_reports_a_failed_launch(built):
    launcher = (built.generated / "a5/kernels/steps/steps.lowered.asc").read_text().partition("// The launcher")[2]
    built.write("main.cpp", RUNTIME + re.sub(r"\w+<<<(.*?)>>>", r"launch(\1)", launcher) + CALLS)
    built.execute(["g++", "-std=c++20", "main.cpp", "-o", "main"])
    *done, odd, failed = built.execute(["./main"]).out.splitlines()
    assert done == ["3 done", "2 2 28 done", "done"]
    assert odd.startswith("main: ") and "n % 2 == 0" in odd
    assert re.fullmatch(r"2 main_kernel\w*: aclError 107003", failed)


def test_a_decorator_for_another_device_is_an_error(built):
    assert "says target='cuda', but this target is built as 'ascend'" in built.result.err


def test_host_code_that_cannot_be_translated_is_an_error_that_names_it(built):
    error = built.result.err.partition("codegen reads_on_the_host failed")[2]
    assert "cannot write a launcher for peek: outside T.Kernel it has a call of ascend_read_gm" in error
    assert "Move that into a T.Kernel" in error
