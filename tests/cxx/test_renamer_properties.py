"""The renamer on text that nobody would write."""

import contextlib
import os
import random
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sources import renamed

from orchestrator.base.errors import StepError
from orchestrator.cxx import skimming
from orchestrator.cxx.batching import join, split
from orchestrator.cxx.skimming import skim
from orchestrator.cxx.tokens import tokenize

ROUNDS = int(os.environ.get("RENAMER_ROUNDS", 1000))
WORDS = """call init get_last_error x T int void float const static inline extern "C" "C++" struct class enum namespace
template typedef using operator __global__ __attribute__ friend return 1 ( ) ( ) { } { } [ ] < > <<< >>> :: : ; ; , = *
& . -> ~""".split()
WORDS += ["\n", "\n#if 0\n", "\n#ifdef A\n", "\n#else\n", "\n#endif\n", "\n#define ", "\n#include ", "\n#pragma "]
WORDS += ["int call(", "int call() {", 'extern "C" {', "int init() { x(); }", "struct T {", "namespace x {", ") {"]
BROKEN = ['"', "'", "/*", "//", 'R"(', "\\", "\\\n", "\0", "\udcff", "\r"]


def process(text):
    """All that the rename and compile steps do with a source. Returns the renamed text, if it has an entry."""
    if parts := split(skim(text)):
        join([("a.cpp", parts)])
    with contextlib.suppress(StepError):
        return renamed(text, everything=len(text) % 2 == 0, is_compiler_asked=len(text) % 4 == 1).text
    return None


def soup(chance, words):
    parts = chance.choices(words, k=chance.randint(0, 25))
    parts.insert(chance.randint(0, len(parts) // 2), 'extern "C" int call(int n) { }')
    return parts


@given(st.text())
def test_no_crash_on_any_text(text):
    assert process("int call() {}\n" + text) != ""


def test_no_crash_on_any_tokens_and_lines_keep_their_numbers():
    done = 0
    for seed in range(ROUNDS):
        text = " ".join(soup(random.Random(seed), WORDS + BROKEN))
        if result := process(text):
            done += 1
            assert result.partition('\n\nextern "C" int k_ready')[0].count("\n") == text.count("\n"), text
    assert done > ROUNDS / 5


def any_literal(chance, number):
    """Written without the tokenizer's help, and numbered, so that it can be found again."""
    inside = f"#{number} " + "".join(chance.choices(["call", "init()", " ", "{", "//", "/* ", "'", ")", "\\\\"], k=5))
    return chance.choice(
        [
            f'"{inside}\\" call"',
            f'L"{inside}\\\ncall"',
            f'R"x({inside}")"\ncall)x"',
            f'/* {inside}" \n call */',
            f'// {inside}" \\\n call\n',
        ]
    )


def test_no_string_or_comment_changes():
    done = 0
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        parts = soup(chance, WORDS)
        literals = [any_literal(chance, number) for number in range(4)]
        for literal in literals:
            parts.insert(chance.randint(0, len(parts)), literal)
        if result := process(" ".join(parts)):
            done += "k_call" in result
            assert all(literal in result for literal in literals), " ".join(parts)
    assert done > ROUNDS / 5


def test_skipping_bodies_changes_nothing(monkeypatch):
    bodies = [
        "void f() { x; T y; }",
        "int t[] = { 1, {2} };",
        "int g() { call(); }",
        "void h() { k_x; }",
        "L'}'",
        "1'0",
    ]
    skipped = 0
    for seed in range(ROUNDS):
        text = " ".join(soup(random.Random(seed), WORDS + BROKEN + bodies * 3))
        monkeypatch.setattr(skimming, "_SHORTEST", 10**9)
        whole = process(text)
        monkeypatch.setattr(skimming, "_SHORTEST", 3)
        assert process(text) == whole, text
        skipped += len(skim(text).code) < len(tokenize(text).code)
    assert skipped > ROUNDS / 5


def lines_run(text):
    """Work is counted and not timed, so the answer is the same on a busy machine."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        process(text)
    finally:
        sys.settrace(before)
    return count


# What comes before, what is repeated (with @ as its number), and what comes after.
REPEATED = [
    *(("", unit, "") for unit in ["{}", "(", "struct ", "x<", "struct A@ {", "int x;\n#include <a>\n", "#if A\nx\n"]),
    ("int a", ", a@ = {1}", ";"),
    ("extern int a", ", a@", ";"),
    ("#if A\n", "x;\n#elif B\n", "#endif\n"),
    ("", 'extern "C" int f@() {} struct A@ { int f@; int call() { init(); } A operator+(); };', "int init() { f(); }"),
    ("", "namespace n { int f@() { call(); } }", ""),
    ("", "struct A@ { static int f(); }; static int g@();", ""),
    ("", "int init() { init(); }", ""),
    ("", "#if A\nint call() {}\n#endif\n", ""),
]


@pytest.mark.parametrize(("before", "unit", "after"), REPEATED)
def test_work_grows_in_step_with_the_text(before, unit, after):
    small, large = (
        lines_run("int call() {}\n" + before + "".join(unit.replace("@", str(n)) for n in range(size)) + after + " ;")
        for size in (40, 160)
    )
    assert large < 4.5 * small


def test_macros_that_multiply_are_cut_short():
    macros = "".join(f"#define T{n} {f'T{n + 1} ' * 20}\n" for n in range(12))
    with pytest.raises(StepError):
        renamed(macros + "int call(T0 x) {}")


def test_a_quote_that_is_never_closed_is_scanned_once():
    assert [token.kind for token in tokenize('"\\' * 1000 + "x\ncall").code] == ["string", "name"]
