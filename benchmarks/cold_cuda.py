"""Cold builds for a GPU: 24 different kernels, and 32 variants of a GEMM."""

import shutil

from .by_hand import CORES
from .cold import race
from .timing import report


def run() -> None:
    if not shutil.which("nvcc"):
        print("skipped: there is no nvcc on PATH")
        return
    peers = ["par_compile", "par_compile_nvrtc"] if shutil.which("nvidia-smi") else ["par_compile"]
    for kind, variants, on_two_cores in (("mixed", 24, 2.2), ("cuda", 32, 2.3)):
        seconds = race(kind, variants, peers, rounds=3)
        ours, theirs = seconds["orchestrate"], min(seconds[peer] for peer in peers)
        report("times faster than par_compile", theirs / ours, at_least=on_two_cores if CORES <= 2 else 1)
        report("times the floor", ours / seconds["floor"], at_most=1.4)
