"""The renamer, the signature reader and the rules of batching, with no compiler."""

import re

import pytest
from support.sources import renamed

from orchestrator.base.errors import StepError
from orchestrator.cxx.batching import split
from orchestrator.cxx.tokens import tokenize
from orchestrator.export.c.prototypes import prototype

ENTRY = '\nextern "C" int @call() { return 0; }\n'


# `@` marks each name that must get the kernel's prefix.
@pytest.mark.parametrize(
    "marked",
    [
        "// call()\n/* call() */ // goes on \\\n call()" + ENTRY,
        'auto a = "call(\\" call"; auto b = u8R"x(call()" call)x"; char c = \'"\'; int n = 1\'000;' + ENTRY,
        "int recall(); int call_2(); void f() { x.call(); p->call(); A::call(); B<int>::call(); }" + ENTRY,
        "void f() { x.template call<1>(); T::template call<1>(); }" + ENTRY,
        'extern "C" int @call(int);\nint f() { return ::@call(1) + @call(2); }\nextern "C" int\n@call(int)\n{\n}',
        'extern "C" {\nint @table[2] = {1, 2}, @more;\nstatic int @own() { return @table[0]; }\nint @call() {}\n}',
        'extern "C" int puts(const char *); extern "C" int elsewhere; inline int helper() {}' + ENTRY,
        "__global__ void __launch_bounds__(128, 1) @main_kernel(int n) {} void f() { @main_kernel<<<1, 1>>>(1); }"
        + ENTRY,
        "struct A { int call(); int f() { return call() + ::@call(); } }; int A::call() { return call(); }" + ENTRY,
        "struct A { int call; }; struct B : A { int f() { return call; } }; struct C { int f() { @call(); } };" + ENTRY,
        "namespace n { int call() {} int f() { return call(); } } int g() { n::call(); @call(); }" + ENTRY,
        'namespace a::b { extern "C" int @call() {} } int g() { a::b::@call(); }',
        "#include <call.h>\n#define RUN() @call()\n#define GET(call) x.call + call\n#error don't call" + ENTRY,
        "#if 0\nit's { broken\n#endif\n#ifdef A\nvoid f(int) {\n#else\nvoid f() {\n#endif\n}" + ENTRY,
        "A::A() : x{1}, y{2} {} auto f = [](int) { return 1; }; REGISTER(f)\nBLOCK { }" + ENTRY,
        "template <class T = A<B<int>>> T f(T a = T{}) {} bool operator<(A, A) {} bool less = a < b;" + ENTRY,
        'extern "C" int @call() {}\r\n// call\r\nint call_me(float);\r\n',
    ],
)
def test_only_what_it_must_is_renamed(marked):
    assert renamed(marked.replace("@", "")).text == marked.replace("@", "k_")


def test_another_entry_and_names_that_are_taken():
    result = renamed('extern "C" { int call() {} int ready; int x; int launch() { return k_x; } }', "launch")
    assert result.names == {"launch": "k_call", "call": "k_call_", "ready": "k_ready_", "x": "k_x_"}


def test_everything_also_renames_cxx_names_but_not_those_of_a_header():
    text = "int helper() {} static int own() {} int shared() {} struct Tile {};" + ENTRY.replace("@", "")
    assert set(renamed(text, everything=True, header="int shared();").names) == {"call", "helper", "Tile"}


def test_an_entry_gets_c_linkage():
    assert renamed("extern int call();\nint call() {}").text == 'extern "C"  int k_call();\nextern "C" int k_call() {}'


@pytest.mark.parametrize(
    ("declaration", "is_public"),
    [("const char *get_last_error()", True), ("int get_last_error()", False), ("Text get_last_error(int)", False)],
)
def test_get_last_error_is_public_only_if_the_header_can_declare_it(declaration, is_public):
    result = renamed(f'extern "C" {declaration} {{}} int call() {{}}')
    assert (result.has_last_error, "k_last_error" in result.text) == (is_public, is_public)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("void call(void) {}", "void f(void)"),
        ("auto call(unsigned long long n, char c) noexcept -> short {}", "int16_t f(uint64_t n, char c)"),
        (
            "int call(const float *__restrict__ x, half_t *y, float **z) {}",
            "int32_t f(const float *x, void *y, void *z)",
        ),
        ("void call(int m = g(1, 2), cudaStream_t s = cudaStreamDefault) {}", "void f(int32_t m, void *s)"),
        ("void call(float x[4], int &n, void (*done)(int, int)) {}", "void f(float *x, int32_t *n, void *done)"),
        ("void call(std::size_t n, const Map<int, float> *m, bool) {}", "void f(size_t n, const void *m, bool arg2)"),
        ("void call(int arg1, int) {}", "void f(int32_t arg1, int32_t arg1_1)"),
        ("typedef float real; using P = const real *; void call(P x, real y) {}", "void f(const float *x, float y)"),
        ("enum class E : uint8_t { a }; enum F { b }; F call(E e) {}", "int32_t f(uint8_t e)"),
        ("#define ARGS float *x, int n\nvoid call(ARGS, char c) {}", "void f(float *x, int32_t n, char c)"),
        (
            '#define API __attribute__((visibility("default")))\nAPI int call([[maybe_unused]] T x) {}',
            "int32_t f(double x)",
        ),
        ("void call(__gm__ uint8_t *x, GM_ADDR y, half scale) {}", "void f(uint8_t *x, uint8_t *y, uint16_t scale)"),
        ('int call(float x) {} extern "C" int call(int n) {}', "int32_t f(int32_t n)"),
    ],
)
def test_a_signature_in_plain_c(text, expected):
    assert prototype(renamed(text, flags=["-D", "T=double"]).signature, "f") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("int launch() {} static int own() {} int run() {} int call();", "Its entries are: launch, run."),
        ("// int call() {}\n#if 0\nint call() {}\n#endif", "It has no entry at all"),
        ("\nstatic int call() {}", "(line 2) is static, inline or a template"),
        ("int call(int) {}\nint call(float) {}", "different parameters at lines 1 and 2"),
        ("#if A\nint call(int) {\n#else\nint call(float) {\n#endif\n}", "different parameters at lines 2 and 4"),
        ("int call(int a\n#ifdef B\n, int b\n#endif\n) {}", "depend on the #ifdef on line 2"),
        ("#if A\nusing T = int;\n#else\nusing T = float;\n#endif\nint call(T x) {}", "several definitions under #if"),
        ("int call(Shape shape) {}", "the parameter 'shape' is 'Shape', which is not a type that a C header can name"),
        ("int call(unsigned __int128 n) {}", "not a type that a C header can name"),
        ("int call(std::function<void(int)> f) {}", "not a type that a C header can name"),
        ("int call(std::pair<int *, half> p) {}", "not a type that a C header can name"),
        ("typedef int *P, I; int call(I n) {}", "not a type that a C header can name"),
        ("int call(PARAMETER(float, x)) {}", "without a macro call"),
        ("#define A int a, int b\n#define B A, int c\nint call(B) {}", "nested macros"),
    ],
)
def test_what_it_cannot_be_sure_of_is_an_error(text, message):
    with pytest.raises(StepError, match=re.escape(message)):
        renamed(text)


@pytest.mark.parametrize(
    ("text", "needs_setup"),
    [
        ('extern "C" int init() { return set(); }', True),
        ("void init(void) { set(); } struct A { void init(); }; void A::init() { x.init(); }", True),
        ("extern \"C\" int init() { error_buf[0] = '\\0'; return 0; }", False),
        ("int init(int n) { set(); }", False),
        ("int init() { set(); } int done = init();", False),
        ("int init() { set(); } struct Once { Once() { init(); } } once;", False),
    ],
)
def test_only_an_init_that_is_left_to_the_caller_is_run(text, needs_setup):
    assert ("k_ready" in renamed(text + " int call() {}").text) == needs_setup


@pytest.mark.parametrize(
    "text", ['int x;\n#include "late.h"', "int x;\n#include HEADER", "struct A {\n#include <a>\n};"]
)
def test_a_source_whose_include_cannot_move_to_the_top_joins_no_batch(text):
    assert split(tokenize(text)) is None
