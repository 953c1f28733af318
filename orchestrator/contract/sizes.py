"""Size expressions, such as `rows * 2 + 1`, as postfix tokens that both Python and C++ evaluate."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple


class Token(NamedTuple):
    op: str  # `number`, `name`, `select`, or one of the binary operations
    value: int = 0  # the number itself, or the slot that holds the name's value


class Size(NamedTuple):
    tokens: tuple[Token, ...]
    text: str

    @property
    def slots(self) -> list[int]:
        return [token.value for token in self.tokens if token.op == "name"]

    def is_linear_in(self, slot: int) -> bool:
        """Returns whether that name can be solved for, as `rows` can in `rows * 2 + 1`."""
        degrees: list[int] = []
        for op, value in self.tokens:
            if op in ("number", "name"):
                degrees.append(op == "name" and value == slot)
                continue
            operands = [degrees.pop() for _ in range(3 if op == "select" else 2)]
            degrees.append(max(operands) if op in ("add", "sub") else sum(operands) * (1 if op == "mul" else 2))
        return degrees == [1]


class Logic:
    """Compares numbers. A tracer has a subclass for its symbols, about which not every question has an answer."""

    def holds(self, condition: Any) -> bool:
        """Returns whether a requirement is met."""
        return bool(condition)

    def is_sure(self, condition: Any) -> bool:
        """Returns whether something is known to be so."""
        return bool(condition)

    def smaller(self, a: Any, b: Any) -> Any:
        return min(a, b)

    def larger(self, a: Any, b: Any) -> Any:
        return max(a, b)


def _divide_towards_zero(a: Any, b: Any) -> Any:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "floormod": operator.mod,
    "truncdiv": _divide_towards_zero,
    "truncmod": lambda a, b: a - b * _divide_towards_zero(a, b),
    "ceildiv": lambda a, b: (a + b - 1) // b,
    "shift_left": lambda a, b: a * 2**b,
    "shift_right": lambda a, b: a // 2**b,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": lambda a, b: (a | b) - (a & b),
    "less": lambda a, b: 1 if a < b else 0,
    "equal": lambda a, b: 1 if a == b else 0,
}
_DIVISIONS = ("floordiv", "floormod", "truncdiv", "truncmod", "ceildiv")


def evaluate(size: Size, value_of: Callable[[int], Any], logic: Logic) -> Any:
    """Returns None if a name has no value, a divisor is 0, or a result does not fit in 64 bits."""
    stack: list[Any] = []
    for op, value in size.tokens:
        if op in ("number", "name"):
            stack.append(value if op == "number" else value_of(value))
        elif op == "select":
            condition, then, otherwise = stack[-3:]
            stack[-3:] = [None if condition is None else then if condition != 0 else otherwise]
        else:
            stack[-2:] = [_apply(op, stack[-2], stack[-1], logic)]
    return stack[0]


def _apply(op: str, a: Any, b: Any, logic: Logic) -> Any:
    if a is None or b is None or (op in _DIVISIONS and logic.is_sure(b == 0)):
        return None
    if op.startswith("shift") and (logic.is_sure(b < 0) or logic.is_sure(b > 62)):
        return None
    result = logic.smaller(a, b) if op == "min" else logic.larger(a, b) if op == "max" else _BINARY[op](a, b)
    return None if isinstance(result, int) and abs(result) >= 2**63 else result


# By the names of Python's operators, and of the functions that TVM prints or a manifest may write.
_SPELLINGS = {name: name for name in (*_BINARY, "min", "max")}
_SPELLINGS |= {"Add": "add", "Sub": "sub", "Mult": "mul", "Mul": "mul", "FloorDiv": "floordiv", "Mod": "floormod"}
_SPELLINGS |= {"LShift": "shift_left", "RShift": "shift_right", "BitAnd": "bitwise_and", "BitOr": "bitwise_or"}
_SPELLINGS |= {"BitXor": "bitwise_xor", "Min": "min", "Max": "max", "FloorMod": "floormod", "cdiv": "ceildiv"}
_WHOLE_TYPES = ("int32", "int64", "uint32", "uint64")
_ZERO, _ONE, _MINUS_ONE = ([Token("number", number)] for number in (0, 1, -1))


def parse(written: int | str, token_for: Callable[[str], Token]) -> Size:
    """`token_for` is asked about each name, and each text such as `x.shape[0]`. Raises ValueError for anything else."""
    if isinstance(written, int):
        return Size((Token("number", written),), str(written))
    if written.isidentifier():
        return Size((token_for(written),), written)
    import ast  # Most kernels have only numbers and names, and the import would slow their loading.

    def is_zero(tokens: list[Token]) -> list[Token]:
        return [*tokens, *_ZERO, Token("equal")]

    def compared(a: list[Token], how: str, b: list[Token]) -> list[Token]:
        if how in ("NotEq", "GtE", "LtE"):
            return is_zero(compared(a, {"NotEq": "Eq", "GtE": "Lt", "LtE": "Gt"}[how], b))
        return [*b, *a, Token("less")] if how == "Gt" else [*a, *b, Token("less" if how == "Lt" else "equal")]

    def called(function: str, arguments: list[ast.expr]) -> list[Token]:
        match function, arguments:
            case "Cast", [ast.Constant(dtype), inner] if dtype in _WHOLE_TYPES:
                return tokens_of(inner)
            case dtype, [inner] if dtype in (*_WHOLE_TYPES, "bool"):
                return tokens_of(inner)
            case "bitwise_not", [inner]:
                return [*_MINUS_ONE, *tokens_of(inner), Token("sub")]
            case "Select" | "if_then_else", [_, _, _]:
                return [*(token for each in arguments for token in tokens_of(each)), Token("select")]
            case "Div" | "Mod", [a, b]:  # These are C's, and round towards zero.
                return [*tokens_of(a), *tokens_of(b), Token(f"trunc{function.lower()}")]
            case _, [a, b] if function in _SPELLINGS:
                return [*tokens_of(a), *tokens_of(b), Token(_SPELLINGS[function])]
        raise ValueError(f"{function}(...) is no operation on whole numbers that a call can work out")

    def tokens_of(node: ast.expr) -> list[Token]:
        match node:
            case ast.Constant(int(value)) if value < 2**63:
                return [Token("number", int(value))]
            case ast.Name() | ast.Subscript(ast.Attribute(ast.Name(), "shape")):
                return [token_for(ast.unparse(node))]
            case ast.UnaryOp(ast.USub() | ast.Invert() as op, inner):
                return [*(_ZERO if isinstance(op, ast.USub) else _MINUS_ONE), *tokens_of(inner), Token("sub")]
            case ast.UnaryOp(ast.Not(), inner):
                return is_zero(tokens_of(inner))
            case ast.BinOp(a, op, b) if type(op).__name__ in _SPELLINGS:
                return [*tokens_of(a), *tokens_of(b), Token(_SPELLINGS[type(op).__name__])]
            case ast.Compare(a, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() | ast.Eq() | ast.NotEq() as op], [b]):
                return compared(tokens_of(a), type(op).__name__, tokens_of(b))
            case ast.BoolOp(op, [first, *others]):
                rest = is_zero(is_zero(tokens_of(ast.BoolOp(op, others) if others[1:] else others[0])))
                branches = [*rest, *_ZERO] if isinstance(op, ast.And) else [*_ONE, *rest]
                return [*tokens_of(first), *branches, Token("select")]
            case ast.IfExp(condition, then, otherwise):
                return called("Select", [condition, then, otherwise])
            case ast.Call(ast.Attribute(ast.Name("T"), function) | ast.Name(function), arguments, []):
                return called(function, arguments)
        raise ValueError(f"{ast.unparse(node)} is no operation on whole numbers that a call can work out")

    try:
        return Size(tuple(tokens_of(ast.parse(written.strip(), mode="eval").body)), written)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError("it is no expression, such as n * 2 + 1") from None
