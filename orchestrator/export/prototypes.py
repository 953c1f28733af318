"""The one C prototype that all the variants of a kernel share."""

import os

from ..base.c_text import ascii_name
from ..base.errors import StepError
from ..base.typed_json import read_as
from ..model.kernel import Kernel
from ..model.signature import Interface, Parameter, Signature
from .c_text import c_name, declare


def with_interfaces(kernel: Kernel, build: str) -> Kernel:
    """With what the rename steps found. Until they have all run, it has no signature."""
    read = (read_as(Interface, os.path.join(build, variant.interface_file)) for variant in kernel.variants)
    variants = [variant._replace(interface=each) for variant, each in zip(kernel.variants, read, strict=True)]
    signatures = {variant.key: variant.interface.signature for variant in variants if variant.interface}
    is_built = len(signatures) == len(variants)
    return kernel._replace(variants=variants, signature=_common(kernel.key, signatures) if is_built else None)


def _common(kernel: str, signatures: dict[str, Signature]) -> Signature:
    first_key, first = next(iter(signatures.items()))
    types = first.types
    for key, signature in signatures.items():
        merged = list(filter(None, map(_common_type, types, signature.types)))
        if not len(merged) == len(types) == len(signature.types):
            shown = (f"  {each}: {prototype(signatures[each], 'call')}" for each in (first_key, key))
            raise StepError(
                "\n".join([f"two variants of {kernel} cannot share a prototype:", *shown])
                + "\nOnly pointer types may differ in a family. Give them the same scalars, or make two kernels"
            )
        types = merged
    typed = zip(first.parameters, types[1:], strict=True)
    return Signature(types[0], [Parameter(each.name, c_type, kind=each.kind) for each, c_type in typed])


def _common_type(ours: str, theirs: str) -> str | None:
    if ours == theirs:
        return ours
    if not (ours.endswith("*") and theirs.endswith("*")):
        return None
    if ours.removeprefix("const ") == theirs.removeprefix("const "):
        return ours.removeprefix("const ")
    return "const void *" if ours.startswith("const ") and theirs.startswith("const ") else "void *"


def prototype(signature: Signature, name: str) -> str:
    declared: dict[str, str] = {}
    for each in signature.parameters:
        in_c = c_name(ascii_name(each.name))
        while in_c in declared or in_c in signature.types or f"{in_c} *" in signature.types:
            in_c += "_"
        declared[in_c] = declare(each.type, in_c)
    return f"{declare(signature.returns, name)}({', '.join(declared.values()) or 'void'})"
