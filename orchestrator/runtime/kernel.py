"""The callable over a built entry."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..steps.schema import Json
from . import dlpack
from .devices import device_named
from .errors import ArgumentError, LaunchError, LoadError
from .libraries import open_library
from .parameters import Parameter, c_type
from .signature import Signature
from .tensors import Memory, is_instance, read_numpy, read_torch

_LAUNCH_ERROR = "orchestrator_launch_error"  # see Toolchain.shared_glue
_MOST_REMEMBERED = 4096
_torch_types: set[type] = set()
_numpy_types: set[type] = set()


class _Launch(NamedTuple):
    """What the checks found, for all calls whose arguments differ only in addresses and plain numbers."""

    order: list[int] | None  # from the arguments, `sizes` and the stream to C's order, if that differs
    sizes: list[int]
    device_index: int | None
    misaligned: int  # the bits that no address may have


class Kernel:
    """Call it with the entry's arguments, in order or by name, less the sizes that its tensors show.

    `stream=` takes a torch stream or a raw handle; the default is the current stream.
    """

    def __init__(self, label: str, library: str, variant: Json, device: str, arch: str | None = None) -> None:
        self.label = label
        self.path = library
        self.symbol: str = variant["symbol"]
        self.params: Json = variant.get("params", {})
        self.device = device
        self._device = device_named(device)
        self._arch = arch
        self.signature = signature = Signature(variant["signature"], device, self._device.alignment)
        self._library = open_library(library)
        self._entry = self._function(self.symbol, c_type(signature.returns), signature.parameters)
        self.address: int = ctypes.cast(self._entry, ctypes.c_void_p).value or 0
        last_error = variant.get("last_error_symbol")
        self._last_error = self._function(last_error, ctypes.c_char_p) if last_error else None
        # A hand-written entry may launch without looking at the outcome; a generated one always looks.
        is_unchecked = not (last_error and signature.tensors) and hasattr(self._library, _LAUNCH_ERROR)
        self._launch_error = self._function(_LAUNCH_ERROR, ctypes.c_char_p) if is_unchecked else None
        # An `int` is the result of a function that has nowhere else to put one, and otherwise a status.
        writes = any(each.kind == "pointer" and not each.is_const for each in signature.parameters)
        self._returns_status = signature.returns == "int32_t" and bool(writes or last_error or device != "cpu")
        self._takes_stream = len(signature.full) < len(signature.parameters)
        self._sizes_are_given = any(each.name in signature.size_names for each in signature.short)
        self._short_length = len(signature.short)
        self._launches: dict[tuple[Any, ...], _Launch] = {}

    def _function(self, symbol: str, returns: Any, parameters: Sequence[Parameter] = ()) -> Any:
        try:
            function = self._library[symbol]
        except AttributeError:
            raise LoadError(f"{self.path} has no symbol {symbol}; build or install it again") from None
        function.restype, function.argtypes = returns, [c_type(each.type) for each in parameters]
        return function

    def __repr__(self) -> str:
        return f"<kernel {self.label}{self.signature} on {self.device}>"

    def __call__(self, /, *arguments: Any, stream: Any = None, **named: Any) -> Any:
        # All that the checks depend on goes into `key`, so that a call like an earlier one need not repeat them.
        key: list[Any] = [*named]
        values: list[Any] = []
        address_bits = 0
        try:
            for value in (*arguments, *named.values()) if named else arguments:
                kind = type(value)
                if kind in _torch_types:
                    key += (value.dtype, value.shape, value.stride(), value.device, value.is_neg())
                    value = value.data_ptr()
                    address_bits |= value or -1
                elif kind is float:
                    key.append(float)
                elif kind is int or kind is bool:
                    is_size = self._sizes_are_given or named or len(arguments) > self._short_length
                    key.append(value if is_size or value < 0 else value.bit_length())
                elif kind in _numpy_types:
                    key.append((value.dtype, value.shape, value.strides, value.flags.writeable))
                    value = value.ctypes.data
                    address_bits |= value or -1
                else:
                    address_bits = -1
                values.append(value)
        except RuntimeError:  # a tensor without strides or memory
            address_bits = -1
        launch = self._launches.get(tuple(key))
        if launch is None or address_bits < 0 or address_bits & launch.misaligned:
            return self._check_and_launch(arguments, named, stream, tuple(key) if address_bits >= 0 else None)
        order, sizes, index, _ = launch
        values += sizes
        if self._takes_stream:
            values.append(self._device.stream(index) if stream is None else _handle_of(stream))
        elif stream is not None:
            return self._check_and_launch(arguments, named, stream, None)
        result = self._device.run(self._entry, values if order is None else [values[i] for i in order], index)
        return None if result == 0 and self._returns_status and not self._launch_error else self._finish(result)

    def _check_and_launch(self, arguments: Sequence[Any], named: Json, stream: Any, key: tuple[Any, ...] | None) -> Any:
        signature = self.signature
        try:
            if stream is not None and not self._takes_stream and self.device != "cpu":
                raise ArgumentError("its entry takes no stream")
            matched = signature.match(arguments, named)
            given = [(each, self._read(each, value, stream)) for each, value in matched]
            bound = signature.bind(given)
        except ArgumentError as error:
            raise ArgumentError(f"{self.label}: {error}") from None
        if bound.is_empty:
            return None  # a GPU refuses a launch of no blocks
        if key is not None:
            self._remember(key, given, bound.values, bound.index)
        handle = self._device.stream(bound.index) if stream is None else _handle_of(stream)
        values = [bound.values.get(each.name, handle) for each in signature.parameters]
        return self._finish(self._device.run(self._entry, values, bound.index))

    def _read(self, parameter: Parameter, value: Any, stream: Any) -> Any:
        if parameter.kind != "pointer":
            return value
        try:
            if is_instance(value, "torch", "Tensor"):
                _torch_types.add(type(value))
                return read_torch(value)
            if is_instance(value, "numpy", "ndarray"):
                _numpy_types.add(type(value))
                return read_numpy(value)
            if hasattr(value, "__dlpack__") or type(value).__name__ == "PyCapsule":
                device, index = dlpack.device_of(value)
                if device != "cuda":
                    return dlpack.read(value, None)
                return dlpack.read(value, self._device.stream(index) if stream is None else _handle_of(stream))
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise ArgumentError(f"'{parameter.name}' cannot be passed to a kernel: {error}") from None
        return value

    def _remember(
        self, key: tuple[Any, ...], given: list[tuple[Parameter, Any]], values: Json, index: int | None
    ) -> None:
        layouts = [value.layout for _, value in given if isinstance(value, Memory)]
        # The key shows neither a conjugate view nor a tensor's value, and a 16-bit float has to be encoded.
        if any(layout.dtype.startswith("complex") for layout in layouts) or any(
            each.kind == "scalar" and (each.half or type(value) not in (int, float, bool)) for each, value in given
        ):
            return
        passed = [each for each, _ in given]
        inferred = [each for each in self.signature.full if each not in passed]
        places = {each: place for place, each in enumerate([*passed, *inferred])}
        order = [places.get(each, len(places)) for each in self.signature.parameters]
        if len(self._launches) >= _MOST_REMEMBERED:
            self._launches.clear()
        self._launches[key] = _Launch(
            None if order == list(range(len(order))) else order,
            [values[each.name] for each in inferred],
            index,
            max([self.signature.alignment, *(layout.item_size for layout in layouts)]) - 1,
        )

    def _finish(self, result: Any) -> Any:
        status = result if self._returns_status else 0
        own = self._last_error() if status and self._last_error else None
        unnoticed = self._launch_error() if self._launch_error else None
        if status or unnoticed:
            failure = f"{self.label} failed" + (f" with status {status}" if status else "")
            cause = (own or unnoticed or b"").decode(errors="replace").strip()
            raise LaunchError(": ".join(filter(None, [failure, cause, self._device.absence(self._arch)])))
        return None if self._returns_status else result


def _handle_of(stream: Any) -> int:
    handles = (getattr(stream, name, None) for name in ("cuda_stream", "npu_stream", "ptr"))
    handle = next((each for each in handles if each is not None), stream)
    if not isinstance(handle, int):
        raise ArgumentError(f"'stream' must be a stream or its handle, but is {type(stream).__name__}")
    return handle
