"""The callable over a built entry."""

from __future__ import annotations

import ctypes
from _thread import allocate_lock
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from ..base.errors import ArgumentError, LaunchError, LoadError
from ..contract.checks import Refusal
from ..model.signature import Entry
from . import dlpack
from .allocation import allocate, results
from .arguments import Bound, CallSignature
from .device import Device
from .libraries import open_library
from .parameters import CallParameter, c_type
from .repeated_calls import Shortcut, can_shortcut
from .tensors import Memory, is_instance, read_numpy, read_torch

_LAUNCH_ERROR = "orchestrator_launch_error"  # see Toolchain.shared_glue
_MOST_SHORTCUTS = 16


class KernelCall:
    """Call it as the JIT's kernel, or with the entry's arguments. Sizes that its tensors show may be left out.

    Outputs that are left out are allocated and returned.
    `stream=` takes a torch stream or a raw handle; the default is the current stream.
    """

    def __init__(self, label: str, library: str, entry: Entry, device: Device, arch: str | None) -> None:
        self.label, self.path = label, library
        self.symbol, self.params = entry.symbol, entry.params
        self.device, self.runs_on, self.arch = device.name, device, arch
        try:
            self.signature = signature = CallSignature(entry, device)
        except ValueError as error:  # Only an earlier release builds such a kernel.
            raise LoadError(f"no call of {label} could be checked: {error}. Give that tensor a simpler size") from None
        self._library = open_library(library)
        self._entry = self._function(self.symbol, c_type(signature.returns), signature.parameters)
        self.address: int = ctypes.cast(self._entry, ctypes.c_void_p).value or 0
        last_error = entry.last_error_symbol
        self._last_error = self._function(last_error, ctypes.c_char_p) if last_error else None
        # A hand-written entry may launch without looking at the outcome; a generated one always looks.
        is_unchecked = not entry.is_lowered and hasattr(self._library, _LAUNCH_ERROR)
        self._launch_error = self._function(_LAUNCH_ERROR, ctypes.c_char_p) if is_unchecked else None
        # An `int` is the result of a function that has nowhere else to put one, and otherwise a status.
        writes = any(each.kind == "pointer" and not each.type.startswith("const ") for each in signature.parameters)
        self._returns_status = signature.returns == "int32_t" and bool(writes or last_error or not device.is_host)
        self._takes_stream = len(signature.full) < len(signature.parameters)
        self._shortcuts: dict[tuple[Any, ...], Shortcut] = {}
        self._call: Callable[..., Any] = self._check_and_launch  # the latest shortcut, once there is one
        self._lock = allocate_lock()

    def _function(self, symbol: str, returns: Any, parameters: Sequence[CallParameter] = ()) -> Any:
        try:
            function = self._library[symbol]
        except AttributeError:
            raise LoadError(f"{self.path} has no symbol {symbol}; build or install it again") from None
        function.restype = returns
        if parameters:
            function.argtypes = [c_type(each.type) for each in parameters]
        return function

    def __repr__(self) -> str:
        return f"<kernel {self.label}{self.signature} on {self.device}>"

    if TYPE_CHECKING:

        def __call__(self, /, *arguments: Any, stream: Any = None, **named: Any) -> Any: ...

    else:
        __call__ = property(attrgetter("_call"))  # a method would add a tenth to a call

    def _check_and_launch(self, /, *arguments: Any, stream: Any = None, **named: Any) -> Any:
        signature = self.signature
        try:
            if stream is not None and not self._takes_stream and not self.runs_on.is_host:
                raise Refusal("its entry takes no stream")
            matched = signature.match(arguments, named)
            passed = [(signature.by_name[name], value) for name, value in matched.items() if name in signature.by_name]
            given = [(each, self._read(each, value, stream)) for each, value in passed]
            bound = signature.bind(given, partial(allocate, self.runs_on, [value for _, value in given], stream))
        except (ArgumentError, Refusal) as error:
            raise ArgumentError(f"{self.label}: {error}") from None
        if not bound.has_work and (self._returns_status or signature.returns == "void"):
            return results(bound.made)
        item_sizes = [value.view.item_size for _, value in given if isinstance(value, Memory)]
        # With no tensor given, outputs go to the current device, which no key shows.
        shows_device = item_sizes and not any(each.is_host_mapped for each in signature.form.layouts)
        compiled_in = [(None, value) for name, value in matched.items() if name not in signature.by_name]
        if (shows_device or not bound.made) and all(can_shortcut(*pair) for pair in [*given, *compiled_in]):
            self._learn(matched, tuple(named), item_sizes, bound)
        handle = self.runs_on.stream(bound.index) if stream is None else self.runs_on.handle_of(stream)
        values = [bound.values.get(each.name, handle) for each in signature.parameters]
        returned = self._finish(self.runs_on.run(self._entry, values, bound.index))
        return results(bound.made) if bound.made else returned

    def _read(self, parameter: CallParameter, value: Any, stream: Any) -> Any:
        if parameter.kind != "pointer":
            return value
        try:
            if is_instance(value, "torch", "Tensor"):
                self.runs_on.check_format(value)
                return read_torch(value)
            if is_instance(value, "numpy", "ndarray"):
                return read_numpy(value)
            if hasattr(value, "__dlpack__") or type(value).__name__ == "PyCapsule":
                device, index = dlpack.device_of(value)
                is_ours = device == self.runs_on.memory
                return dlpack.read(value, self.runs_on.dlpack_stream(stream, index) if is_ours else None)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise ArgumentError(f"'{parameter.name}' cannot be passed to a kernel: {error}") from None
        return value

    def _learn(self, matched: dict[str, Any], keywords: tuple[str, ...], item_sizes: list[int], bound: Bound) -> None:
        given = [(self.signature.by_name.get(name), value) for name, value in matched.items()]
        values = list(matched.values())
        way = (keywords, *matched, *map(type, values))
        with self._lock:
            if way not in self._shortcuts and len(self._shortcuts) < _MOST_SHORTCUTS:
                helpers = {
                    "entry": self._function(self.symbol, self._entry.restype),
                    "run": self.runs_on.run,
                    "current_stream": self.runs_on.stream_getter(bound.index),
                    "handle_of": self.runs_on.handle_of,
                    "format_of": self.runs_on.format_of,
                    "finish": self._finish,
                    "zero_is_success": self._returns_status and not self._launch_error,
                    "otherwise": self._call,
                }
                self._shortcuts[way] = Shortcut(self.signature, given, keywords, bound.made, helpers)
                self._call = self._shortcuts[way].call
            if way in self._shortcuts:
                self._shortcuts[way].learn(values, item_sizes, bound)

    def _finish(self, result: Any) -> Any:
        status = result if self._returns_status else 0
        own = self._last_error() if status and self._last_error else None
        unnoticed = self._launch_error() if self._launch_error else None
        if status or unnoticed:
            failure = f"{self.label} failed" + (f" with status {status}" if status else "")
            cause = (own or unnoticed or b"").decode(errors="replace").strip()
            raise LaunchError(": ".join(filter(None, [failure, cause, self.runs_on.absence(self.arch)])))
        return None if self._returns_status else result
