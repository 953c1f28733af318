"""Launching on an NVIDIA GPU."""

import ctypes
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from ...base.errors import LaunchError
from ...model.signature import VendorNames
from ...runtime.device import Device
from .architectures import best_first


class _Cells(threading.local):
    """Somewhere for the driver to put an answer, for each thread."""

    def __init__(self) -> None:
        self.index = ctypes.c_int()
        self.address = ctypes.byref(self.index)


class Gpu(Device):
    """Through the driver, which torch, CuPy and a library's own copy of the CUDA runtime all share."""

    memory = "cuda"
    alignment = 16  # vector loads and TMA; a misaligned one ends the whole CUDA context

    def __init__(self, name: str, vendor: VendorNames) -> None:
        super().__init__(name, vendor)
        self._cells = _Cells()
        self._contexts: dict[int, ctypes.c_void_p] = {}

    @cached_property
    def _driver(self) -> ctypes.CDLL:
        try:
            driver = ctypes.CDLL("libcuda.so.1")
        except OSError:
            raise LaunchError("this machine has no NVIDIA driver") from None
        if status := driver.cuInit(0):
            raise LaunchError(f"this machine has no usable NVIDIA GPU (cuInit gave {status})")
        return driver

    def _ask(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._driver, function)(*arguments):
            raise LaunchError(f"{function} failed with CUDA error {status}")

    def _capability(self) -> int:
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._ask("cuDeviceGetAttribute", ctypes.byref(major), 75, self._current() or 0)
        self._ask("cuDeviceGetAttribute", ctypes.byref(minor), 76, self._current() or 0)
        return 10 * major.value + minor.value

    def absence(self, arch: str | None) -> str | None:
        try:
            capability = self._capability()
        except LaunchError as error:
            return str(error)
        built = best_first((arch or "").split(","))
        if not built or any(capability in each.capabilities for each in built):
            return None
        return f"it is built for {arch}, and this machine's {self.describe()} is sm_{capability}"

    def arch_in_use(self, arch: str | None) -> str | None:
        built = best_first((arch or "").split(","))
        return next((each.name for each in built if len(built) > 1 and self._capability() in each.capabilities), arch)

    def absence_in_torch(self) -> str | None:
        torch = sys.modules["torch"]
        return None if torch.cuda.is_available() else f"torch {torch.__version__} cannot use this machine's GPU"

    def describe(self) -> str:
        name = ctypes.create_string_buffer(256)
        self._ask("cuDeviceGetName", name, len(name), self._current() or 0)
        return name.value.decode()

    def _current(self) -> int | None:
        cell = self._cells
        return None if self._get_device(cell.address) else cell.index.value

    @cached_property
    def _get_device(self) -> Any:
        """It is asked before every launch, and is too quick to be worth releasing the GIL."""
        return ctypes.PyDLL(self._driver._name).cuCtxGetDevice

    def stream(self, index: int | None) -> int:
        torch = sys.modules.get("torch")
        if torch is not None and torch.cuda._initialized:
            # torch.cuda.current_stream() takes ten times as long.
            raw: int = torch._C._cuda_getCurrentRawStream(torch.cuda.current_device() if index is None else index)
            return raw
        cupy = sys.modules.get("cupy")
        return cupy.cuda.get_current_stream(-1 if index is None else index).ptr if cupy else 0

    def dlpack_stream(self, stream: Any, index: int) -> int | None:
        return (self.stream(index) if stream is None else self.handle_of(stream)) or 1  # 1 is the default stream

    def stream_getter(self, index: int | None) -> Callable[[Any], int]:
        # Only torch tensors take shortcuts on a GPU, so with an index, torch is there and has started it.
        return self.stream if index is None else sys.modules["torch"]._C._cuda_getCurrentRawStream

    def run(self, entry: Callable[..., Any], values: Sequence[Any], index: int | None) -> Any:
        cell = self._cells
        if index is None or (not self._get_device(cell.address) and cell.index.value == index):
            return entry(*values)
        # The tensors are on another GPU, or this thread has used none yet.
        if index not in self._contexts:
            context = ctypes.c_void_p()
            self._ask("cuDevicePrimaryCtxRetain", ctypes.byref(context), index)
            self._contexts[index] = context
        self._ask("cuCtxPushCurrent_v2", self._contexts[index])
        try:
            return entry(*values)
        finally:
            self._driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))
