"""`orchestrator.load` against tilelang's own JIT: the cost of a call, and of starting with a built kernel.

The kernel is the project's vector_add on 8 elements, so that nearly all of a call is overhead.
It runs on the CPU, and on the GPU too if there is one.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KERNELS = Path(__file__).resolve().parents[1] / "kernels" / "elementwise.py"
ROUNDS = 5
_JIT_TARGETS = {"cpu": "target='c', target_host='c'", "cuda": "target='cuda'"}


def _loaders(device: str) -> dict[str, str]:
    return {
        "load": "import orchestrator; kernel = orchestrator.load('vector_add')",
        "jit": f"import tilelang, elementwise as e; kernel = tilelang.compile(e.vector_add(), {_JIT_TARGETS[device]})",
    }


_CALLS = """
import statistics, torch
from orchestrator.runtime.verify.timing import seconds_per_call
{load}; ours = kernel
{jit}; theirs = kernel
a, b, out = torch.randn(3, 8, device='{device}')
wait = torch.cuda.synchronize if out.is_cuda else lambda: None
times = {{ours: [], theirs: []}}
for kernel in [ours, theirs] * {rounds}:
    out.zero_()
    times[kernel].append(seconds_per_call(lambda: kernel(a, b, out), wait))
    assert torch.equal(out, a + b)
print(theirs.execution_backend, *map(statistics.median, times.values()))
"""


def _python(code: str, folder: Path) -> str:
    """The last line that it prints."""
    env = os.environ | {"TILELANG_CACHE_DIR": str(folder / "jit-cache")}
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout.strip().rpartition("\n")[2]


def _start_seconds(loader: str, folder: Path) -> tuple[float, float]:
    """The whole process, and the loading alone in one that already has torch."""
    started = time.perf_counter()
    _python(loader, folder)
    whole = time.perf_counter() - started
    timed = f"import time, torch; started = time.perf_counter(); {loader}; print(time.perf_counter() - started)"
    return whole, float(_python(timed, folder))


def _compare(device: str, target: str, folder: Path) -> None:
    shutil.copy(KERNELS, folder)
    (folder / "kernels.yaml").write_text(
        f"version: 1\ntargets:\n  it: {target}\n"
        "kernels:\n  vector_add: {script: elementwise.py, function: vector_add}\n"
    )
    loaders = _loaders(device)
    backend, ours, theirs = _python(_CALLS.format(device=device, rounds=ROUNDS, **loaders), folder).split()
    rows = [("a call", float(ours) * 1e6, float(theirs) * 1e6, "us")]
    starts = [[_start_seconds(loader, folder) for loader in loaders.values()] for _ in range(ROUNDS)]
    for part, name in enumerate(["a new process", "the same, after `import torch`"]):
        rows.append((name, *(statistics.median(each[side][part] for each in starts) * 1e3 for side in (0, 1)), "ms"))
    print(f"{device}: median of {ROUNDS}; the JIT uses its {backend} backend and its cache")
    for name, load, jit, unit in rows:
        print(f"  {name:32} load {load:7.1f} {unit}   JIT {jit:7.1f} {unit}   JIT / load {jit / load:5.1f}", flush=True)


def run() -> None:
    targets = {"cpu": "{toolchain: host}"}
    ask = "import torch; print('%d%d' % torch.cuda.get_device_capability() if torch.cuda.is_available() else '')"
    if capability := _python(ask, Path(tempfile.gettempdir())):
        targets["cuda"] = f"{{toolchain: cuda, arch: sm_{capability}}}"
    for device, target in targets.items():
        with tempfile.TemporaryDirectory() as folder:
            _compare(device, target, Path(folder))
