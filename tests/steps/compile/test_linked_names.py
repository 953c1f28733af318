"""Renamed and batched sources, compiled by g++, linked into one program, and run."""

import pytest
from support.project import Project, source

pytestmark = [pytest.mark.cxx, pytest.mark.xdist_group("linked_names")]

HELPERS = """
inline __attribute__((noinline)) int helper() { return VALUE; }
template <class T> __attribute__((noinline)) T scaled(T x) { return x * VALUE; }
struct Shape { virtual int size() { return VALUE; } };
inline int &counter() { static int n; return n; }
int table[1] = {VALUE};
extern "C" int main_kernel() { return VALUE; }
extern "C" int call() {
  Shape shape, *volatile p = &shape;
  return helper() + scaled(10) + 100 * p->size() + 1000 * table[0] + 10000 * main_kernel() + 100000 * ++counter();
}
"""
TRICKY = r"""
// call() in a comment
extern "C" const char *call(int);
struct Thing { int call(int n) { return n; } } x;
static int recall(int n) { return x.call(n); }
const char *
call(int n)
{
  return recall(n) ? "call(1)" : R"(call("0"))";
}
"""
SETUP = """
extern "C" int usleep(unsigned);
static int runs, ready;
extern "C" int call();
extern "C" int init() { ++runs; usleep(50000); ready = N; return 0; }
int call() { return 10 * ready + runs; }
"""
FAILING_SETUP = """
enum Status { fine, busy = 7 };
static int attempts;
extern "C" const char *get_last_error() { return attempts < 2 ? "not yet" : ""; }
namespace ops { extern "C" int init() { return ++attempts < 2 ? 7 : 0; } }
extern "C" Status call(float *x) { return fine; }
"""
WARMING_SETUP = """
static int calls;
extern "C" int *call() { ++calls; return &calls; }
void init() { call(); }
"""
TYPES = """
#include <stddef.h>
#include <stdint.h>
struct half_t; typedef struct CUstream_st *cudaStream_t;
extern "C" bool call(const T *__restrict__ x, half_t *restrict, size_t n, int8_t, cudaStream_t stream = nullptr) {
  return n == sizeof(T);
}
"""
# Each returns its N only if nothing of another variant's reaches it, and it means what it would mean alone.
BATCHED = {
    "macros": "#ifndef OWN\n#define OWN @\n#endif\n" + source("OWN"),
    "state": source("++calls * @", "static int calls;"),
    "types": source("sizeof(Tile)", "struct Tile { char bytes[@]; };"),
    "lines": "\n\n" + source("__LINE__ - 4 + @"),
    "setup": source("ready", "static int ready;\nvoid init() { ready += @; }"),
    "own_setup": source("init(), ready", "static int ready;\nvoid init() { ready += @; }"),
    "qualified": source("::own()", "int own() { return @; }"),
    "external": source("outside(@)", "int outside(int);"),
}
# In a batch, each of these would give another number.
ALONE = {
    "counter": source("__COUNTER__ + @"),
    "header_state": source("next() * @", '#include "state.h"'),
    "header_constant": source("first(@)", '#include "first.h"'),
    "overload": source("remainder(9.5, 4.0) * 2 - 3 + @", "#include <math.h>\nint remainder(int, int) { return 0; }"),
    "packing": source("sizeof(A) - 8 + @", "struct A { char c; int n; };\n#pragma pack(1)"),
}
GENERATOR = """
import sys
_, _, output, template, _, n = sys.argv
open(output, "w").write(open(template).read().replace("@", n))
"""


def generated(project, name, template):
    project.write("gen.py", GENERATOR)
    project.write(f"{name}.in", template)
    return {"script": "gen.py", "codegen_args": [f"{name}.in"], "variants": {"n": [1, 2]}}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("names"))
    files = {"tricky": TRICKY, "failing": FAILING_SETUP, "warming": WARMING_SETUP, "typed": TYPES}
    files |= {name: HELPERS.replace("VALUE", value) for name, value in [("one", "1"), ("two", "2")]}
    kernels = {name: {"source": project.write(f"{name}.cpp", text).name} for name, text in files.items()}
    kernels["typed"] |= {"flags": ["-DT={t}"], "variants": {"t": ["float", "double"]}}
    kernels["left"] = generated(project, "left", HELPERS.replace("VALUE", "@")) | {"batchable": True}
    kernels["right"] = generated(project, "right", HELPERS.replace("VALUE", "(@ + 2)"))
    kernels["setup"] = generated(project, "setup", SETUP.replace("N", "@")) | {"batchable": True}
    project.manifest(kernels)
    project.build()
    return project


def test_each_kernel_uses_its_own_helpers(built):
    calls = ["one_call()", "two_call()", "left_find(1)()", "left_find(2)()", "right_n1_call()", "right_n2_call()"]
    assert built.evaluate(*calls) == [100000 + 11111 * value for value in (1, 2, 1, 2, 3, 4)]


def test_only_entries_and_lookups_are_global(built):
    assert {symbol.rpartition("_")[2] for symbol in built.symbols()} == {"call", "find", "variants", "error"}


def test_strings_and_members_called_call_stay(built):
    checks = ['__builtin_strcmp(tricky_call(1), "call" "(1)")', '__builtin_strcmp(tricky_call(0), "call(\\"0\\")")']
    assert built.evaluate(*checks) == [0, 0]


def test_init_runs_once_for_each_variant_however_many_threads_call(built):
    text = """
        #include <pthread.h>
        #include <stdio.h>
        #include "kernels.h"
        void *run(void *n) { printf("%d\\n", setup_find((long)n)()); return n; }
        int main() {
          pthread_t threads[8];
          for (long i = 0; i < 8; ++i) pthread_create(&threads[i], nullptr, run, (void *)(1 + i % 2));
          for (pthread_t thread : threads) pthread_join(thread, nullptr);
        }
    """
    assert sorted(built.execute([built.link(text, flags=["-pthread"])]).out.split()) == ["11"] * 4 + ["21"] * 4


def test_a_failed_init_is_reported_and_tried_again_and_init_may_call_the_entry(built):
    calls = ["failing_call(0)", '__builtin_strcmp(failing_last_error(), "not yet")', "failing_call(0)"]
    assert built.evaluate(*calls, "*warming_call()") == [7, 0, 0, 2]


@pytest.mark.parametrize("language", [["c", "-std=c99"], ["c++", "-std=c++11"]])
def test_the_header_is_plain_c_and_cxx(built, language):
    text = '#include "kernels.h"\nint main(void) { return !typed_find("double")("", NULL, 8, 0, NULL); }\n'
    main, program = built.write("main.txt", text), built.root / "main"
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{built.generated}/cpu/include"]
    built.execute(["g++", "-x", *language, *flags, main, "-x", "none", built.archive(), "-o", program])
    built.execute([program])
    assert "typed_tfloat_call(const void *x, void *" in (built.generated / "cpu/include/kernels.h").read_text()


def test_batched_and_alone_give_the_same_numbers(project):
    project.write("state.h", "inline int next() { static int n; return ++n; }")
    project.write("first.h", "inline int first(int n) { static const int kept = n; return kept; }")
    kernels = {name: generated(project, name, text) | {"batchable": True} for name, text in BATCHED.items()}
    kernels |= {name: generated(project, name, text) for name, text in ALONE.items()}
    kernels["external"]["wrappers"] = [project.write("outside.cpp", "int outside(int n) { return n; }").name]
    project.manifest(kernels)
    calls = [f"{name}_n{n}_call()" for name in kernels for n in (1, 2)]
    compiles = project.build("-v").out.split("] cpu: ")
    assert project.evaluate(*calls) == [1, 2] * len(kernels)
    in_one_call = {step.split()[1] for step in compiles if step.startswith("compile") and step.count(" -c ") == 1}
    assert in_one_call == {"macros", "state", "types", "lines", "setup"}
    assert len(project.build("--set", "cpu.batch=1").ran("compile")) == len(calls)
    assert project.evaluate(*calls) == [1, 2] * len(kernels)


@pytest.mark.parametrize("batchable", [False, True])
def test_an_error_in_a_group_names_the_guilty_variant(project, batchable):
    kernel = generated(project, "k", source("@", 'static_assert(@ != 2, "no twos");'))
    project.manifest({"k": kernel | {"variants": {"n": [1, 2, 3]}, "batchable": batchable}})
    error = project.build(status=1).err
    assert "k [n=2]" in error
    assert "k_n2.cpp:1:" in error
    assert "no twos" in error
    assert "n=1" not in error


def test_a_missing_entry_lists_those_there_are(project):
    project.write("k.cpp", 'extern "C" void launch() {}\nextern "C" void run() {}')
    project.manifest({"k": {"source": "k.cpp"}})
    error = project.build(status=1).err
    assert "rename k" in error
    assert "k.cpp: the source does not define the entry 'call'. Its entries are: launch, run." in error


def test_variants_that_cannot_share_a_prototype_are_named(project):
    project.write("k.cpp", 'extern "C" void call(T scale) {}')
    project.manifest({"k": {"source": "k.cpp", "flags": ["-DT={t}"], "variants": {"t": ["float", "int"]}}})
    error = project.build(status=1).err
    assert "tfloat: void call(float scale)" in error
    assert "tint: void call(int32_t scale)" in error
