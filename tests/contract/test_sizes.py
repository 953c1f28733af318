"""A size means the same to Python itself, to the contract, and to its C++ twin."""

import random

import pytest
from support.needs import REPOSITORY

from orchestrator.contract.sizes import Logic, Token, evaluate, parse

NAMES = ["m", "n"]
FORMS = [f"({{}} {operator} {{}})" for operator in "+ - * // % & | ^ < <= > >= == !=".split()]
FORMS += ["min({}, {})", "max({}, {})", "(-{})", "(~{})", "({} << 2)", "({} >> 1)", "({} if {} else {})", "(not {})"]


def parsed(text):
    return parse(text, lambda name: Token("name", NAMES.index(name)))


def value_of(text, *values):
    return evaluate(parsed(text), values.__getitem__, Logic())


def random_size(chance, depth=3):
    if not depth or chance.random() < 0.2:
        return chance.choice([*NAMES, "0", "1", "3", "7"])
    return chance.choice(FORMS).format(*(random_size(chance, depth - 1) for _ in range(3)))


def by_python(text, m, n):
    try:
        return int(eval(text))
    except ZeroDivisionError:
        return None


def cases():
    chance = random.Random(1)
    drawn = [(random_size(chance), chance.randint(0, 40), chance.randint(-9, 9)) for _ in range(1000)]
    return [(*each, by_python(*each)) for each in drawn]


AS_TVM_PRINTS = [
    ("T.bitwise_and(m, 7)", 15, 0, 7),
    ('T.Cast("int64", m) * T.int64(2)', 4, 0, 8),
    ("T.Div(m, n) * 10 + T.truncmod(m, n)", 7, -2, -29),
    ("T.if_then_else(0 < n and m < 9, m // n, 1)", 7, 0, 1),
    ("T.Select(m < 2 or n == 3, 5, 6)", 7, 3, 5),
    ("cdiv(m, 4) + T.shift_left(1, n)", 9, 3, 11),
    ("m * m * m", 2**31, 0, None),
    ("1 << n", 0, 63, None),
]


def test_python_agrees():
    for text, m, n, expected in [*cases(), *AS_TVM_PRINTS]:
        assert value_of(text, m, n) == expected, text


@pytest.mark.cxx
def test_the_twin_agrees(project):
    every, lines = [*cases(), *AS_TVM_PRINTS], []
    for text, m, n, _ in every:
        tokens = ", ".join(f"{{Op::{op}, {value}}}" for op, value in parsed(text).tokens)
        lines.append(f"{{ static const Token t[] = {{{tokens}}}; show({{t, sizeof t / sizeof *t}}, {m}, {n}); }}")
    show = 'printf("%ld\\n", evaluate<200>({t, ""}, [&](int at) { return at ? n : m; }));'
    program = f"using namespace contract;\nvoid show(Span<Token> t, int64_t m, int64_t n) {{ {show} }}\n"
    project.write(
        "main.cpp", f'#include <cstdio>\n#include "sizes.hpp"\n{program}int main() {{\n{"".join(lines)}\n}}'.encode()
    )
    project.execute(["g++", "-fsanitize=undefined", f"-I{REPOSITORY}/orchestrator/contract", "main.cpp", "-o", "main"])
    result = project.execute(["./main"])
    assert not result.err
    assert [None if each == -(2**63) else each for each in map(int, result.out.split())] == [each[3] for each in every]


@pytest.mark.parametrize(
    "text", ["m / 2", "T.ceil(m)", 'T.Cast("int8", m)', "m ** 2", "1.5", "m +", "x[0]", "m < n < 3"]
)
def test_what_cannot_be_worked_out_is_refused(text):
    with pytest.raises(ValueError, match="is no"):
        parsed(text)


@pytest.mark.parametrize(
    ("text", "is_linear"), [("2 * m + 1", True), ("n * m - 3", True), ("m * m", False), ("m & 7", False)]
)
def test_only_a_linear_size_is_solved_for(text, is_linear):
    assert parsed(text).is_linear_in(0) == is_linear
