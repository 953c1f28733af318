"""The one C prototype that all the variants of a kernel share."""

import os

from ...base.c_text import ascii_name
from ...base.errors import StepError
from ...base.typed_json import read_as
from ...model.kernel import Kernel, Variant
from ...model.signature import Built, Entries, Findings, Interface, Parameter, Signature
from .text import c_name, declare


def with_interfaces(kernel: Kernel, build: str) -> Kernel:
    """The calling step must have `interface_files(kernel)` as inputs. Until they are all there, it has no signature."""
    built = {key: each.interface for key, each in _built(kernel, build).items()}
    return _with(kernel, [built.get(v.key) if v.interface_file else _guess(v, build) for v in kernel.variants])


def interface_files(*kernels: Kernel) -> list[str]:
    """Returns what the compiler settled or, for a variant that has no such file, what was read from its source."""
    return list(dict.fromkeys(v.interface_file or v.findings_file for kernel in kernels for v in kernel.variants))


def with_latest_interfaces(kernel: Kernel, build: str) -> Kernel:
    """The build may have stopped after any step."""
    built = _built(kernel, build)

    def latest(variant: Variant) -> Interface | None:
        findings, settled = read_as(Findings, os.path.join(build, variant.findings_file)), built.get(variant.key)
        is_current = findings and settled and settled.guessed == findings.interface.signature
        return settled.interface if settled and is_current else _guess(variant, build)

    return _with(kernel, list(map(latest, kernel.variants)))


def _built(kernel: Kernel, build: str) -> dict[str, Built]:
    files = {variant.interface_file for variant in kernel.variants if variant.interface_file}
    groups = {file: read_as(Entries, os.path.join(build, file)) or Entries({}) for file in files}
    found = ((v.key, groups[v.interface_file].variants.get(v.key)) for v in kernel.variants if v.interface_file)
    return {key: built for key, built in found if built}


def _guess(variant: Variant, build: str) -> Interface | None:
    findings = read_as(Findings, os.path.join(build, variant.findings_file))
    return findings.interface if findings and all(findings.interface.signature.types) else None


def _with(kernel: Kernel, interfaces: list[Interface | None]) -> Kernel:
    variants = [variant._replace(interface=each) for variant, each in zip(kernel.variants, interfaces, strict=True)]
    signatures = {variant.key: variant.interface.signature for variant in variants if variant.interface}
    is_built = len(signatures) == len(variants) and kernel.has_lookup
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
    _check_order(kernel, signatures)
    typed = zip(first.parameters, types[1:], strict=True)
    return Signature(types[0], [Parameter(each.name, c_type, kind=each.kind) for each, c_type in typed])


def _check_order(kernel: str, signatures: dict[str, Signature]) -> None:
    """A caller passes its arguments by the one prototype, so a name must have one place in all variants."""
    places: dict[str, tuple[int, str]] = {}
    for key, signature in signatures.items():
        for place, each in enumerate(signature.parameters):
            first_place, first_key = places.setdefault(each.name, (place, key))
            if first_place != place:
                shown = (f"  {which}: {prototype(signatures[which], 'call')}" for which in (first_key, key))
                sizes = ", ".join(other.name for other in next(iter(signatures.values())).parameters if other.implicit)
                fix = f"give it `sizes: [{sizes}]`" if each.implicit else "declare them alike, or make two kernels"
                differ = f"two variants of {kernel} take their arguments in a different order; {fix}"
                raise StepError("\n".join([differ, *shown]))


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
