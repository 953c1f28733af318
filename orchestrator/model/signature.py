"""What is known of a source's entry: its C signature, its tensors, and what else the rename step found."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Tensor(NamedTuple):
    """Each size is a number, the name of a scalar parameter, or a Python expression over such names."""

    dtype: str  # It is empty if `shapes` describes a pointer to bytes.
    shape: list[int | str]
    strides: list[int | str] | None  # None means contiguous
    role: str | None = None  # input, output, inout or workspace; the first release did not say
    allocated: bool | None = None  # whether a caller may leave it out
    result: int | None = None  # its place among the tensors that such a call returns
    alignment: int | None = None  # the bytes that its code needs, if lowering knows
    optional: bool | None = None  # whether this variant never touches it
    host_mapped: bool | None = None  # whether it is pinned memory of the host, which the device reaches directly


class Pointee(NamedTuple):
    """This is what lowering knows of a tensor that has no shape. Its fields are as in a Tensor."""

    dtype: str
    alignment: int
    optional: bool


class Parameter(NamedTuple):
    name: str
    type: str  # in plain C
    declared: str | None = None  # as the source spells it; a family's common signature has none
    kind: str = "scalar"  # or pointer, or stream
    tensor: Tensor | None = None
    default: bool | int | float | str | None = None  # the function's own; a text stands for inf or nan
    unused: bool | None = None  # whether this variant never uses it, though it is no tensor
    implicit: bool | None = None  # whether it is a size that the function has only in its tensors' shapes
    pointee: Pointee | None = None


class FunctionParameter(NamedTuple):
    """One parameter of the Python function that made a kernel. Values are JSON texts, so that null is one too."""

    name: str
    value: str | None = None  # in this variant. A run-time argument has none, nor has a value that JSON cannot hold.
    default: str | None = None
    is_keyword_only: bool = True
    is_real: bool = False  # whether its annotation says float
    shown: Sequence[list[int]] = ()  # the place and axis of each tensor whose size it is; the axis -1 is the dtype


class Function(NamedTuple):
    """Its style is `eager` if it takes the tensors itself, and `lazy` if it returns a kernel that takes them.

    The style is `none` for a script or a source, where only the parameters that tensors show are known.
    """

    style: str
    parameters: list[FunctionParameter]


def python_names(parameters: Sequence[Parameter]) -> list[str]:
    """tilelang-ascend makes each tensor `x` a `uint8_t *x_handle`. Any other name that ends so is the author's own."""
    names = [each.name for each in parameters]
    plain = [each.name.removesuffix("_handle") if each.tensor else each.name for each in parameters]
    all_have_it = all(each.name.endswith("_handle") and each.type == "uint8_t *" for each in parameters if each.tensor)
    return plain if all_have_it and len(set(plain)) == len(set(names)) else names


class Signature(NamedTuple):
    returns: str
    parameters: list[Parameter]
    function: Function | None = None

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

    @property
    def is_lowered(self) -> bool:
        """Returns whether lowering wrote it. Only then does a pointer have an alignment."""
        return any(each.pointee or (each.tensor and each.tensor.alignment) for each in self.signature.parameters)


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


class Findings(NamedTuple):
    """A variant's .entry.json: what the rename step found. The compile step settles its interface."""

    interface: Interface
    is_lowered: bool = False  # by us, and unchanged since: its types are known, and it has no unit
    can_batch: bool = False
    guesses: Mapping[str, Guess] = {}  # see cxx/unit.py
    setup: str = ""  # the name of an `init` that the unit watches
    is_c: Sequence[bool] = ()  # for each of its files
    kernels: Sequence[str] = ()  # If we wrote its launcher, that launches the device kernels with these names.


class Built(NamedTuple):
    interface: Interface
    guessed: Signature  # so that later findings that differ are not taken for this one


class Entries(NamedTuple):
    """A group's .entries.json."""

    variants: dict[str, Built]


class VendorNames(NamedTuple):
    """What accelerators call things. A kernel of any target may use them all."""

    streams: Sequence[str] = ()  # C types
    stream_attributes: Sequence[str] = ()  # of Python objects, holding a raw handle
    aliases: Mapping[str, str] = {}  # C types, each with what it is in plain C
    halves: Mapping[str, str] = {}  # 16-bit floating types, each with its dtype
