"""The contract's tables as constant arrays in C++, which checks.hpp and its like read."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from ...base.c_text import c_string
from ...contract.checks import Form, Layout, Parameter
from ...contract.sizes import Size


class Tables:
    """Constant arrays, each written once however many variants share it. The C++ types have the tables' fields."""

    def __init__(self) -> None:
        self.names: dict[tuple[str, str], str] = {}

    def span(self, c_type: str, items: Iterable[object]) -> str:
        if not (texts := list(map(literal, items))):
            return "{nullptr, 0}"
        name = self.names.setdefault((c_type, ",\n  ".join(texts)), f"table{len(self.names)}")
        return f"{{{name}, {len(texts)}}}"

    def lines(self) -> list[str]:
        return [f"{c_type} const {name}[] = {{\n  {items}}};" for (c_type, items), name in self.names.items()]

    def texts(self, texts: Iterable[str]) -> str:
        return self.span("char const *", map(c_string, texts))

    def values(self, values: Iterable[Any]) -> str:
        return self.span("Value", map(_value, values))

    def size(self, size: Size) -> tuple[object, ...]:
        return self.span("Token", ((f"Op::{op}", value) for op, value in size.tokens)), c_string(size.text)

    def layout(self, layout: Layout) -> tuple[object, ...]:
        dtypes, packed, has_shape, shape, strides, *needs = layout
        sizes = (self.span("Size", map(self.size, each)) for each in (shape, strides))
        return self.texts(dtypes), packed, has_shape, *sizes, *needs

    def form(self, form: Form) -> tuple[object, ...]:
        layouts = self.span("Layout", map(self.layout, form.layouts))
        return layouts, self.span("SizeBinding", form.bindings), self.texts(form.names)

    def parameters(self, parameters: Iterable[Parameter]) -> str:
        rows = (
            (c_string(name), f"Kind::{kind}", c_string(c_type), lowest, min(highest, 2**63 - 1), result)
            for name, kind, c_type, lowest, highest, result in parameters
        )
        return self.span("Parameter", rows)


def limits_of(forms: list[Form], keys: int = 0, further_sizes: Iterable[Size] = ()) -> str:
    """Returns the declaration of the numbers in `Limits`."""
    layouts = {layout for form in forms for layout in form.layouts}
    sizes = {*further_sizes, *(size for layout in layouts for size in (*layout.shape, *layout.strides))}
    counts = {
        "slots": [len(form.names) for form in forms],
        "keys": [keys],
        "axes": [len(layout.shape) for layout in layouts],
        "depth": [len(size.tokens) for size in sizes],
    }
    return f"static constexpr int {', '.join(f'{name} = {max([3, *found])}' for name, found in counts.items())};"


def passed_slot(at: int, parameter: Parameter, halves: Mapping[str, str]) -> str:
    """Returns what the entry gets from a slot. `halves` has, for each 16-bit float, how to get a number's bits."""
    if parameter.kind in halves:
        return halves[parameter.kind].format(f"slots[{at}].real")
    return f"slots[{at}]." + {"tensor": "pointer", "stream": "pointer", "real": "real"}.get(parameter.kind, "integer")


def _value(value: Any) -> tuple[object, ...]:
    if isinstance(value, float):
        special = "NAN" if math.isnan(value) else f"{'-' * (value < 0)}INFINITY"
        return "Value::real", 0, repr(value) if math.isfinite(value) else special, "nullptr"
    if isinstance(value, int):
        return f"Value::{'boolean' if isinstance(value, bool) else 'integer'}", int(value), 0, "nullptr"
    return ("Value::none", 0, 0, "nullptr") if value is None else ("Value::text", 0, 0, c_string(value))


def literal(item: object) -> str:
    if isinstance(item, tuple):
        return f"{{{', '.join(map(literal, item))}}}"
    return "INT64_MIN" if item == -(2**63) else str(item).lower() if isinstance(item, bool) else str(item)
