"""What is known of a source's entry: its C signature, its tensors, and what else the rename step found."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Tensor(NamedTuple):
    """Each size is a number, the name of a scalar parameter, or a Python expression over such names."""

    dtype: str
    shape: list[int | str]
    strides: list[int | str] | None  # None means contiguous
    role: str | None = None  # input, output, inout or workspace; the first release did not say
    allocated: bool | None = None  # whether a caller may leave it out
    result: int | None = None  # its place among the tensors that such a call returns


class Parameter(NamedTuple):
    name: str
    type: str  # in plain C
    declared: str | None = None  # as the source spells it; a family's common signature has none
    kind: str = "scalar"  # or pointer, or stream
    tensor: Tensor | None = None


def python_names(parameters: Sequence[Parameter]) -> list[str]:
    """tilelang-ascend makes each tensor `x` a `uint8_t *x_handle`. Any other name that ends so is the author's own."""
    names = [each.name for each in parameters]
    plain = [each.name.removesuffix("_handle") if each.tensor else each.name for each in parameters]
    all_have_it = all(each.name.endswith("_handle") and each.type == "uint8_t *" for each in parameters if each.tensor)
    return plain if all_have_it and len(set(plain)) == len(set(names)) else names


class Signature(NamedTuple):
    returns: str
    parameters: list[Parameter]

    @property
    def types(self) -> list[str]:
        return [self.returns, *(parameter.type for parameter in self.parameters)]


class Export(NamedTuple):
    symbol: str
    signature: Signature


class Entry(NamedTuple):
    """All that it takes to call a built variant. A variant in registry.json has these keys."""

    symbol: str
    signature: Signature
    last_error_symbol: str | None = None
    params: Mapping[str, object] = {}
    exports: Mapping[str, Export] = {}


class Interface(NamedTuple):
    """What a variant offers its callers."""

    signature: Signature
    has_last_error: bool
    flags: list[str]  # that the source itself asks for
    exports: Mapping[str, Signature] = {}  # by what follows the stem in their symbols
    libraries: Sequence[str] = ()  # linker arguments that its object turned out to need

    @staticmethod
    def of(stem: str, by_symbol: Mapping[str, Signature], flags: list[str]) -> "Interface":
        named = {symbol.removeprefix(f"{stem}_"): signature for symbol, signature in by_symbol.items()}
        return Interface(named.pop("call"), named.pop("last_error", None) is not None, flags, named)

    def symbols(self, stem: str) -> list[str]:
        return [f"{stem}_{name}" for name in ["call", *["last_error"] * self.has_last_error, *self.exports]]


class Guess(NamedTuple):
    """One definition of a public function, as tokens show it."""

    symbol: str
    name: str  # qualified
    signature: Signature


class Reading(NamedTuple):
    """A variant's .entry.json: what the rename step found. The compile step settles its interface."""

    interface: Interface
    is_lowered: bool = False  # by us, and unchanged since: its types are known, and it has no unit
    can_batch: bool = False
    guesses: Mapping[str, Guess] = {}  # see cxx/unit.py
    setup: str = ""  # the name of an `init` that the unit watches
    is_c: Sequence[bool] = ()  # for each of its files


class Built(NamedTuple):
    interface: Interface
    guessed: Signature  # so that a later reading that differs is not taken for this one


class Entries(NamedTuple):
    """A group's .entries.json."""

    variants: dict[str, Built]


class VendorNames(NamedTuple):
    """What accelerators call things. A kernel of any target may use them all."""

    streams: Sequence[str] = ()  # C types
    stream_attributes: Sequence[str] = ()  # of Python objects, holding a raw handle
    aliases: Mapping[str, str] = {}  # C types, each with what it is in plain C
    halves: Mapping[str, str] = {}  # 16-bit floating types, each with its dtype
