"""The project's matmul, tuned for a 7B model, against cuBLAS; and `orchestrate tune` against `tilelang.autotune`.

Both take the candidates in the project's manifest, and start from nothing. Needs a Hopper GPU.
"""

import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import yaml

import orchestrator
from orchestrator.runtime.verify.timing import seconds_per_call

from .timing import REPOSITORY, gpu_target, last_line, report

TOKENS = 4096
# n and k. The tuners are compared on the first.
SHAPES = {"o": (4096, 4096), "qkv": (12288, 4096), "gate_up": (22016, 4096), "down": (4096, 11008)}
SHAPES |= {"lm_head": (32000, 4096)}
ROUNDS = 5
_CHECK = f"""
import torch
from orchestrator import Out

def operands(n, k):
    return torch.randn({TOKENS}, k, device="cuda").half(), (torch.randn(k, n, device="cuda") / k**0.5).half()

def matmul(n, k):
    a, b = operands(n, k)
    yield a, b, Out(torch.matmul, a, b)
"""
_AUTOTUNE = """
import json, sys, tilelang, torch, check, matmul
n, k, configs = json.loads(sys.argv[1])
inputs = list(check.operands(n, k))
tuned = tilelang.autotune(
    configs=[config | {"tile": tuple(config["tile"])} for config in configs],
    supply_prog=lambda _: inputs,
    ref_prog=torch.matmul,
)(tilelang.jit(out_idx=[-1])(matmul.matmul))
print("\\n" + json.dumps(tuned(n, k, "float16", True).config))
"""


def _write_manifest(folder: str, name: str, shapes: list[tuple[int, int]], **keys: object) -> Path:
    kernel = {"script": "matmul.py", "function": "matmul", "codegen_args": {"dtype": "float16", "on_gpu": True}}
    kernel |= {"variants": [{"n": n, "k": k} for n, k in shapes], "check": "check.py:matmul", **keys}
    targets = {"hopper": {"toolchain": "cuda", "arch": "sm_90a"}}
    (path := Path(folder, name)).write_text(
        json.dumps({"version": 1, "targets": targets, "kernels": {"matmul": kernel}})
    )
    return path


def _expanded(matrices: list[dict[str, object]]) -> list[dict[str, object]]:
    configs = []
    for matrix in matrices:
        rows: list[dict[str, object]] = [{}]
        for name, values in matrix.items():
            rows = [row | {name: value} for row in rows for value in (values if isinstance(values, list) else [values])]
        configs += rows
    return configs


def _microseconds(n: int, k: int, *kernels: object) -> list[float]:
    """Of cuBLAS and each kernel: launches back to back, in turns."""
    import torch

    a, b = torch.randn(TOKENS, k, device="cuda").half(), (torch.randn(k, n, device="cuda") / k**0.5).half()
    expected = a @ b
    for kernel in kernels:
        kernel(a, b, c := torch.full_like(expected, torch.nan))
        torch.testing.assert_close(c, expected, rtol=2e-3, atol=2e-3)
    calls = [lambda: torch.matmul(a, b, out=c), *(lambda kernel=kernel: kernel(a, b, c) for kernel in kernels)]
    rounds = [[seconds_per_call(call, torch.cuda.synchronize) for call in calls] for _ in range(ROUNDS)]
    return [statistics.median(times) * 1e6 for times in zip(*rounds, strict=True)]


def _timed(command: list[str], folder: str) -> tuple[float, str]:
    started = time.perf_counter()
    line = last_line([sys.executable, *command], folder)
    return time.perf_counter() - started, line


def run() -> None:
    target, name = gpu_target()
    if "sm_90" not in target:
        print("skipped: this needs a Hopper GPU")
        return
    tune = yaml.safe_load((REPOSITORY / "kernels.yaml").read_text())["kernels"]["matmul"]["targets"]["hopper"]["tune"]
    configs, (n, k) = _expanded(tune), SHAPES["o"]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(REPOSITORY / "kernels/matmul.py", folder)
        Path(folder, "check.py").write_text(_CHECK)
        Path(folder, "autotune.py").write_text(_AUTOTUNE)
        manifest = _write_manifest(folder, "kernels.yaml", list(SHAPES.values()), tune=tune)
        _timed(["-c", "import tilelang"], folder)  # so that neither tuner is the first to read it from the disk
        ours, _ = _timed(["-m", "orchestrator", "tune", f"matmul:n={n},k={k}"], folder)
        theirs, their_winner = _timed(["autotune.py", json.dumps([n, k, configs])], folder)
        print(f"{name}: {len(configs)} candidates of one shape take {ours:.1f} s, and tilelang.autotune {theirs:.1f} s")
        report("our time to tune, over tilelang.autotune's", ours / theirs, at_most=1)
        rest, _ = _timed(["-m", "orchestrator", "tune"], folder)
        print(f"  those of the other {len(SHAPES) - 1} shapes take {rest:.1f} s")
        results = json.loads(Path(folder, "tuned/matmul.json").read_text())["results"]
        results = {(each["params"]["n"], each["params"]["k"]): each for each in results}
        _timed(["-m", "orchestrator", "build"], folder)
        print(f"  our winner: {results[n, k]['winner']}\n  its winner: {their_winner}")
        slowdown = 1.0
        if results[n, k]["winner"] != json.loads(their_winner):
            settings = {key: [value] for key, value in json.loads(their_winner).items()}
            other = _write_manifest(folder, "other.yaml", [(n, k)], tune=settings, tuned="none.json")
            its = orchestrator.load("matmul", manifest=other, build_dir=f"{folder}/other")
            _, first, second = _microseconds(
                n, k, orchestrator.load("matmul", {"n": n, "k": k}, manifest=manifest), its
            )
            slowdown = first / second
        report("our winner's time, over its winner's", slowdown, at_most=1.02)
        ratios = []
        for layer, (n, k) in SHAPES.items():
            cublas, tuned = _microseconds(n, k, orchestrator.load("matmul", {"n": n, "k": k}, manifest=manifest))
            ratios.append(cublas / tuned)
            gain = results[n, k]["default_microseconds"] / results[n, k]["microseconds"]
            print(f"  {layer:8} n={n} k={k}: {tuned:.0f} us, cuBLAS {cublas:.0f} us, ratio {ratios[-1]:.3f};", end="")
            print(f" {gain:.2f} times the default; {results[n, k]['winner']}")
    report("cuBLAS's time over the tuned matmul's, for the worst shape", min(ratios), at_least=0.85)
