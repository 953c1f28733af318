"""A cold build of CUDA variants, against a second checkout that finds them in the shared cache.

CACHE_BENCHMARK_VARIANTS sets their number (32), and CACHE_BENCHMARK_KIND their target (cuda or cpu).
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .workloads import write_project


def _build(folder: Path, kind: str, variants: int, *arguments: str) -> tuple[float, str, bytes]:
    """In a new checkout. Returns the seconds, the summary line and the archive."""
    manifest = write_project(folder, kind, variants)
    command = [sys.executable, "-m", "orchestrator", "build", "-f", str(manifest), "-t", kind, *arguments]
    started = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    seconds = time.perf_counter() - started
    archive = (folder / "generated" / kind / "libkernels.a").read_bytes()
    return seconds, output.splitlines()[-1].partition(": ")[2], archive


def run() -> None:
    variants = int(os.environ.get("CACHE_BENCHMARK_VARIANTS", 32))
    kind = os.environ.get("CACHE_BENCHMARK_KIND", "cuda")
    with tempfile.TemporaryDirectory() as temporary:
        top = Path(temporary)
        with_cache = ("--cache", str(top / "cache"))
        cold, cold_steps, archive = _build(top / "cold", kind, variants, "--no-cache")
        filling = _build(top / "filling", kind, variants, *with_cache)[0]
        hits = [_build(top / f"checkout{number}", kind, variants, *with_cache) for number in range(5)]
        size = sum(path.stat().st_size for path in (top / "cache").rglob("*") if path.is_file())
    if any("codegen" in steps or "compile" in steps or other != archive for _, steps, other in hits):
        sys.exit(f"a second checkout missed the cache, or got another archive: {hits[0][1]}")
    cached = statistics.median(seconds for seconds, _, _ in hits)
    print(f"{variants} {kind} variants, {len(os.sched_getaffinity(0))} cores, a folder as the cache")
    print(f"cold, no cache            {cold:6.2f} s  {cold_steps}")
    print(f"cold, filling the cache   {filling:6.2f} s  {size / 1e3:.0f} kB stored")
    print(f"second checkout           {cached:6.2f} s  {hits[0][1]} (median of {len(hits)}; the same archive)")
    print(f"{cold / cached:.1f} times faster than the cold build")
