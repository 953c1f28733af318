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
    """tilelang-ascend calls each tensor `x` `x_handle`. Any other name that ends so is the author's own."""
    names = [each.name for each in parameters]
    plain = [each.name.removesuffix("_handle") if each.tensor else each.name for each in parameters]
    all_have_it = all(each.name.endswith("_handle") for each in parameters if each.tensor)
    return plain if all_have_it and len(set(plain)) == len(set(names)) else names


class Signature(NamedTuple):
    returns: str
    parameters: list[Parameter]

    @property
    def types(self) -> list[str]:
        return [self.returns, *(parameter.type for parameter in self.parameters)]


class Entry(NamedTuple):
    """All that it takes to call a built variant. A variant in registry.json has these keys."""

    symbol: str
    signature: Signature
    last_error_symbol: str | None = None
    params: Mapping[str, object] = {}


class Interface(NamedTuple):
    """A variant's .entry.json."""

    signature: Signature
    has_last_error: bool
    flags: list[str]  # that the source itself asks for
    alone: str | None  # why it cannot be in a batch


class VendorNames(NamedTuple):
    """What accelerators call things. A kernel of any target may use them all."""

    streams: Sequence[str] = ()  # C types
    stream_attributes: Sequence[str] = ()  # of Python objects, holding a raw handle
    aliases: Mapping[str, str] = {}  # C types, each with what it is in plain C
    halves: Mapping[str, str] = {}  # 16-bit floating types, each with its dtype
