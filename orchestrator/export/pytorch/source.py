"""operators.cpp: the contract, the support code, the device's, and the tables. It needs no header of ours."""

from ...base.c_text import c_string
from ...contract.request import Family, Key
from ...contract.values import TORCH_DTYPES
from ...model.kernel import Kernel
from ...model.signature import Signature
from ...model.steps import OperatorArgs
from ..c.header import INCLUDES, declarations
from ..c.tables import Tables, limits_of, literal, passed_slot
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


class _Tables(Tables):
    """Adds the tables that only operators have."""

    def key(self, key: Key) -> tuple[object, ...]:
        readings = self.span("Reading", ((self.size(size), self.span("Axis", axes)) for size, axes in key.readings))
        described = c_string(key.name), f"Kind::{key.kind}", f"Mode::{key.mode}", key.chooses
        return *described, readings, key.is_declared, self.values(key.fallback)

    def family(self, family: Family) -> tuple[object, ...]:
        tree = family.tree
        levels = (
            (key, f"Mode::{mode}", self.values(values), self.span("int32_t", children))
            for key, mode, values, children in tree.levels
        )
        variants = (
            (c_string(description), form, self.values(values), c_string(arch) if arch else "nullptr")
            for description, form, values, arch in family.variants
        )
        return (
            self.parameters(family.parameters),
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


def _launcher(operator: Operator, kernel: Kernel, signature: Signature) -> str:
    halves = {"float16": "c10::Half(float({})).x", "bfloat16": "c10::BFloat16(float({})).x"}
    pairs = enumerate(zip(operator.family.parameters, signature.parameters, strict=True))
    arguments = ", ".join(f"({declared.type}){passed_slot(at, each, halves)}" for at, (each, declared) in pairs)
    call = f"((decltype(&::{kernel.variants[0].symbol}))entry)({arguments})"
    body = f"return {call}, 0;" if signature.returns == "void" else f"return {call};"
    return f"int32_t launch_{operator.name}(void (*entry)(), [[maybe_unused]] const Slot *slots) {{\n  {body}\n}}"


def _limits(namespace: str, arch: str, families: list[Family]) -> str:
    read = (reading.size for each in families for key in each.keys for reading in key.readings)
    numbers = limits_of([form for each in families for form in each.forms], max(len(e.keys) for e in families), read)
    texts = f"*space = {c_string(namespace)}, *arch = {c_string(arch)}"
    return f"struct Limits {{\n  {numbers}\n  static constexpr const char {texts};\n}};"


def operators_source(
    args: OperatorArgs, kernels: list[Kernel], operators: list[Operator], support: list[str], device: str
) -> str:
    """`support` has the texts of SUPPORT. `device` is the back end's C++, of which the CPU has none."""
    tables, pairs = _Tables(), list(zip(operators, kernels, strict=True))
    getters = (f"[] {{ return SHIM({'aoti_' * (n not in _SINCE_2_11)}torch_dtype_{n})(); }}" for n in TORCH_DTYPES)
    dtypes = tables.span("Dtype", zip(map(c_string, TORCH_DTYPES), getters, strict=True))
    described = [f"const Operator of_{each.name} = {literal(tables.operator(each, k))};" for each, k in pairs]
    boxed = "[](StableIValue *stack, uint64_t count, uint64_t) {{ {}<Device, Limits>(of_{}, stack, {}); }}"
    # The twin's last argument is for Python alone.
    actions = [("run", "count"), ("run", "count - 1"), ("supports", "count")]
    rows = [
        literal((c_string(name), c_string(schema), boxed.format(action, each.name, count)))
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
            f"const char *define_all() {{ return define(space_or(Limits::space), {{definitions, {len(rows)}}}); }}",
            "}  // namespace operators\n}  // namespace\n",
            _LOADING,
        ]
    )
