"""`orchestrate record`, through each way in which a program can ask for a variant."""

import json
import os
import re
import signal
import sys

import pytest
from support.jit import NEWEST, OF_ENGINES
from support.project import source
from support.waiting import wait_until

pytestmark = pytest.mark.cxx


def recorded(project, kernel="k"):
    return json.loads((project.root / f"shapes/{kernel}.json").read_text())


def rows(project, kernel="k"):
    return [tuple(row.values()) for row in recorded(project, kernel)["rows"]]


def record(project, *command, **options):
    return project.run("record", "-o", "shapes", "--", *command, **options)


ASKING = r"""
#include "kernels.h"
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <thread>
int main(int count, char **) {
  k_find(8, "a", 0.5, 1);
  const bool is_child = !fork();
  auto ask = [] { for (int n = 0; n < 3000; ++n) k_find(n % 1500, "say \"é\"\n", 1e-6, 0); };
  std::thread first(ask), second(ask);
  first.join(), second.join();
  if (is_child) return 0;
  wait(nullptr);
  return count > 1 ? raise(SIGKILL) : k_find(5, "a", 0.5, 1)();
}
"""


def test_the_c_lookup_counts_in_threads_and_processes_and_keeps_it_when_killed(project):
    project.write("k.cpp", source("N"))
    kernel = {"source": "k.cpp", "flags": "-DN={n}", "variants": {"n": 8, "mode": "a", "eps": 0.5, "on": True}}
    kernel["dispatch"] = [{"n": "at_least"}, "mode", "eps", "on"]
    project.manifest({"k": kernel})
    project.build()
    assert "nothing was recorded" in record(project, project.link(ASKING, flags=["-pthread"]), status=8).err
    project.build("--set", "cpu.record=true")
    program = project.link(ASKING, flags=["-pthread"])
    project.execute([program], status=8)
    assert "shapes/k.json: 1501 rows, 1501 new" in record(project, program, "die", status=128 + signal.SIGKILL).err
    assert "1502 rows, 1 new" in record(project, program, status=8).err
    missed = [(n, 'say "é"\n', 1e-6, False, 16) for n in range(1500)]
    assert rows(project) == sorted([*missed, (5, "a", 0.5, True, 1), (8, "a", 0.5, True, 2)])
    project.manifest({"k": kernel | {"variants_from": "shapes/k.json"}})
    listed = json.loads(project.run("list", "--json").out)
    assert json.dumps(listed).count('"eps": 1e-06') == 1500


LOADING = """
import contextlib, os, sys, threading, time, orchestrator
def ask():
    for params in ({"n": 2}, {"n": 7}, {"dtype": "int8"}, "n1_dtypefloat32"):
        with contextlib.suppress(orchestrator.OrchestratorError):
            orchestrator.load("k", params)
threads = [threading.Thread(target=ask) for _ in range(2)]
[each.start() for each in threads], [each.join() for each in threads]
if sys.argv[1:]:
    open("asked", "w").close()
    time.sleep(600)
"""


def test_load_is_recorded_and_a_killed_record_loses_nothing(project):
    project.write("k.cpp", source("N"))
    project.write("program.py", LOADING)
    project.manifest({"k": {"source": "k.cpp", "flags": "-DN={n}", "variants": {"n": [1, 2], "dtype": "float32"}}})
    first = project.start("record", "-o", "shapes", "--", sys.executable, "program.py", "wait")
    wait_until((project.root / "asked").exists)
    os.killpg(first.pid, signal.SIGKILL)
    first.communicate()
    assert "[dtype=int8, with no n]" in record(project, sys.executable, "program.py").err
    assert rows(project) == [(1, "float32", 4), (2, "float32", 4), (7, "float32", 4)]
    assert recorded(project)["unclear"] == [{"call": "dtype=int8, with no n", "x-count": 4}]


KERNELS = """
import tilelang, tilelang.language as T

@tilelang.jit(out_idx=[-1], target="c")
def lazy(n, dtype, flip=False, block=4, label="x"):
    @T.prim_func
    def copy(x: T.Tensor((n,), dtype), y: T.Tensor((n,), dtype)):
        with T.Kernel(n) as i:
            y[i] = x[n - 1 - i if flip else i]
    return copy

@tilelang.jit(target="c")
def eager(x, scale):
    rows, width = T.const("rows, width")
    x: T.Tensor((rows, width), "float32")
    with T.Kernel(rows) as i:
        x[i, 0] = x[i, width - 1] * scale

@tilelang.jit(target="c")
def unlisted(n):
    return lazy.get_tir(n, "int8")
"""
PROGRAM = """
import multiprocessing, sys, torch, tilelang.language as T, sitecustomize, own
assert sitecustomize.IS_THE_USERS
# Compiling would take seconds for each, and tests/generator/tilelang/jit has a program that does.
sys.modules["tilelang.cache.kernel_cache"].KernelCache.cached = lambda *_, **__: lambda *_: None
for _ in range(3):
    own.lazy(16, T.float32, block=8)
own.lazy(32, dtype=torch.int32, flip=True), own.lazy(8, "float32", label="other"), own.unlisted(3)
child = multiprocessing.get_context("fork").Process(target=own.lazy, args=(16, "float32"))
child.start(), child.join()
own.eager(torch.ones(3, 5), 2.0), own.eager(torch.ones(9, 5), 2.0), own.eager.compile(rows=1, width=6, scale=0.5)
"""


@pytest.mark.tilelang
@pytest.mark.slow
def test_calls_of_the_jit_become_rows_that_build(project):
    project.write("own.py", KERNELS)
    project.write("program.py", PROGRAM)
    project.write("site/sitecustomize.py", "IS_THE_USERS = True")
    lazy = {"script": "own.py", "function": "lazy", "codegen_args": {"label": "x"}, "tune": {"block": [4, 8]}}
    eager = {"module": "own", "function": "eager", "arg_types": {"rows": "dynamic"}, "codegen_args": {"width": "{w}"}}
    kernels = {"lazy": lazy, "eager": eager}
    project.manifest({key: kernel | {"variants_from": f"shapes/{key}.json"} for key, kernel in kernels.items()})
    result = record(project, sys.executable, "program.py", env={"PYTHONPATH": "site"})
    assert recorded(project, "lazy")["rows"] == [
        {"n": 3, "dtype": "int8", "flip": False, "x-count": 1},
        {"n": 16, "dtype": "float32", "flip": False, "x-count": 4},
        {"n": 32, "dtype": "int32", "flip": True, "x-count": 1},
    ]
    assert "label='other'" in result.err
    assert recorded(project, "eager")["rows"] == [
        {"scale": 0.5, "w": 6, "x-count": 1},
        {"scale": 2.0, "w": 5, "x-count": 2},
    ]
    assert "(5 variants)" in project.build().out


def test_a_list_or_a_range_for_one_parameter_is_crossed_with_the_rows(project):
    project.write("k.cpp", source("N"))
    project.write("rows.json", '{"format": 1, "rows": [{"n": 1, "mode": "a"}, {"n": 2, "mode": "b"}]}')
    kernel = {"source": "k.cpp", "variants_from": "rows.json", "variants": {"n": {"from": 2, "to": 3}}}
    project.manifest({"k": kernel})
    (listed,) = json.loads(project.run("list", "--json").out)["targets"].values()
    found = [tuple(each["params"].values()) for each in listed["kernels"]["k"]["variants"]]
    assert found == [(1, "a"), (2, "a"), (2, "b"), (3, "a"), (3, "b")]


@pytest.mark.tilelang
@pytest.mark.slow
def test_a_command_that_replaces_pythonpath_is_seen(project):
    project.write("src/own.py", KERNELS)
    record(project, "env", "PYTHONPATH=src", sys.executable, "-c", "import own; own.lazy(2, 'int8')")
    assert rows(project, "lazy") == [(2, "int8", 1)]


AWKWARD = """
import os, tilelang, tilelang.language as T

def filling(value, function="floorf"):
    @T.prim_func
    def main(x: T.Tensor((4,), "float32")):
        with T.Kernel(4, threads=1) as i:
            x[i] = T.call_extern("float32", function, T.float32(value))
    return main

@tilelang.jit(target="c")
def ragged(value, **further):
    return filling(value + further.get("more", 0))

@tilelang.jit(target="c")
def broken(value):
    return filling(value, "no name")

@tilelang.jit(target="c")
def plain():
    return filling(7)

@tilelang.jit(target="c")
def drifting(value):
    return filling(value + os.path.exists(os.path.dirname(__file__) + "/shapes/drifting.json"))

@tilelang.jit(target="c", execution_backend="nvrtc")
def otherwise_compiled(value):
    return filling(value)
"""


@pytest.mark.slow
@pytest.mark.tilelang
@pytest.mark.parametrize("python", [NEWEST, OF_ENGINES])
def test_ragged_calls_build_and_each_kernel_that_is_not_kept_is_named(project, python):
    project.write("own.py", AWKWARD)
    program = """import sys, own
sys.modules["tilelang.cache.kernel_cache"].KernelCache.cached = lambda *_, **__: None
own.ragged(1), own.ragged(1, more=2.5), own.broken(1), own.ragged(-1e30), own.plain(), own.drifting(9)
with __import__("contextlib").suppress(ValueError):  # This target has no such back end.
    own.otherwise_compiled(1)"""
    said = record(project, python, "-c", program).err
    assert "asked for 7 kernels: 4 kept as rows, 1 saved whole, 2 not kept" in said
    assert re.search("not kept: .*it does not build: ", said) and "asks for the nvrtc back end" in said
    manifest = (project.root / "shapes/kernels.yaml").read_text()
    assert "(5 variants)" in project.build().out and rows(project, "ragged")[0] == (-1e30, 1)
    assert "function: plain" in manifest and "broken" not in manifest and "drifting" not in manifest
    assert "0 saved whole" in record(project, python, "-c", "import own; own.plain()").err
    assert (project.root / "shapes/kernels.yaml").read_text() == manifest
    project.write("kernels.yaml", (project.root / "kernels.yaml").read_text() + "    flags: [-no-such-flag]\n")
    assert "-no-such-flag" in record(project, python, "-c", program.replace("-1e30", "5"), status=1).err
