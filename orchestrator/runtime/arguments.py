"""Checks a call's arguments against an entry's signature, and works out the sizes that the caller leaves out."""

import contextlib
import ctypes
from collections.abc import Callable, Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple, cast

from ..base.errors import ArgumentError, suggest
from ..model.signature import Signature, python_names
from .device import Device
from .extents import evaluate, solve
from .parameters import CallParameter
from .tensors import Layout, Memory, contiguous_strides

Allocate = Callable[[CallParameter, list[int], list[int]], Memory]  # by shape and strides; none for a contiguous one


class Bound(NamedTuple):
    values: dict[str, object]  # by parameter, all but the stream
    index: int | None  # type: ignore[assignment]  # of the device, if any tensor names one
    is_empty: bool  # no tensor has an element
    made: dict[CallParameter, Memory]  # the tensors that the caller left out


class _Sizes:
    """The names in shapes and strides, each with where its value came from."""

    def __init__(self) -> None:
        self.values: dict[str, int] = {}
        self.origins: dict[str, str] = {}

    def learn(self, extent: int | str, value: int, origin: str) -> None:
        if isinstance(extent, str) and extent.isidentifier() and extent not in self.values:
            self.values[extent], self.origins[extent] = value, origin

    def needed(self, extent: int | str, parameter: CallParameter) -> int:
        value = evaluate(extent, self.values)
        if value is None:
            raise ArgumentError(f"the arguments do not show the size {extent}; give '{parameter.name}' too")
        return value

    def describe(self, extents: Sequence[int | str]) -> str:
        words = {word for extent in extents for word in _words(extent)}
        known = [f"{name} = {value} ({self.origins[name]})" for name, value in self.values.items() if name in words]
        return _listed(extents) + (f" with {', '.join(known)}" if known else "")


def _words(extent: int | str) -> list[str]:
    return "".join(each if each.isalnum() or each == "_" else " " for each in str(extent)).split()


def _listed(extents: Sequence[int | str]) -> str:
    return f"[{', '.join(map(str, extents))}]"


class CallSignature:
    def __init__(self, described: Signature, device: Device) -> None:
        self.returns, self.is_on_host = described.returns, device.is_host
        self.device, self.alignment, self.has_formats = device.memory, device.alignment, device.has_formats
        self.parameters = [
            CallParameter(each._replace(name=name), device.vendor)
            for each, name in zip(described.parameters, python_names(described.parameters), strict=True)
        ]
        self.tensors = [each for each in self.parameters if each.shape is not None]
        extents = [extent for each in self.tensors for extent in [*(each.shape or ()), *(each.strides or ())]]
        self.size_names = {word for extent in extents for word in _words(extent)}
        # A caller gives either `short`, or `full` with the sizes too.
        self.full = [each for each in self.parameters if each.kind != "stream"]
        self.short = [each for each in self.full if each.kind != "scalar" or each.name not in extents]
        workspaces = {each for each in self.short if each.is_allocated and each.result is None}
        allocated = {each for each in self.short if each.is_allocated}
        solved = {each for each in self.short if each.kind == "scalar" and each.name in self.size_names}
        # What else a call may leave out, from the least to the most.
        self._omissions = [
            some | more for some in (set(), workspaces, allocated) for more in (set(), solved) if some | more
        ]

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.short))})"

    def match(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> list[tuple[CallParameter, Any]]:
        try:
            return self._match(arguments, named, set())
        except ArgumentError:
            for left_out in self._omissions:
                with contextlib.suppress(ArgumentError):
                    given = self._match(arguments, named, left_out)
                    if all(each.kind == "scalar" or not isinstance(value, Number) for each, value in given):
                        return given
            raise

    def _match(
        self, arguments: Sequence[Any], named: Mapping[str, Any], left_out: set[CallParameter]
    ) -> list[tuple[CallParameter, Any]]:
        short, full = ([each for each in form if each not in left_out] for form in (self.short, self.full))
        positional = full if len(arguments) > len(short) else short
        if len(arguments) > len(positional):
            raise ArgumentError(f"it takes {len(self.short)} arguments {self}, but got {len(arguments)}")
        given = dict(zip(positional, arguments, strict=False))
        by_name = {each.name: each for each in self.full}
        for name, value in named.items():
            if name not in by_name:
                raise ArgumentError(f"it has no argument '{name}'; {suggest(name, by_name)}")
            if by_name[name] in given:
                raise ArgumentError(f"'{name}' is given twice")
            given[by_name[name]] = value
        if missing := [f"'{each.name}'" for each in short if each not in given]:
            raise ArgumentError(f"{' and '.join(missing)} must be given: it takes {len(self.short)} arguments {self}")
        return list(given.items())

    def bind(self, given: list[tuple[CallParameter, Any]], allocate: Allocate) -> Bound:
        """Each tensor is given as its `Memory`. `allocate` makes those that are left out."""
        values: dict[str, object] = {}
        sizes = _Sizes()
        layouts: list[tuple[CallParameter, Layout]] = []
        for parameter, value in given:
            if parameter.kind == "scalar":
                values[parameter.name] = number = parameter.scalar(value)
                sizes.learn(parameter.name, cast(int, number), "as given")
            elif isinstance(value, Memory):
                self._check_memory(parameter, value)
                values[parameter.name] = value.address
                layouts.append((parameter, _unpacked(value.layout, parameter.packed)))
            else:
                values[parameter.name] = _raw_pointer(parameter, value)
        _learn_sizes(layouts, sizes)
        made = {}
        for parameter in self.tensors:
            if parameter.name not in values:
                shape = [sizes.needed(extent, parameter) for extent in parameter.shape or ()]
                strides = [evaluate(extent, sizes.values) for extent in parameter.strides or ()]
                known = [each for each in strides if each is not None]
                memory = made[parameter] = allocate(parameter, shape, known if known == strides else [])
                self._check_memory(parameter, memory)
                values[parameter.name] = memory.address
                layouts.append((parameter, _unpacked(memory.layout, parameter.packed)))
                _learn_sizes(layouts[-1:], sizes)
        for parameter, layout in layouts:
            _check_layout(parameter, layout, sizes)
            if layout.index != layouts[0][1].index:
                first = f"'{layouts[0][0].name}' is on {self.device}:{layouts[0][1].index}"
                raise ArgumentError(f"'{parameter.name}' is on the device {self.device}:{layout.index}, but {first}")
        for parameter in self.full:
            if parameter.name not in values:
                values[parameter.name] = parameter.scalar(sizes.needed(parameter.name, parameter))
        # A raw pointer may lead to elements.
        has_only_tensors = len(layouts) == sum(each.kind == "pointer" for each in self.full)
        is_empty = bool(self.tensors) and has_only_tensors and all(0 in layout.shape for _, layout in layouts)
        return Bound(values, layouts[0][1].index if layouts else None, is_empty, made)

    def _check_memory(self, parameter: CallParameter, memory: Memory) -> None:
        name, layout = f"'{parameter.name}'", memory.layout
        if layout.device != self.device:
            raise ArgumentError(f"{name} is on the device {layout.device}, but the kernel was built for {self.device}")
        if not parameter.takes_dtype(layout.dtype):
            raise ArgumentError(f"{name} has dtype {layout.dtype}, but must have {parameter.dtype}")
        if parameter.shape is not None and len(layout.shape) != len(parameter.shape):
            raise ArgumentError(f"{name} has shape {_listed(layout.shape)}, but must have {_listed(parameter.shape)}")
        if not layout.writable and not parameter.is_const:
            raise ArgumentError(f"{name} is read-only, and the kernel may write to it; pass a copy")
        if 0 not in layout.shape:
            alignment = max(layout.item_size, self.alignment if parameter.shape is not None else 1)
            if not memory.address:
                raise ArgumentError(f"{name} has no memory behind it")
            if memory.address % min(alignment, max(16, self.alignment)):
                raise ArgumentError(f"{name} is not aligned to {alignment} bytes, as a slice may not be; pass a copy")


def _raw_pointer(parameter: CallParameter, value: Any) -> Any:
    if parameter.shape is None and isinstance(value, ctypes.c_void_p):
        return value
    if parameter.type == "const char *" and isinstance(value, (str, bytes)):
        return value.encode() if isinstance(value, str) else value
    raise ArgumentError(
        f"'{parameter.name}' must be a torch tensor, a NumPy array or anything with DLPack, "
        f"but is {type(value).__name__}"
    )


def _unpacked(layout: Layout, packed: int) -> Layout:
    if packed == 1 or not layout.shape:
        return layout
    shape = (*layout.shape[:-1], layout.shape[-1] * packed)
    return layout._replace(shape=shape, strides=(*(s * packed for s in layout.strides[:-1]), layout.strides[-1]))


def _learn_sizes(layouts: list[tuple[CallParameter, Layout]], sizes: _Sizes) -> None:
    for parameter, layout in layouts:
        for extent, size in zip(parameter.shape or (), layout.shape, strict=False):
            sizes.learn(extent, size, f"from '{parameter.name}'")
    for parameter, layout in layouts:
        for extent, size in zip(parameter.shape or (), layout.shape, strict=False):
            if isinstance(extent, int) or extent.isidentifier():
                continue
            unknown = {word for word in _words(extent) if word.isidentifier()} - sizes.values.keys()
            for name in unknown:
                if (value := solve(extent, name, size, sizes.values)) is not None:
                    sizes.learn(name, value, f"from '{parameter.name}'")
    # The stride of an axis with one element can be anything, so it counts last.
    for least in (2, 0):
        for parameter, layout in layouts:
            for extent, stride, size in zip(parameter.strides or (), layout.strides, layout.shape, strict=False):
                if size >= least:
                    sizes.learn(extent, max(stride, 0), f"from '{parameter.name}'")


def _check_layout(parameter: CallParameter, layout: Layout, sizes: _Sizes) -> None:
    name, shape = f"'{parameter.name}'", parameter.shape or ()
    if any(
        evaluate(extent, sizes.values) not in (size, None) for extent, size in zip(shape, layout.shape, strict=False)
    ):
        raise ArgumentError(f"{name} has shape {_listed(layout.shape)}, but must have {sizes.describe(shape)}")
    contiguous = contiguous_strides(layout.shape)
    wanted = tuple(evaluate(extent, sizes.values) for extent in parameter.strides or contiguous)
    axes = zip(layout.shape, layout.strides, wanted, strict=True)
    if 0 not in layout.shape and any(size > 1 and needed not in (stride, None) for size, stride, needed in axes):
        must = "be contiguous" if wanted == contiguous else f"have {sizes.describe(parameter.strides or ())}"
        raise ArgumentError(f"{name} has strides {_listed(layout.strides)}, but must {must}; pass a contiguous copy")
