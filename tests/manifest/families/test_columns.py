"""What could change a family's interface unnoticed is refused: an odd value in a column, or a file's order of keys."""

import pytest
from support.manifests import one_kernel

from orchestrator.base.errors import ManifestError
from orchestrator.manifest.kernels import resolve_kernels
from orchestrator.plan.planner import load_project
from orchestrator.tracking.inputs import Prober


def errors_for(project, keys):
    read = load_project(str(project.write("kernels.yaml", one_kernel(keys).encode())), (), Prober({}))
    try:
        resolve_kernels(read, read.targets["cpu"], read.observer)
        read.problems.raise_if_any()
    except ManifestError as error:
        return [line for line in str(error).splitlines() if ": error: " in line]
    return []


@pytest.mark.parametrize("odd", ["64.0", "6.4e1", '"64"', "null", '"n/a"', '""', "true", "[64]"])
def test_in_a_file_of_rows_and_in_the_manifest(project, odd):
    project.write("rows.json", f'[{{"n": 32, "m": 1}},\n {{"n": {odd}, "m": 2}},\n {{"n": 128, "m": 3}}]')
    (error,) = errors_for(project, "variants_from: rows.json")
    assert error.startswith("rows.json:2:8: error: 'n' is ") and "other values are whole numbers" in error
    (error,) = errors_for(project, f"variants:\n  n:\n    - 32\n    - {odd}")
    assert error.startswith("kernels.yaml:9:") and "`arg_types: {n: any}`" in error
    assert errors_for(project, "variants_from: rows.json\narg_types: {n: any}\ndispatch: [n, m]") == []


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("variants: {n: [32.0, null, 64.0]}", "is null here, where its other values are floats"),
        ("variants: {n: [0.5, 1, '2']}", 'is the text "2" here, where its other values are numbers'),
        ("variants: {n: [true, false, yes]}", "other values are booleans"),
        ("variants: {n: ['1', '2', 3]}", "is 3 here, where its other values are text"),
        ("variants: [{n: {from: 1, to: 3}}, {n: 4.0}, {n: 5.0}]", "is 4.0 here (and 1 more)"),
        ("variants: [{m: 1, n: 1}, {m: 2, n: 2.0}]\ndispatch: [m]", "key would be 'm2_n2p0'. Write"),
        ("variants: {n: [0.5, 1, 2]}", None),
        ("variants: {n: [null, relu]}", None),
        ("variants: {n: [a, b, 3]}", None),
        ("function: make\nvariants: {n: [1, 2, null]}", None),
        ("variants: {n: [1, 2, null]}\nexclude: [{n: null}]", None),
        ("variants: [{m: 1, n: auto}, {m: 2, n: 2}]\ndispatch: [m]", None),
    ],
)
def test_which_mixtures_are_odd(project, keys, said):
    assert [said in error for error in errors_for(project, keys)] == ([True] if said else [])


@pytest.mark.parametrize(
    ("row", "keys", "line"),
    [
        ('{"n": 1, "k": 2}', "", "`dispatch: [n, k]`"),
        ('{"k": 2, "t": "a", "n": 0.5}', "", "`dispatch: [k, t, n]`"),
        ('{"a": "x", "b": "y"}', "", "`dispatch: [a, b]`"),
        ('{"n": 1, "t": "a"}', "", None),  # No C compiler takes one for the other.
        ('{"n": 1, "k": 2}', "dispatch: [k, n]", None),
        ('{"n": 1, "k": 2}', "variants: {k: 3, n: 4}", None),
    ],
)
def test_a_files_order_of_keys_never_decides_between_arguments_that_could_be_swapped(project, row, keys, line):
    project.write("rows.json", f"[{row}]")
    assert [line in error for error in errors_for(project, f"variants_from: rows.json\n{keys}")] == [True] * bool(line)


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ('[{"n": 32.0, "s": 0.5}, {"n": 64.0, "s": 1.0}]', "'n' has whole numbers with a point"),
        ('[{"n": "32", "s": "0.5"}, {"n": "64", "s": "1.0"}]', "'n' has whole numbers in quotes"),
        ('[{"n": 32, "s": 2.0}, {"n": 64, "s": 1.0}]', None),
        ('[{"n": 1.0, "s": 2.0, "x-count": 3}]', None),
    ],
)
def test_a_file_whose_numbers_were_all_respelt_is_refused(project, rows, said):
    project.write("rows.json", rows)
    keys = "variants_from: rows.json\ndispatch: [n, s]"
    assert [said in error for error in errors_for(project, keys)] == [True] * bool(said)
    assert errors_for(project, keys + "\narg_types: {n: any}") == []


def test_symbols_that_a_sorted_file_has_changed_get_a_warning(project):
    project.write("gen.py", "")
    project.write("rows.json", '[{"k": 2, "n": 1}]')
    keys, line = "variants_from: rows.json\ndispatch: [n, k]", "variant_key: k{k}_n{n}"
    project.write("kernels.yaml", one_kernel(keys).encode())
    assert f"`{line}`" in project.run("validate").err
    project.write("kernels.yaml", one_kernel(f"{keys}\n{line}").encode())
    assert not project.run("validate").err
