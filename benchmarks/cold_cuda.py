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
    for kind, variants, on_many_cores in (("mixed", 24, 1.1), ("cuda", 32, 1.3)):
        seconds = race(kind, variants, peers, rounds=3)
        ours, theirs = seconds["orchestrate"], min(seconds[peer] for peer in peers)
        report("times faster than par_compile", theirs / ours, at_least=2.2 if CORES <= 2 else on_many_cores)
        report("times the floor", ours / seconds["floor"], at_most=1.3)
