"""Describes the parameters that were compiled into a kernel's variants, as keys of its operator."""

import json
from collections.abc import Sequence
from typing import Any

from ...contract.checks import Form, Parameter
from ...contract.description import read_from
from ...contract.request import Key, Reading
from ...contract.sizes import Size, Token
from ...contract.values import SHORT_DTYPES, TORCH_DTYPES, dtype_name, text_of
from ...generator.protocol import DTYPE_AXIS
from ...model.kernel import Kernel
from ...model.signature import FunctionParameter


class Unfit(Exception):
    """The kernel cannot be an operator. The message has the cause and a fix."""


def keys_of(
    kernel: Kernel, parameters: Sequence[Parameter], forms: Sequence[Form], given: Sequence[int]
) -> tuple[list[Key], list[tuple[Any, ...]]]:
    """Returns the keys, and each variant's values for them. `given` are the tensors that a caller passes."""
    functions = list(map(kernel.function_parameters, kernel.variants))
    modes = {key.name: key.mode for key in kernel.dispatch}
    keys, columns = [], []
    for name in dict.fromkeys([*modes, *functions[0], *kernel.variants[0].params]):
        declared = [function.get(name, FunctionParameter(name)) for function in functions]
        rows = [variant.params.get(name) for variant in kernel.variants]
        if not all(row or each.value for row, each in zip(rows, declared, strict=True)):
            continue  # It is a run-time argument, or has a value that no call can pass.
        # A row may leave out a dataclass's defaults, which the function got all the same.
        values = [
            json.loads(each.value)
            if each.value and not (row and not isinstance(row.value, (dict, list)))
            else row and row.value
            for row, each in zip(rows, declared, strict=True)
        ]
        if any(axis == DTYPE_AXIS for _, axis in declared[0].shown):
            values = [SHORT_DTYPES.get(each, each) if isinstance(each, str) else each for each in values]
        defaults = [json.loads(declared[0].default)] if declared[0].default and name in modes else []
        kind = _kind_of(
            [*values, *defaults * (modes.get(name) == "exact")], declared[0].is_real and name not in kernel.read_from
        )
        values = [_as_kind(value, kind) for value in values]
        fallback = [
            _as_kind(each, kind)
            for each in defaults
            if _kind_of([each, *values], False) == kind or modes[name] == "exact"
        ]
        # A value that is rounded says how large the call is, which only the caller knows.
        if not defaults and len(set(values)) == 1 and modes.get(name, "exact") == "exact":
            fallback = values[:1]
        key = Key(name, kind, modes.get(name, "exact"), name in modes, fallback=tuple(fallback))
        if name in kernel.read_from:
            key = _declared(key, kernel.read_from[name], parameters, given)
        elif key.chooses:
            key = key._replace(readings=_shown(kind, values, declared, forms, given))
        keys.append(key)
        columns.append(values)
    return keys, [tuple(column[at] for column in columns) for at in range(len(kernel.variants))]


def _kind_of(values: Sequence[Any], is_real: bool) -> str:
    present = [value for value in values if value is not None]
    types = set(map(type, present))
    if types == {bool}:
        return "boolean"
    if types <= {bool, int, float} and (types or is_real):
        return "real" if float in types or is_real else "integer"
    return "dtype" if types == {str} and all(dtype_name(each) in TORCH_DTYPES for each in present) else "text"


def _as_kind(value: Any, kind: str) -> Any:
    convert: Any = {"boolean": bool, "integer": int, "real": float, "dtype": dtype_name, "text": text_of}[kind]
    return None if value is None else convert(value)


def _shown(
    kind: str, values: Sequence[Any], declared: Sequence[FunctionParameter], forms: Sequence[Form], given: Sequence[int]
) -> tuple[Reading, ...]:
    """Returns the places where the function makes it a size or a dtype, and every variant bears that out."""

    def bears_out(at: int, axis: int, value: Any, form: Form) -> bool:
        layout = form.layouts[at]
        if axis == DTYPE_AXIS:
            return kind == "dtype" and layout.dtypes == (value,)
        is_the_size = axis < len(layout.shape) and layout.shape[axis].tokens == (Token("number", value),)
        return kind == "integer" and is_the_size and layout.packed == forms[0].layouts[at].packed

    def reading(at: int, axis: int) -> Reading:
        layout = forms[0].layouts[at]
        unpack = [Token("number", layout.packed), Token("mul")] * (layout.packed > 1 and axis + 1 == len(layout.shape))
        return Reading(Size((Token("name", 0), *unpack), ""), ((at, max(axis, 0)),))

    return tuple(
        reading(at, axis)
        for at, axis in declared[0].shown
        if at in given
        and all([at, axis] in each.shown for each in declared)
        and all(bears_out(at, axis, value, form) for value, form in zip(values, forms, strict=True))
    )


def _declared(key: Key, written: str, parameters: Sequence[Parameter], given: Sequence[int]) -> Key:
    if written.endswith(".dtype") and key.kind != "dtype":
        raise Unfit(f"`read_from` takes '{key.name}' from {written}, but not all its values are dtypes. Mend them")
    try:
        return read_from(key, written, {parameters[at].name: at for at in given})
    except ValueError as why:
        raise Unfit(f"{why}. Mend it") from None
