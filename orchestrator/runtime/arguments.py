"""Takes the arguments of a loaded kernel to the contract, and its answer to the values that ctypes passes."""

import ctypes
import json
from collections.abc import Callable, Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

from ..base.errors import suggest
from ..contract.binding import Order, bind
from ..contract.checks import Call, Refusal, View
from ..contract.description import defaults_of, form_of, jit_order, parameters_of, read_from
from ..contract.request import Key, check_served
from ..contract.sizes import Logic
from ..contract.values import dtype_name, is_same, text_of
from ..model.signature import Entry, python_names
from .device import Device
from .parameters import CallParameter
from .tensors import Memory

Allocate = Callable[[CallParameter, View, View | None], Memory]  # what to make, and a tensor on the right device


class Bound(NamedTuple):
    values: dict[str, object]  # by parameter, all but the stream
    index: int | None  # type: ignore[assignment]  # of the device, if any tensor names one
    has_work: bool
    made: dict[CallParameter, Memory]  # the tensors that the caller left out


class CallSignature:
    def __init__(self, entry: Entry, device: Device) -> None:
        described = entry.signature
        self.returns, self.is_on_host = described.returns, device.is_host
        self.device, self.has_formats = device.memory, device.has_formats
        self._checked = parameters_of(described, device.vendor)
        self.form = form_of(described, device.vendor, device.alignment)
        named = zip(described.parameters, python_names(described.parameters), strict=True)
        self.parameters = [
            CallParameter(at, each._replace(name=n), device.vendor) for at, (each, n) in enumerate(named)
        ]
        self.by_name = {each.name: each for each in self.parameters if each.kind != "stream"}
        self.tensors = [each for each in self.parameters if each.shape is not None]
        sizes = [size for layout in self.form.layouts for size in (*layout.shape, *layout.strides)]
        self.size_names = {self.form.names[slot] for size in sizes for slot in size.slots}
        # A caller gives either `short`, or `full` with the sizes too.
        self.full = list(self.by_name.values())
        self.short = [each for each in self.full if each.kind != "scalar" or each.name not in (s.text for s in sizes)]
        self._defaults = defaults_of(described)
        function = described.function.parameters if described.function else ()
        compiled_in = {**entry.params, **{each.name: json.loads(each.value) for each in function if each.value}}
        self._compiled_in = {name: value for name, value in compiled_in.items() if name not in self.by_name}
        self._served: list[tuple[Key, Any]] = []
        self._orders = self._possible_orders([each.name for each in jit_order(described)])

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.short))})"

    def hold_to(self, name: str, mode: str, written: str, built: Any) -> None:
        """From now on, a call must be one that this variant serves by the manifest's `read_from`."""
        kind = "dtype" if written.endswith(".dtype") else "integer"
        tensors = {each.name: each.slot for each in self.full if each.kind == "pointer"}
        key = read_from(Key(name, kind, mode, True), written, tensors)
        self._served.append((key, dtype_name(built) if kind == "dtype" else built))

    def _possible_orders(self, as_the_jit: list[str]) -> list[Order]:
        """The JIT's comes first. Then come the entry's, from the one that leaves out the least."""
        solved = {each for each in self.short if each.kind == "scalar" and each.name in self.size_names}
        allocated = {each for each in self.short if each.is_allocated}
        workspaces = {each for each in allocated if each.result is None}

        def required(left_out: set[CallParameter]) -> tuple[str, ...]:
            return tuple(each.name for each in self.short if each not in left_out and each.slot not in self._defaults)

        return [Order(tuple(as_the_jit), required(allocated | solved))] + [
            Order(tuple(each.name for each in form if each not in tensors | sizes), required(tensors | sizes))
            for tensors in (set(), workspaces, allocated)
            for sizes in (set(), solved)
            for form in (self.short, self.full)
        ]

    def _suits(self, name: str, value: Any) -> bool:
        if (parameter := self.by_name.get(name)) is None:
            return not getattr(value, "ndim", 0)
        if parameter.kind == "scalar":
            return not getattr(value, "ndim", 0) and (parameter.is_real or not isinstance(value, float))
        return not isinstance(value, Number)

    def match(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the arguments by name. Those for parameters that were compiled in are checked here."""
        for name in (name for name in named if name not in self.by_name and name not in self._compiled_in):
            raise Refusal(f"it has no argument '{name}'; {suggest(name, [*self.by_name, *self._compiled_in])}")
        usual = self._orders[1 + (len(arguments) > len(self.short))]
        usage = f"it takes {len(self.short)} arguments {self}"
        given = bind(self._orders, arguments, named, self._suits, usual, usage)
        for name, value in given.items():
            if name in self.by_name:
                continue
            if name not in self._compiled_in:
                raise Refusal(f"'{name}' cannot be passed, since its value in this variant is not known")
            if not is_same(value, built := self._compiled_in[name]):
                raise Refusal(f"'{name}' is {value!r:.80}, but this was built for {text_of(built)}")
        return given

    def bind(self, given: list[tuple[CallParameter, Any]], allocate: Allocate) -> Bound:
        """Each tensor is given as its `Memory`. `allocate` makes those that are left out."""
        values = {self.parameters[at]: value for at, value in self._defaults.items() if not self._is_shown(at)}
        values |= {each: _raw_pointer(each, value) if each.kind == "pointer" else value for each, value in given}
        checked = {each.slot: self._for_the_contract(each, value) for each, value in values.items()}
        call = Call(self._checked, self.form, checked, self.device, Logic())
        call.settle()
        for key, built in self._served:
            check_served(key, built, checked, Logic())
        like, has_work = call.first_on_device, call.has_work
        made = {self.parameters[at]: allocate(self.parameters[at], view, like) for at, view in call.made.items()}
        passed: dict[str, object] = {
            each.name: value.view.address if isinstance(value, Memory) else value
            for each, value in (values | made).items()
        }
        passed |= {each.name: each.encoded(call.numbers[each.slot]) for each in self.full if each.kind == "scalar"}
        like = like or next((each.view for each in made.values()), None)
        return Bound(passed, like.index if like else None, has_work, made)

    def _is_shown(self, slot: int) -> bool:
        return any(
            each.slot == slot and not self.parameters[each.parameter].is_allocated for each in self.form.bindings
        )

    def _for_the_contract(self, parameter: CallParameter, value: Any) -> Any:
        if parameter.kind == "scalar":
            return parameter.number(value)
        return value.view if isinstance(value, Memory) else value


def _raw_pointer(parameter: CallParameter, value: Any) -> Any:
    if value is None or isinstance(value, Memory) or (parameter.shape is None and isinstance(value, ctypes.c_void_p)):
        return value
    if parameter.type == "const char *" and isinstance(value, (str, bytes)):
        return value.encode() if isinstance(value, str) else value
    raise Refusal(
        f"'{parameter.name}' must be a torch tensor, a NumPy array or anything with DLPack, "
        f"but is {type(value).__name__}"
    )
