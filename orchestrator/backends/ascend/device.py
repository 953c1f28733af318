"""Launching on an Ascend NPU."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from ...runtime.device import Device

_BASE_FORMATS = (0, 1, 2, 30)  # NCHW, NHWC, ND and NCDHW, which lie as their strides say


class Npu(Device):
    """Through torch_npu."""

    memory = "npu"
    has_float64 = False
    has_formats = True

    def format_of(self, tensor: Any) -> int | None:
        return int(sys.modules["torch_npu"].get_npu_format(tensor)) if tensor.device.type == self.memory else None

    def check_format(self, tensor: Any) -> None:
        if (found := self.format_of(tensor)) not in (None, *_BASE_FORMATS):
            raise BufferError(
                f"it has the private NPU format {found}, as FRACTAL_NZ is 29; pass torch_npu.npu_format_cast(tensor, 2)"
            )

    def absence(self, arch: str | None) -> str | None:
        try:
            import torch_npu
        except (ImportError, RuntimeError) as error:
            return f"an NPU needs torch_npu, which cannot be imported here ({error})"
        return None if torch_npu.npu.is_available() else "this machine has no NPU"

    def describe(self) -> str:
        return str(sys.modules["torch_npu"].npu.get_device_name())

    def stream(self, index: int | None) -> int:
        torch_npu = sys.modules.get("torch_npu")
        return torch_npu.npu.current_stream(index).npu_stream if torch_npu else 0

    def run(self, entry: Callable[..., Any], values: Sequence[Any], index: int | None) -> Any:
        torch_npu = sys.modules.get("torch_npu")
        if torch_npu is None or index is None:
            return entry(*values)
        with torch_npu.npu.device(index):
            return entry(*values)
