"""Makes the contract's tables from a variant's signature. Packages of operators do not carry this module."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..model import signature as built
from ..model.elements import elements_of
from .checks import Form, Layout, Parameter, SizeBinding
from .request import Key, Reading
from .sizes import Size, Token, parse

_KINDS = {"bool": "boolean", "float": "real", "double": "real", "long double": "real"}


def parameters_of(signature: built.Signature, vendor: built.VendorNames) -> tuple[Parameter, ...]:
    def describe(name: str, each: built.Parameter) -> Parameter:
        if each.kind != "scalar":
            result = each.tensor.result if each.tensor else None
            kind = "stream" if each.kind == "stream" else "tensor"
            return Parameter(name, kind, each.type, result=-1 if result is None else result)
        if other := elements_of(each, vendor).half or _KINDS.get(each.type):
            return Parameter(name, other, each.type)
        bits = 8 if each.type == "char" else int(re.sub(r"\D", "", each.type) or 64)
        lowest = -(1 << bits - 1) if each.type.startswith(("int", "char")) else 0
        return Parameter(name, "integer", each.type, lowest, lowest + (1 << bits) - 1)

    return tuple(map(describe, built.python_names(signature.parameters), signature.parameters))


def form_of(signature: built.Signature, vendor: built.VendorNames, alignment: int) -> Form:
    """`alignment` is for a tensor whose code we did not read. Raises ValueError for a size that cannot be evaluated."""
    names = built.python_names(signature.parameters)

    def token_for(name: str) -> Token:
        names.extend([name] * (name not in names))
        return Token("name", names.index(name))

    def layout_of(each: built.Parameter) -> Layout:
        elements, tensor = elements_of(each, vendor), each.tensor
        is_written = each.kind == "pointer" and not each.type.startswith("const ") and not each.unused
        if pointee := each.pointee:
            return Layout(
                elements.accepted, alignment=pointee.alignment, is_written=is_written, is_optional=pointee.optional
            )
        if not tensor:
            return Layout(elements.accepted, is_written=is_written, is_optional=bool(each.unused))
        shape, strides = (tuple(parse(e, token_for) for e in part or ()) for part in (tensor.shape, tensor.strides))
        is_written = tensor.role != "input" if tensor.role else is_written
        needs = tensor.alignment or alignment, is_written, bool(tensor.optional), bool(tensor.host_mapped)
        return Layout(elements.accepted, elements.packed, True, shape, strides, *needs)

    layouts = tuple(map(layout_of, signature.parameters))
    return Form(layouts, _bindings(layouts), tuple(names))


def _bindings(layouts: Sequence[Layout]) -> tuple[SizeBinding, ...]:
    """Sizes that are a whole axis come first, then those that must be solved for, and last the strides."""

    def in_sizes(is_stride: bool, least: int = 0) -> list[tuple[Size, SizeBinding]]:
        return [
            (size, SizeBinding(slot, at, axis, is_stride, least))
            for at, layout in enumerate(layouts)
            for axis, size in enumerate(layout.strides if is_stride else layout.shape)
            for slot in dict.fromkeys(size.slots)
            if size.is_linear_in(slot)
        ]

    whole = [binding for size, binding in in_sizes(False) if len(size.tokens) == 1]
    solved = [binding for size, binding in in_sizes(False) if len(size.tokens) > 1]
    # The stride of an axis with one element can be anything, so it counts last.
    strides = [binding for least in (2, 0) for _, binding in in_sizes(True, least)]
    # One size may be needed to solve for another, whichever tensor comes first.
    return (*whole, *solved * len({each.slot for each in solved}), *strides)


def shown_slots(form: Form, given: Sequence[int]) -> set[int]:
    """Returns the slots whose values those parameters show."""
    known = {at for at in given if not form.layouts[at].has_shape}
    shown: set[int] = set()
    for slot, at, axis, is_stride, _ in form.bindings:
        size = (form.layouts[at].strides if is_stride else form.layouts[at].shape)[axis]
        if at in given and set(size.slots) - {slot} <= known | shown:
            shown.add(slot)
    return shown


def read_from(key: Key, written: str, tensors: Mapping[str, int]) -> Key:
    """Returns the key with the manifest's reading. Raises ValueError if that names none of these tensors."""
    axes: list[tuple[int, int]] = []

    def token_for(text: str) -> Token:
        name, _, rest = text.partition(".")
        if name not in tensors:
            raise ValueError(f"`read_from` names '{name}', which is none of its tensors ({', '.join(tensors)})")
        axes.append((tensors[name], int(re.sub(r"[^-\d]", "", rest) or 0)))
        return Token("name", len(axes) - 1)

    size = Size((token_for(written),), written) if key.kind == "dtype" else parse(written, token_for)
    return key._replace(readings=(Reading(size, tuple(axes)),), is_declared=True)


class Position(NamedTuple):
    """One place among a call's positional arguments."""

    name: str
    slot: int  # of the entry's parameter, or -1 for a parameter that was compiled in


def jit_order(signature: built.Signature, names: Sequence[str] = ()) -> list[Position]:
    """Returns the positional arguments as the JIT takes them. `names` replaces those of the function's parameters."""
    entry = zip(built.python_names(signature.parameters), signature.parameters, strict=True)
    run_time = {
        name: Position(name, slot)
        for slot, (name, each) in enumerate(entry)
        if each.kind != "stream" and not each.implicit and not (each.tensor and each.tensor.allocated)
    }
    slots = {each.name: slot for slot, each in enumerate(signature.parameters)}
    function, order = signature.function, []
    for at, each in enumerate(function.parameters if function and function.style == "eager" else ()):
        if each.name in run_time:
            order.append(run_time.pop(each.name))
        elif each.is_keyword_only:
            continue
        elif each.name not in slots:
            order.append(Position(names[at] if names else each.name, -1))
        elif signature.parameters[slots[each.name]].implicit:  # The manifest has made it `dynamic`.
            order.append(Position(each.name, slots[each.name]))
    return [*order, *run_time.values()]


def defaults_of(signature: built.Signature) -> dict[int, Any]:
    """Returns, by slot, the function's own defaults: a number for a scalar, or None for a tensor."""
    function = signature.function.parameters if signature.function else ()
    none_by_default = {each.name for each in function if each.default == json.dumps(None)}
    return {
        slot: float(each.default) if isinstance(each.default, str) else each.default
        for slot, each in enumerate(signature.parameters)
        if each.default is not None or (each.kind == "pointer" and each.name in none_by_default)
    }
