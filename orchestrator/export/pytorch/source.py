"""operators.cpp: the contract, the support code, the device's, and the tables. It needs no header of ours."""

import math
from collections.abc import Iterable
from typing import Any

from ...base.c_text import c_string
from ...contract.checks import Form, Layout, Parameter
from ...contract.request import Family, Key
from ...contract.sizes import Size
from ...contract.values import TORCH_DTYPES
from ...model.kernel import Kernel
from ...model.signature import Signature
from ...model.steps import OperatorArgs
from ..c.header import INCLUDES, declarations
from .package.table import Operator
from .schema import schemas

OLDEST_TORCH = (2, 11)
SUPPORT = [f"contract/{name}.hpp" for name in ("sizes", "choice", "checks", "request")]
SUPPORT += ["export/c/recording.hpp", "export/pytorch/support.hpp"]
_SINCE_2_11 = ("float8_e8m0fnu", "float4_e2m1fn_x2")
_CPU = "namespace {\nusing Device = operators::Cpu;\n}\n"
_STABLE = """\
#ifdef ORCHESTRATOR_PACKAGE  // else it is part of an engine, which links its own libtorch
#define TORCH_TARGET_VERSION 0x{:02x}{:02x}000000000000
#endif
"""
# Loading the library defines its operators, whoever loads it. Only the Python package uses the functions.
_LOADING = """\
#ifndef ORCHESTRATOR_PACKAGE
[[maybe_unused]] static const bool is_defined = [] {
  const char *failed = operators::define_all();
  return failed ? throw std::runtime_error(std::string("cannot define ") + failed + "; is it linked twice?") : true;
}();
#else
static const char *const failure = operators::try_to(operators::define_all);
#pragma GCC visibility push(default)
extern "C" {
const char *orchestrator_attach() { return operators::has_package = true, failure; }
bool orchestrator_runs_on(int32_t index, const char *arch) {
  return Device::absence(index, *arch ? arch : operators::Limits::arch).empty();
}
void orchestrator_record(const char *text) { if (recording::folder()) recording::count(text, strlen(text)); }
}
#pragma GCC visibility pop
#endif
"""


class _Tables:
    """Constant arrays, each written once however many variants share it. The C++ types have the tables' fields."""

    def __init__(self) -> None:
        self.names: dict[tuple[str, str], str] = {}

    def span(self, c_type: str, items: Iterable[object]) -> str:
        if not (texts := list(map(_literal, items))):
            return "{nullptr, 0}"
        name = self.names.setdefault((c_type, ",\n  ".join(texts)), f"table{len(self.names)}")
        return f"{{{name}, {len(texts)}}}"

    def lines(self) -> list[str]:
        return [f"{c_type} const {name}[] = {{\n  {items}}};" for (c_type, items), name in self.names.items()]

    def texts(self, texts: Iterable[str]) -> str:
        return self.span("char const *", map(c_string, texts))

    def values(self, values: Iterable[Any]) -> str:
        return self.span("Value", map(_value, values))

    def size(self, size: Size) -> tuple[object, ...]:
        return self.span("Token", ((f"Op::{op}", value) for op, value in size.tokens)), c_string(size.text)

    def layout(self, layout: Layout) -> tuple[object, ...]:
        dtypes, packed, has_shape, shape, strides, *needs = layout
        sizes = (self.span("Size", map(self.size, each)) for each in (shape, strides))
        return self.texts(dtypes), packed, has_shape, *sizes, *needs

    def form(self, form: Form) -> tuple[object, ...]:
        layouts = self.span("Layout", map(self.layout, form.layouts))
        return layouts, self.span("SizeBinding", form.bindings), self.texts(form.names)

    def key(self, key: Key) -> tuple[object, ...]:
        readings = self.span("Reading", ((self.size(size), self.span("Axis", axes)) for size, axes in key.readings))
        described = c_string(key.name), f"Kind::{key.kind}", f"Mode::{key.mode}", key.chooses
        return *described, readings, key.is_declared, self.values(key.fallback)

    def family(self, family: Family) -> tuple[object, ...]:
        tree = family.tree
        parameters = (
            (c_string(name), f"Kind::{kind}", c_string(c_type), lowest, min(highest, 2**63 - 1), result)
            for name, kind, c_type, lowest, highest, result in family.parameters
        )
        levels = (
            (key, f"Mode::{mode}", self.values(values), self.span("int32_t", children))
            for key, mode, values, children in tree.levels
        )
        variants = (
            (c_string(description), form, self.values(values), c_string(arch) if arch else "nullptr")
            for description, form, values, arch in family.variants
        )
        return (
            self.span("Parameter", parameters),
            self.span("Form", map(self.form, family.forms)),
            self.span("Key", map(self.key, family.keys)),
            (self.span("Level", levels), tree.roots, self.span("int32_t", tree.leaves)),
            self.span("Variant", variants),
            c_string(family.origin),
        )

    def operator(self, operator: Operator, kernel: Kernel) -> tuple[object, ...]:
        arguments = (
            (
                f"Kind::{each.kind}",
                each.slot,
                each.key,
                each.is_optional,
                each.none_is_left_out,
                self.values(each.fallback),
            )
            for each in operator.arguments
        )
        entries = (
            (
                f"(void (*)())::{each.symbol}",
                f"::{each.last_error_symbol}" if each.last_error_symbol else "nullptr",
                each.entry.is_lowered,
            )
            for each in kernel.variants
        )
        return (
            *map(c_string, (operator.name, operator.kernel)),
            self.family(operator.family),
            operator.is_recorded,
            self.span("Argument", arguments),
            self.span("Entry", entries),
            f"launch_{operator.name}",
        )


def _value(value: Any) -> tuple[object, ...]:
    if isinstance(value, float):
        special = "NAN" if math.isnan(value) else f"{'-' * (value < 0)}INFINITY"
        return "Value::real", 0, repr(value) if math.isfinite(value) else special, "nullptr"
    if isinstance(value, int):
        return f"Value::{'boolean' if isinstance(value, bool) else 'integer'}", int(value), 0, "nullptr"
    return ("Value::none", 0, 0, "nullptr") if value is None else ("Value::text", 0, 0, c_string(value))


def _literal(item: object) -> str:
    if isinstance(item, tuple):
        return f"{{{', '.join(map(_literal, item))}}}"
    return "INT64_MIN" if item == -(2**63) else str(item).lower() if isinstance(item, bool) else str(item)


def _launcher(operator: Operator, kernel: Kernel, signature: Signature) -> str:
    def passed(at: int, parameter: Parameter) -> str:
        if parameter.kind in ("float16", "bfloat16"):
            return f"c10::{'Half' if parameter.kind == 'float16' else 'BFloat16'}(float(slots[{at}].real)).x"
        return f"slots[{at}]." + {"tensor": "pointer", "stream": "pointer", "real": "real"}.get(
            parameter.kind, "integer"
        )

    pairs = enumerate(zip(operator.family.parameters, signature.parameters, strict=True))
    arguments = ", ".join(f"({declared.type}){passed(at, each)}" for at, (each, declared) in pairs)
    call = f"((decltype(&::{kernel.variants[0].symbol}))entry)({arguments})"
    body = f"return {call}, 0;" if signature.returns == "void" else f"return {call};"
    return f"int32_t launch_{operator.name}(void (*entry)(), [[maybe_unused]] const Slot *slots) {{\n  {body}\n}}"


def _limits(namespace: str, arch: str, families: list[Family]) -> str:
    layouts = {layout for each in families for form in each.forms for layout in form.layouts}
    sizes = {size for layout in layouts for size in (*layout.shape, *layout.strides)}
    sizes |= {reading.size for each in families for key in each.keys for reading in key.readings}
    counts = {
        "slots": [len(form.names) for each in families for form in each.forms],
        "keys": [len(each.keys) for each in families],
        "axes": [len(layout.shape) for layout in layouts],
        "depth": [len(size.tokens) for size in sizes],
    }
    numbers = ", ".join(f"{name} = {max([3, *found])}" for name, found in counts.items())
    texts = f"*space = {c_string(namespace)}, *arch = {c_string(arch)}"
    return f"struct Limits {{\n  static constexpr int {numbers};\n  static constexpr const char {texts};\n}};"


def operators_source(
    args: OperatorArgs, kernels: list[Kernel], operators: list[Operator], support: list[str], device: str
) -> str:
    """`support` has the texts of SUPPORT. `device` is the back end's C++, of which the CPU has none."""
    tables, pairs = _Tables(), list(zip(operators, kernels, strict=True))
    getters = (f"[] {{ return SHIM({'aoti_' * (n not in _SINCE_2_11)}torch_dtype_{n})(); }}" for n in TORCH_DTYPES)
    dtypes = tables.span("Dtype", zip(map(c_string, TORCH_DTYPES), getters, strict=True))
    described = [f"const Operator of_{each.name} = {_literal(tables.operator(each, k))};" for each, k in pairs]
    boxed = "[](StableIValue *stack, uint64_t count, uint64_t) {{ {}<Device, Limits>(of_{}, stack, {}); }}"
    # The twin's last argument is for Python alone.
    actions = [("run", "count"), ("run", "count - 1"), ("supports", "count")]
    rows = [
        _literal((c_string(name), c_string(schema), boxed.format(action, each.name, count)))
        for each in operators
        for (action, count), (name, schema) in zip(actions, schemas(each).items(), strict=True)
    ]
    return "\n".join(
        [
            "// Made by `orchestrate build`; do not edit.",
            "" if args.torch.packages else _STABLE.format(*OLDEST_TORCH),
            INCLUDES,
            *support,
            device or _CPU,
            'extern "C" {',
            *map(declarations, kernels),
            "}\n\nnamespace {\nnamespace operators {",
            _limits(args.namespace, args.arch, [each.family for each in operators]),
            *(_launcher(each, kernel, kernel.signature) for each, kernel in pairs if kernel.signature),
            *tables.lines(),
            f"const Span<Dtype> dtypes = {dtypes};",
            *described,
            "const Definition definitions[] = {\n  " + ",\n  ".join(rows) + "};",
            f"const char *define_all() {{ return define(Limits::space, {{definitions, {len(rows)}}}); }}",
            "}  // namespace operators\n}  // namespace\n",
            _LOADING,
        ]
    )
