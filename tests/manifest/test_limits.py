"""What is over a limit is refused by name, and before it is expanded. benchmarks/limits.py has the times."""

import json
import random

import pytest
import yaml
from support.manifests import HEAD, error_of, one_kernel

from orchestrator.base.errors import ManifestError
from orchestrator.manifest.kernels import resolve_kernels
from orchestrator.plan.planner import load_project
from orchestrator.tracking.inputs import Prober

LIMITS = {
    "16 MiB": lambda: HEAD + "#" * (16 << 20),
    "100,000 variants": lambda: one_kernel("variants: {n: [" + "1, " * 100_001 + "]}"),
    "64 levels": lambda: HEAD + "kernels: " + "[" * 100,
    "64 levels of nesting": lambda: "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)),
    "1,000,000 values": lambda: f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]",
    "256": lambda: "version: 1\ntargets:\n" + "".join(f"  t{n}: {{toolchain: host}}\n" for n in range(257)),
    "100 parameters": lambda: one_kernel("variants:\n" + "".join(f"  p{n}: [1]\n" for n in range(101))),
    "5,000,000 arguments": lambda: one_kernel(f"variants: {{n: {{from: 1, to: 9000}}}}\nflags: [{'a, ' * 900}]"),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_limit_is_refused_by_name(project, limit):
    assert f"limit of {limit}" in error_of(project.write("kernels.yaml", LIMITS[limit]().encode()))


def test_included_files_share_the_limit_on_size(project):
    for name in "ab":
        project.write(f"parts/{name}.yaml", b"#" * (9 << 20))
    error = error_of(project.write("kernels.yaml", HEAD + "include: parts/*.yaml"))
    assert error.startswith("parts/b.yaml:1:1: error: this file brings the manifest over the limit of 16 MiB")


TWO_TARGETS = "version: 1\ntargets: {a: {toolchain: host}, b: {toolchain: host}}\n"
RANGE = "  last:\n    source: k.cpp\n    variants: {n: {from: 1, to: 45000}}\n"
KERNELS = "kernels:\n" + "".join(f"  k{n}: {{source: k.cpp}}\n" for n in range(6000))
LARGE = {
    "kernels.yaml:6006:5": {"kernels.yaml": TWO_TARGETS + KERNELS + RANGE},
    "b.yaml:4:5": {
        "kernels.yaml": TWO_TARGETS + "include: '[ab].yaml'",
        "a.yaml": KERNELS,
        "b.yaml": "kernels:\n" + RANGE,
    },
    "kernels.yaml:3:33": {
        "kernels.yaml": TWO_TARGETS + "kernels: {last: {source: k.cpp, variants_from: tuned.json}}",
        "tuned.json": json.dumps([{"n": n} for n in range(50_001)]),
    },
}


@pytest.mark.parametrize("place", LARGE)
def test_too_many_variants_in_a_large_manifest_are_refused_before_any_kernel_is_validated(project, monkeypatch, place):
    monkeypatch.delattr("orchestrator.manifest.project._read_kernel")
    paths = [project.write(name, text.encode()) for name, text in LARGE[place].items()]
    watched = {}
    with pytest.raises(ManifestError, match=f"^{place}: error: 'last' .* variants .* over the limit of 100,000"):
        load_project(str(paths[0]), (), Prober({}), watched)
    assert watched.keys() >= {f"file:{path}" for path in paths}


def random_family(chance, name):
    axes = [[1, 2, 3], 7, {"from": 1, "to": 10, "step": 4}, {"from": 0.3, "to": 0, "step": -0.1}, [[1, 2], [3, 4]]]
    matrices = [{"row": row, "m": chance.choice(axes), "n": chance.choice(axes)} for row in range(3)]
    family = chance.choice([{}, {"variants": matrices[0]}, {"variants": matrices}, {"variants_from": name}])
    dispatch = ["row", "m", "n"] if "variants_from" in family else None
    return family | {"arg_types": {"m": "any", "n": "any"}, "dispatch": dispatch}


@pytest.mark.parametrize("seed", range(20))
def test_the_early_count_equals_the_real_one(project, monkeypatch, seed):
    chance, kernels = random.Random(seed), []
    for name in ("tuned.json", "tuned.yaml"):
        project.write(name, json.dumps([{"row": 9, "m": m, "n": 1} for m in range(chance.randint(1, 5))]))
    for _ in range(8):
        override = {"variants": None, "variants_from": None} | random_family(chance, "tuned.yaml")
        targets = chance.choice([None, "a", ["a", "b", "a"], {"a": None, "b": override}])
        kernels.append({"source": "k.cpp", "targets": targets} | random_family(chance, "tuned.json"))
    project.write("more.yaml", yaml.safe_dump({"kernels": {f"more{n}": kernels[n] for n in range(4)}}))
    merging = {f"k{n}": {"MERGE": kernels[n]} for n in range(4, 8)}  # what repeats becomes an alias
    text = yaml.safe_dump({"include": "mor*.yaml", "kernels": merging}).replace("MERGE", "<<")
    path, prober = str(project.write("kernels.yaml", TWO_TARGETS + text)), Prober({})
    counts = []
    monkeypatch.setattr("orchestrator.manifest.project.describe_excess", lambda variants, _: counts.append(variants))
    read = load_project(path, (), prober)
    families = [kernel for target in read.targets.values() for kernel in resolve_kernels(read, target, read.observer)]
    read.problems.raise_if_any()
    assert counts[-1] == sum(len(kernel.model.variants) for kernel in families)
