"""Launching on an Ascend NPU."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from ...runtime.device import Device


class Npu(Device):
    """Through torch_npu."""

    memory = "npu"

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
