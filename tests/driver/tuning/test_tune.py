"""`orchestrate tune`, mostly on a hand-written kernel whose candidates each misbehave in their own way."""

import json
import os
import shutil
import signal

import pytest
from support.project import Project
from support.waiting import wait_until

pytestmark = [pytest.mark.cxx, pytest.mark.tilelang, pytest.mark.xdist_group("tuning"), pytest.mark.slow]

SOURCE = """
#include <stdlib.h>
#include <unistd.h>
#include "factor.h"
enum { slow, quick, slower, wrong, wrong_when_short, right_once, crash, hang, overrun };
extern "C" void call(const float *x, float *y, int n) {
  static int calls;
  if (WAY == slow || WAY == slower) usleep(WAY == slow ? 4000 : 8000);
  if (WAY == crash) abort();
  while (WAY == hang || (N == 2 && getenv("STALL"))) pause();
  for (int i = 0; i < n + (WAY == overrun); ++i) y[i] = FACTOR * N * x[i < n ? i : 0];
  if (WAY == wrong || N == 4 || (WAY == wrong_when_short && n == 1) || (WAY == right_once && ++calls > 2)) y[0] += 1;
}
extern "C" int way() { return WAY; }
"""
CHECK = """
import torch
from orchestrator import Out

def scale(n):
    for length in (1, 50):
        x = torch.randn(length)
        yield x, Out(2 * n * x), length
"""


def scaling(project, ways, n=1, **keys):
    project.write("scale.cpp", SOURCE)
    project.write("factor.h", "#define FACTOR 2\n")
    project.write("check.py", CHECK)
    kernel = {"source": "scale.cpp", "flags": ["-DN={n}", "-DWAY={way}"], "exports": "way", "check": "check.py:scale"}
    project.manifest({"scale": kernel | {"variants": {"n": n}, "tune": {"way": ways}} | keys})
    return project


def results(project, name="tuned/scale.json"):
    return json.loads((project.root / name).read_text())["results"]


def built_way(project):
    return project.evaluate("scale_n1_way()")[0]


def test_a_candidate_that_misbehaves_is_reported_and_left_out(project):
    faults = {
        "undeclared": "its compile failed",
        "wrong": "y[0] is",
        "wrong_when_short": "case 1",
        "crash": "it crashed",
        "hang": "it took more than 5 s",
        "overrun": "wrote outside 'y'",
        "right_once": "case 2",
    }
    out = scaling(project, ["slow", *faults, "slower"]).run("tune", "--timeout", "5").out
    reasons = dict(
        line.removeprefix("  left out way=").split(": ", 1) for line in out.splitlines() if "left out" in line
    )
    assert reasons.keys() == faults.keys() and all(text in reasons[way] for way, text in faults.items()), reasons
    assert [(each["arch"], each["params"], each["winner"]) for each in results(project)] == [
        ("host", {"n": 1}, {"way": "slow"})
    ]


def test_a_build_takes_the_winner_under_the_same_names_and_the_default_once_it_is_out_of_date(project):
    scaling(project, ["slow", "quick"]).build()
    exported = [project.symbols(), (project.generated / "cpu/include/kernels.h").read_text()]
    assert built_way(project) == 0
    assert "way=quick" in project.run("tune").out
    assert not project.build().err and built_way(project) == 1
    assert [project.symbols(), (project.generated / "cpu/include/kernels.h").read_text()] == exported
    assert "1 variant already tuned" in project.run("tune").out

    assert "has no result for scale [n=3]" in scaling(project, ["slow", "quick"], [1, 3]).build().err
    assert "among other candidates" in scaling(project, ["slower", "quick"]).build().err and built_way(project) == 1
    assert "no longer a candidate" in scaling(project, ["slower", "slow"]).build().err and built_way(project) == 2
    scaling(project, ["slow", "quick"]).write("factor.h", "#define FACTOR (1 + 1)\n")
    warning = "the default is built for scale [n=1] in place of the tuned winner, since its code has changed"
    assert warning in project.build().err and warning in project.build().err and built_way(project) == 0
    # Results hold for one architecture.
    assert not scaling(project, ["slow", "quick"]).build("--set", "cpu.arch=other").err and built_way(project) == 0


def test_it_resumes_after_it_was_killed_and_fails_if_a_variant_has_no_candidate_left(project):
    tuning = scaling(project, ["slow", "quick"], [1, 2, 4]).start("tune", env={"STALL": "1"})
    wait_until((project.root / "tuned/scale.json").exists)
    os.killpg(tuning.pid, signal.SIGKILL)
    tuning.communicate()
    resumed = project.run("tune", status=1)
    assert "scale [n=4]: FAILED: no candidate is left" in resumed.out
    assert "1 variant already tuned" in resumed.out and "tuned 1/2 cpu: scale [n=2]" in resumed.out
    assert not resumed.ran("compile")
    assert [each["winner"] for each in results(project)] == [{"way": "quick"}, {"way": "quick"}, None]
    message = project.build(status=1).err
    assert "scale [n=4]" in message and "has rejected its default (way=slow). Run `orchestrate tune scale" in message


def test_one_machine_builds_and_another_measures(project, tmp_path):
    scaling(project, ["slow", "quick"], [1, 2]).run("tune", "--prepare", "candidates")
    other = Project(shutil.move(project.root / "candidates", tmp_path / "else where"))
    other.env["PATH"] = ""
    assert "tuned 2/2 cpu: scale [n=2]" in other.run("tune", "--prefix", ".").out
    assert "1 variant already tuned" in other.run("tune", "scale:n=2", "--prefix", ".").out
    assert "2 results into tuned/scale.json" in project.run("tune", "--accept", other.root / "results.json").out
    assert not project.build().err and built_way(project) == 1
    scaling(project, ["slow", "quick"], 1)
    assert "scale [n=2] on host" in project.run("tune", "--accept", other.root / "results.json", status=1).err


def test_a_kernel_with_no_check_is_not_tuned(project):
    assert "has no `check`" in scaling(project, ["slow"], check=None).run("tune", status=2).err


AUTOTUNED = """
import enum, tilelang, tilelang.language as T

class Pace(enum.Enum):
    SLOW, QUICK, BROKEN = 20_000, 1, 0

def configs(n):
    return [{"pace": pace, "unroll": (n, 1)} for pace in Pace]

@tilelang.autotune(configs=configs)
@tilelang.jit(out_idx=[-1])
def double(n, pace=Pace.QUICK, unroll=None):
    assert pace is not Pace.BROKEN and unroll == (n, 1), "no such layout"

    @T.prim_func
    def twice(x: T.Tensor((n,), "float32"), y: T.Tensor((n,), "float32")):
        with T.Kernel(n) as i:
            y[i] = x[i]
            for _ in T.serial(pace.value):
                y[i] = T.sqrt(y[i] * y[i])
            y[i] = y[i] * 2

    return twice
"""


def test_the_configs_of_autotune_are_candidates_and_reach_the_kernel_as_they_are(project):
    project.write("double.py", AUTOTUNED)
    project.write("check.py", "import torch, orchestrator as o\ndef c(n): yield (x := torch.rand(n)), o.Out(2 * x)")
    kernel = {"script": "double.py", "function": "double", "variants": {"n": 8}, "check": "check.py:c"}
    project.manifest({"double": kernel | {"tune": "autotune"}})
    out = project.run("tune").out
    assert "left out pace=Pace.BROKEN unroll=[8, 1]: its codegen failed" in out and "no such layout" in out
    assert results(project, "tuned/double.json")[0]["winner"] == {"pace": "Pace.QUICK", "unroll": [8, 1]}
    assert not project.build().err
    ir = project.generated / "cpu/kernels/double/double_n8.tir"
    assert "20000" not in ir.read_text()
    project.write("double.py", f"# Lines move, and the code stays.\n{AUTOTUNED}")
    assert not project.build().err and "20000" not in ir.read_text()
    project.write("double.py", AUTOTUNED.replace("[-1]", "[-1], compile_flags=['-ffast-math']"))
    assert "its code has changed" in project.build().err and "20000" in ir.read_text()
