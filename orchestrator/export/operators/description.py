"""Makes the table of a kernel's operator from its variants' signatures."""

import keyword
import math
import re
from collections.abc import Sequence
from typing import Any

from ...base.c_text import ascii_name
from ...base.errors import StepError
from ...contract.checks import Form, Parameter
from ...contract.choice import tree_of
from ...contract.description import defaults_of, form_of, jit_order, parameters_of, shown_slots
from ...contract.request import Family, Key, Variant
from ...contract.values import TORCH_DTYPES
from ...model import kernel as model
from ...model.signature import Signature, VendorNames
from .keys import Unfit, keys_of
from .package.table import Argument, Operator

# torch.compile passes a mutating operator's arguments by name, beside arguments of its own.
_TORCH_USES = ("mode", "ctx")


def describe(kernel: model.Kernel, vendor: VendorNames, needs_stream: bool, alignment: int) -> Operator:
    """The kernel must have its interfaces. `alignment` is for a tensor whose code we did not read."""
    try:
        return _describe(kernel, vendor, needs_stream, alignment)
    except Unfit as why:
        raise StepError(f"the kernel '{kernel.key}' cannot be an operator: {why}, or give it `torch: false`") from None


def _describe(kernel: model.Kernel, vendor: VendorNames, needs_stream: bool, alignment: int) -> Operator:
    signatures = [variant.entry.signature for variant in kernel.variants]
    _check_entry(kernel, signatures[0], needs_stream)
    parameters = parameters_of(signatures[0], vendor)
    given = _given_slots(parameters, signatures)
    forms = [_for_torch(form_of(each, vendor, alignment), parameters, given) for each in signatures]
    keys, rows = keys_of(kernel, parameters, forms, given)
    choosing = [key for key in keys if key.chooses]
    if len({row[: len(choosing)] for row in rows}) < len(rows):
        raise Unfit("two of its variants spell one value differently, so no call can tell them apart. Remove one")
    places = {form: place for place, form in enumerate(dict.fromkeys(forms))}
    variants = (
        Variant(each.description, places[form], row, ",".join(each.archs))
        for each, form, row in zip(kernel.variants, forms, rows, strict=True)
    )
    tree = tree_of(rows, [key.mode for key in choosing])
    family = Family(parameters, tuple(places), tuple(keys), tree, tuple(variants), kernel.origin)
    return _with_arguments(kernel, family, signatures[0], given)


def _check_entry(kernel: model.Kernel, signature: Signature, needs_stream: bool) -> None:
    name = kernel.kernel_name
    if keyword.iskeyword(name) or name in ("name", "AttributeError") or name.startswith("_"):
        raise Unfit(f"Python or torch.ops has another use for the name '{name}'. Set its `kernel_name`")
    writes = any(each.kind == "pointer" and not each.type.startswith("const ") for each in signature.parameters)
    has_status = writes or needs_stream or kernel.variants[0].last_error_symbol
    if signature.returns != "void" and not (signature.returns == "int32_t" and has_status):
        raise Unfit(f"its entry returns a result of the type {signature.returns}. Write that through a pointer")
    if needs_stream and not any(each.kind == "stream" for each in signature.parameters):
        raise Unfit("its entry takes no stream, so it cannot run on torch's. Add that parameter")
    for each in signature.parameters:
        if each.type == "const char *" or (each.declared or "").count("*") > 1:
            raise Unfit(f"no tensor can stand for '{each.name}', a {each.declared}. Change its type")


def _given_slots(parameters: Sequence[Parameter], signatures: list[Signature]) -> list[int]:
    """Returns the places of the tensors that a caller passes. The operator allocates the others."""
    given = []
    for at, alike in enumerate(zip(*(each.parameters for each in signatures), strict=True)):
        uses = {(bool(each.tensor.allocated), each.tensor.result) if each.tensor else (False, None) for each in alike}
        if len(uses) > 1:
            raise Unfit(f"only some of its variants allocate or return '{parameters[at].name}'. Set its `outputs`")
        given += [at] * (parameters[at].kind == "tensor" and not uses.pop()[0])
    return given


def _for_torch(form: Form, parameters: Sequence[Parameter], given: list[int]) -> Form:
    """Returns the form with only those dtypes that torch has."""
    integers = [at for at, each in enumerate(parameters) if each.kind == "integer"]
    known = shown_slots(form, [*given, *integers]) | {*integers}
    known |= {each.slot for each in form.bindings if each.is_stride}
    layouts = []
    for at, (parameter, layout) in enumerate(zip(parameters, form.layouts, strict=True)):
        dtypes = tuple(name for name in layout.dtypes if name in TORCH_DTYPES)
        if layout.dtypes and not dtypes:
            raise Unfit(f"torch has no dtype {layout.dtypes[0]}, for '{parameter.name}'. Change it")
        if parameter.kind == "tensor" and at not in given and not dtypes:
            raise Unfit(f"nothing says which dtype to allocate for '{parameter.name}'. Give it one in `shapes`")
        for size in (size for size in (*layout.shape, *layout.strides) if not known.issuperset(size.slots)):
            raise Unfit(f"no argument shows the size {size.text} of '{parameter.name}'. Change its `outputs`")
        layouts.append(layout._replace(dtypes=dtypes))
    return form._replace(layouts=tuple(layouts))


class _Names:
    """Gives each argument a name that Python, the schema and torch.compile all accept."""

    def __init__(self) -> None:
        self.taken = {"self", "AttributeError"}

    def both(self, written: str) -> tuple[str, str]:
        """Returns its name in the schema, and in the package's function."""
        name = ascii_name(written).lstrip("_")
        name = name if name[:1].isalpha() else f"x{name}"
        while keyword.iskeyword(name) or name in self.taken or (name in _TORCH_USES and f"{name}_" in self.taken):
            name += "_"
        names = name + "_" * (name in _TORCH_USES), name
        self.taken.update(names)
        return names


def _with_arguments(kernel: model.Kernel, family: Family, signature: Signature, given: list[int]) -> Operator:
    names, defaults = _Names(), defaults_of(signature)
    shown = set.intersection(*(shown_slots(form, given) for form in family.forms))
    of_function = list(kernel.function_parameters(kernel.variants[0]))
    positions = jit_order(signature, of_function)
    # A size that the tensors show is an argument only if the function has it as a parameter.
    slots = [at for at, each in enumerate(family.parameters) if each.kind not in ("stream", "tensor") or at in given]
    slots = [
        at
        for at in slots
        if at not in shown or any(each.slot == at for each in positions) or family.parameters[at].name in of_function
    ]
    run_time = {at: _run_time(family, at, at in shown, defaults, names) for at in slots}
    compiled_in = {key.name: _compiled_in(family, at, key, names) for at, key in enumerate(family.keys)}
    short = [each for at, each in run_time.items() if at not in shown]
    as_the_jit: list[Argument] = []
    for each in positions:
        if each.slot < 0 and each.name not in compiled_in:  # No call can pass this one, nor reach a place after it.
            break
        as_the_jit.append(run_time[each.slot] if each.slot >= 0 else compiled_in[each.name])
    as_the_jit += [each for each in short if each not in as_the_jit]
    # Two orders cannot be mistaken for each other while all that moves must be given.
    moved = [each for place, each in enumerate(short) if as_the_jit[place] != each]
    has_two = bool(moved) and not any(each.default for each in moved)
    positional = _without_gaps(short if has_two else as_the_jit)
    order = {name: place for place, name in enumerate(of_function)}
    others = [
        *run_time.values(),
        *(compiled_in[n] for n in sorted(compiled_in, key=lambda n: order.get(n, len(order)))),
    ]
    arguments = [*positional, *(each for each in others if each.name not in (other.name for other in positional))]
    places = {each.name: place for place, each in enumerate(arguments)}
    own_names = {name: each.name for name, each in kernel.function_parameters(kernel.variants[0]).items()}
    aliases = {own_names[name]: each.keyword for name, each in compiled_in.items() if own_names.get(name, name) != name}
    aliases = {own: name for own, name in aliases.items() if names.both(own) == (own, own)}
    second = tuple(places[each.name] for each in as_the_jit if has_two)
    return Operator(
        kernel.kernel_name, kernel.key, family, kernel.family, tuple(arguments), len(positional), second, aliases
    )


def _without_gaps(positional: list[Argument]) -> list[Argument]:
    """Neither Python nor a schema lets an argument without a default follow one with a default."""
    first = next((place for place, each in enumerate(positional) if each.default), len(positional))
    later = [
        each
        if each.default
        else each._replace(is_optional=True, none_is_left_out=each.kind != "tensor", default=(None,))
        for each in positional[first:]
    ]
    return [*positional[:first], *later]


def _run_time(family: Family, at: int, is_shown: bool, defaults: dict[int, Any], names: _Names) -> Argument:
    parameter, layouts = family.parameters[at], [form.layouts[at] for form in family.forms]
    argument = Argument(*names.both(parameter.name), parameter.kind, slot=at)
    if parameter.kind == "tensor":
        is_optional = at in defaults or any(each.is_optional for each in layouts)
        default = (None,) * (at in defaults)
        return argument._replace(
            is_written=any(e.is_written for e in layouts), is_optional=is_optional, default=default
        )
    if at not in defaults and not is_shown:
        return argument
    value = {"integer": int, "boolean": bool}.get(parameter.kind, float)(defaults.get(at, 0))
    if not is_shown and _can_be_spelt(value):
        return argument._replace(default=(value,))
    return argument._replace(
        is_optional=True, none_is_left_out=True, default=(None,), fallback=(value,) * (not is_shown)
    )


def _compiled_in(family: Family, at: int, key: Key, names: _Names) -> Argument:
    """The schema has the default itself wherever it can, so that a None which is passed stays a value."""
    argument = Argument(*names.both(key.name), key.kind, key=at, is_optional=True)
    if key.fallback and not key.readings and _can_be_spelt(key.fallback[0]):
        return argument._replace(default=key.fallback)
    if key.chooses and any(each.values[at] is None for each in family.variants):
        return argument
    return argument._replace(none_is_left_out=True, default=(None,))


def _can_be_spelt(value: Any) -> bool:
    """Whether a schema can have it as a default."""
    if isinstance(value, str):
        return bool(re.fullmatch(r"[ -~]*", value))
    return value is None or (math.isfinite(value) and (isinstance(value, float) or abs(value) < 2**63))
