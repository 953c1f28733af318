"""One odd value in a family's column is named, with its row."""

import pytest
from support.manifests import one_kernel
from support.project import script

from orchestrator.manifest.kernels import resolve_kernels
from orchestrator.plan.planner import load_project
from orchestrator.tracking.inputs import Prober


def warnings_for(project, keys):
    read = load_project(str(project.write("kernels.yaml", one_kernel(keys).encode())), (), Prober({}))
    (kernel,) = resolve_kernels(read, read.targets["cpu"], read.observer)
    read.problems.raise_if_any()
    return kernel.warnings


@pytest.mark.parametrize("odd", ["64.0", "6.4e1", '"64"', "null", '"n/a"', '""', "true", "[64]"])
def test_in_a_file_of_rows_and_in_the_manifest(project, odd):
    project.write("rows.json", f'[{{"n": 32, "m": 1}},\n {{"n": {odd}, "m": 2}},\n {{"n": 128, "m": 3}}]')
    (warning,) = warnings_for(project, "variants_from: rows.json")
    assert warning.startswith("rows.json:2:8: 'n' is ") and "other values are whole numbers" in warning
    (warning,) = warnings_for(project, f"variants:\n  n:\n    - 32\n    - {odd}")
    assert warning.startswith("kernels.yaml:9:")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("variants: {n: [32.0, null, 64.0]}", "is null here, where its other values are floats"),
        ("variants: {n: [0.5, 1, '2']}", 'is the text "2" here, where its other values are numbers'),
        ("variants: {n: [true, false, yes]}", "other values are booleans"),
        ("variants: {n: [a, b, 3]}", "is 3 here, where its other values are text"),
        ("variants: [{n: {from: 1, to: 3}}, {n: 4.0}, {n: 5.0}]", "is 4.0 here (and 1 more)"),
        ("variants: [{m: 1, n: 1}, {m: 2, n: 2.0}]\ndispatch: [m]", "key is 'm2_n2p0'. Write"),
        ("variants: {n: [0.5, 1, 2]}", None),
        ("variants: {n: [null, relu]}", None),
        ("variants: {n: [1, 2, null]}\nexclude: [{n: null}]", None),
        ("variants: [{m: 1, n: auto}, {m: 2, n: 2}]\ndispatch: [m]", None),
    ],
)
def test_which_mixtures_are_odd(project, keys, said):
    assert [said in warning for warning in warnings_for(project, keys)] == ([True] if said else [])


def test_every_build_says_it_once_and_so_does_validate(project):
    project.write("gen.py", script())
    targets = {"a": {"toolchain": "host"}, "b": {"toolchain": "host"}}
    project.manifest({"k": {"script": "gen.py", "codegen_args": [], "variants": {"m": [1, "2"]}}}, targets)
    for command in (["build", "--until", "codegen"], ["build", "--until", "codegen"], ["validate"]):
        assert project.run(*command).err.count("the lookup takes 'm' as const char *") == 1
