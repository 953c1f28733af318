"""Where a tensor's memory is and how it is laid out, whichever library made it. No such library is imported."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..contract.checks import View


class Memory(NamedTuple):
    view: View
    owner: Any  # to be kept until the launch


def contiguous_strides(shape: Sequence[int]) -> tuple[int, ...]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


def is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def read_torch(tensor: Any) -> Memory:
    if tensor.is_nested or str(tensor.layout) != "torch.strided":
        raise BufferError("it is not dense")
    if tensor.is_conj() or tensor.is_neg():
        raise BufferError("it is a lazy view; pass its resolve_conj().resolve_neg()")
    dtype, device = str(tensor.dtype).removeprefix("torch."), tensor.device
    place = tensor.data_ptr(), device.type, device.index or 0
    return Memory(View(dtype, tensor.element_size(), tuple(tensor.shape), tensor.stride(), *place), tensor)


def read_numpy(array: Any) -> Memory:
    """This avoids DLPack, which NumPy refuses for bfloat16 and the other types of ml_dtypes."""
    dtype, size = array.dtype, array.itemsize
    if not dtype.isnative:
        raise BufferError("its byte order is not this machine's")
    if dtype.hasobject or not size or any(stride % size for stride in array.strides):
        raise BufferError("it is not an array of plain numbers, whole elements apart")
    strides = tuple(stride // size for stride in array.strides)
    return Memory(
        View(dtype.name, size, array.shape, strides, array.ctypes.data, "cpu", 0, array.flags.writeable), array
    )
