"""What a generator hears when it asks Triton about the GPU. Triton's own JIT can compile with this driver."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from typing import Any

# By Triton's names, these are the properties as torch has them.
_PROPERTIES = {"multiprocessor_count": "multi_processor_count", "max_shared_mem": "shared_memory_per_block_optin"}
_PROPERTIES |= {"max_num_regs": "regs_per_multiprocessor", "warpSize": "warp_size"}


class NoDeviceError(RuntimeError):
    """A generator asked Triton to run something."""


def install(chip: dict[str, Any], properties: Callable[[], Any]) -> None:
    if hasattr(drivers := getattr(sys.modules.get("triton.runtime"), "driver", None), "set_active"):
        drivers.set_active(_Driver(chip, properties))  # type: ignore[union-attr]


class _Properties(dict[str, Any]):
    def __init__(self, of_torch: Any) -> None:
        self._of_torch = of_torch

    def __missing__(self, name: str) -> Any:
        return getattr(self._of_torch, _PROPERTIES.get(name, name))

    def get(self, name: str, default: Any = None) -> Any:
        return self[name]


class _Driver:
    def __init__(self, chip: dict[str, Any], properties: Callable[[], Any]) -> None:
        self._chip, self._properties, self.utils = chip, properties, self

    def get_current_target(self) -> Any:
        capability = int(re.sub(r"\D", "", self._chip["arch"]))
        target = sys.modules["triton.backends.compiler"].GPUTarget
        return target(self._chip["device"], capability, self._properties().warp_size)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int = 0) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        return __import__("torch").device(self._chip["device"], 0)

    def get_device_interface(self) -> Any:
        return getattr(__import__("torch"), self._chip["device"])

    def get_device_properties(self, device: int = 0) -> dict[str, Any]:
        return _Properties(self._properties())

    def get_benchmarker(self) -> Callable[..., Any]:
        return lambda *_, **__: self.benchmark

    def __getattr__(self, name: str) -> Any:
        raise (AttributeError if name.startswith("_") else NoDeviceError)(f"a build has no device for Triton's {name}")
