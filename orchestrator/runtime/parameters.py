"""One parameter of an entry: its C type, and the values that fit it."""

import ctypes
import operator
import struct
from typing import Any

from ..base.errors import ArgumentError
from ..model.elements import elements_of
from ..model.signature import Parameter, VendorNames

_C_TYPES: dict[str, Any] = {
    "void": None,
    "bool": ctypes.c_bool,
    "char": ctypes.c_int8,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "long double": ctypes.c_longdouble,
    "size_t": ctypes.c_size_t,
    **{f"{u}int{bits}_t": getattr(ctypes, f"c_{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)},
}


def c_type(name: str) -> Any:
    return ctypes.c_void_p if name.endswith("*") else _C_TYPES[name]


class CallParameter:
    def __init__(self, described: Parameter, vendor: VendorNames) -> None:
        self.type, self.kind, tensor = described.type, described.kind, described.tensor
        self.is_const = self.type.startswith("const ")
        self.name = described.name
        self.shape = tensor.shape if tensor else None
        self.strides = tensor.strides if tensor else None
        self.is_allocated = bool(tensor and tensor.allocated)
        self.result = tensor.result if tensor else None
        self.half, self.dtype, self.packed, self._accepted = elements_of(described, vendor)

    def takes_dtype(self, dtype: str) -> bool:
        return not self._accepted or dtype in self._accepted

    def scalar(self, value: Any) -> int | float:
        """As ctypes must get it."""
        if self.half or self.type in ("float", "double", "long double"):
            return self._real(value)
        try:
            number = int(value) if type(value).__name__ in ("bool", "bool_") else operator.index(value)
        except TypeError:
            raise ArgumentError(f"'{self.name}' must be an integer, but is {type(value).__name__}") from None
        bits = 1 if self.type == "bool" else 8 * ctypes.sizeof(c_type(self.type))
        lowest = -(1 << bits - 1) if self.type.startswith(("int", "char")) else 0
        if not lowest <= number < lowest + (1 << bits):
            raise ArgumentError(f"'{self.name}' is {number}, which does not fit in {self.type}")
        return number

    def _real(self, value: Any) -> int | float:
        try:
            if getattr(value, "ndim", 0) or not hasattr(value, "__float__"):
                raise TypeError
            number = float(value)
            if self.half == "float16":
                return int.from_bytes(struct.pack("<e", number), "little")
            if self.half:
                bits = int.from_bytes(struct.pack("<f", number), "little")
                return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16  # to the nearest, ties to even
        except TypeError:
            raise ArgumentError(f"'{self.name}' must be a number, but is {type(value).__name__}") from None
        except OverflowError:
            raise ArgumentError(f"'{self.name}' is too large for {self.half or self.type}") from None
        return number

    def __str__(self) -> str:
        if self.shape is not None:
            return f"{self.name}: {self.dtype}[{', '.join(map(str, self.shape))}]"
        return f"{self.name}: {self.half if self.half and self.kind == 'scalar' else self.type}"
