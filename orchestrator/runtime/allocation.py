"""Makes the outputs and workspaces that a call leaves out, in the library of the tensors that it gives."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from ..contract.checks import Refusal, View
from .device import Device
from .parameters import CallParameter
from .tensors import Memory, contiguous_strides, is_instance, read_numpy, read_torch


def allocate(
    device: Device, given: list[Any], stream: Any, parameter: CallParameter, wanted: View, like: View | None
) -> Memory:
    """`like` is a tensor on the device, if the call has one."""
    first = next((each.owner for each in given if isinstance(each, Memory)), None)
    is_packed = parameter.packed > 1
    try:
        if is_instance(first, "numpy", "ndarray") and device.memory == "cpu":
            return read_numpy(
                _numpy_array(parameter.accepted[1] if is_packed else wanted.dtype, wanted.shape, wanted.strides)
            )
        import torch

        kind = getattr(torch, parameter.accepted[1] if is_packed and not hasattr(torch, wanted.dtype) else wanted.dtype)
        place = torch.device(device.memory, like.index if like and device.memory != "cpu" else None)
        with _allocating_on(device, stream, place):
            return read_torch(torch.empty_strided(wanted.shape, wanted.strides, dtype=kind, device=place))
    except (AttributeError, ImportError, TypeError) as error:
        raise Refusal(f"'{parameter.name}' cannot be allocated ({error}); pass it") from None


def maker_of(made: Memory) -> Callable[[], Any]:
    """Returns what allocates another tensor like this one, on the current stream."""
    tensor, view = made.owner, made.view
    if is_instance(tensor, "numpy", "ndarray"):
        return partial(_numpy_array, tensor.dtype, view.shape, view.strides)
    options = {"dtype": tensor.dtype, "device": tensor.device}
    return partial(sys.modules["torch"].empty_strided, view.shape, view.strides, **options)


def _numpy_array(dtype: Any, shape: Sequence[int], strides: Sequence[int]) -> Any:
    numpy = sys.modules["numpy"]
    if 0 in shape or tuple(strides) == contiguous_strides(shape):
        return numpy.empty(shape, dtype)
    memory = numpy.empty(1 + sum((size - 1) * step for size, step in zip(shape, strides, strict=True)), dtype)
    return numpy.ndarray(shape, dtype, memory, strides=[step * memory.itemsize for step in strides])


def _allocating_on(device: Device, stream: Any, place: Any) -> Any:
    """torch reuses memory in the order of the stream that it was allocated on."""
    if stream is None or device.memory == "cpu":
        return contextlib.nullcontext()
    module, handle = getattr(sys.modules["torch"], device.memory), device.handle_of(stream)
    if not isinstance(stream, module.Stream):
        stream = module.ExternalStream(handle, place) if handle else module.default_stream(place)
    return module.stream(stream)


def returned(made: Iterable[CallParameter]) -> list[CallParameter]:
    """Returns the outputs among them, in the order in which a call returns them."""
    return sorted((each for each in made if each.result is not None), key=lambda each: each.result or 0)


def results(made: dict[CallParameter, Memory]) -> Any:
    """Returns the outputs as the JIT does: one tensor, or a list."""
    tensors = [made[each].owner for each in returned(made)]
    return tensors[0] if len(tensors) == 1 else tensors or None
