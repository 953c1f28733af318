"""What an operator takes. operators.cpp has the same as constant arrays, which support.hpp reads."""

from typing import Any, NamedTuple

from ....contract.request import Family


class Argument(NamedTuple):
    """One of the operator's. It stands for either a parameter of the entry, or one that was compiled in."""

    name: str  # in the schema
    keyword: str  # in the package's function
    kind: str
    slot: int = -1
    key: int = -1
    is_written: bool = False
    is_optional: bool = False  # whether the schema lets it be None
    none_is_left_out: bool = False  # Otherwise None is a value like any other.
    default: tuple[Any, ...] = ()  # It has the schema's default, if there is one.
    fallback: tuple[Any, ...] = ()  # It has a scalar's default, if no schema can spell that.


class Operator(NamedTuple):
    name: str
    kernel: str
    family: Family
    is_recorded: bool  # whether it has variants, to which `orchestrate record` could add
    arguments: tuple[Argument, ...]
    positional: int  # The arguments after these are keywords only.
    jit_order: tuple[int, ...]  # the places of the arguments as the JIT takes them, where that is another order
    aliases: dict[str, str]  # the function's own names for parameters that the family names otherwise

    @property
    def results(self) -> int:
        return sum(each.result >= 0 for each in self.family.parameters)

    @property
    def of_the_twin(self) -> tuple[Argument, ...]:
        """The twin lacks the last arguments that only check a value, since converting each would slow every call."""
        count = len(self.arguments)
        while count and (key := self.arguments[count - 1].key) >= 0 and not self.family.keys[key].chooses:
            count -= 1
        return self.arguments[:count]

    @property
    def written(self) -> list[int]:
        return [at for at, each in enumerate(self.arguments) if each.is_written]
