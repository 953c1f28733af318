"""A tensor's sizes and strides, from the registry's Python expressions to postfix tokens that C++ can evaluate."""

import ast
from typing import NamedTuple

_OPERATIONS = {"Add": "add", "Sub": "sub", "Mult": "mul", "FloorDiv": "floordiv", "Mod": "mod"}
_OPERATIONS |= {"LShift": "shl", "RShift": "shr", "shift_left": "shl", "shift_right": "shr"}
_OPERATIONS |= {name: name for name in ("min", "max", "ceildiv")}


class Token(NamedTuple):
    op: str  # number, slot, or an operation on the two values before it
    value: int = 0


class Extent(NamedTuple):
    tokens: tuple[Token, ...]
    text: str

    @property
    def slots(self) -> list[int]:
        return [token.value for token in self.tokens if token.op == "slot"]

    def is_linear_in(self, slot: int) -> bool:
        """Whether that size can be solved for, as in `rows * 2 + 1`."""
        degrees: list[int] = []
        for op, value in self.tokens:
            if op in ("number", "slot"):
                degrees.append(op == "slot" and value == slot)
            else:
                b, a = degrees.pop(), degrees.pop()
                degrees.append(max(a, b) if op in ("add", "sub") else a + b if op == "mul" else 2 * (a or b))
        return degrees == [1]


def parse_extent(written: int | str, slots: dict[str, int]) -> Extent:
    """A new name is added to `slots`. Raises ValueError for an operation that we do not know."""

    def tokens_of(node: ast.expr) -> list[Token]:
        match node:
            case ast.Constant(int(value)):
                return [Token("number", value)]
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
                return [Token("number", -value)]
            case ast.Name(name):
                return [Token("slot", slots.setdefault(name, len(slots)))]
            case ast.Call(ast.Attribute(_, "Cast"), [*_, inner]):
                return tokens_of(inner)
            case ast.Call(ast.Attribute(_, name), [a, b]) if name in _OPERATIONS:
                return [*tokens_of(a), *tokens_of(b), Token(_OPERATIONS[name])]
            case ast.BinOp(a, op, b) if type(op).__name__ in _OPERATIONS:
                return [*tokens_of(a), *tokens_of(b), Token(_OPERATIONS[type(op).__name__])]
        raise ValueError(written)

    if isinstance(written, int):
        return Extent((Token("number", written),), str(written))
    try:
        return Extent(tuple(tokens_of(ast.parse(written, mode="eval").body)), written)
    except SyntaxError:
        raise ValueError(written) from None
