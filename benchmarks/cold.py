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
    """Seconds by flow. Those that are close run several times in turn, and give their medians."""
    print(f"cold, {variants} {kind} variants, {CORES} cores", flush=True)
    by_hand("floor", kind, 1)  # so that nobody is the first to read tilelang and the compiler from the disk
    close = "floor" if CORES <= 2 else "par_compile"
    times = [(_orchestrate(kind, variants), by_hand(close, kind, variants)) for _ in range(rounds)]
    seconds = dict(zip(("orchestrate", close), map(statistics.median, zip(*times, strict=True)), strict=True))
    seconds |= {flow: by_hand(flow, kind, variants) for flow in ("floor", *peers) if flow != close}
    ordered = {label: seconds[flow] for flow, label in NAMES.items() if flow in seconds}
    for label, value in ordered.items():
        print(f"  {value:7.1f} s  {label}")
    save(kind, ordered)
    return seconds
