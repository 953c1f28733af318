"""Checks a call's arguments against what one variant needs, and works out the sizes and outputs that it leaves out."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .sizes import Logic, Size, evaluate


class Refusal(Exception):
    """The call does not fit, and nothing was launched. The message names the argument."""


class Parameter(NamedTuple):
    """One of the entry's parameters, as all variants have it."""

    name: str
    kind: str  # tensor, integer, real, boolean, float16, bfloat16 or stream
    type: str  # in C
    lowest: int = 0
    highest: int = 0
    result: int = -1  # its place among the tensors that a call returns


class Layout(NamedTuple):
    """What one variant needs of one parameter."""

    dtypes: tuple[str, ...] = ()  # Any will do if there are none. The first is the one to allocate.
    packed: int = 1  # Elements of less than a byte come packed along the last axis, this many to a byte.
    has_shape: bool = False
    shape: tuple[Size, ...] = ()
    strides: tuple[Size, ...] = ()  # A contiguous tensor has none.
    alignment: int = 1  # in bytes. No tensor may have less than its elements' size.
    is_written: bool = False
    is_optional: bool = False  # The variant never uses it.
    is_host_mapped: bool = False


class SizeBinding(NamedTuple):
    """A place where a size that is known only at run time can be read."""

    slot: int
    parameter: int
    axis: int
    is_stride: bool = False
    least: int = 0  # the length that the axis must have


class Form(NamedTuple):
    """What one variant needs of a call. Each name has a slot: first the parameters, and then any further sizes."""

    layouts: tuple[Layout, ...]
    bindings: tuple[SizeBinding, ...]  # in the order in which they are tried
    names: tuple[str, ...]


class View(NamedTuple):
    """A tensor, whichever library made it. Strides count its own items."""

    dtype: str
    item_size: int
    shape: Sequence[Any]
    strides: Sequence[Any]
    address: Any = 0
    device: str = ""
    index: int = 0  # type: ignore[assignment]
    is_writable: bool = True

    @property
    def place(self) -> str:
        return self.device if self.device in ("cpu", "meta") else f"{self.device}:{self.index}"


def listed(items: Sequence[Any]) -> str:
    return f"[{', '.join(map(str, items))}]"


def extent_of(view: View, layout: Layout, axis: int) -> Any:
    """Kernels count packed elements, where tensors count bytes."""
    return view.shape[axis] * layout.packed if layout.packed > 1 and axis + 1 == len(view.shape) else view.shape[axis]


def _stride_of(view: View, layout: Layout, axis: int) -> Any:
    return (
        view.strides[axis] * layout.packed if layout.packed > 1 and axis + 1 < len(view.shape) else view.strides[axis]
    )


class Call:
    """`given` has, by slot, a View or None for each tensor that the caller passed, and a number for each scalar.

    Any other value for a tensor is a bare address, of which nothing can be checked.
    """

    def __init__(
        self, parameters: Sequence[Parameter], form: Form, given: Mapping[int, Any], device: str, logic: Logic
    ) -> None:
        self.parameters, self.form, self.given, self.device, self.logic = parameters, form, given, device, logic
        self.views = {at: each for at, each in given.items() if isinstance(each, View)}
        self.made: dict[int, View] = {}  # the tensors that the caller left out, with no address yet
        self.numbers: dict[int, Any] = {}  # by slot
        self._origins: dict[int, str] = {}

    def settle(self) -> None:
        """Raises Refusal, or else fills `made` and `numbers`."""
        self.check_devices()
        for at, parameter in enumerate(self.parameters):
            if at in self.views:
                self.check_rank(at)
                self._check_memory(at)
            elif at in self.given and parameter.kind != "tensor":
                self.numbers[at], self._origins[at] = self.given[at], "as given"
                self._check_number(at)
            elif self.given.get(at, True) is None and not self.form.layouts[at].is_optional:
                raise self._refusal(at, "must be a tensor, but is None")
        self._bind_and_check(self.views)
        left_out = [at for at, each in enumerate(self.parameters) if each.kind == "tensor" and at not in self.given]
        self.made = {at: self._lay_out(at) for at in left_out}
        self._bind_and_check(self.made)
        for at, parameter in enumerate(self.parameters):
            if parameter.kind not in ("tensor", "stream") and at not in self.given:
                if at not in self.numbers and not self.form.layouts[at].is_optional:
                    raise self._refusal(at, "must be given, since the tensors do not show it")
                self.numbers.setdefault(at, 0)
                self._check_number(at)

    @property
    def first_on_device(self) -> View | None:
        return next((view for at, view in sorted(self.views.items()) if not self.form.layouts[at].is_host_mapped), None)

    @property
    def has_work(self) -> bool:
        """It is false if nothing can be written, since a device refuses a launch of no blocks."""
        views, layouts = self.views | self.made, self.form.layouts
        passed = [at for at, each in enumerate(self.parameters) if each.kind == "tensor"]
        passed = [at for at in passed if self.given.get(at, True) is not None]
        deciding = [at for at in passed if layouts[at].is_written] or [at for at in passed if layouts[at].has_shape]
        return not deciding or any(
            at not in views or 0 not in views[at].shape or (self.device == "cpu" and not layouts[at].has_shape)
            for at in deciding
        )

    def check_devices(self) -> None:
        first = -1
        for at, view in sorted(self.views.items()):
            if self.form.layouts[at].is_host_mapped:
                if view.device != "cpu":
                    raise self._refusal(at, f"is on {view.place}, but is host-mapped, so it must be pinned on the cpu")
            elif view.device != self.device:
                raise self._refusal(at, f"is on {view.place}, but the kernel was built for {self.device}")
            elif first < 0:
                first = at
            elif view.index != self.views[first].index:
                other = f"'{self.parameters[first].name}' is on {self.views[first].place}"
                raise self._refusal(at, f"is on {view.place}, but {other}")

    def check_rank(self, at: int) -> None:
        view, layout = self.views[at], self.form.layouts[at]
        if layout.has_shape and len(view.shape) != len(layout.shape):
            wanted = listed([each.text for each in layout.shape])
            ranks = f"its rank is {len(view.shape)}, where the kernel takes {len(layout.shape)} dimensions"
            raise self._refusal(at, f"has shape {listed(view.shape)}, but must have {wanted}: {ranks}")

    def _refusal(self, at: int, why: str) -> Refusal:
        return Refusal(f"'{self.parameters[at].name}' {why}")

    def _is_empty(self, view: View) -> bool:
        return any(self.logic.is_sure(size == 0) for size in view.shape)

    def _check_memory(self, at: int) -> None:
        view, layout = self.views[at], self.form.layouts[at]
        if layout.dtypes and view.dtype not in layout.dtypes:
            raise self._refusal(at, f"has dtype {view.dtype}, but must have {layout.dtypes[0]}")
        if layout.is_written and not view.is_writable:
            raise self._refusal(at, "is read-only, and the kernel may write to it; pass a copy")
        if self._is_empty(view):
            return
        if self.logic.is_sure(view.address == 0):
            raise self._refusal(at, "has no memory behind it")
        alignment = max(layout.alignment, min(view.item_size, 16))
        if not self.logic.holds(view.address % alignment == 0):
            raise self._refusal(at, f"is not aligned to {alignment} bytes, as a slice may not be; pass a copy")

    def _check_number(self, at: int) -> None:
        parameter, number = self.parameters[at], self.numbers[at]
        # A symbol is left to the run, since torch.export refuses a guard on its range.
        if parameter.kind == "integer" and isinstance(number, int):
            if not parameter.lowest <= number <= parameter.highest:
                raise self._refusal(at, f"is {number}, which does not fit in {parameter.type}")
        elif parameter.kind == "float16" and 65520 <= abs(number) < float("inf"):
            raise self._refusal(at, "is too large for float16")

    def _evaluate(self, size: Size) -> Any:
        return evaluate(size, self.numbers.get, self.logic)

    def _bind_and_check(self, views: Mapping[int, View]) -> None:
        for slot, at, axis, is_stride, least in self.form.bindings:
            if slot in self.numbers or at not in views or (least and self.logic.is_sure(views[at].shape[axis] < least)):
                continue
            layout = self.form.layouts[at]
            actual = (_stride_of if is_stride else extent_of)(views[at], layout, axis)
            value = self._solve((layout.strides if is_stride else layout.shape)[axis], slot, actual)
            if value is not None:
                self.numbers[slot], self._origins[slot] = value, f"from '{self.parameters[at].name}'"
        for at, view in sorted(views.items()):
            self._check_shape(at, view)
            if not self._is_empty(view):
                self._check_strides(at, view)

    def _solve(self, size: Size, slot: int, actual: Any) -> Any:
        """The size is linear in that slot. If no value fits, the check of the shape then says so."""
        if len(size.tokens) == 1:
            return 0 if isinstance(actual, int) and actual < 0 else actual
        at_zero, at_one = (evaluate(size, (self.numbers | {slot: each}).get, self.logic) for each in (0, 1))
        if at_zero is None or at_one is None or self.logic.is_sure(at_one == at_zero):
            return None
        return self.logic.larger((actual - at_zero) // (at_one - at_zero), 0)

    def _needed(self, at: int, size: Size) -> Any:
        value = self._evaluate(size)
        if value is None:
            lacking = [self.form.names[slot] for slot in size.slots if slot not in self.numbers]
            why = f"no argument shows {lacking[0]}" if lacking else f"it has no value{self._with_values([size])}"
            raise self._refusal(at, f"has the size {size.text}, but {why}")
        return value

    def _with_values(self, sizes: Sequence[Size]) -> str:
        slots = sorted({slot for size in sizes for slot in size.slots if slot in self.numbers})
        known = [f"{self.form.names[slot]} = {self.numbers[slot]} ({self._origins[slot]})" for slot in slots]
        return f" with {', '.join(known)}" if known else ""

    def _described(self, sizes: Sequence[Size]) -> str:
        return listed([each.text for each in sizes]) + self._with_values(sizes)

    def _check_shape(self, at: int, view: View) -> None:
        layout = self.form.layouts[at]
        for axis, size in enumerate(layout.shape):
            wanted = self._needed(at, size)
            if layout.packed > 1 and axis + 1 == len(view.shape):
                wanted = (wanted + layout.packed - 1) // layout.packed
            if not self.logic.holds(view.shape[axis] == wanted):
                raise self._refusal(
                    at, f"has shape {listed(view.shape)}, but must have {self._described(layout.shape)}"
                )

    def _check_strides(self, at: int, view: View) -> None:
        layout, dense = self.form.layouts[at], 1
        for axis in reversed(range(len(view.shape))):
            stride, wanted = _stride_of(view, layout, axis), dense
            dense *= extent_of(view, layout, axis)
            if layout.strides:
                wanted = self._evaluate(layout.strides[axis])
            fits = wanted is not None and self.logic.holds(stride == wanted)
            if not fits and not self.logic.is_sure(view.shape[axis] == 1):
                must = f"have {self._described(layout.strides)}" if layout.strides else "be contiguous"
                raise self._refusal(at, f"has strides {listed(view.strides)}, but must {must}; pass a contiguous copy")
            if layout.is_written and self.logic.is_sure(stride == 0) and self.logic.is_sure(view.shape[axis] > 1):
                raise self._refusal(at, "is expanded, and the kernel writes to it")

    def _lay_out(self, at: int) -> View:
        layout = self.form.layouts[at]
        shape, packed = [self._needed(at, size) for size in layout.shape], layout.packed
        if any(self.logic.is_sure(size < 0) for size in shape):
            raise self._refusal(at, f"would have the shape {self._described(layout.shape)}")
        if packed > 1 and shape:
            shape[-1] = (shape[-1] + packed - 1) // packed
        strides = list(map(self._evaluate, layout.strides))
        if strides and all(each is not None for each in strides):
            return View(layout.dtypes[0], 0, shape, [each // packed for each in strides[:-1]] + strides[-1:])
        strides = [1] * len(shape)
        for axis in range(len(shape) - 1, 0, -1):
            strides[axis - 1] = strides[axis] * self.logic.larger(shape[axis], 1)
        return View(layout.dtypes[0], 0, shape, strides)
