"""`record` adds to a manifest, however a person has written it."""

import pytest
import yaml

from orchestrator.base.errors import UsageError
from orchestrator.manifest.text.additions import with_item
from orchestrator.manifest.text.nodes import SourceFile


def added(text, *item):
    return with_item(SourceFile("/kernels.yaml", "kernels.yaml", text), *item)


@pytest.mark.parametrize(
    "text",
    [
        "version: 1",
        "kernels:\nversion: 1\n",
        "kernels: {}  # None yet.\n",
        "kernels: {old: {source: a.cpp}}\n",
        "{version: 1}\n",
        "kernels:\n    old:\n        source: a.cpp  # Mine.\n\n# The rest.\nversion: 1\n",
    ],
)
def test_a_kernel_is_added_and_every_comment_stays(text):
    entry, before = {"module": "null", "rows": ["a: b", "é#", 1, "1"]}, yaml.safe_load(text)
    after = added(text, "kernels", "new", entry)
    assert yaml.safe_load(after) == before | {"kernels": (before.get("kernels") or {}) | {"new": entry}}
    assert all(f"#{line.partition('#')[2]}" in after for line in text.splitlines() if "#" in line)


@pytest.mark.parametrize("text", ["include: a.yaml", "include: [a.yaml]", "include:\n- a.yaml", "include:\n  - a.yaml"])
def test_an_item_joins_a_list_or_a_single_value(text):
    assert sorted(yaml.safe_load(added(text, "include", None, "b c.yaml"))["include"]) == ["a.yaml", "b c.yaml"]


def test_where_it_cannot_be_added_the_line_to_write_is_told():
    with pytest.raises(UsageError, match=r"add `b\.yaml` there yourself"):
        added("python_path: &both [a]\ninclude: *both\n", "include", None, "b.yaml")
