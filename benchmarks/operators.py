"""A PyTorch operator of ours: a call against `torch.add`, and the first result against TileLang's JIT.

The kernel is the project's vector_add on 1,024 elements, so that nearly all of a call is overhead. It runs on the
GPU if there is one, which is where the targets hold, and otherwise on the CPU.
"""

import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from .timing import REPOSITORY, gpu_target, last_line, report

ROUNDS = 11
STARTS = 2
_MANIFEST = """\
version: 1
torch: {{namespace: demo}}
targets:
  it: {target}
kernels:
  vector_add: {{script: elementwise.py, function: vector_add, outputs: out}}
"""
_CALLS = """
import statistics, torch, demo
from orchestrator.runtime.verify.timing import seconds_per_call
a, b = torch.randn(2, 1024, device='{device}')
assert torch.equal(demo.vector_add(a, b), a + b)
wait = torch.cuda.synchronize if a.is_cuda else lambda: None
calls = [lambda f=f: f(a, b) for f in (torch.add, demo.vector_add, torch.ops.demo.vector_add)]
rounds = [[seconds_per_call(call, wait) for call in calls] for _ in range({rounds})]
print(*(statistics.median(times) * 1e6 for times in zip(*rounds)))
"""
_FIRST = """
import time, torch
imported = time.perf_counter()
a, b = torch.randn(2, 1024).to('{device}')
started = time.perf_counter()
{call}
result = out.cpu()
ended = time.perf_counter()
assert torch.equal(result, a.cpu() + b.cpu())
print(ended - started, ended - imported)
"""
_OURS = "import demo; out = demo.vector_add(a, b)"
_JIT = "import tilelang, elementwise; out = tilelang.compile(elementwise.vector_add(), -1, {})(a, b)"


def run() -> None:
    target, name = gpu_target()
    device, jit = ("cuda", "target='cuda'") if target else ("cpu", "'cython', 'c', 'c'")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(REPOSITORY / "kernels/elementwise.py", folder)
        Path(folder, "kernels.yaml").write_text(_MANIFEST.format(target=target or "{toolchain: host}"))
        last_line([sys.executable, "-m", "orchestrator", "build"], folder)
        search = os.pathsep.join(filter(None, [f"{folder}/generated/it/python", os.environ.get("PYTHONPATH")]))
        env = {"PYTHONPATH": search, "TILELANG_CACHE_DIR": f"{folder}/jit-cache", "TILELANG_DISABLE_CACHE": "0"}

        def figures(code: str) -> list[float]:
            return list(map(float, last_line([sys.executable, "-c", code], folder, env).split()))

        add, ours, through_ops = figures(_CALLS.format(device=device, rounds=ROUNDS))
        print(f"{name}: torch.add {add:.2f} us, demo.vector_add {ours:.2f} us, torch.ops.demo {through_ops:.2f} us")
        report("a call, over torch.add", ours / add, at_most=1.1)
        report("a call through torch.ops, over torch.add", through_ops / add, at_most=1.5)
        programs = [_FIRST.format(device=device, call=call) for call in (_OURS, _JIT.format(jit))]
        starts = [list(map(figures, programs)) for _ in range(1 + STARTS)][1:]  # the first fills the JIT's cache
    (ours, ours_whole), (jit, jit_whole) = (
        [statistics.median(start[side][part] for start in starts) * 1e3 for part in (0, 1)] for side in (0, 1)
    )
    print(f"the first result: {ours:.0f} ms, with the JIT {jit:.0f} ms")
    print(f"with starting the device and making the inputs: {ours_whole:.0f} ms, with the JIT {jit_whole:.0f} ms")
    report("the JIT's time to the first result, over ours", jit / ours, at_least=20)
