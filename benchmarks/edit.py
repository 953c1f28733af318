"""An edit to the script that changes one GEMM of 32: with `build`, and under `build --watch`."""

import shutil
import statistics
import tempfile

from .timing import ORCHESTRATE, by_hand, measure, report
from .watch import seconds_to_archive
from .workloads import write_project


def run() -> None:
    if not shutil.which("nvcc"):
        print("skipped: there is no nvcc on PATH")
        return
    with tempfile.TemporaryDirectory() as folder:
        manifest = write_project(folder, "cuda", 32)
        script = manifest.with_name("kernels.py")
        edits = [
            script.read_text().replace("(variant + 1), 1024\n", f"(variant + 1), 1024 + {64 * n} * (variant == 7)\n")
            for n in range(1, 7)
        ]
        cold, built = measure(ORCHESTRATE, "build", "-f", manifest)[0], []
        for text in edits[:3]:
            script.write_text(text)
            built.append(measure(ORCHESTRATE, "build", "-f", manifest)[0])
        watched = seconds_to_archive(manifest, "cuda", script, edits[3:])
    edit, jit = statistics.median(built), statistics.median(by_hand("jit", "cuda", 7) for _ in range(3))
    print(f"cold {cold:.1f} s; the edit {edit:.1f} s, and {watched:.1f} s under --watch; the JIT {jit:.1f} s")
    report("of a cold build", edit / cold, at_most=0.4)
    report("times sooner than the JIT, under --watch", jit / watched, at_least=1.4)
