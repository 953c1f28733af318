"""A family's `_find`, compiled, against a plain reference."""

import ctypes
import itertools
import math
import random

import pytest
from support.project import Project, source

from orchestrator.manifest.keys import DISPATCH_MODES

pytestmark = [pytest.mark.cxx, pytest.mark.xdist_group("lookup")]

# For each type: values that may be built, and further ones to ask for.
VALUES = {
    "whole": ([-(2**63), -3, 0, 4, 2**53 + 1, 2**63 - 1], [-4, 1, 2**53, 2**63 - 2]),
    "real": (
        [-1e300, -1.5, 0.0, 1e-6, 0.1, 2, 1e300],
        [-0.0, math.nextafter(0.1, 1), 0.11, -math.inf, math.inf, math.nan, 5e-324],
    ),
    "flag": ([False, True], [-1, 2]),
    "text": (["", "B", "a", 'a"\\??/', "ab", "z%s", "é"], ["A", "aa", "zz", "\U0001f600", None]),
}
C_TYPES = {"whole": ctypes.c_int64, "real": ctypes.c_double, "flag": ctypes.c_int64, "text": ctypes.c_char_p}
# Names that mean something in C, or in the lookup's own code.
NAMES = ["table", "class", "query"]


def make_families():
    """Every mode on every type, every pair of modes, and some triples. Each has gaps for the search to get past."""
    chance = random.Random(0)
    shapes = [[(kind, mode)] for kind in VALUES for mode in DISPATCH_MODES]
    triples = chance.sample(list(itertools.product(DISPATCH_MODES, repeat=3)), 6)
    for modes in [*itertools.product(DISPATCH_MODES, repeat=2), *triples]:
        shapes.append([(chance.choice(list(VALUES)), mode) for mode in modes])
    for shape in shapes:
        rows = list(itertools.product(*(VALUES[kind][0] for kind, _ in shape)))
        rows = chance.sample(rows, min(len(rows) - 1, 2 + 2 * len(shape)))
        yield "_".join(f"{kind}_{mode}" for kind, mode in shape), (shape, rows)


FAMILIES = dict(make_families())


def as_c(value):
    return value.encode() if isinstance(value, str) else value


def reference(shape, rows, query):
    """The number of the best row that fits: each argument in turn keeps those that it likes best."""
    if any(value is None or value != value for value in query):
        return None
    fits = {"exact": lambda a, b: a == b, "at_least": lambda a, b: a >= b, "at_most": lambda a, b: a <= b}
    modes = [mode for _, mode in shape]
    left = [
        row
        for row in rows
        if all(m == "clamp" or fits[m](as_c(a), as_c(b)) for m, a, b in zip(modes, row, query, strict=True))
    ]
    for place in range(len(modes) if left else 0):
        built = [as_c(row[place]) for row in left]
        best = min((value for value in built if value >= as_c(query[place])), default=max(built))
        left = [row for row in left if as_c(row[place]) == best]
    return rows.index(left[0]) if left else None


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("lookup"))
    project.write("gen.py", "def gen(id, **_):\n    return 'extern \"C\" int call() { return %d; }' % id\n")
    kernels = {
        name: {
            "script": "gen.py",
            "function": "gen",
            "variants": {"row": [dict(zip(NAMES, row, strict=False), id=number) for number, row in enumerate(rows)]},
            "variant_key": "v{id}",
            "batchable": True,
            "dispatch": {argument: mode for argument, (_, mode) in zip(NAMES, shape, strict=False)},
        }
        for name, (shape, rows) in FAMILIES.items()
    }
    project.manifest(kernels)
    project.run("install", "--prefix", "prefix")
    return project


@pytest.mark.parametrize("name", FAMILIES)
def test_it_finds_what_the_reference_finds(built, name):
    shape, rows = FAMILIES[name]
    find = getattr(ctypes.CDLL(str(built.root / "prefix/lib/libkernels.so")), f"{name}_find")
    find.argtypes, find.restype = [C_TYPES[kind] for kind, _ in shape], ctypes.CFUNCTYPE(ctypes.c_int)
    for query in itertools.product(*(itertools.chain(*VALUES[kind]) for kind, _ in shape)):
        kernel = find(*map(as_c, query))
        assert (kernel() if kernel else None) == reference(shape, rows, query), query


def test_it_allocates_nothing_keeps_no_state_and_runs_nothing_at_start_up(built):
    lookups = [path for path in built.exported("objects") if path.endswith(".lookup.o")]
    assert len(lookups) == len(FAMILIES)
    needed = built.execute(["nm", "--undefined-only", "--just-symbols", *lookups]).out.split()
    assert {name for name in needed if not name.endswith("_call")} <= {"strcmp", "_GLOBAL_OFFSET_TABLE_"}
    sections = [line.split() for line in built.execute(["size", "-A", *lookups]).out.splitlines() if line[:1] == "."]
    filled = {name for name, size, _ in sections if int(size)}
    assert ".data.rel.ro" in filled
    assert not filled & {".init_array", ".ctors", ".data", ".data.rel", ".data.rel.local", ".bss", ".tbss"}


def test_threads_may_all_make_the_first_call(built):
    _, rows = FAMILIES["whole_clamp"]
    program = built.link(
        """
        #include <atomic>
        #include <cstdio>
        #include <thread>
        #include <vector>
        #include "kernels.h"
        int main() {
          std::atomic<int> waiting{8}, right{0};
          std::vector<std::thread> threads;
          for (int i = 0; i < 8; ++i) threads.emplace_back([&] {
            for (--waiting; waiting;) std::this_thread::yield();
            for (int round = 0; round < 1000; ++round)
              for (auto *v = whole_clamp_variants(); v->key; ++v) right += whole_clamp_find(v->params.table) == v->call;
          });
          for (auto &thread : threads) thread.join();
          std::printf("%d", right.load());
        }
        """,
        flags=["-pthread"],
    )
    assert int(built.execute([program]).out) == 8 * 1000 * len(rows)


def test_a_caller_can_list_the_variants_from_c(project):
    project.write("k.cpp", source("N"))
    variants = {"n": [16, 8], "dtype": ["half"], "causal": [True]}
    project.manifest(
        {"k": {"source": "k.cpp", "flags": ["-DN={n}"], "variants": variants, "dispatch": ["n", "causal"]}}
    )
    project.build()
    program = project.link(
        """
        #include <stdio.h>
        #include "kernels.h"
        int main(void) {
          for (const k_variant *v = k_variants(); v->key; ++v)
            printf("%s: %s: %d %d\\n", v->key, v->description, (int)v->params.n, v->call());
          printf("%d %s\\n", KERNELS_K_FIND(16, true)(), k_origin);
        }
        """
    )
    assert project.execute([program]).out.splitlines() == [
        "n8_dtypehalf_causaltrue: n=8 dtype=half causal=true: 8 8",
        "n16_dtypehalf_causaltrue: n=16 dtype=half causal=true: 16 16",
        "16 kernels.yaml: kernels.k.variants",
    ]
    as_c99 = ["gcc", "-xc", "-std=c99", "-pedantic-errors", "-fsyntax-only", "-DKERNELS_K_FIND=k_find"]
    project.execute([*as_c99, "-Igenerated/cpu/include", program.with_suffix(".cpp")])
