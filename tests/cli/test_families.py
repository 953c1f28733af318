"""Many variants: what a terminal gets, what a pipe gets, and one mistake that fails them all."""

import json
import re
import time

import pytest
from support.ascend import NO_CANN
from support.project import script, source
from support.terminal import left_on_screen, on_a_terminal

from orchestrator.cli.display.families import mistake_in
from orchestrator.cli.display.meter import Meter
from orchestrator.model.steps import Event, Step
from orchestrator.tracking.records import RecordStore

UNTIL = ("--until", "rename")


@pytest.fixture
def families(project):
    project.write("gen.py", script("import helper"))
    project.write("helper.py", "")
    project.write("one.cpp", source(1))
    kernels = {name: {"script": "gen.py", "variants": {"n": [1, 2, 3]}} for name in ("first", "second")}
    project.manifest(kernels | {"one": {"source": "one.cpp"}}, {"t": {"toolchain": "host", "compiler": "absent-c++"}})
    return project


def test_a_terminal_gets_families_and_a_pipe_gets_variants(families):
    written = on_a_terminal(families, "build", *UNTIL)
    assert re.search(r"t: first +\[#+\.+\]  codegen \d/3", written) and re.search(r"\] about \d+ s left", written)
    first, _, second, last = left_on_screen(written)
    assert first.startswith("t: first: 3 codegen, 3 rename (") and second.startswith("t: second: 3 codegen")
    assert last.startswith("13 steps in")

    families.write("helper.py", "# edited")
    assert left_on_screen(on_a_terminal(families, "explain", *UNTIL))[:2] == [
        "t: first: 3 codegen: helper.py changed, imported by first",
        "t: first: 3 rename: if what they read then differs",
    ]
    assert "t: codegen first [n=2]: helper.py changed" in families.run("explain", *UNTIL).out
    assert "t: codegen first [n=2]" in on_a_terminal(families, "explain", "first", *UNTIL)
    as_json = json.loads(on_a_terminal(families, "explain", "--json", "--until", "codegen"))
    assert len(as_json["steps"]) == 6
    for command, summary in (("list", "3 variants, such as first_n1_call\n      n: 1, 2, 3"), ("graph", "[3 stale")):
        folded = on_a_terminal(families, command)
        assert summary in folded and "n=2" not in folded
        assert "n=2" in families.run(command).out


def test_one_mistake_is_told_once_and_another_is_not_hidden(families):
    body = "assert args.n != 3, 'three is special'\nraise ValueError(f'cannot tile {args.n} rows')"
    families.write("gen.py", script(body))
    error = families.build("-k", *UNTIL, status=1).err
    assert error.count("ValueError: cannot tile") == error.count("AssertionError: three is special") == 1
    assert "3 more failed in the same way" in error and "1 more failed in the same way" in error
    assert "6 steps failed" in error


def test_compiler_errors_are_one_mistake_only_if_they_say_the_same():
    def gist(key, cause):
        return mistake_in(f"g++ exited with status 1\ngen/{key}.cpp:9:3: error: {cause} in {key}_call", [key])

    assert gist("k_n1", "'a' is undeclared") == gist("k_wide", "'a' is undeclared") != gist("k_n1", "'b' is undeclared")


def test_the_time_left_follows_each_familys_own_pace(project):
    def step(kernel, number):
        name = f"{kernel}{number}"
        return Step("codegen", "", None, name, [], [name], kernel)._replace(target="t", name=name, variants=[name])

    steps = [step(kernel, number) for kernel in ("slow", "quick") for number in range(11)]
    meter = Meter(steps, steps, RecordStore(str(project.generated)), {"t": 1})
    assert meter.seconds_left() is None
    start = time.time() - 100  # on two cores
    for finished, (each, seconds) in enumerate([(steps[0], 100), *((each, 10) for each in steps[11:21])], 1):
        meter.add(Event(each.id, "ran", "", start, seconds, 0, {}, [], "", "", []), each, finished, len(steps))
    assert meter.seconds_left() == pytest.approx((10 * 100 + 10) / 2, rel=0.1)


def test_explain_and_graph_need_no_cann(project):
    project.write("gen.py", script())
    project.manifest({"k": {"script": "gen.py"}}, {"npu": {"toolchain": "ascendc", "arch": "a3"}})
    project.env.update(NO_CANN)
    explained = project.run("explain", "-t", "npu").out
    assert "npu: codegen k: " in explained and "all after the rename step, since CANN was not found" in explained
    assert "codegen k  [not built]" in project.run("graph").out


def test_check_determinism_names_the_variants_that_differ(project):
    project.write("gen.py", script("value = int.from_bytes(os.urandom(7), 'big') if args.n == 2 else args.n"))
    project.manifest({"k": {"script": "gen.py", "variants": {"n": [1, 2]}}})
    options = ("--until", "codegen", "--check-determinism")
    error = project.build(*options, status=1).err
    assert re.findall("differs: (.*)", error) == ["k [n=2]"] and "1 of 2 generated sources" in error
    command = re.search("to see how: (.*)", error)[1]
    assert project.execute(["sh", "-c", command], status=1).out.count("return") == 2
    assert "1 generated source came out the same twice" in project.build("k:n=1", *options).out
