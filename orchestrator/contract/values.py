"""A caller's value for a compile-time parameter, in the one spelling by which variants are found.

torch.compile traces these functions, so they avoid `json` and `dataclasses`. Generators use them too, under Python 3.9.
"""

from __future__ import annotations

import operator
from typing import Any

CLASS = "x-class"  # In a row, a mapping with this key stands for an object. Its value is `module:name`.
# Each has the number by which torch stores it.
TORCH_DTYPES = {"uint8": 0, "int8": 1, "int16": 2, "int32": 3, "int64": 4, "float16": 5, "float32": 6, "float64": 7}
TORCH_DTYPES |= {"complex32": 8, "complex64": 9, "complex128": 10, "bool": 11, "bfloat16": 15, "float8_e5m2": 23}
TORCH_DTYPES |= {"float8_e4m3fn": 24, "float8_e5m2fnuz": 25, "float8_e4m3fnuz": 26, "uint16": 27, "uint32": 28}
TORCH_DTYPES |= {"uint64": 29, "float8_e8m0fnu": 44, "float4_e2m1fn_x2": 45}
# The JIT's other names for dtypes that torch has.
_DTYPES = {"float8_e4m3": "float8_e4m3fn", "float4_e2m1fnx2": "float4_e2m1fn_x2", "half": "float16", "int": "int32"}
_DTYPES |= {"float": "float32", "double": "float64", "short": "int16", "long": "int64", "uint": "uint32"}
_DTYPES |= {"ulong": "uint64", "bool_": "bool"}
# These are Triton's names. Each is taken for a dtype only where one is expected, since it might be any kernel's text.
SHORT_DTYPES = {f"{sign}{bits}": f"{'u' * (sign == 'u')}int{bits}" for sign in "iu" for bits in (8, 16, 32, 64)}
SHORT_DTYPES |= {"u1": "bool", "fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}
SHORT_DTYPES |= {"fp8e4nv": "float8_e4m3fn", "fp8e5": "float8_e5m2"}


def dtype_name(value: Any) -> str:
    """Returns torch's name for a dtype of torch, NumPy or TileLang, or for a text such as `torch.half`."""
    name = value.__name__ if isinstance(value, type) else "".join(str(value)).rpartition(".")[2]
    return _DTYPES.get(name, name)


def plain(value: Any) -> Any:
    """Returns it as a manifest has it: a tuple as a list, a dataclass as a mapping, and a dtype as its name.

    Raises TypeError for a value that a manifest cannot hold.
    """
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, str):
        return "".join(value)  # TileLang's dtypes are texts of a class of their own.
    if isinstance(value, (list, tuple)):
        return [plain(each) for each in value]
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    if type(value).__name__.lower().endswith(("dtype", "datatype")):
        return str(value).rpartition(".")[2]
    if isinstance(value, type) and value.__module__ in ("numpy", "ml_dtypes", "builtins"):
        return dtype_name(value)
    if hasattr(type(value), "__dataclass_fields__"):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    if getattr(value, "shape", None) == ():
        return value.item()
    raise TypeError(f"a {type(value).__name__} cannot be the value of a kernel's parameter")


def is_same(value: Any, built: Any) -> bool:
    """Returns whether a caller's value is the one that a variant has. A row may leave out a dataclass's defaults."""
    fields = getattr(type(value), "__dataclass_fields__", None)
    if fields is not None and isinstance(built, dict):
        written = all(name in fields and is_same(getattr(value, name), built[name]) for name in built if name != CLASS)
        return written and all(name in built or getattr(value, name) == fields[name].default for name in fields)
    if isinstance(value, (list, tuple)) and isinstance(built, list):
        return len(value) == len(built) and all(map(is_same, value, built))
    try:
        given = plain(value)
    except TypeError:
        return False
    if isinstance(given, str) and isinstance(built, str) and dtype_name(built) in TORCH_DTYPES:
        return dtype_name(given) == dtype_name(built)
    return bool(given == built) or (
        isinstance(given, str) and isinstance(built, str) and dtype_name(given) == SHORT_DTYPES.get(built)
    )


def text_of(value: Any) -> str | None:
    """Returns the text by which a parameter is matched, if not all its values are numbers."""
    value = plain(value)
    return value if value is None or isinstance(value, str) else _as_json(value)


def _as_json(value: Any) -> str:
    """Numbers that Python holds equal get one text, since the JIT gives them one kernel."""
    if isinstance(value, list):
        return "[" + ", ".join([_as_json(each) for each in value]) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join([f'"{name}": {_as_json(value[name])}' for name in sorted(value)]) + "}"
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    if value is None or isinstance(value, bool):
        return "null" if value is None else "true" if value else "false"
    # To torch.compile a number may be a symbol, which has no text. These two conversions give its value.
    number = float.fromhex(value.hex()) if isinstance(value, float) else operator.index(value)
    return str(int(number)) if isinstance(number, float) and number.is_integer() else str(number)
