"""The project's PDL pair with programmatic dependent launch on and off, and PyTorch's two kernels. Needs sm_90a.

The times are the GPU's and not Python's: a chain is queued on a stream that is still busy, or replayed as a CUDA
graph. On a machine without tilelang, install benchmarks/pdl.yaml elsewhere and run
`python -m benchmarks.pdl PREFIX`.
"""

import statistics
import sys
from pathlib import Path

import orchestrator

MANIFEST = Path(__file__).with_suffix(".yaml")
PAIRS = 200  # in one chain
ROUNDS = 9


class Chain:
    def __init__(self, scale, shift, elements: int) -> None:
        import torch

        self.scale, self.shift = scale, shift
        self.x, self.between = torch.zeros(2, elements, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        self.launch()
        with torch.cuda.graph(self.graph):
            self.launch()

    def launch(self) -> None:
        for _ in range(PAIRS):
            self.scale(self.x, self.between, 1.0)
            self.shift(self.between, self.x, 1.0)

    def microseconds(self, as_graph: bool) -> float:
        import torch

        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.x.zero_()
        torch.cuda._sleep(60_000_000)  # cycles
        start.record()
        self.graph.replay() if as_graph else self.launch()
        end.record()
        assert not start.query(), "the GPU had to wait for Python"
        # Each kernel reads what the one before it wrote, so a launch that starts too early loses a count.
        assert torch.equal(self.x, torch.full_like(self.x, PAIRS))
        return start.elapsed_time(end) * 1e3 / PAIRS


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
        chains = [Chain(*pair, elements) for pair in pairs.values()]
        for way in ("stream", "graph"):
            rounds = [[chain.microseconds(way == "graph") for chain in chains] for _ in range(ROUNDS)]
            times = [statistics.median(each) for each in zip(*rounds, strict=True)]
            shown = "   ".join(f"{name} {time:6.2f}" for name, time in zip(pairs, times, strict=True))
            print(f"  {elements:>10,} elements, {way:6}   {shown}   off / on {times[1] / times[0]:.2f}", flush=True)


def run() -> None:
    compare(MANIFEST)


if __name__ == "__main__":
    compare(sys.argv[1])
