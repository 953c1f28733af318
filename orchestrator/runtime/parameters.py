"""One parameter of an entry, and how a Python value becomes what ctypes passes for it."""

import ctypes
import operator
import struct
from typing import Any

from ..contract.checks import Refusal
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
    def __init__(self, slot: int, described: Parameter, vendor: VendorNames) -> None:
        self.slot, self.name, self.type, self.kind = slot, described.name, described.type, described.kind
        tensor = described.tensor
        self.shape = tensor.shape if tensor else None
        self.strides = tensor.strides if tensor else None
        self.is_allocated = bool(tensor and tensor.allocated)
        self.result = tensor.result if tensor else None
        self.half, self.dtype, self.packed, self.accepted = elements_of(described, vendor)
        self.is_real = bool(self.half) or self.type in ("float", "double", "long double")

    def number(self, value: Any) -> int | float:
        try:
            if not self.is_real:
                number = int(value) if type(value).__name__ in ("bool", "bool_") else operator.index(value)
                return bool(number) if self.type == "bool" else number
            if getattr(value, "ndim", 0) or not hasattr(value, "__float__"):
                raise TypeError
            return float(value)
        except TypeError:
            wanted = "a number" if self.is_real else "an integer"
            raise Refusal(f"'{self.name}' must be {wanted}, but is {type(value).__name__}") from None
        except OverflowError:
            raise Refusal(f"'{self.name}' is too large for {self.half or self.type}") from None

    def encoded(self, number: int | float) -> int | float:
        """A 16-bit float travels as its bits."""
        if not self.half:
            return number
        single = ctypes.c_float(number).value
        if self.half == "float16":
            return int.from_bytes(struct.pack("<e", number), "little")
        bits = int.from_bytes(struct.pack("<f", single), "little")
        return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16  # to the nearest, ties to even

    def __str__(self) -> str:
        if self.shape is not None:
            return f"{self.name}: {self.dtype or 'any'}[{', '.join(map(str, self.shape))}]"
        return f"{self.name}: {self.half if self.half and self.kind == 'scalar' else self.type}"
