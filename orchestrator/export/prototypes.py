"""The one C prototype that all the variants of a kernel share."""

from __future__ import annotations

from ..errors import StepError
from ..steps.job import Job
from ..steps.schema import Json
from .c_text import c_name, declare


def with_interfaces(job: Job, kernel: Json) -> Json:
    """A planned kernel with what the rename steps found: each variant's signature, and their common one."""
    variants = [variant | job.read_json(variant["interface"]) for variant in kernel["variants"]]
    return kernel | {"variants": variants, "signature": common_signature(kernel["key"], variants)}


def common_signature(kernel: str, variants: list[Json]) -> Json:
    first = variants[0]
    returns = first["signature"]["returns"]
    parameters = [{key: p[key] for key in ("name", "type", "kind")} for p in first["signature"]["parameters"]]
    for variant in variants[1:]:
        signature = variant["signature"]
        theirs = [signature["returns"], *(parameter["type"] for parameter in signature["parameters"])]
        ours = [returns, *(parameter["type"] for parameter in parameters)]
        merged = [_common_type(*pair) for pair in zip(ours, theirs, strict=False)]
        if len(ours) != len(theirs) or None in merged:
            shown = (f"  {each['key']}: {prototype(each['signature'], 'call')}" for each in (first, variant))
            raise StepError(
                "\n".join([f"two variants of {kernel} cannot share a prototype:", *shown])
                + "\nOnly pointer types may differ in a family. Give them the same scalars, or make two kernels"
            )
        returns = merged[0]
        for parameter, c_type in zip(parameters, merged[1:], strict=True):
            parameter["type"] = c_type
    return {"returns": returns, "parameters": parameters}


def _common_type(ours: str, theirs: str) -> str | None:
    if ours == theirs:
        return ours
    if not (ours.endswith("*") and theirs.endswith("*")):
        return None
    if ours.removeprefix("const ") == theirs.removeprefix("const "):
        return ours.removeprefix("const ")
    return "const void *" if ours.startswith("const ") and theirs.startswith("const ") else "void *"


def prototype(signature: Json, name: str) -> str:
    parameters = ", ".join(declare(p["type"], c_name(p["name"])) for p in signature["parameters"])
    return f"{declare(signature['returns'], name)}({parameters or 'void'})"
