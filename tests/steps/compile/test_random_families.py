"""Random families of C++ sources give what each source gives when g++ compiles it alone.

`RANDOM_FAMILIES=2000` makes it a long run.
"""

import os
import random
import re
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

pytestmark = pytest.mark.cxx

FAMILIES = int(os.environ.get("RANDOM_FAMILIES", 10))
IN_ONE_PROJECT = 50
VARIANTS = (1, 2)


class Piece(NamedTuple):
    """`N` stands for the variant's number, and `ENTRY` for the entry's name."""

    value: str
    header: str = ""
    code: str = ""


PIECES = [
    Piece("(total += N)", "static long total;"),
    Piece("(*kept += N)", "static long *const kept = new long(0);"),
    Piece("next() * N", "inline int next() { static int n; return ++n; }"),
    Piece("first(N)", "inline int first(int n) { static const int seen = n; return seen; }"),
    Piece("(Count<int>::n += N)", "template <class T> struct Count { static inline int n = 3; };"),
    Piece("(made.n += N)", "struct Made { int n; Made() : n(5) {} };\nstatic Made made;"),
    Piece("sizeof(Before)", '#define PACKED _Pragma("pack(1)")', "struct Before { char c; long x; };\nPACKED"),
    Piece("sizeof(Loose)", "", "struct Loose { char c; int n; };\n#pragma pack(2)"),
    Piece("OWN", "", "#ifndef OWN\n#define OWN N\n#endif"),
    Piece("__COUNTER__ + __LINE__"),
    Piece("sizeof(__func__)"),
    Piece("ffs(256 << N)", "#include <strings.h>", "static int ffs(unsigned char) { return 99; }"),
    Piece("pick(N + 0L)", "namespace lib { inline int pick(long) { return 1; } }\nusing namespace lib;",
          "int pick(int);"),
    Piece("sum(Pair{N})", "struct Pair { int n; };\ntemplate <class T> int sum(T t) { return part(t); }",
          "int part(Pair p) { return p.n; }"),
    Piece("helper()", "", "inline __attribute__((noinline)) int helper() { return N * 7; }"),
    Piece("::table[0]", "", 'extern "C" { int table[1] = {N}; }'),
    Piece("inner::ENTRY(1, 2)", "", "namespace inner { int ENTRY(int a, int b) { return a + b * N; } }"),
    Piece("Tile().inside()", "struct Base { int ENTRY() { return 4; } };",
          "struct Tile : Base { int inside() { return ENTRY(); } };"),
    Piece("VIA(member)", "#define VIA(x) x.ENTRY", "static struct { int ENTRY; } member = {N};"),
    Piece("[] { int ENTRY = N; return ENTRY; }()"),
    Piece("weak()", "", "__attribute__((weak)) int weak() { return N; }"),
    Piece("caught()", "", "static int caught() { try { throw N; } catch (int n) { return n; } }"),
]  # fmt: skip
# Of the entry's parameter, `real`.
TYPES = [
    "typedef float real;",
    "#if 0\ntypedef float real;\n#else\ntypedef double real;\n#endif",
    "#ifdef __GNUC__\n#define real double\n#else\n#define real float\n#endif",
    "using real = decltype(1.0f + 1L);",
    "template <bool> struct Wide { typedef short type; };\ntypedef Wide<true>::type real;",
    "namespace other { typedef float real; }\ntypedef unsigned char real;",
    "#define JOIN(a, b) a##b\ntypedef JOIN(dou, ble) real;",
]
# What the source has, what its entry does first, and whether it leaves `init` to the caller.
INIT = "static int runs;\nvoid init() { ++runs; }\n"
SETUPS = [
    ("static int runs;", "", False),
    (INIT, "", True),
    ('static int runs;\nextern "C" int init(void) { runs += 2; return 0; }', "", True),
    (INIT, "init();", False),
    (INIT + "#define ONCE(f) { static bool done; if (!done) f(); done = true; }", "ONCE(init)", False),
    (INIT + "static void (*const later)() = init;", "later();", False),
    (INIT + "#define GLUE(a, b) a##b", "GLUE(in, it)();", False),
    (INIT + "static int early = (init(), 0);", "", False),
    (INIT + "#define UNUSED init()", "", True),
    (INIT, "\n#ifdef NEVER\ninit();\n#endif\n", True),
    (INIT + "struct Other { void init() {} };", "Other().init();", True),
    ("static int runs;\n#ifdef NEVER\nvoid init() { ++runs; }\n#endif", "", False),
]
# The entry as the manifest names it, and what stands around its definition.
ENTRIES = [
    ("call", 'extern "C" ', ""),
    ("call", "", ""),
    ("run", 'extern "C" {\n', "}"),
    ("ops::run", "namespace ops {\n", "}"),
    ("ops::deep::go", "namespace ops::deep {\n", "}"),
]


class Family(NamedTuple):
    entry: str
    header: str
    template: str
    leaves_init: bool

    def text(self, n):
        return self.template.replace("@", str(n))


def family(seed):
    chance = random.Random(seed)
    pieces = chance.sample(PIECES, chance.randint(1, 6))
    (setup, start, leaves_init), (entry, before, after) = chance.choice(SETUPS), chance.choice(ENTRIES)
    sums = "".join(f"  result = result * 31 + (long)({piece.value});\n" for piece in pieces)
    body = f"long ENTRY(real x) {{\n  {start}\n  long result = runs * 1000 + (long)(x * 2);\n{sums}  return result;\n}}"
    types = [chance.choice(TYPES), ""][:: chance.choice([1, -1])]
    header = "\n".join([types[0], *(piece.header for piece in pieces), ""])
    lines = [f'#include "f{seed}.h"', types[1], *(piece.code for piece in pieces), setup, before + body, after, ""]
    header, template = (text.replace("ENTRY", entry.rpartition(":")[2]) for text in (header, "\n".join(lines)))
    return Family(entry, header, re.sub(r"\bN\b", "@", template), leaves_init)


def alone(project, seed, each, n):
    calls = f'__builtin_printf("%ld ", {each.entry}(21));' * 2
    main = project.write(
        f"alone{seed}_{n}.cpp", f"{each.text(n)}int main() {{ {'init();' * each.leaves_init}{calls} }}"
    )
    project.execute(["g++", "-std=c++17", "-O2", main, "-o", main.with_suffix("")])
    return list(map(int, project.execute([main.with_suffix("")]).out.split()))


@pytest.mark.parametrize("first", range(0, FAMILIES, IN_ONE_PROJECT))
def test_each_variant_gives_what_its_source_gives_alone(project, first):
    families = {seed: family(seed) for seed in range(first, min(FAMILIES, first + IN_ONE_PROJECT))}
    project.write("gen.py", "def make(name, n): return open(name).read().replace('@', str(n))\n")
    kernels = {}
    for seed, each in families.items():
        project.write(f"f{seed}.h", each.header)
        made = {"function": "make", "codegen_args": {"name": project.write(f"f{seed}.in", each.template).name}}
        kernels[f"f{seed}"] = {"script": "gen.py", **made, "entry": each.entry, "variants": {"n": list(VARIANTS)}}
    project.manifest(kernels)
    project.build()
    variants = [(seed, n) for seed in families for n in VARIANTS]
    values = iter(project.evaluate(*(f"f{seed}_n{n}_call(21)" for seed, n in variants for _ in "12")))
    with ThreadPoolExecutor(2) as threads:
        expected = list(threads.map(lambda pair: alone(project, pair[0], families[pair[0]], pair[1]), variants))
    for (seed, n), numbers in zip(variants, expected, strict=True):
        assert [next(values), next(values)] == numbers, f"{seed}:\n{families[seed].header}\n{families[seed].text(n)}"
