"""What a parameter of an entry holds, in the names that torch and NumPy have for dtypes."""

import re
from typing import NamedTuple

from .signature import Parameter, VendorNames

# Pointers to bytes are missing: sources use them for memory of any type.
_POINTEES = {
    "float": "float32",
    "double": "float64",
    "bool": "bool",
    "int8_t": "int8",
    "size_t": "uint64",
    **{f"{u}int{bits}_t": f"{u}int{bits}" for u in ("", "u") for bits in (16, 32, 64)},
}
_HALVES = {
    **dict.fromkeys(("half", "half_t", "_Float16", "__fp16"), "float16"),
    **dict.fromkeys(("bfloat16_t", "__bf16"), "bfloat16"),
}
# TileLang's name, where torch and NumPy have another.
_DTYPES = {"float8_e4m3": "float8_e4m3fn", "tfloat32": "float32", "custom[tfloat32]": "float32", "uint1": "bool"}
_DTYPES |= {"float4_e2m1fnx2": "float4_e2m1fn_x2"}


class Elements(NamedTuple):
    half: str | None  # the 16-bit float that its C type stands for
    dtype: str | None  # of a pointer's elements, if known
    packed: int  # elements of less than a byte come packed along the last axis, this many to a byte
    accepted: tuple[str, ...]  # the dtypes that a tensor for it may have; any, if there are none


def torch_dtype(name: str) -> str:
    return _DTYPES.get(name, name)


def with_tensor_settled(parameter: Parameter) -> Parameter:
    """`shapes` leaves a tensor's dtype and role to the pointer's type, which only the compiler knows for certain."""
    if not (tensor := parameter.tensor) or tensor.dtype:
        return parameter
    accepted = elements_of(parameter, VendorNames()).accepted
    role = tensor.role or ("input" if parameter.type.startswith("const ") else "inout")
    return parameter._replace(tensor=tensor._replace(dtype=accepted[0] if len(accepted) == 1 else "", role=role))


def elements_of(parameter: Parameter, vendor: VendorNames) -> Elements:
    declared, halves = parameter.declared or "", {**_HALVES, **vendor.halves}
    half = next((halves[word] for word in re.findall(r"\w+", declared) if word in halves), None)
    dtype, described = None, parameter.tensor or parameter.pointee
    if described and described.dtype:
        dtype = torch_dtype(described.dtype)
    elif parameter.kind == "pointer" and declared.count("*") <= 1:
        dtype = half or _POINTEES.get(parameter.type.removeprefix("const ").removesuffix(" *"))
    if narrow := re.fullmatch(r"(?:u?int|float)([124])(?:_[a-z0-9]+)?", dtype or ""):
        packed = 8 // int(narrow[1])
        # Where torch has no packed dtype, the JIT allocates the first of these.
        bytes_of = ("int8", "uint8") if narrow[0].startswith("int") else ("uint8", "int8")
        return Elements(half, dtype, packed, (f"{dtype}_x{packed}", *bytes_of))
    if not (described and described.dtype) and dtype == "uint16":  # how C sources pass 16-bit floats
        return Elements(half, dtype, 1, ("uint16", "float16", "bfloat16"))
    return Elements(half, dtype, 1, (dtype,) if dtype else ())
