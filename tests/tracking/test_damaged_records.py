"""Whatever is wrong with what a build remembers, even if it still parses, the next build is right."""

import json
import marshal

import pytest
from support.project import script

from orchestrator.base.files import read_marshalled, write_marshalled


def without(text, name):
    value = json.loads(text)
    inputs = value.get("inputs", value)
    for question in [question for question in inputs if name in question]:
        del inputs[question]
    return json.dumps(value)


@pytest.mark.parametrize(
    ("records", "helper", "damage"),
    [
        ("shared/*", "../site-packages/sizes.py", lambda text: "{}"),
        ("shared/*", "../site-packages/sizes.py", lambda text: "[1]"),
        ("shared/*", "../site-packages/sizes.py", lambda text: without(text, "sizes")),
        ("records/cpu/codegen/gen/*.json", "sizes.py", lambda text: without(text, "sizes")),
    ],
    ids=["emptied", "of another form", "lacking a line", "a step's own"],
)
def test_a_damaged_record_leads_to_a_rebuild(project, tmp_path, records, helper, damage):
    project.env["PYTHONPATH"] = tmp_path / "site-packages"
    project.write(helper, "value = 1")
    project.write("gen.py", script("from sizes import value"))
    project.manifest({"gen": {"script": "gen.py", "variants": {"n": [1, 2]}}})
    project.build("--until", "codegen")
    for path in project.generated.glob(f".orchestrate/{records}"):
        path.write_text(damage(path.read_text()))
    project.write(helper, "value = 22")
    assert len(project.build("--until", "codegen").steps) == 2
    assert ["return 22;" in path.read_text() for path in project.generated.rglob("*.lowered.cpp")] == [True, True]
    assert project.build("--until", "codegen").steps == []


def test_a_merged_record_with_any_byte_changed_counts_as_missing(tmp_path):
    path, value = tmp_path / "merged-record", {"answers": {"file:/a": "1"}}
    write_marshalled(str(path), value)
    whole = path.read_bytes()
    assert read_marshalled(str(path)) == value
    changed = (whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :] for place in range(len(whole)))
    for content in (*changed, marshal.dumps(value), b""):
        path.write_bytes(content)
        assert read_marshalled(str(path)) is None
