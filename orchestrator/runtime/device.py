"""What a launch needs of a device: its current stream, and that it be the thread's current device."""

import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

from ..base.errors import ArgumentError
from ..model.signature import VendorNames


class Device:
    """The CPU. An accelerator's back end has a subclass."""

    memory = "cpu"  # where its tensors live, as torch and DLPack name that
    alignment = 1  # for a tensor with a shape, where we did not read what its code needs
    has_float64 = True
    has_formats = False  # whether a torch tensor may be laid out otherwise than its strides say

    def __init__(self, name: str, vendor: VendorNames) -> None:
        self.name = name  # as in the registry
        self.vendor = vendor
        self.is_host = type(self) is Device

    def absence(self, arch: str | None) -> str | None:
        """Returns why code for this `arch` cannot run on this machine."""
        return None

    def arch_in_use(self, arch: str | None) -> str | None:
        """Returns that of several architectures whose code runs here."""
        return arch

    def absence_in_torch(self) -> str | None:
        """Returns why the torch that is imported cannot make tensors for it."""
        return None

    def format_of(self, tensor: Any) -> object:
        return None

    def check_format(self, tensor: Any) -> None:
        """Raises BufferError for a torch tensor in a format that kernels cannot read."""

    def synchronise(self) -> None:
        if self.memory != "cpu":
            getattr(sys.modules["torch"], self.memory).synchronize()

    def describe(self) -> str:
        with open("/proc/cpuinfo") as file:
            model = re.search(r"^model name\s*: (.*)", file.read(), re.MULTILINE)
        return model[1] if model else "CPU"

    def stream(self, index: int | None) -> int:
        return 0

    def handle_of(self, stream: Any) -> int:
        handles = (getattr(stream, name, None) for name in self.vendor.stream_attributes)
        handle = next((each for each in handles if each is not None), stream)
        if not isinstance(handle, int):
            raise ArgumentError(f"'stream' must be a stream or its handle, but is {type(stream).__name__}")
        return handle

    def dlpack_stream(self, stream: Any, index: int) -> int | None:
        """Returns the stream of a launch as `__dlpack__` takes it, if it takes one here."""
        return None

    def stream_getter(self, index: int | None) -> Callable[[Any], int]:
        """`stream`, or something quicker for calls like one that had this index."""
        return self.stream

    def run(self, entry: Callable[..., Any], values: Sequence[Any], index: int | None) -> Any:
        return entry(*values)
