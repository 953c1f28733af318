"""jit.cpp, which has a function for each variant that answers the JIT, and the table by which Python finds those."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...base.c_text import c_string
from ...contract.checks import Form, Parameter
from ...contract.description import form_of, parameters_of
from ...contract.values import TORCH_DTYPES
from ...generator.tilelang.jit.identity import Identity
from ...model.kernel import Variant
from ...model.signature import Signature, VendorNames
from ..c.header import INCLUDES
from ..c.prototypes import prototype
from ..c.tables import Tables, limits_of, literal, passed_slot

SUPPORT = [*(f"contract/{name}.hpp" for name in ("sizes", "choice", "checks")), "export/jit/support.hpp"]
_CPU = "namespace {\nusing Device = served::Cpu;\n}\n"
_EXPORT = """\
extern "C" __attribute__((visibility("default")))
int __tvm_ffi_kernel(void *, const TVMFFIAny *arguments, int32_t, TVMFFIAny *result) {
  return served::function_for<Device, served::Limits>(served::kernels, arguments, result);
}
"""


class Served(NamedTuple):
    label: str
    variant: Variant  # It has its interface.
    sources: Mapping[Identity, str]  # It has TileLang's device code, for each architecture.


def jit_files(served: list[Served], vendor: VendorNames, support: list[str], device: str) -> tuple[str, str, str]:
    """Returns the C++, the table and the sources. `device` is the back end's C++, of which the CPU has none."""
    tables, launchers, forms = Tables(), dict[str, str](), list[Form]()
    kernels, rows = [], list[dict[str, Any]]()
    for number, (label, variant, sources) in enumerate(served):
        signature = variant.entry.signature
        parameters, form = parameters_of(signature, vendor), _with_torchs_dtypes(form_of(signature, vendor, 1))
        given = [at for at, each in enumerate(signature.parameters) if _is_given(each)]
        layouts = (form.layouts[at] for at in given)
        needs_a_tensor = not any(each.has_shape and not (each.is_optional or each.is_host_mapped) for each in layouts)
        launcher = launchers.setdefault(_launch(signature, parameters), f"launch{len(launchers)}")
        results, entry = sum(each.result >= 0 for each in parameters), f"(void (*)())::{variant.symbol}"
        described = (c_string(label), tables.parameters(parameters), tables.form(form), tables.span("int", given))
        kernels.append(literal((*described, results, needs_a_tensor, entry, variant.last_error_symbol, launcher)))
        forms.append(form)
        row = {"label": label, "params": variant.values, "number": number, "needs_a_tensor": needs_a_tensor}
        rows += [row | {"identity": each._asdict(), "has_several_archs": len(variant.archs) > 1} for each in sources]
    lines = [
        *("// Made by `orchestrate build`; do not edit.", INCLUDES, *support, device or _CPU, 'extern "C" {'),
        *(f"{prototype(each.variant.entry.signature, each.variant.symbol)};" for each in served),
        *(f"const char *{each.variant.last_error_symbol}();" for each in served),
        "}\n\nnamespace {\nnamespace served {",
        f"struct Limits {{\n  {limits_of(forms)}\n}};",
        *(f"int32_t {name}(void (*entry)(), const Slot *slots) {{\n  {body}\n}}" for body, name in launchers.items()),
        *tables.lines(),
        "const Kernel kernels[] = {\n  " + ",\n  ".join(kernels or ["{}"]) + "};",
        "}  // namespace served\n}  // namespace\n",
        _EXPORT,
    ]
    by_key = {identity.key: text for each in served for identity, text in each.sources.items()}
    return "\n".join(lines), json.dumps(rows), json.dumps(by_key)


def _is_given(parameter: Any) -> bool:
    return (
        parameter.kind != "stream" and not parameter.implicit and not (parameter.tensor and parameter.tensor.allocated)
    )


def _with_torchs_dtypes(form: Form) -> Form:
    """An output is allocated with the first of its dtypes, which must then be one that torch has."""
    layouts = (
        e._replace(dtypes=tuple(sorted(e.dtypes, key=lambda name: name not in TORCH_DTYPES))) for e in form.layouts
    )
    return form._replace(layouts=tuple(layouts))


def _launch(signature: Signature, parameters: tuple[Parameter, ...]) -> str:
    halves = {"float16": "__builtin_bit_cast(uint16_t, _Float16(float({})))", "bfloat16": "bfloat16_bits(float({}))"}
    types = [each.type for each in signature.parameters]
    arguments = (f"({types[at]}){passed_slot(at, each, halves)}" for at, each in enumerate(parameters))
    return f"return (({signature.returns} (*)({', '.join(types)}))entry)({', '.join(arguments)});"
