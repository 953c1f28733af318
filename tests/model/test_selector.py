"""A selector is matched by value, in a project and in a prefix alike."""

import pytest
from support.project import script

from orchestrator.model.kernel import Kernel, Variant
from orchestrator.model.selector import parse_selector
from orchestrator.model.values import scalar_for, scalar_of

TYPED = {"a": "1e-6", "b": "1", "c": "1.0", "d": "true", "e": "two words", "f": "0x10", "g": "null", "h": "a,b"}
VARIANTS = [Variant(key, {"x_y": scalar_of(text), "n": scalar_of("2")}) for key, text in TYPED.items()]
KERNEL = Kernel("k", "k", True, [*VARIANTS, Variant("i", {"x_y": scalar_for([2, 3]), "n": scalar_of("3")})])


@pytest.mark.parametrize(
    ("selector", "keys"),
    [
        ("k", "abcdefghi"),
        ("k:e", "e"),
        ("k:x_y=1e-6", "a"),
        ("k:x-y=0.000001,n=2", "a"),
        ("k:x_y=1", "b"),
        ("k:x_y=1.00", "bc"),
        ("k:x_y=True", "d"),
        ("k:x_y=two words", "e"),
        ("k:x_y=16", "f"),
        ("k:x_y=~", "g"),
        ("k:x_y=a,b,n=2", "h"),
        ("k:x_y=[2, 3],n=3", "i"),
        ("k:x_y=two", ""),
        ("k:m=2", ""),
        ("other", ""),
    ],
)
def test_what_a_selector_matches(selector, keys):
    assert "".join(variant.key for variant in parse_selector(selector).matching(KERNEL)) == keys


@pytest.mark.cxx
def test_a_prefix_takes_a_value_as_the_manifest_spells_it(project, tmp_path):
    project.write("gen.py", script())
    project.write(
        "kernels.yaml",
        "version: 1\ntargets: {cpu: {toolchain: host}}\nkernels: {k: {script: gen.py, variants: {eps: [1e-6, 1e-5]}}}",
    )
    project.run("install", "--prefix", tmp_path / "prefix")
    for where in ([], ["--prefix", tmp_path / "prefix"]):
        assert project.run("verify", "k:eps=1e-6", *where).out.endswith("0 passed, 0 failed, 1 skipped\n")
