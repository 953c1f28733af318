"""A build with nothing to do, and the first plan, at 600 and 6,000 variants.

The 600 are real lowerings. For 6,000 that would take a quarter of an hour, so there a generator imports tilelang and
returns a short source: the files, records and discovered inputs, which are all that these builds look at, are as many.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from .timing import ORCHESTRATE, measure, report
from .workloads import write_project

_SHORT_SOURCE = """\
import tilelang

def cpu(variant):
    return '#include <tl_templates/cpp/common.h>\\nextern "C" int call() { return %d; }\\n' % variant
"""
# Everything that `build` does before its first step.
_PLAN = """\
import os, sys
from orchestrator.cli import main
from orchestrator.driver.build.builder import Builder
Builder._run = lambda *_: os._exit(0)
main(sys.argv[1:])
"""


def _median(rounds, *command):
    seconds, megabytes = zip(*(measure(*command) for _ in range(rounds)), strict=True)
    return statistics.median(seconds), max(megabytes)


def run() -> None:
    plan, no_op, megabytes = {}, {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for variants in (600, 6000):
            manifest = write_project(Path(scratch, str(variants)), "cpu", variants)
            if variants > 600:
                manifest.with_name("kernels.py").write_text(_SHORT_SOURCE)
                manifest.write_text(manifest.read_text().replace("function: cpu", "function: cpu, batchable: true"))
            plans = [
                measure(sys.executable, "-c", _PLAN, "build", "-f", manifest, "-B", f"{manifest}.{n}")[0]
                for n in range(3)
            ]
            plan[variants] = statistics.median(plans)
            cold = measure(ORCHESTRATE, "build", "-f", manifest)[0]
            no_op[variants], megabytes[variants] = _median(11, ORCHESTRATE, "build", "-f", manifest)
            print(
                f"{variants} variants: first plan {plan[variants]:.2f} s, cold build {cold:.0f} s, "
                f"no-op {no_op[variants]:.3f} s and {megabytes[variants]:.0f} MB",
                flush=True,
            )
    bare = _median(21, sys.executable, "-c", "pass")[0]
    print(f"python -c pass: {bare:.3f} s")
    report("no-op at 600, times `python -c pass`", no_op[600] / bare, at_most=4)
    report("no-op at 6,000, times that at 600", no_op[6000] / no_op[600], at_most=10)
    report("no-op at 6,000, megabytes", megabytes[6000], at_most=200)
    report("first plan at 6,000, times that at 600", plan[6000] / plan[600], at_most=12)
