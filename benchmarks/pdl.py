"""The project's PDL pair with programmatic dependent launch on and off, and PyTorch's two kernels. Needs sm_90a.

Each chain is replayed as a CUDA graph, so the time is the GPU's and not Python's. On a machine without tilelang,
install benchmarks/pdl.yaml elsewhere and run `python -m benchmarks.pdl PREFIX`.
"""

import statistics
import sys
from pathlib import Path

import orchestrator
from orchestrator.runtime.timing import seconds_per_call

MANIFEST = Path(__file__).with_suffix(".yaml")
PAIRS = 200  # in one graph
ROUNDS = 5


def _graph(scale, shift, elements: int):
    import torch

    x, between = torch.zeros(2, elements, device="cuda")

    def chain() -> None:
        for _ in range(PAIRS):
            scale(x, between, 1.0)
            shift(between, x, 1.0)

    chain()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        chain()
    graph.replay()
    # Each kernel reads what the one before it wrote, so a launch that starts too early loses a count.
    assert torch.equal(x, torch.full_like(x, 2 * PAIRS))
    return graph, chain  # the chain keeps the tensors alive


def compare(source: str | Path) -> None:
    import torch

    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        print("skipped: this needs a Hopper GPU")
        return
    pairs = {
        name: [orchestrator.load(kernel, {"pdl": pdl}, manifest=source) for kernel in ("scale", "shift")]
        for name, pdl in (("PDL on", True), ("PDL off", False))
    }
    pairs["PyTorch"] = [lambda x, out, v: torch.mul(x, v, out=out), lambda x, out, v: torch.add(x, v, out=out)]
    print(f"{torch.cuda.get_device_name()}: microseconds for a pair, median of {ROUNDS}")
    for elements in (1 << 12, 1 << 16, 1 << 20, 1 << 24):
        graphs = [_graph(*pair, elements) for pair in pairs.values()]
        rounds = [
            [seconds_per_call(graph.replay, torch.cuda.synchronize) for graph, _ in graphs] for _ in range(ROUNDS)
        ]
        times = [statistics.median(each) / PAIRS * 1e6 for each in zip(*rounds, strict=True)]
        shown = "   ".join(f"{name} {time:6.2f}" for name, time in zip(pairs, times, strict=True))
        print(f"  {elements:>10,} elements   {shown}   off / on {times[1] / times[0]:.2f}", flush=True)


def run() -> None:
    compare(MANIFEST)


if __name__ == "__main__":
    compare(sys.argv[1])
