"""What a kernel's operator takes and returns, and which tensors each variant accepts.

The C++ that runs an operator and the Python that traces it both work from this.
"""

import keyword
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...base.c_text import ascii_name
from ...base.errors import StepError
from ...model import kernel as model
from ...model import signature as c
from ...model.elements import Elements, elements_of, torch_dtype
from .extents import Extent, parse_extent

DTYPES = """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex32 complex64
complex128 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu float4_e2m1fn_x2""".split()
# torch.compile passes a mutating operator's arguments by name, beside arguments of its own.
_TORCH_USES = ("mode", "ctx")
_SCALARS = {"bool": "boolean", "float": "real", "double": "real", "long double": "real"}


class Layout(NamedTuple):
    """What one variant needs of one tensor."""

    dtypes: tuple[str, ...] = ()  # any, if there are none; the first is the one to allocate
    packed: int = 1
    has_shape: bool = False
    shape: tuple[Extent, ...] = ()
    strides: tuple[Extent, ...] = ()  # none for a contiguous one


class Lesson(NamedTuple):
    """Where a size that is known only at run time can be read. Slots are the parameters, and then other sizes."""

    slot: int
    parameter: int
    axis: int
    is_stride: bool = False
    least: int = 0  # the length that the axis must have


class Variant(NamedTuple):
    description: str
    ranks: tuple[int, ...]  # for each key, twice the place of its value and one more
    layouts: tuple[Layout, ...]
    lessons: tuple[Lesson, ...]
    symbol: str
    last_error_symbol: str | None
    arch: str  # in a library for several, those that it is built for


class Parameter(NamedTuple):
    """One of the entry's."""

    name: str
    kind: str  # tensor, integer, real, boolean, float16, bfloat16 or stream
    argument: int  # its place among the operator's; -1 if it is allocated or worked out
    is_written: bool = False
    result: int = -1
    lowest: int = 0
    highest: int = 0


class Key(NamedTuple):
    """A parameter of the family that chooses the variant."""

    name: str
    kind: str  # integer, real, boolean, text or dtype
    mode: str
    argument: int  # if it is a keyword; else -1
    axes: list[list[int]]  # else each parameter and axis that shows it; -1 stands for the dtype
    values: list[Any]  # sorted
    spelling: str = ""  # of the keyword, in the schema

    @property
    def keyword(self) -> str:
        """In the Python package."""
        return self.name if self.name in _TORCH_USES and self.spelling == f"{self.name}_" else self.spelling


class Operator(NamedTuple):
    name: str
    kernel: str
    origin: str
    parameters: list[Parameter]
    keys: list[Key]  # the exact ones first
    variants: list[Variant]  # sorted by their ranks

    @property
    def arguments(self) -> list[Parameter]:
        return [each for each in self.parameters if each.argument >= 0]

    @property
    def keywords(self) -> list[Key]:
        return sorted((key for key in self.keys if key.argument >= 0), key=lambda key: key.argument)

    @property
    def results(self) -> int:
        return sum(each.result >= 0 for each in self.parameters)


class _Unfit(Exception):
    pass


def describe(kernel: model.Kernel, vendor: c.VendorNames, needs_stream: bool) -> Operator:
    """The kernel must have its interfaces."""
    try:
        return _describe(kernel, vendor, needs_stream)
    except _Unfit as why:
        raise StepError(f"the kernel '{kernel.key}' cannot be an operator: {why}, or give it `torch: false`") from None


def _describe(kernel: model.Kernel, vendor: c.VendorNames, needs_stream: bool) -> Operator:
    signatures = [variant.entry.signature for variant in kernel.variants]
    _check(kernel, signatures[0], needs_stream)
    elements = [[elements_of(each, vendor) for each in signature.parameters] for signature in signatures]
    layouts = list(map(_layouts, signatures, elements))
    lessons = list(map(_lessons, signatures, layouts))
    taken: set[str] = set()
    parameters = _parameters(signatures, elements[0], lessons, taken)
    _check_sizes_are_known(parameters, layouts, lessons)
    keys: list[Key] = []
    for each in kernel.dispatch:
        place = sum(other.argument >= 0 for other in parameters) + sum(key.argument >= 0 for key in keys)
        keys.append(_key(each, kernel.variants, parameters, layouts, place, taken))
    # A column has each variant's value until here.
    keys.sort(key=lambda key: key.mode != "exact")
    ordered = [sorted(set(key.values), key=lambda v: v.encode() if isinstance(v, str) else v) for key in keys]
    ranks = [{value: 2 * place + 1 for place, value in enumerate(values)} for values in ordered]
    variants = [
        Variant(
            each.description,
            tuple(rank[key.values[number]] for key, rank in zip(keys, ranks, strict=True)),
            *(layouts[number], lessons[number], each.symbol, each.last_error_symbol, ",".join(each.archs)),
        )
        for number, each in enumerate(kernel.variants)
    ]
    if len({each.ranks for each in variants}) < len(variants):
        raise _Unfit("two of its variants spell one dtype differently, so no call can tell them apart. Remove one")
    keys = [key._replace(values=values) for key, values in zip(keys, ordered, strict=True)]
    return Operator(
        kernel.kernel_name, kernel.key, kernel.origin, parameters, keys, sorted(variants, key=lambda v: v[1])
    )


def _check(kernel: model.Kernel, signature: c.Signature, needs_stream: bool) -> None:
    name = kernel.kernel_name
    if keyword.iskeyword(name) or name in ("name", "AttributeError") or name.startswith("_"):
        raise _Unfit(f"Python or torch.ops has another use for the name '{name}'. Set its `kernel_name`")
    writes = any(each.kind == "pointer" and not each.type.startswith("const ") for each in signature.parameters)
    has_status = writes or needs_stream or kernel.variants[0].last_error_symbol
    if signature.returns != "void" and not (signature.returns == "int32_t" and has_status):
        raise _Unfit(f"its entry returns a result of the type {signature.returns}. Write that through a pointer")
    if needs_stream and not any(each.kind == "stream" for each in signature.parameters):
        raise _Unfit("its entry takes no stream, so it cannot run on torch's. Add that parameter")
    for each in signature.parameters:
        if each.type == "const char *" or (each.declared or "").count("*") > 1:
            raise _Unfit(f"no tensor can stand for '{each.name}', a {each.declared}. Change its type")


def _layouts(signature: c.Signature, elements: list[Elements]) -> tuple[Layout, ...]:
    slots = {each.name: place for place, each in enumerate(signature.parameters)}

    def layout(parameter: c.Parameter, of: Elements) -> Layout:
        dtypes = tuple(name for name in of.accepted if name in DTYPES)
        if of.dtype and not dtypes:
            raise _Unfit(f"torch has no dtype {of.dtype}, for '{parameter.name}'. Change it")
        if not (tensor := parameter.tensor):
            return Layout(dtypes)
        try:
            shape, strides = (
                tuple(parse_extent(e, slots) for e in part or ()) for part in (tensor.shape, tensor.strides)
            )
        except ValueError as error:
            raise _Unfit(f"the size {error} of '{parameter.name}' cannot be worked out. Simplify it") from None
        return Layout(dtypes, of.packed, True, shape, strides)

    return tuple(map(layout, signature.parameters, elements))


def _is_allocated(parameter: c.Parameter) -> bool:
    return bool(parameter.tensor and parameter.tensor.allocated)


def _lessons(signature: c.Signature, layouts: Sequence[Layout]) -> tuple[Lesson, ...]:
    """Plain sizes first, then those that must be solved for, and last the strides."""
    places = range(len(layouts))
    given = [at for at in places if not _is_allocated(signature.parameters[at])]
    sizes = [(at, axis, extent) for at in given for axis, extent in enumerate(layouts[at].shape)]
    lessons: dict[int, Lesson] = {}
    for at, axis, extent in sorted(sizes, key=lambda each: len(each[2].tokens)) * 2:
        unknown = list(set(extent.slots) - lessons.keys())
        if len(unknown) == 1 and extent.is_linear_in(unknown[0]):
            lessons[unknown[0]] = Lesson(unknown[0], at, axis)
    of_strides = [
        Lesson(extent.slots[0], at, axis, True, least)
        for least in (2, 0)  # the stride of an axis with one element can be anything
        for at in places
        for axis, extent in enumerate(layouts[at].strides)
        if len(extent.tokens) == len(extent.slots) == 1 and extent.slots[0] not in lessons
    ]
    return (*lessons.values(), *of_strides)


def _free_name(name: str, taken: set[str]) -> str:
    name = ascii_name(name).lstrip("_")
    name = name if name[:1].isalpha() else f"x{name}"
    while keyword.iskeyword(name) or name in taken or name in ("self", "AttributeError", *_TORCH_USES):
        name += "_"
    taken.add(name)
    return name


def _parameters(
    signatures: list[c.Signature], elements: list[Elements], lessons: list[tuple[Lesson, ...]], taken: set[str]
) -> list[Parameter]:
    learnt = set.intersection(*({lesson.slot for lesson in each} for each in lessons))
    names = c.python_names(signatures[0].parameters)
    parameters: list[Parameter] = []
    for at, alike in enumerate(zip(*(signature.parameters for signature in signatures), strict=True)):
        first, argument = alike[0], sum(each.argument >= 0 for each in parameters)
        name = _free_name(names[at], taken)
        if first.kind == "stream":
            parameters.append(Parameter(name, "stream", -1))
        elif first.kind == "pointer":
            parameters.append(_tensor(name, alike, argument))
        elif kind := elements[at].half or _SCALARS.get(first.type):
            parameters.append(Parameter(name, kind, argument))
        else:
            bits = 8 if first.type == "char" else int(re.sub(r"\D", "", first.type) or 64)
            lowest = -(1 << bits - 1) if first.type.startswith(("int", "char")) else 0
            limits = lowest, min(lowest + (1 << bits), 1 << 63) - 1
            parameters.append(Parameter(name, "integer", -1 if at in learnt else argument, False, -1, *limits))
    return parameters


def _tensor(name: str, alike: Sequence[c.Parameter], argument: int) -> Parameter:
    uses = {(_is_allocated(each), each.tensor and each.tensor.result) for each in alike}
    if len(uses) > 1:
        raise _Unfit(f"only some of its variants allocate or return '{name}'. Set its `outputs`")
    ((is_allocated, result),) = uses
    is_written = any(
        each.tensor.role != "input" if each.tensor else not each.type.startswith("const ") for each in alike
    )
    if is_allocated:
        return Parameter(name, "tensor", -1, True, result if isinstance(result, int) else -1)
    return Parameter(name, "tensor", argument, is_written)


def _check_sizes_are_known(
    parameters: list[Parameter], layouts: list[tuple[Layout, ...]], lessons: list[tuple[Lesson, ...]]
) -> None:
    given = {at for at, each in enumerate(parameters) if each.argument >= 0 and each.kind == "integer"}
    for own_layouts, own_lessons in set(zip(layouts, lessons, strict=True)):
        known = given | {lesson.slot for lesson in own_lessons}
        for parameter, layout in zip(parameters, own_layouts, strict=True):
            for extent in (*layout.shape, *layout.strides):
                if not known.issuperset(extent.slots):
                    raise _Unfit(
                        f"no argument shows the size {extent.text} of '{parameter.name}'. Change its `outputs`"
                    )


def _key(
    dispatch: model.DispatchKey,
    variants: list[model.Variant],
    parameters: list[Parameter],
    layouts: list[tuple[Layout, ...]],
    argument: int,
    taken: set[str],
) -> Key:
    values: list[Any] = [dispatch.value_in(variant) for variant in variants]
    kind = {"int64_t": "integer", "double": "real"}.get(dispatch.type, "text")
    if all(isinstance(variant.params[dispatch.name].value, bool) for variant in variants):
        kind = "boolean"
    elif kind == "text" and all(torch_dtype(value) in DTYPES for value in values):
        kind, values = "dtype", list(map(torch_dtype, values))
    axes = [
        [at, axis]
        for at, each in enumerate(parameters)
        if each.kind == "tensor" and each.argument >= 0
        for axis in sorted(
            set.intersection(*({*_showing(v, kind, own[at])} for v, own in zip(values, layouts, strict=True)))
        )
    ]
    if axes:
        return Key(dispatch.name, kind, "exact", -1, axes, values)
    return Key(dispatch.name, kind, dispatch.mode, argument, [], values, _free_name(dispatch.name, taken))


def _showing(value: object, kind: str, layout: Layout) -> Iterator[int]:
    if kind == "dtype" and layout.dtypes == (value,):
        yield -1
    if kind == "integer" and layout.packed == 1:
        yield from (axis for axis, extent in enumerate(layout.shape) if extent.tokens == (("number", value),))
