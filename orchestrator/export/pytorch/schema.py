"""An operator's schemas, in PyTorch's notation."""

from collections.abc import Sequence

from ...contract.values import TORCH_DTYPES
from .arguments import without_gaps
from .package.table import Argument, Operator

_TYPES = {"tensor": "Tensor", "integer": "SymInt", "boolean": "bool", "text": "str", "dtype": "ScalarType"}


def schemas(operator: Operator) -> dict[str, str]:
    """Returns those that the C++ implements: the operator, its twin without autograd, and the one behind `supports`."""
    name, declared = operator.name, _declared(operator.arguments)
    unmarked = _declared([each._replace(is_written=False, default=()) for each in operator.arguments])
    forms = {
        name: (with_keywords(declared, operator.positional), _returns(operator)),
        f"_run_{name}": (
            [*_declared(without_gaps(operator.of_the_twin)), "bool after_autograd__=True"],
            _returns(operator),
        ),
        f"_supports_{name}": (unmarked, "Tensor"),
    }
    return {name: f"{name}({', '.join(arguments)}) -> {result}" for name, (arguments, result) in forms.items()}


def jit_schemas(operator: Operator) -> list[str]:
    """Returns the overloads that take the arguments in the JIT's order. `.jit` takes them all by position.

    Only a keyword can lack a default after an argument that has one. So for each such place there is a further
    overload, which takes the arguments from there on as keywords.
    """
    ordered = [operator.arguments[at] for at in operator.jit_order]
    arguments = [*ordered, *(each for each in operator.arguments if each not in ordered)]
    gaps = [place for place in range(1, len(ordered)) if ordered[place - 1].default and not ordered[place].default]
    found = []
    for overload, count in {"jit": len(ordered), **{f"jit_{place}": place for place in gaps}}.items():
        declared = with_keywords(_declared([*_in_order(arguments[:count]), *arguments[count:]]), count)
        found.append(f"{operator.name}.{overload}({', '.join(declared)}) -> {_returns(operator)}")
    return found


def aliased_schema(operator: Operator) -> str:
    """See package/aliasing.py. It is empty unless the operator writes one tensor and only reads another."""
    if len({each.is_written for each in operator.arguments if each.kind == "tensor"}) < 2:
        return ""
    may_be_none = [each._replace(is_optional=each.is_optional or each.kind == "tensor") for each in operator.arguments]
    arguments = ["Tensor(b!)[] aliased__", "int[] places__", *_declared([e._replace(default=()) for e in may_be_none])]
    return f"_aliased_{operator.name}({', '.join(arguments)}) -> {_returns(operator)}"


def _in_order(arguments: Sequence[Argument]) -> list[Argument]:
    """Where all are positional, those before one without a default cannot have theirs."""
    last = max((place for place, each in enumerate(arguments) if not each.default), default=0)
    return [each._replace(default=()) if place < last else each for place, each in enumerate(arguments)]


def _returns(operator: Operator) -> str:
    return "Tensor" if operator.results == 1 else f"({', '.join(['Tensor'] * operator.results)})"


def with_keywords(declared: Sequence[str], positional: int, keywords: Sequence[str] = ()) -> list[str]:
    """Puts the star before the keywords, which a schema and Python write alike."""
    later = [*declared[positional:], *keywords]
    return [*declared[:positional], *["*"] * bool(later), *later]


def _declared(arguments: Sequence[Argument]) -> list[str]:
    return [
        f"{_TYPES.get(each.kind, 'float')}{f'(a{place}!)' * each.is_written}{'?' * each.is_optional} {each.name}"
        + "".join(f"={_spelt(value, each.kind)}" for value in each.default)
        for place, each in enumerate(arguments)
    ]


def _spelt(value: object, kind: str) -> str:
    if not isinstance(value, str):
        return repr(value)
    return str(TORCH_DTYPES[value]) if kind == "dtype" else '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
