"""A cold build of 32 CUDA GEMM variants."""

import shutil

from .cold import race
from .timing import report


def run() -> None:
    if not shutil.which("nvcc"):
        print("skipped: there is no nvcc on PATH")
        return
    seconds = race("cuda", 32, ["pool", "par_compile"], rounds=1)
    ours = seconds["orchestrate"]
    report("times faster than (b)", seconds["pool"] / ours, at_least=4)
    report("times faster than (c)", seconds["par_compile"] / ours, at_least=1.8)
    report("times the floor", ours / seconds["floor"], at_most=1.3)
