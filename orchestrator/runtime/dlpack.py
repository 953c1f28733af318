"""Reads a DLPack capsule without consuming it, so that the capsule itself keeps the memory alive."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p, py_object
from typing import Any

from ..contract.checks import View
from .tensors import Memory, contiguous_strides

# Pinned host memory (3) is the CPU's, and managed memory (13) the GPU's.
_DEVICES = {1: "cpu", 2: "cuda", 3: "cpu", 10: "rocm", 12: "npu", 13: "cuda"}
_SIZED_TYPES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_NAMED_TYPES = {6: "bool", 10: "float8_e4m3fn", 11: "float8_e4m3fnuz", 12: "float8_e5m2", 13: "float8_e5m2fnuz"}
_NAMED_TYPES |= {14: "float8_e8m0fnu", 17: "float4_e2m1fn"}
_READ_ONLY, _COPIED = 1, 2


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (("version", c_int32 * 2), ("owner", c_void_p * 2), ("flags", c_uint64), ("tensor", _Tensor))


_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, py_object, c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_open_capsule = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


def device_of(value: Any) -> tuple[str, int]:
    return _device(*value.__dlpack_device__()) if hasattr(value, "__dlpack_device__") else ("cpu", 0)


def _device(kind: int, index: int) -> tuple[str, int]:
    name = _DEVICES.get(int(kind), f"DLPack device {int(kind)}")
    return name, 0 if name == "cpu" else index


def read(value: Any, stream: int | None) -> Memory:
    """The producer makes its pending work visible on `stream`. A bare capsule is taken as it is."""
    capsule = _export(value, stream) if hasattr(value, "__dlpack__") else value
    if _is_capsule(capsule, b"dltensor_versioned"):
        versioned = _Versioned.from_address(_open_capsule(capsule, b"dltensor_versioned"))
        if versioned.version[0] != 1:
            raise BufferError(f"DLPack {versioned.version[0]} is not supported")
        tensor, flags = versioned.tensor, versioned.flags
    elif _is_capsule(capsule, b"dltensor"):
        tensor, flags = _Tensor.from_address(_open_capsule(capsule, b"dltensor")), 0
    else:
        raise BufferError("it is no DLPack capsule, or one that was already consumed")
    shape = tuple(tensor.shape[: tensor.ndim])
    dtype = _NAMED_TYPES.get(tensor.code) or f"{_SIZED_TYPES.get(tensor.code, 'unknown')}{tensor.bits}"
    view = View(
        dtype + (f"_x{tensor.lanes}" if tensor.lanes != 1 else ""),
        max(1, tensor.bits * tensor.lanes // 8),
        shape,
        tuple(tensor.strides[: tensor.ndim]) if tensor.strides else contiguous_strides(shape),
        (tensor.data or 0) + tensor.byte_offset,
        *_device(tensor.device_type, tensor.device_id),
        is_writable=not flags & (_READ_ONLY | _COPIED),
    )
    return Memory(view, capsule)


def _export(value: Any, stream: int | None) -> Any:
    options = {} if stream is None else {"stream": stream}
    try:
        return value.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # a producer from before DLPack 1.0
        return value.__dlpack__(**options)
