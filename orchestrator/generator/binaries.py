"""Machine code that a language has compiled itself, and what a back end needs to know in order to launch it.

Texts other than names are C expressions.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, NamedTuple


class Value(NamedTuple):
    c_type: str
    expression: str


class TensorMap(NamedTuple):
    """The outermost axis comes first. `dtype` and `swizzle` have the numbers of the vendor's driver."""

    address: str
    dtype: int
    item_size: int
    shape: Sequence[str]
    strides: Sequence[str]  # These count items.
    block: Sequence[int]
    swizzle: int
    pads_with_nan: bool


class Scratch(NamedTuple):
    """It stands for a pointer to memory that lives as long as the launch, or to none if `size` is 0."""

    size: int  # Each block of threads has this many bytes.


class Binary(NamedTuple):
    image: bytes
    name: str
    arguments: Sequence[Value | TensorMap | Scratch]
    threads: int
    shared_bytes: int
    cluster: int  # Each place in the grid has this many blocks of threads.
    overlaps: bool  # It may start before the kernel ahead of it has ended.
    is_cooperative: bool


class BinaryLauncher:
    """A back end says how to launch. The entry that it writes for has `stream`, and an array `grid` of three sizes."""

    stream_type: ClassVar[str]
    preamble: ClassVar[str]  # This stands before the launcher, for a compiler that gets the source by itself.

    def __init__(self, kernel: str) -> None:
        self.kernel = kernel
        self.support: dict[str, None] = {}  # The launches need this C++, in this order.

    def launch(self, binary: Binary) -> list[str]:
        """Returns statements that end by returning the entry's status."""
        raise NotImplementedError
