"""Puts a case's tensors on the device, each between guard bytes that show a write out of bounds."""

from typing import Any

import torch

from ..tensors import is_instance

_GUARD_BYTES = 4096


def as_tensor(value: Any) -> Any:
    """Returns a torch tensor for anything that is an array, and any other value as it is."""
    if isinstance(value, torch.Tensor):
        return value.detach()
    if is_instance(value, "numpy", "ndarray"):
        return torch.from_numpy(value if value.flags.writeable and min(value.strides, default=0) >= 0 else value.copy())
    return torch.from_dlpack(value) if hasattr(value, "__dlpack__") else value


class Guarded:
    """A copy of a tensor, with its strides."""

    def __init__(self, source: Any, device: str, number: int) -> None:
        span = 1 + sum((size - 1) * stride for size, stride in zip(source.shape, source.stride(), strict=True))
        span = span if source.numel() else 0
        # Each argument has its own filler, so that copying from one guard to another shows too.
        size = span * source.element_size() + 2 * _GUARD_BYTES
        self._bytes = torch.full((size,), 0x51 + number % 32, dtype=torch.uint8, device=device)
        inner = self._bytes[_GUARD_BYTES:-_GUARD_BYTES].view(source.dtype)
        inner.copy_(source.resolve_conj().as_strided((span,), (1,)))
        self.tensor = inner.as_strided(source.shape, source.stride())
        self._before = self._bytes.clone()

    def overrun(self) -> str | None:
        for side, part in (("before its start", slice(_GUARD_BYTES)), ("past its end", slice(-_GUARD_BYTES, None))):
            if not torch.equal(self._bytes[part], self._before[part]):
                return side
        return None

    def is_changed(self) -> bool:
        return not torch.equal(self._bytes, self._before)


def unlike(expected: Any, dtype: Any) -> Any:
    """Returns what an output holds before the launch, so that no element that the kernel leaves alone can pass."""
    if dtype.is_floating_point or dtype.is_complex:
        is_nan = expected.to(torch.complex64 if expected.is_complex() else torch.float32).isnan()
        return torch.where(is_nan, 0.0, torch.nan).to(dtype).contiguous()
    if dtype == torch.bool:
        return (expected == 0).contiguous()
    return (expected.to(torch.int64) ^ 0x55).to(dtype).contiguous()
