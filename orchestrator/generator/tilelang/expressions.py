"""The expressions of TileLang's host IR as C++."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator
from typing import Any

from ...base.errors import StepError
from .ir import identity, kind_of, operation_of, text_of

_INFIX = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/", "Mod": "%", "And": "&&", "Or": "||"}
_INFIX |= {"EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
_INFIX_CALLS = {"shift_left": "<<", "shift_right": ">>", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}
_MATH = frozenset("ceil cos exp exp2 fabs floor log log10 log2 nearbyint pow round sin sqrt tanh trunc".split())
# The two divisions round towards minus infinity, as Python's do.
_HELPERS = {
    "FloorDiv": "return a / b - (a % b != 0 && (a < 0) != (b < 0));",
    "FloorMod": "return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);",
    "Min": "return a < b ? a : b;",
    "Max": "return a > b ? a : b;",
}
TOO_LARGE = "too_large"  # a variable of the entry, which checked arithmetic sets
_CHECKED = """\
template <class T, class A, class B> static inline T orchestrator_{0}(A a, B b, bool &too_large) {{
  T result;
  too_large |= __builtin_{0}_overflow(a, b, &result);
  return result;
}}"""
_PLAIN_TYPES = {"bool": "bool", "uint1": "bool", "float32": "float", "float64": "double", "handle": "void *"}
_PLAIN_TYPES |= {f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)}


class Expressions:
    def __init__(self, kernel: str, types: dict[str, str]) -> None:
        self.kernel = kernel
        self.types = {**types, **_PLAIN_TYPES}
        self.names: dict[int, str] = {}  # of each variable that is in scope
        self.on_host: set[int] = set()  # the memory that the launcher itself may read and write
        self.support: dict[str, None] = {}  # the C++ that has to come first, each piece once
        self.has_checks = False  # whether any expression sets TOO_LARGE
        self._is_checking = False

    @contextlib.contextmanager
    def checking(self, is_wanted: bool = True) -> Iterator[None]:
        """Arithmetic on whole numbers notes meanwhile if it overflows. Elsewhere it wraps, as a hash may need."""
        before, self._is_checking = self._is_checking, is_wanted
        try:
            yield
        finally:
            self._is_checking = before

    def _checked(self, node: Any) -> str | None:
        kind = kind_of(node)
        if not self._is_checking or not _is_whole(node):
            return None
        if kind in ("Add", "Sub", "Mul"):
            how, a, b = kind.lower(), self.expression(node.a), self.expression(node.b)
        elif kind == "Cast" and _is_whole(node.value):
            how, a, b = "add", self.expression(node.value), "0"
        elif operation_of(node) == "shift_left":
            how, a, b = "mul", self.expression(node.args[0]), f"1ull << {self.expression(node.args[1])}"
        else:
            return None
        self.support[_CHECKED.format(how)], self.has_checks = None, True
        return f"orchestrator_{how}<{self.type_of(node)}>({a}, {b}, {TOO_LARGE})"

    def unknown(self, what: str, node: Any) -> StepError:
        shown = " ".join(text_of(node).split())[:200]
        return StepError(
            f"cannot write a launcher for {self.kernel}: outside T.Kernel it has {what}, which is not supported:\n"
            f"  {shown}\nMove that into a T.Kernel, or have the caller do it and pass the result"
        )

    def type_of(self, node: Any) -> str:
        if str(node.dtype) not in self.types:
            raise self.unknown(f"a value of the type {node.dtype}", node)
        return self.types[str(node.dtype)]

    def variable(self, node: Any) -> str:
        if identity(node) not in self.names:
            raise self.unknown("a variable that nothing defines", node)
        return self.names[identity(node)]

    def expression(self, node: Any) -> str:
        kind = kind_of(node)
        if kind == "Var":
            return self.variable(node)
        if kind in ("IntImm", "FloatImm"):
            return self._number(node)
        if checked := self._checked(node):
            return checked
        if kind in _INFIX:
            return self._in_its_type(node, f"({self.expression(node.a)} {_INFIX[kind]} {self.expression(node.b)})")
        if kind in _HELPERS and (kind in ("Min", "Max") or "int" in str(node.dtype)):
            name = f"orchestrator_{kind.lower()}"
            self.support[f"template <class T> static inline T {name}(T a, T b) {{ {_HELPERS[kind]} }}"] = None
            return f"{name}<{self.type_of(node)}>({self.expression(node.a)}, {self.expression(node.b)})"
        if kind == "Not":
            return f"!{self.expression(node.a)}"
        if kind == "Cast":
            return f"({self.type_of(node)}){self.expression(node.value)}"
        if kind == "Select":
            return "({} ? {} : {})".format(*map(self.expression, (node.condition, node.true_value, node.false_value)))
        if kind == "Let":
            self.names[identity(node.var)] = self.expression(node.value)
            return self.expression(node.body)
        if kind == "BufferLoad":
            return self.element(node)
        if kind == "Call":
            return self.call(node)
        raise self.unknown(f"the expression {kind}", node)

    def element(self, access: Any) -> str:
        if identity(access.buffer.data) not in self.on_host:
            raise self.unknown("an access to a tensor's elements, which lie on the device", access)
        return f"(*({self.type_of(access.buffer)} *){self._address(access)})"

    def _address(self, access: Any) -> str:
        if len(access.indices) != 1:
            raise self.unknown("an index of several dimensions", access)
        offset = f"(int64_t){self.expression(access.indices[0])} * {bits_of(access.buffer.dtype)} / 8"
        return f"(void *)((char *){self.variable(access.buffer.data)} + {offset})"

    def call(self, node: Any) -> str:
        operation = operation_of(node)
        if operation == "address_of":
            return self._address(node.args[0])
        if operation == "infinity":
            return f"({self.type_of(node)})__builtin_inf()"
        if operation == "large_uint_imm":
            return f"{int(node.args[1].value) << 32 | int(node.args[0].value)}ull"
        forms = {"if_then_else": "({} ? {} : {})", "likely": "{}", "bitwise_not": "(~{})", "isnullptr": "!{}"}
        forms |= {"handle_add_byte_offset": "(void *)((char *){} + {})", "isnan": "(bool)__builtin_isnan({})"}
        forms |= {name: f"({{}} {operator} {{}})" for name, operator in _INFIX_CALLS.items()}
        if str(node.dtype) in ("float32", "float64"):
            suffix, holes = "f" * (str(node.dtype) == "float32"), ", ".join(["{}"] * len(node.args))
            forms |= {name: f"__builtin_{name}{suffix}({holes})" for name in _MATH}
            forms["rsqrt"] = f"(1 / __builtin_sqrt{suffix}({{}}))"
        if operation not in forms:
            raise self.unknown(f"a call of {operation or 'a function'}", node)
        return self._in_its_type(node, forms[operation].format(*map(self.expression, node.args)))

    def _in_its_type(self, node: Any, text: str) -> str:
        """C++ computes narrow integers as `int`."""
        return f"({self.type_of(node)}){text}" if re.fullmatch(r"u?int(8|16)", str(node.dtype)) else text

    def _number(self, node: Any) -> str:
        value = node.value
        if isinstance(value, float) and not math.isfinite(value):
            text = '__builtin_nan("")' if math.isnan(value) else f"({'-' * (value < 0)}__builtin_inf())"
        elif value == -(2**63):
            text = "(-9223372036854775807 - 1)"
        else:
            text = repr(value if isinstance(value, float) else int(value))
            text = f"({text})" if text.startswith("-") else text
        return text if str(node.dtype) == "int32" else f"({self.type_of(node)}){text}"


def _is_whole(node: Any) -> bool:
    return bool(re.fullmatch(r"u?int(8|16|32|64)", str(node.dtype)))


def bits_of(dtype: Any) -> int:
    return 8 if str(dtype) == "bool" else int(dtype.bits * dtype.lanes)
