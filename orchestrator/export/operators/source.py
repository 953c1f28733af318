"""operators.cpp: the support code, the device's, and a table for each operator. It needs no header of ours."""

from collections.abc import Iterable

from ...base.c_text import c_string
from ...base.typed_json import dumps
from ...model.kernel import Kernel
from ...model.signature import Signature
from ...model.steps import OperatorArgs
from ..c_text import c_value
from ..header import INCLUDES, declarations
from .description import DTYPES, Key, Layout, Operator, Parameter, Variant
from .extents import Extent
from .schema import schemas

OLDEST_TORCH = (2, 11)
_SINCE_2_11 = ("float8_e8m0fnu", "float4_e2m1fn_x2")
_CPU = "namespace {\nusing Device = operators::Cpu;\n}\n"
_STABLE = """\
#ifdef ORCHESTRATOR_PACKAGE  // else it is part of an engine, which links its own libtorch
#define TORCH_TARGET_VERSION 0x{:02x}{:02x}000000000000
#endif
"""
# For the Python package. An engine that links two libraries' operators must not get them twice.
_EXPORTS = """\
#ifndef ORCHESTRATOR_PACKAGE
[[maybe_unused]] static const bool is_defined = [] {{
  const char *failed = operators::define_all();
  return failed ? throw std::runtime_error(std::string("cannot define ") + failed + "; is it linked twice?") : true;
}}();
#else
#pragma GCC visibility push(default)
extern "C" {{
const char *orchestrator_define() {{ return operators::define_all(); }}
const char *orchestrator_operators() {{ return {description}; }}
bool orchestrator_runs_on(int32_t index, const char *arch) {{
  return Device::absence(index, *arch ? arch : operators::Limits::arch).empty();
}}
void orchestrator_record(const char *text) {{ if (recording::folder()) recording::count(text, strlen(text)); }}
}}
#pragma GCC visibility pop
#endif
"""


class _Tables:
    """Constant arrays, each written once however many variants share it."""

    def __init__(self) -> None:
        self.names: dict[tuple[str, str], str] = {}

    def span(self, c_type: str, items: Iterable[object]) -> str:
        if not (texts := list(map(_literal, items))):
            return "{nullptr, 0}"
        name = self.names.setdefault((c_type, ",\n  ".join(texts)), f"table{len(self.names)}")
        return f"{{{name}, {len(texts)}}}"

    def lines(self) -> list[str]:
        return [f"{c_type} const {name}[] = {{\n  {items}}};" for (c_type, items), name in self.names.items()]

    def extents(self, extents: Iterable[Extent]) -> str:
        def item(extent: Extent) -> tuple[str, str]:
            return self.span("Token", ((f"Op::{op}", value) for op, value in extent.tokens)), c_string(extent.text)

        return self.span("Extent", map(item, extents))

    def layout(self, layout: Layout) -> tuple[object, ...]:
        dtypes = self.span("int", map(DTYPES.index, layout.dtypes))
        return dtypes, layout.packed, layout.has_shape, self.extents(layout.shape), self.extents(layout.strides)

    def variant(self, variant: Variant) -> tuple[object, ...]:
        return (
            c_string(variant.description),
            self.span("int", variant.ranks),
            self.span("Layout", map(self.layout, variant.layouts)),
            self.span("Lesson", variant.lessons),
            f"(void (*)())::{variant.symbol}",
            f"::{variant.last_error_symbol}" if variant.last_error_symbol else "nullptr",
            c_string(variant.arch) if variant.arch else "nullptr",
        )

    def key(self, key: Key) -> tuple[object, ...]:
        own = {"real": "double", "text": "const char *", "dtype": "const char *"}.get(key.kind, "int64_t")
        values = [
            self.span(c_type, (c_value(value, own) for value in key.values if c_type == own))
            for c_type in ("int64_t", "double", "const char *")
        ]
        axes = self.span("Axis", map(tuple, key.axes))
        return c_string(key.name), f"Kind::{key.kind}", f"Mode::{key.mode}", key.argument, axes, *values

    def operator(self, operator: Operator) -> tuple[object, ...]:
        parameters = ((c_string(name), f"Kind::{kind}", *rest) for name, kind, *rest in operator.parameters)
        return (
            *map(c_string, (operator.name, operator.kernel, operator.origin)),
            self.span("Parameter", parameters),
            self.span("Key", map(self.key, operator.keys)),
            sum(key.mode == "exact" for key in operator.keys),
            self.span("Variant", map(self.variant, operator.variants)),
            f"launch_{operator.name}",
        )


def _literal(item: object) -> str:
    if isinstance(item, tuple):
        return f"{{{', '.join(map(_literal, item))}}}"
    return "INT64_MIN" if item == -(2**63) else str(item).lower() if isinstance(item, bool) else str(item)


def _launcher(operator: Operator, signature: Signature) -> str:
    def field(parameter: Parameter) -> str:
        return {"tensor": "pointer", "stream": "pointer", "real": "real"}.get(parameter.kind, "integer")

    pairs = enumerate(zip(operator.parameters, signature.parameters, strict=True))
    arguments = ", ".join(f"({declared.type})values[{at}].{field(each)}" for at, (each, declared) in pairs)
    call = f"((decltype(&::{operator.variants[0].symbol}))entry)({arguments})"
    body = f"return {call}, 0;" if signature.returns == "void" else f"return {call};"
    return f"int32_t launch_{operator.name}(void (*entry)(), [[maybe_unused]] const Value *values) {{\n  {body}\n}}"


def _limits(namespace: str, arch: str, operators: list[Operator]) -> str:
    layouts = {layout for each in operators for variant in each.variants for layout in variant.layouts}
    extents = {extent for layout in layouts for extent in (*layout.shape, *layout.strides)}
    sizes = {
        "slots": [*(len(each.parameters) for each in operators), *(s + 1 for each in extents for s in each.slots)],
        "keys": [len(each.keys) for each in operators],
        "axes": [len(layout.shape) for layout in layouts],
        "depth": [len(extent.tokens) for extent in extents],
    }
    numbers = ", ".join(f"{name} = {max([2, *found])}" for name, found in sizes.items())
    texts = f"*space = {c_string(namespace)}, *arch = {c_string(arch)}"
    return f"struct Limits {{\n  static constexpr int {numbers};\n  static constexpr const char {texts};\n}};"


def operators_source(
    args: OperatorArgs, kernels: list[Kernel], operators: list[Operator], support: list[str], device: str
) -> str:
    """`support` and `device` are C++ texts; the CPU has none of the latter."""
    tables = _Tables()
    getters = (f"[] {{ return SHIM({'aoti_' * (name not in _SINCE_2_11)}torch_dtype_{name})(); }}" for name in DTYPES)
    dtypes = tables.span("Dtype", zip(map(c_string, DTYPES), getters, strict=True))
    described = [f"const Operator of_{each.name} = {_literal(tables.operator(each))};" for each in operators]
    boxed = "[](StableIValue *stack, uint64_t, uint64_t) {{ {}<Device, Limits>(of_{}, stack); }}"
    rows = [
        _literal((c_string(name), c_string(schema), boxed.format(action, each.name)))
        for each in operators
        for action, (name, schema) in zip(("run", "run", "supports"), schemas(each).items(), strict=True)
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
            _limits(args.namespace, args.arch, operators),
            *(_launcher(each, k.signature) for each, k in zip(operators, kernels, strict=True) if k.signature),
            *tables.lines(),
            f"const Span<Dtype> dtypes = {dtypes};",
            *described,
            "const Definition definitions[] = {\n  " + ",\n  ".join(rows) + "};",
            f"const char *define_all() {{ return define(Limits::space, {{definitions, {len(rows)}}}); }}",
            "}  // namespace operators\n}  // namespace\n",
            _EXPORTS.format(description=c_string(dumps({each.name: each for each in operators}))),
        ]
    )
