"""The join step: a group's objects for several architectures become one, behind a dispatcher that has its symbols."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...base.code import load
from ...base.errors import StepError
from ...base.files import read_bytes
from ...base.typed_json import dumps, loads
from ...export.c.prototypes import prototype
from ...model.signature import Built, Entries, Function, FunctionParameter, Interface, Parameter, Signature, Tensor
from ...model.steps import JoinArgs, JoinedVariant
from ..job import Job
from .objects import hide, merge


class Dispatched(NamedTuple):
    """What a back end writes a dispatcher for."""

    variant: JoinedVariant
    interface: Interface
    forms: dict[str, Interface]  # by architecture


def join(job: Job[JoinArgs]) -> None:
    args = job.args
    output, source, entries = job.step.outputs
    files = {path for variant in args.variants for path in variant.interface_files.values()}
    groups = {path: loads(Entries, read_bytes(job.path(path))).variants for path in files}
    dispatched, built = [], {}
    for variant in args.variants:
        compiled = {arch: groups[path][variant.key] for arch, path in variant.interface_files.items()}
        forms = {arch: each.interface for arch, each in compiled.items()}
        dispatched.append(Dispatched(variant, interface := common_interface(variant.label, forms), forms))
        built[variant.key] = Built(interface, next(iter(compiled.values())).guessed)
    job.write(source, load(args.dispatcher)(dispatched))
    dispatcher = os.path.join(job.scratch, "dispatcher.o")
    # By a relative path, which keeps the build folder's name out of the object.
    job.run_checked([*job.roots.expand_all(args.compiler), "-c", source, "-o", dispatcher], job.build)
    public = {symbol: symbol for each in dispatched for symbol in each.interface.symbols(each.variant.stem)}
    job.publish(output, hide(job, merge(job, [dispatcher, *map(job.path, args.objects)], "joined"), public))
    job.write(entries, dumps(Entries(built)))


def common_interface(label: str, forms: dict[str, Interface]) -> Interface:
    first = next(iter(forms.values()))
    signature = _common_signature(label, "call", {arch: form.signature for arch, form in forms.items()})
    exports = {
        name: _common_signature(label, name, {arch: form.exports[name] for arch, form in forms.items()})
        for name in first.exports
    }
    flags = list(dict.fromkeys(flag for form in forms.values() for flag in form.flags))
    libraries = list(dict.fromkeys(word for form in forms.values() for word in form.libraries))
    return Interface(signature, True, flags, exports, libraries)


def _common_signature(label: str, function: str, forms: dict[str, Signature]) -> Signature:
    (first_arch, first), *others = forms.items()
    for arch, other in others:
        if _shape_of(first) != _shape_of(other):
            shown = "".join(f"\n  {each}: {prototype(forms[each], function)}" for each in (first_arch, arch))
            raise StepError(
                f"{label} has one symbol for all architectures, but its prototypes differ:{shown}\n"
                "Give them the same types and names in the same order, or make two kernels"
            )
    # A hand-written source says nothing of its tensors, so what another says may not hold for it.
    is_described = all(any(each.tensor for each in form.parameters) for form in forms.values())
    columns = zip(*(form.parameters for form in forms.values()), strict=True)
    parameters = [_common_parameter(label, dict(zip(forms, each, strict=True)), is_described) for each in columns]
    return Signature(first.returns, parameters, _common_function([form.function for form in forms.values()]))


def _common_function(functions: list[Function | None]) -> Function | None:
    """Keeps what holds on every architecture. One that has a hand-written source has no say in it."""
    known = [each for each in functions if each and each.style != "none"] or list(filter(None, functions))
    if not known:
        return None
    parameters = []
    for each in known[0].parameters:
        forms = [next((p for p in other.parameters if p.name == each.name), FunctionParameter("")) for other in known]
        value = each.value if all(form.value == each.value for form in forms) else None
        shown = [place for place in each.shown if all(place in form.shown for form in forms)]
        parameters.append(each._replace(value=value, shown=shown))
    return known[0]._replace(parameters=parameters)


def _shape_of(signature: Signature) -> list[object]:
    return [signature.returns, *((each.name, each.type.removeprefix("const ")) for each in signature.parameters)]


def _common_parameter(label: str, forms: dict[str, Parameter], is_described: bool) -> Parameter:
    common = next((each for each in forms.values() if not each.type.startswith("const ")), next(iter(forms.values())))
    tensors = {arch: each.tensor for arch, each in forms.items()}
    # Where the IR does not show how a tensor is used, its role is inout, which allows for the others.
    if any(each and each.role == "inout" for each in tensors.values()):
        tensors = {arch: each and _as_inout(each) for arch, each in tensors.items()}
    # One call has to suit the code of each.
    described = [each for each in tensors.values() if each]
    needs: dict[str, Any] = {"alignment": max((each.alignment or 0 for each in described), default=0) or None}
    needs["optional"] = next((each.optional for each in described if not each.optional), True)
    tensors = {arch: each and each._replace(**needs) for arch, each in tensors.items()}
    (first_arch, first), *others = tensors.items()
    for arch, other in others if is_described else ():
        if other != first:
            shown = "".join(f"\n  {each}: {', '.join(_words_for(forms[each].tensor))}" for each in (first_arch, arch))
            raise StepError(
                f"{label} has one symbol for all architectures, but its tensor '{common.name}' differs:{shown}\n"
                "Declare it alike in each, or make two kernels"
            )
    return common._replace(tensor=first if is_described else None, unused=all(e.unused for e in forms.values()) or None)


def _as_inout(tensor: Tensor) -> Tensor:
    return tensor if tensor.allocated else tensor._replace(role="inout")


def _words_for(tensor: Tensor | None) -> Iterator[str]:
    if tensor is None:
        yield "no tensor"
        return
    yield f"{tensor.dtype}[{', '.join(map(str, tensor.shape))}]"
    if tensor.strides:
        yield f"strides ({', '.join(map(str, tensor.strides))})"
    yield tensor.role or "no role"
    if tensor.result is not None:
        yield f"result {tensor.result}"
