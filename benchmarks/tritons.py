"""Triton: a cold build of 32 GEMMs against its own tool and a bare pool, and an operator's call against the JIT's."""

import importlib.util
import os
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .by_hand import CORES
from .timing import ORCHESTRATE, REPOSITORY, gpu_target, last_line, report

ROUNDS = 3
_VARIANTS = 32
_GEMMS = f"""
  gemm:
    script: triton_kernels.py
    function: gemm
    arg_types: {{a: "*fp16", b: "*fp16", c: "*fp16", m: "i32:16"}}
    variants: {{N: {{from: 256, to: {256 * _VARIANTS}, step: 256}}}}
    grid: ["cdiv(m, 128)", "N // 128"]
"""
_ADD = """
  add:
    script: triton_kernels.py
    function: add
    arg_types: {x: "*fp32", y: "*fp32", out: "*fp32", n: "i32:16|i32"}
    codegen_args: {BLOCK: 1024}
    grid: ["cdiv(n, BLOCK)"]
torch: {namespace: demo}
"""
# The tool starts Triton's driver, which imports torch and needs a GPU. With no GPU, this stands in for that driver.
_TOOL = """
import runpy, types, torch, triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import ty_to_cpp
answers = {"get_current_target": lambda: GPUTarget("cuda", 90, 32), "map_python_to_cpp_type": ty_to_cpp}
triton.runtime.driver.set_active(types.SimpleNamespace(**answers))
runpy.run_module("triton.tools.compile", run_name="__main__")
"""
_CALLS = """
import statistics, sys, torch
sys.path.insert(0, "generated/gpu/python")
import demo, triton_kernels
from orchestrator.runtime.verify.timing import seconds_per_call
x, y, out = torch.randn(3, 1024, device="cuda")
calls = [lambda: triton_kernels.add[(1,)](x, y, out, 1024, 1024), lambda: demo.add(x, y, out, 1024)]
for call in calls:
    out.zero_(), call()
    assert torch.equal(out, x + y)
rounds = [[seconds_per_call(call, torch.cuda.synchronize) for call in calls] for _ in range(11)]
print(*(statistics.median(times) * 1e6 for times in zip(*rounds)))
"""


def _project(folder: str, python: str, target: str, kernels: str) -> dict[str, str]:
    shutil.copy(Path(__file__).with_name("triton_kernels.py"), folder)
    manifest = f"version: 1\ntargets:\n  gpu: {target[:-1]}, python: '{python}'}}\nkernels:{kernels}"
    Path(folder, "kernels.yaml").write_text(manifest)
    # Every contender makes the same cubins, and none finds anything in a cache.
    return {"TRITON_CACHE_DIR": f"{folder}/cache", "TRITON_DISABLE_LINE_INFO": "1", "XDG_CACHE_HOME": os.devnull}


def _seconds(python: str, commands: list[list[str]]) -> float:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(CORES) as pool:
        env = _project(folder, python, "{toolchain: cuda, arch: sm_90a}", _GEMMS)
        started = time.perf_counter()
        list(pool.map(lambda command: last_line(command, folder, env), commands))
        return time.perf_counter() - started


def _tool(python: str, variant: int) -> list[str]:
    signature = f"*fp16:16,*fp16:16,*fp16:16,i32:16,{256 * (variant + 1)}"
    options = ["-n", "gemm", "-s", signature, "-w", "4", "-ns", "3", "-g", "m,1,1", "-o", f"gemm{variant}"]
    start = ["-m", "triton.tools.compile"] if shutil.which("nvidia-smi") else ["-c", _TOOL]
    return [python, *start, *options, "triton_kernels.py"]


def run() -> None:
    python = sys.executable if importlib.util.find_spec("triton") else f"{REPOSITORY}/.tools/triton-3.9.0/bin/python"
    if not (os.path.exists(python) and shutil.which("nvcc")):
        print("skipped: it needs nvcc, and Triton (make tools)")
        return
    flows = [[[ORCHESTRATE, "build"]], [[python, "triton_kernels.py"]], [_tool(python, n) for n in range(_VARIANTS)]]
    _seconds(python, flows[2][:1])  # With this, nobody is the first to read Triton from the disk.
    rounds = [[_seconds(python, commands) for commands in flows] for _ in range(ROUNDS)]
    ours, pool, tool = map(statistics.median, zip(*rounds, strict=True))
    print(f"cold, {_VARIANTS} GEMMs, {CORES} cores: ours {ours:.1f} s, a bare pool {pool:.1f} s, the tool {tool:.1f} s")
    report("times faster than tools/compile.py", tool / ours, at_least=2)
    report("times a bare pool of triton.compile", ours / pool, at_most=1.3)
    target, name = gpu_target()
    if target:
        with tempfile.TemporaryDirectory() as folder:
            env = _project(folder, python, target, _ADD)
            last_line([ORCHESTRATE, "build"], folder, env)
            jit, ours = map(float, last_line([python, "-c", _CALLS], folder, env).split())
        print(f"{name}: the JIT's launch {jit:.2f} us, the operator {ours:.2f} us")
        report("a call, over the JIT's launch", ours / jit, at_most=0.5)
