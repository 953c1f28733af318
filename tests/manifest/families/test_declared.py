"""`variants_from` and `dispatch_from` where they name Python."""

import json
import textwrap

import pytest
from support.manifests import arguments_of, error_of, one_kernel, plans_of
from support.needs import TOOLS

FAMILY = """\
import collections, os
import {name}_helper as helper
with open(os.devnull if "LOG" not in os.environ else os.environ["LOG"], "a") as log:
    print("{name}", os.getppid(), file=log)

class Family:
    FIELDS = [collections.namedtuple("Field", "name kind")("n", "int32")]
    ROWS = [{{"variant_key": f"size{{n}}", "n": n, "x-why": object()}} for n in helper.SIZES]

    @staticmethod
    def generate(n):
        return 'extern "C" int call() {{ return %d; }}' % (n * helper.FACTOR)
"""


@pytest.fixture
def families(project):
    for name in "ab":
        project.write(f"lib/{name}.py", FAMILY.format(name=name))
        project.write(f"lib/{name}_helper.py", "SIZES, FACTOR = [8, 2], 1")
    defaults = {"module": "{kernel}", "function": "Family.generate", "symbol": "{kernel}__{variant_key}_call"}
    defaults |= {"variants_from": "{kernel}:Family.ROWS", "dispatch_from": "lib/{kernel}.py:Family.FIELDS"}
    project.manifest(dict.fromkeys("ab"), python_path=["lib"], defaults=defaults)
    return project


@pytest.mark.cxx
def test_python_runs_only_for_the_family_whose_inputs_changed(families, tmp_path):
    log = tmp_path / "log"
    families.env["LOG"] = log

    def ran():
        names = {line.split()[0] for line in log.read_text().splitlines()}
        log.write_text("")
        return names

    families.build()
    assert [each["symbol"] for each in families.registry()["kernels"]["a"]["variants"]] == [
        "a__size8_call",
        "a__size2_call",
    ]
    assert ran() == {"a", "b"}
    assert families.build().steps == []
    assert "a__size2_call  n=2" in families.run("list").out
    assert ran() == set()

    families.write("lib/b_helper.py", "SIZES, FACTOR = [8, 5], 10")
    assert "the plan is made from lib/b_helper.py" in families.run("graph", "--uses", "lib/b_helper.py").out
    assert families.build().ran("codegen") == ["b [n=5]", "b [n=8]"]
    assert ran() == {"b"}
    assert families.evaluate("a_find(2)()", "b__size5_call()", "b_find(8)()", "b_find(2) != 0") == [2, 50, 80, 0]
    families.write("lib/a_helper.py", "SIZES, FACTOR = [3], 1")
    families.ninja()
    assert families.evaluate("a_find(3)()") == [3]


ROWS = """\
import json, os
def rows():
    sizes = json.load(open("sizes.json")) + [int(name) for name in os.listdir("more")]
    return [{"n": n * int(os.environ.get("SCALE", 1))} for n in sizes]
def generate(n):
    return 'extern "C" int call() { return 0; }'
"""


def test_files_folders_and_variables_are_inputs_of_the_rows(project):
    project.write("gen.py", ROWS)
    project.write("sizes.json", "[1]")
    project.write("more/2", "")
    project.manifest({"k": {"script": "gen.py", "function": "generate", "variants_from": "gen.py:rows"}})

    def generated(**env):
        return project.build("--until", "codegen", env=env).ran("codegen")

    assert generated() == ["k [n=1]", "k [n=2]"]
    project.write("sizes.json", "[3]")
    project.write("more/4", "")
    assert generated() == ["k [n=3]", "k [n=4]"]
    assert generated(SCALE=10) == ["k [n=20]", "k [n=30]", "k [n=40]"]


@pytest.mark.generator_python
def test_they_run_in_the_targets_interpreter_and_for_that_target(project):
    rows = "import os, sys\nold = [{'minor': sys.version_info[1], 'name': os.environ['ORCHESTRATOR_TARGET']}]"
    project.write("gen.py", rows)
    target = {"toolchain": "host", "python": str(TOOLS / "generator-python/bin/python")}
    project.manifest({"k": {"script": "gen.py", "variants_from": "gen.py:{target}"}}, {"old": target})
    (variant,) = json.loads(project.run("list", "--json").out)["targets"]["old"]["kernels"]["k"]["variants"]
    assert variant["params"] == {"minor": 9, "name": "old"}
    assert not project.generated.exists()


def declaring(project, text):
    project.write("gen.py", textwrap.dedent(text))
    return project.write("kernels.yaml", one_kernel("function: f\nvariants_from: gen.py:ROWS"))


def test_a_generator_gets_the_types_that_its_row_holds(project):
    text = """
        import dataclasses
        ROWS = [dataclasses.make_dataclass("Row", ["tile", "sizes", "eps", "name"])((2, 3), [4], 1e-6, "010")]
        """
    (step,) = arguments_of(plans_of(declaring(project, text))["cpu"], "codegen")
    assert step["keywords"] == {"tile": [2, 3], "sizes": [4], "eps": 1e-6, "name": "010"}
    assert step["arg_types"] == {"tile": "tuple"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def ROWS():\n    return [{'n': 1 // 0}]", "gen.py:2:5: error: ZeroDivisionError: integer division"),
        ("ROWS = [\n{'n': 1]", "gen.py:2:1: error: SyntaxError"),
        ("ROW = []", "gen.py has no list or function 'ROWS'; did you mean 'ROW'?"),
        ("ROWS = [{'n': 1}, 2]", "row 2 of ROWS in gen.py: its type is int"),
        ("ROWS = [{'n': 1}, {'n': {2}}]", "row 2 of ROWS in gen.py: 'n' holds a set"),
        ("ROWS = [{'n': 1}, {'n': float('nan')}]", "row 2"),
        ("ROWS = [{'n': 1}, {'n': 2, 'variant_key': 'a b'}]", "gen.py:ROWS, row 2: error: the key"),
        ("ROWS = [{'n': n, 'variant_key': 'a'} for n in (1, 2)]", "gen.py:ROWS, row 2: error: the variants (n=1) and"),
        ("ROWS = {(('n', 1),)}", "gives a set, which has no order"),
        ("ROWS = []", "gen.py:ROWS"),
        ("import itertools\nROWS = ({'n': n} for n in itertools.count())", "limit of 100,000"),
    ],
)
def test_a_mistake_is_named_with_its_line_or_row(project, text, message):
    assert message in error_of(declaring(project, text))
