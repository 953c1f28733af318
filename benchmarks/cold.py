"""What the two cold-build benchmarks share."""

import statistics
import tempfile

from .by_hand import CORES
from .timing import ORCHESTRATE, by_hand, measure, save
from .workloads import write_project

NAMES = {
    "fresh": "(a) a fresh Python for each variant",
    "pool": "(b) a pool of workers",
    "par_compile": "(c) tilelang.par_compile",
    "par_compile_nvrtc": "(d) the same with NVRTC",
    "orchestrate": "orchestrate",
    "floor": "the floor",
}


def _orchestrate(kind, variants):
    with tempfile.TemporaryDirectory() as folder:
        return measure(ORCHESTRATE, "build", "-f", write_project(folder, kind, variants))[0]


def race(kind, variants, peers, rounds):
    """Seconds by flow. The two that are close run several times in turn, and give their medians."""
    print(f"cold, {variants} {kind} variants, {CORES} cores", flush=True)
    by_hand("floor", kind, 1)  # so that nobody is the first to read tilelang and the compiler from the disk
    close = [(_orchestrate(kind, variants), by_hand("floor", kind, variants)) for _ in range(rounds)]
    seconds = dict(zip(("orchestrate", "floor"), map(statistics.median, zip(*close, strict=True)), strict=True))
    seconds |= {peer: by_hand(peer, kind, variants) for peer in peers}
    ordered = {label: seconds[flow] for flow, label in NAMES.items() if flow in seconds}
    for label, value in ordered.items():
        print(f"  {value:7.1f} s  {label}")
    save(kind, ordered)
    return seconds
