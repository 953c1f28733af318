"""A wheel answers the JIT for a GPU."""

import sys

import pytest
from support.jit import NO_COMPILER, Installed

pytestmark = [pytest.mark.tilelang, pytest.mark.cuda, pytest.mark.slow]
LIBRARY = """
import tilelang, tilelang.language as T

def adding(amount):
    n = T.dynamic("n")

    @T.prim_func
    def main(x: T.Tensor((n,), "float16"), y: T.Tensor((n,), "float16")):
        with T.Kernel(T.ceildiv(n, 128), threads=128) as block:
            for i in T.Parallel(128):
                y[block * 128 + i] = x[block * 128 + i] + amount
    return main

add = tilelang.jit(adding, out_idx=[-1])

@tilelang.autotune(configs=[{"amount": 4}, {"amount": 5}], warmup=1, rep=1, supply_prog=lambda _: inputs())
@tilelang.jit(out_idx=[-1])
def tuned(unused, amount=0):
    return adding(amount)

def inputs():
    return [__import__("torch").ones(256, device="cuda").half()]
"""
COMPILING = """
import tilelang, library
for arch in {archs}:
    kernel = tilelang.compile(library.adding(1), -1, target={{"kind": "cuda", "arch": arch}})
    print(type(kernel).__name__, "__global__" in kernel.get_kernel_source())
"""
RUNNING = """
import torch, tilelang, library
if __name__ == "__main__":
    (x,) = library.inputs()
    kernel = library.add(1)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        y = kernel(x * 2)
    stream.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        z = kernel(x)
    x += 6
    graph.replay()
    compiled = torch.compile(lambda x: kernel(x + 1) * 2, backend="eager")(x)
    others = tilelang.par_compile([library.adding(2), library.adding(3)], -1, executor="process")
    print(y.mean().item(), z.mean().item(), compiled.mean().item(), *(each(x).mean().item() for each in others))
    print(library.tuned(0)(x).mean().item() - library.tuned(0).config["amount"])
    print(kernel.get_profiler().do_bench(input_tensors=[x], warmup=1, rep=1) > 0)
"""


def installed_after_recording(project, program):
    project.write("library.py", LIBRARY)
    project.write("program.py", program)
    project.env |= {"TILELANG_CACHE_DIR": project.root / "cache", "TILELANG_PRINT_ON_COMPILATION": 0}
    printed = project.run("record", "-o", "shapes", "--", sys.executable, "program.py").out
    installed = Installed(project.root.parent / "env")
    installed.add(project, project.run("wheel", "--name", "built").out.splitlines()[-1])
    return installed, printed


def test_only_the_architecture_that_was_built_is_served(project):
    installed, _ = installed_after_recording(project, COMPILING.format(archs=["sm_80"]))
    result = installed.run(project, "-c", COMPILING.format(archs=["sm_80", "sm_90a"]), status=1)
    assert result.out.endswith("BuiltKernel True\n") and "built for sm_80 and not for sm_90a" in result.err
    # With no toolkit, TileLang would not take the GPU that torch reports.
    without_a_toolkit = """
import tilelang, torch, library
tilelang.env.CUDA_HOME = tilelang.contrib.nvcc.CUDA_HOME = ""
torch.cuda.is_available, torch.cuda.current_device = lambda: True, lambda: 0
torch.cuda.get_device_capability = lambda *_: (8, 0)
print(type(library.add(1)).__name__)
"""
    assert installed.run(project, "-c", without_a_toolkit).out.endswith("BuiltKernel\n")


@pytest.mark.gpu
def test_streams_graphs_the_profiler_and_the_autotuner_work_on_a_gpu(project):
    installed, with_the_jit = installed_after_recording(project, RUNNING)
    served = installed.run(project, "program.py", env=NO_COMPILER).out
    expected = ["3.0 8.0 18.0 9.0 10.0", "7.0", "True"]
    assert served.splitlines()[-3:] == expected
    assert with_the_jit.splitlines()[-2:] == expected[1:] and expected[0] in with_the_jit  # The tuner prints between.
