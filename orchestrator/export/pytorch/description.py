"""Makes the table of a kernel's operator from its variants' signatures."""

import keyword
from collections.abc import Sequence

from ...base.errors import StepError
from ...contract.checks import Form, Parameter
from ...contract.choice import tree_of
from ...contract.description import form_of, parameters_of, shown_slots
from ...contract.request import Family, Variant
from ...contract.values import TORCH_DTYPES
from ...model import kernel as model
from ...model.signature import Signature, VendorNames
from .arguments import operator_of
from .keys import Unfit, keys_of
from .package.table import Operator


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
    return operator_of(kernel, family, signatures[0], given)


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
