"""Writes a Triton kernel's C entry, which checks the manifest's promises and launches the form that fits the call."""

from __future__ import annotations

from ...base.c_text import ascii_name, c_string
from ...contract.sizes import Token, parse
from ..binaries import Binary, BinaryLauncher
from ..entry_text import ERRORS
from ..protocol import LAUNCHER_MARK
from .arguments import Expression
from .decorators import Need
from .types import ANY, MULTIPLE, NONE, ONE, SCALARS, ArgumentType

# They follow contract/sizes.py, except that a result which has no value sets `failed`.
_SIZES = """\
struct orchestrator_sizes {
  typedef long long Size;
  bool failed;
  Size add(Size a, Size b) { return failed |= __builtin_add_overflow(a, b, &a), a; }
  Size sub(Size a, Size b) { return failed |= __builtin_sub_overflow(a, b, &a), a; }
  Size mul(Size a, Size b) { return failed |= __builtin_mul_overflow(a, b, &a), a; }
  Size truncdiv(Size a, Size b) { return failed |= !b, b == -1 ? sub(0, a) : b ? a / b : 0; }
  Size truncmod(Size a, Size b) { return a - truncdiv(a, b) * b; }
  Size floordiv(Size a, Size b) { return truncdiv(a, b) - (truncmod(a, b) && (a < 0) != (b < 0)); }
  Size floormod(Size a, Size b) { return sub(a, mul(floordiv(a, b), b)); }
  Size ceildiv(Size a, Size b) { return add(floordiv(sub(a, 1), b), 1); }
  Size shift_left(Size a, Size b) { return mul(a, 1ll << within(b, 62)); }
  Size shift_right(Size a, Size b) { return a >> within(b, 62); }
  Size min(Size a, Size b) { return a < b ? a : b; }
  Size max(Size a, Size b) { return a < b ? b : a; }
  Size within(Size a, Size most) { return failed |= a < 0 || a > most, failed ? 0 : a; }
};
"""
_OPERATORS = {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "less": "<", "equal": "=="}
_POINTEES = {name: c_type for name, c_type in SCALARS.items() if name not in ("fp16", "bf16")}


def c_name(name: str) -> str:
    """The prefix keeps the user's names apart from keywords, macros and ours."""
    return f"v_{ascii_name(name)}"


def c_type(kind: ArgumentType, is_written: bool) -> str:
    if kind.kind == "scalar":
        return SCALARS[kind.element]
    return f"{'const ' * (not is_written)}{_POINTEES.get(kind.element, 'void')} *"


def in_c(size: Expression) -> str:
    names: list[str] = []
    stack: list[str] = []

    def token_for(name: str) -> Token:
        names.append(name)
        return Token("name", len(names) - 1)

    for operation, value in parse(size, token_for).tokens:
        if operation in ("number", "name"):
            stack.append(f"{value}ll" if operation == "number" else f"(long long){c_name(names[value])}")
        elif operation == "select":
            stack[-3:] = ["({} ? {} : {})".format(*stack[-3:])]
        elif operation in _OPERATORS:
            stack[-2:] = [f"({stack[-2]} {_OPERATORS[operation]} {stack[-1]})"]
        else:
            stack[-2:] = [f"sizes.{operation}({stack[-2]}, {stack[-1]})"]
    return stack[0]


def _has_form(name: str, kind: ArgumentType, form: str) -> str:
    value = c_name(name)
    if kind.kind == "scalar":
        return {ONE: f"{value} == 1", MULTIPLE: f"{value} % 16 == 0", ANY: "true"}[form]
    is_there = f"{value} && " * (NONE in kind.forms)
    return {NONE: f"!{value}", MULTIPLE: f"{is_there}(uintptr_t){value} % 16 == 0", ANY: f"{is_there}true"}[form]


class Entry:
    def __init__(self, kernel: str, types: dict[str, ArgumentType], launcher: BinaryLauncher) -> None:
        self._kernel, self._types, self._launcher = kernel, types, launcher
        self._lines = [
            line for name, kind in types.items() if ANY not in kind.forms for line in self._check(name, kind)
        ]
        self._sizes: list[str] = []  # The form that is being written has these.
        self._reasons: dict[str, None] = {}

    def _fail(self, message: str) -> str:
        text = f"{self._kernel}: {message}"
        return f'return ORCHESTRATOR_FAIL("%s", {c_string(text)});'

    def _check(self, name: str, kind: ArgumentType) -> list[str]:
        holds = " || ".join(f"({_has_form(name, kind, form)})" for form in kind.forms)
        if kind.kind != "scalar":
            why = "is not aligned to 16 bytes" if kind.element else "must be None, as this variant was built without it"
            return [f"if (!({holds})) " + self._fail(f"'{name}' {why}")]
        promised = " or ".join("1" if form == ONE else "a multiple of 16" for form in kind.forms)
        start = c_string(f"{self._kernel}: '{name}' is")
        end = c_string(f'but `arg_types` promises {promised}; to serve any value, add "|{kind.element}" there')
        return [f'if (!({holds})) return ORCHESTRATOR_FAIL("%s %lld, %s", {start}, (long long){c_name(name)}, {end});']

    def size(self, size: Expression, bits: int) -> str:
        """Returns the name of a size of the next form, which must not be negative and must fit that many bits."""
        self._sizes.append(f"const long long size{len(self._sizes)} = sizes.within({in_c(size)}, {2**bits - 1}ll);")
        return f"size{len(self._sizes) - 1}"

    def add_form(self, forms: dict[str, str], needs: list[Need], grid: list[Expression], binary: Binary) -> None:
        """A call takes the first form that fits it."""
        chosen = [
            _has_form(name, self._types[name], form) for name, form in forms.items() if self._types[name].forms[1:]
        ]
        self._reasons |= dict.fromkeys(each.reason for each in needs)
        axes = [self.size(each, 31) for each in [*grid, 1, 1][:3]]
        body = [
            *self._sizes,
            "if (sizes.failed) " + self._fail("a size of its grid or of a descriptor is negative or too large"),
            f"const long long grid[] = {{{', '.join(axes)}}};",
            "if (!grid[0] || !grid[1] || !grid[2]) return 0;",
            *self._launcher.launch(binary),
        ]
        condition = " && ".join([*chosen, *(in_c(each.condition) for each in needs)]) or "true"
        self._lines += [f"if ({condition}) {{", *(f"  {line}" for line in body), "}"]
        self._sizes = []

    def source(self, c_types: list[str]) -> str:
        parameters = [f"{each} {c_name(name)}" for name, each in zip(self._types, c_types)]
        parameters.append(f"{self._launcher.stream_type} stream = nullptr")
        why = "; ".join(self._reasons) or "its decorators rule out this set of None arguments"
        body = ["orchestrator_sizes sizes = {};", *self._lines, self._fail(f"it was not built for this call: {why}")]
        start = f'extern "C" int call({", ".join(parameters)}) {{'
        function = "\n".join([start, *(f"  {line}" for line in body), "}"])
        return "\n".join([self._launcher.preamble, LAUNCHER_MARK, ERRORS, _SIZES, *self._launcher.support, function])
