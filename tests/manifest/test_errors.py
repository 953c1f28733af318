"""Each manifest in broken_manifests/ ends with the errors that it must give, as `#> LINE:COLUMN: part of the text`."""

import re
from pathlib import Path

import pytest
from support.manifests import HEAD, error_of, one_kernel, plans_of

from orchestrator.base.errors import UsageError

BROKEN = Path(__file__).parent / "broken"
# A file that is missing is no error for a target that is skipped.
NEED_A_COMPILER = {"all_at_once", "misspelt_file", "unset_variable"}


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=[pytest.mark.cxx] * (path.stem in NEED_A_COMPILER))
        for path in sorted(BROKEN.glob("*.yaml"))
    ],
)
def test_broken_manifest(path):
    expected = re.findall(r"^#> (\S+): (.*)$", path.read_text(encoding="utf-8"), re.MULTILINE)
    text = error_of(path)
    found = re.findall(r"^(\S+): error: (.*)$", text, re.MULTILINE)
    assert [place.removeprefix(f"{path.name}:") for place, _ in found] == [place for place, _ in expected], text
    for (_, message), (_, part) in zip(found, expected, strict=True):
        assert part in message


@pytest.mark.parametrize("command", ["build", "validate", "graph"])
def test_an_error_shows_both_lines_with_carets_and_exits_with_2(project, command):
    project.write("kernels.yaml", (BROKEN / "kernel_twice.yaml").read_text())
    project.write("gen.py", "")
    assert project.run(command, status=2).err.splitlines() == [
        "kernels.yaml:6:3: error: the key 'k' is already on line 4; remove or rename one",
        "    6 |   k:",
        "      |   ^",
        "kernels.yaml:4:3: note: the other is here",
        "    4 |   k:",
        "      |   ^",
    ]


def test_the_caret_stands_under_its_column_after_wide_characters(project):
    path = project.write("kernels.yaml", HEAD + "kernels: {k: {codegen_args: [\u6838\u6838], bad: 1, module: m}}")
    _, line, caret = error_of(path).splitlines()
    assert caret.index("^") == line.index("bad") + 2


def test_an_error_far_down_a_file_shows_its_own_line(project):
    path = project.write("kernels.yaml", "# a comment\n" * 20_000 + HEAD + "kernels: {k: {module: m, bad: 1}}")
    assert error_of(path).splitlines()[1] == "20003 | kernels: {k: {module: m, bad: 1}}"


def test_a_python_tag_runs_nothing(project):
    project.write("kernels.yaml", (BROKEN / "python_tag.yaml").read_text())
    project.build(status=2)
    assert not (project.root / "ran").exists()


def test_a_flood_of_errors_is_cut_short(project):
    error = error_of(project.write("kernels.yaml", one_kernel("".join(f"bad{n}: 1\n" for n in range(2000)))))
    assert error.count(": error: ") == 50
    assert error.endswith("and 450 more errors, and the rest was not read")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("cpu", "write TARGET.KEY=VALUE"),
        ("cpuu.batch=1", "did you mean 'cpu'?"),
        ("cpu.compilr=g++", "--set:1:5: error: unknown key 'compilr' in the target 'cpu'; did you mean 'compiler'?"),
        ("cpu.batch=many", "--set:1:11: error: `batch` must be a whole number"),
        ("cpu.flags=[-O1", "not valid YAML"),
        ("cpu.flags=[\udcff]", "control character"),
    ],
)
def test_a_wrong_override(project, override, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        plans_of(project.write("kernels.yaml", HEAD + "kernels: {k: {module: m}}"), [override])
