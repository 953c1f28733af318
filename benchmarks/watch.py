"""From saving an edit to one small CPU kernel, to the new archive, under `build --watch`."""

import statistics
import subprocess
import tempfile
import time

from .timing import ORCHESTRATE, by_hand, environment, report
from .workloads import write_project

_EDITED = "  edited:\n    script: edited.py\n    function: cpu\n    codegen_args: {variant: 0}\n"


def _wait_until_idle(watch):
    for line in watch.stdout:
        if line.startswith("watching"):
            return
    raise SystemExit("the watch ended")


def seconds_to_archive(manifest, target, script, edits):
    """The median, over texts that are saved as the script one after the other."""
    archive, seconds = manifest.parent / f"generated/{target}/libkernels.a", []
    command = [ORCHESTRATE, "build", "--watch", "-f", manifest]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as watch:
        try:
            for text in edits:
                _wait_until_idle(watch)
                time.sleep(0.3)
                before, started = archive.stat().st_ino, time.perf_counter()
                script.write_text(text)
                while archive.stat().st_ino == before:
                    assert time.perf_counter() - started < 120, "no new archive came"
                    time.sleep(0.005)
                seconds.append(time.perf_counter() - started)
        finally:
            watch.terminate()
    return statistics.median(seconds)


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        manifest = write_project(folder, "cpu", 96)
        manifest.write_text(manifest.read_text() + _EDITED)
        edited, original = manifest.with_name("edited.py"), manifest.with_name("kernels.py").read_text()
        edited.write_text(original)
        edits = [original.replace("a * x[row, i]", f"a * x[row, i] + {n}") for n in range(1, 8)]
        ours = seconds_to_archive(manifest, "cpu", edited, edits)
    theirs = statistics.median(by_hand("one_object", "cpu", 0) for _ in range(3))
    print(f"one edit in a library of 97 variants: {ours:.2f} s; (a) makes the object in {theirs:.2f} s")
    report("times sooner than (a)", theirs / ours, at_least=3)
