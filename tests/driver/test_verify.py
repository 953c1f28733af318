import json
import shutil
from xml.etree import ElementTree

import pytest
import yaml
from support.needs import REPOSITORY
from support.project import Project, script
from support.runtime import kernel, scaling, tensor

pytestmark = [pytest.mark.cxx, pytest.mark.tilelang, pytest.mark.xdist_group("verify")]

CHECKS = """
import numpy, torch
from lengths import LENGTHS
from orchestrator import Case, InOut, Out

def scale():
    for n in LENGTHS:
        x = torch.randn(n)
        yield x, Out(torch.mul, x, 2), 2.0

def loose():
    x = torch.randn(100)
    yield x, Out(2 * x, atol=0.1), 2.0

def in_place():
    x = numpy.random.rand(9).astype("float32")
    yield InOut(x, 3 * x), x, 3.0

def integers():
    yield Out(torch.tensor([2**60]))

def family(n, variant):
    if n == 2:
        variant.skip("two is <too> few")
    yield Case(returns=n)

def no_cases():
    yield from ()

def no_outputs():
    yield torch.ones(1), torch.ones(1), 2.0

def raises():
    yield 1 / 0

def wrong_dtype():
    yield torch.ones(1).double(), Out(torch.ones(1)), 1.0
"""
ONE_WRONG = scaling("if (n > 50) out[37] += 0.01f")
# By kernel: its source, its check, and what verify must say.
FAILING = {
    "crashes": (scaling("if (n > 1) *(volatile int *)0 = 1"), "scale", "case 2 (100, 2.0): it crashed"),
    "one_wrong": (ONE_WRONG, "scale", "1 of 100 elements wrong"),
    "exits": (
        scaling('puts("bye\\1"); exit(0)').replace("\n", "#include <cstdio>\n#include <cstdlib>\n", 1),
        "scale",
        "exited with status 0",
    ),
    "overruns": (scaling("out[n] = x[n]"), "scale", "wrote outside 'out', past its end"),
    "spoils": (scaling("x[0] = 0"), "scale", "changed its input 'x'"),
    "idle": (kernel("float *x, float *out, float f", ""), "scale", "is nan, but must be"),
    "off_by_one": (kernel("long *out", "*out = (1L << 60) + 1", tensor(1, dtype="int64")), "integers", "1 of 1"),
    "unbuildable": (scaling("undeclared"), "scale", "undeclared"),
    "no_cases": (scaling(), "no_cases", "yields no case"),
    "no_outputs": (scaling(), "no_outputs", "expects nothing"),
    "raises": (scaling(), "raises", "ZeroDivisionError"),
    "misspelt": (scaling(), "scael", "did you mean 'scale'"),
    "wrong_dtype": (scaling(), "wrong_dtype", "'x' has dtype float64"),
}
PASSING = {"right": (scaling(), "scale"), "tolerated": (ONE_WRONG, "loose"), "in_place": (scaling(), "in_place")}


def write(project, kernels, more=None):
    project.write("checks.py", CHECKS)
    project.write("lengths.py", "LENGTHS = [1, 100]")
    listed = {
        name: {"source": project.write(f"{name}.cpp", text).name, "check": f"checks.py:{check}", "targets": ["cpu"]}
        for name, (text, check, *_) in kernels.items()
    }
    targets = {"cpu": {"toolchain": "host"}, "absent": {"toolchain": "host", "compiler": "no-such-compiler"}}
    project.manifest(listed | (more or {}), targets)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("verify"))
    project.write("make.py", script())
    family = {"script": "make.py", "variants": {"n": [1, 2]}, "check": "checks.py:family"}
    write(project, FAILING | PASSING, {"family": family, "unchecked": {"source": "right.cpp", "targets": ["cpu"]}})
    project.report = json.loads(project.run("verify", "-j2", "--json", "--junit", "junit.xml", status=1).out)
    project.results = {each["label"]: each for each in project.report["results"] if each["target"] == "cpu"}
    return project


@pytest.mark.parametrize("name", FAILING)
def test_each_fault_fails_with_its_cause(mixed, name):
    assert mixed.results[name]["status"] == "failed"
    assert FAILING[name][2] in mixed.results[name]["message"]


def test_the_others_pass_or_are_skipped(mixed):
    passed = {label for label, result in mixed.results.items() if result["status"] == "passed"}
    assert passed == {*PASSING, "family [n=1]"}
    skipped = [(r["target"], r["label"], r["message"]) for r in mixed.report["results"] if r["status"] == "skipped"]
    assert skipped[:2] == [
        ("cpu", "family [n=2]", "two is <too> few"),
        ("cpu", "unchecked", "it has no `check` in the manifest"),
    ]
    assert [target for target, _, message in skipped if "no-such-compiler" in message] == ["absent"] * 2


def test_the_worst_element_is_reported_and_follows_from_the_seed(mixed):
    worst = mixed.results["one_wrong"]["worst"]
    assert (worst["argument"], worst["index"], worst["error"]) == ("out", [37], pytest.approx(0.01, rel=1e-3))
    line = f"case 2 (100, 2.0): out[37] is {worst['actual']:.9g}, but must be {worst['expected']:.9g}"
    assert line in mixed.run("verify", "one_wrong", status=1).out
    assert line not in mixed.run("verify", "one_wrong", "--seed", "1", status=1).out


def test_junit_has_every_variant(mixed):
    root = ElementTree.parse(mixed.root / "junit.xml").getroot()
    assert (root.get("tests"), root.get("failures"), root.get("skipped")) == tuple(map(str, (21, len(FAILING), 4)))
    assert len(root.findall("*/testcase/failure")) == len(FAILING)
    assert root.find("*/testcase[@name='exits']/system-out").text == "bye?\n"
    assert root.find("*/testcase[@name='family [n=2]']/skipped").get("message") == "two is <too> few"


def test_selectors_and_exit_statuses(mixed):
    assert "0 passed, 0 failed, 2 skipped" in mixed.run("verify", "-t", "absent").out
    assert "0 failed, 1 skipped" in mixed.run("verify", "-t", "absent", "family:n=1", "--strict", status=1).out
    assert "did you mean 'right'" in mixed.run("verify", "rigt", status=2).err


def test_a_prefix_is_verified_and_timed_without_the_project(project, tmp_path):
    write(project, {"hangs": (scaling("for (volatile int i = 0;;) i = 0"), "scale"), "right": PASSING["right"]})
    project.run("install", "-t", "cpu", "--prefix", tmp_path / "prefix")
    shutil.rmtree(project.root)
    elsewhere = Project(tmp_path / "elsewhere")
    arguments = ["verify", "--prefix", tmp_path / "prefix"]
    out = elsewhere.run(*arguments, "right", "--bench", env={"PATH": ""}).out
    assert "passed  cpu: right: 2 cases, no error" in out
    assert " us, reference " in out
    assert "it took more than 0.5 s" in elsewhere.run(*arguments, "hangs", "--timeout", "0.5", status=1).out


@pytest.mark.aarch64
def test_code_for_another_processor_is_skipped(project):
    write(project, {"right": PASSING["right"]})
    out = project.run("verify", "-t", "cpu", "--set", "cpu.compiler=aarch64-linux-gnu-g++").out
    assert "built for another processor" in out
    assert "0 passed, 0 failed, 1 skipped" in out


def test_every_kernel_of_the_project_has_a_check():
    kernels = yaml.safe_load((REPOSITORY / "kernels.yaml").read_text())["kernels"]
    assert [key for key, kernel in kernels.items() if "check" not in kernel] == []
