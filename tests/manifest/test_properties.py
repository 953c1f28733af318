"""Whatever a manifest holds, the answer is a plan or an error with a place, and never a traceback."""

import copy
import json
import os
import random
import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.manifests import plans_of

from orchestrator.base.errors import ManifestError
from orchestrator.manifest.keys import KernelSpec, Manifest, Target
from orchestrator.manifest.text.nodes import Problems, SourceFile, plain
from orchestrator.manifest.text.reader import parse

ROUNDS = int(os.environ.get("MANIFEST_ROUNDS", 80))
GOOD = """\
version: 1
library: ops
python_path: [lib]
include: [more.yaml]
x-base: &base {script: gen.py, timeout: 5}
targets:
  cpu: {toolchain: host, flags: [-O1], include_dirs: [.], env: {A: "${B:-c}"}, link_libraries: [m], batch: 2}
kernels:
  a:
    <<: *base
    codegen_args: [--size, "{n}"]
    variants:
      n: {from: 1, to: 3, step: 2}
      tile: [{m: 1, d: f16}, {m: 2, d: f32}]
    exclude: [{n: 1, m: [2]}]
    variant_key: n{n}_{d}
    dispatch: {n: at_least, d: exact}
    defines: {N: 1}
  b:
    module: gen
    function: make
    codegen_args: {k: [1, 2]}
    variants_from: tuned.json
    pass_configs: {x: true}
    check: gen.py:cases
    targets: {cpu: {flags: -DX, depends: "*.py", wrappers: [gen.py]}}
"""
KEYS = [*Manifest.model_fields, *Target.model_fields, *KernelSpec.model_fields, "n", "from", "to", "step", "[key]", ""]
VALUES = [
    None,
    True,
    0,
    -1,
    2**70,
    10**350,
    1.5,
    float("inf"),
    float("nan"),
    "",
    " ",
    "a\nb",
    "\0",
    "{n}",
    "${",
    "${X}",
]
VALUES += ["cpu", "gen.py", "tuned.json", "more.yaml", ".", "[z-a]*", "~", "'", "\u00e9", "x" * 5000, "-I", "@", [], {}]
PIECES = [*":-[]{},&*!|>'\"%@`#?\t\n\r\0\\ ", "\n  ", "<<: ", "*base", "!!str ", "---\n", "\u2028", "\x85", "\xa0"]


def any_value(chance, depth=2):
    kind = chance.randrange(4) if depth else 0
    if kind == 2:
        return [any_value(chance, depth - 1) for _ in range(chance.randint(1, 2))]
    return {chance.choice(KEYS): any_value(chance, depth - 1)} if kind == 3 else copy.copy(chance.choice(VALUES))


def places_in(data):
    for key in list(data) if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from places_in(data[key])


def with_odd_values(chance):
    document = yaml.load(GOOD, yaml.CSafeLoader)
    for _ in range(chance.randint(1, 2)):
        holder, key = chance.choice(list(places_in(document)))
        holder[chance.choice([key, chance.choice(KEYS)]) if isinstance(holder, dict) else key] = any_value(chance)
    return yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False).encode()


def with_typos(chance):
    text = GOOD
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice([*PIECES, "", ""]) + text[at + chance.choice([0, 1, 5]) :]
    return text.encode(chance.choice(["utf-8", "utf-8", "utf-16", "latin-1"]), "replace")


@pytest.mark.parametrize("damage", [with_odd_values, with_typos])
def test_a_damaged_manifest_never_gives_a_traceback(project, damage):
    project.write("gen.py", "")
    project.write("more.yaml", "kernels: {c: {source: gen.py}}")
    project.write("tuned.json", '[{"n": 1}]')
    assert len(plans_of(project.write("kernels.yaml", GOOD))["cpu"]["kernels"]) == 3
    refused = 0
    for seed in range(ROUNDS):
        try:
            json.dumps(plans_of(project.write("kernels.yaml", damage(random.Random(seed)))))
        except ManifestError as error:
            assert re.match(r"[^\n]+:\d+:\d+: error: ", str(error)), f"seed {seed}"
            refused += 1
    assert ROUNDS / 2 < refused < ROUNDS


@given(st.text(st.sampled_from(":-[]{},&*!|>'\"%#?<\t\n\\ a1")) | st.text())
def test_any_text_is_parsed_or_refused(text):
    try:
        parse(SourceFile("/kernels.yaml", "kernels.yaml", text), Problems())
    except ManifestError as error:
        assert re.match(r"kernels.yaml:\d+:\d+: error: ", str(error))


WORDS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\x7f\ufffd"), max_size=20)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | WORDS


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=10))
def test_json_is_read_as_json_reads_it(value):
    node = parse(SourceFile("/t.json", "t.json", json.dumps([value])), Problems())
    assert plain(node.data()) == [value]
