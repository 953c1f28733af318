"""Every kind of change to a package's objects shows."""

from types import ModuleType

import pytest

from orchestrator.generator.tilelang.reuse.contents import Contents

PACKAGE = """
import math
class Slotted:
    __slots__ = ("field",)
class Plain:
    def method(self, options={"a": 1}): pass
def counter():
    count = 0
    def bump():
        nonlocal count
        count += 1
    return bump
slotted, plain, bump = Slotted(), Plain(), counter()
slotted.field = plain.field = 1
passes, names, nested = [len, abs], {"a"}, ({"inner": []},)
"""
CHANGES = [
    *("added = 1", "del passes", "Plain.method = None", "Plain.method.__defaults__[0]['a'] = 2", "bump()"),
    *("slotted.field = 2", "plain.field = 2", "plain.other = 2", "passes.reverse()", "passes.extend(range(9999))"),
    *("passes.pop()", "names.add('b')", "nested[0]['inner'].append(1)", "nested[0]['other'] = nested[0].pop('inner')"),
    "math.inf = 0",
]


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_shows(monkeypatch, change):
    monkeypatch.setattr("math.inf", float("inf"))
    module = ModuleType("package")
    exec(PACKAGE, vars(module))
    contents = Contents([module], ("package",), {})
    exec("plain.method(); passes[0] = passes[0]; plain.field = plain.field", vars(module))
    assert not list(contents.changes())
    exec(change, vars(module))
    assert list(contents.changes())
