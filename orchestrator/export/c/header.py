"""The library's C header."""

from ...base.c_text import c_string
from ...model.kernel import Kernel, Target
from ...model.signature import Signature
from .device_table import table_declarations, table_stem
from .prototypes import prototype
from .text import c_name, declare

INCLUDES = "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n"


def header_text(target: Target, kernels: list[Kernel]) -> str:
    # Two targets of one library fit in one program, each with its `symbol_prefix`.
    guard = f"ORCHESTRATOR_{target.library}_{target.symbol_prefix}H".replace("-", "_").replace(".", "_")
    return "\n".join(
        [
            "/* Made by `orchestrate build`; do not edit. */",
            f"#ifndef {guard}\n#define {guard}\n",
            INCLUDES,
            '#ifdef __cplusplus\nextern "C" {\n#endif\n',
            *(declarations(kernel) for kernel in kernels if not kernel.device_only),
            *([table_declarations(table_stem(target))] if any(kernel.device_only for kernel in kernels) else []),
            "#ifdef __cplusplus\n}\n#endif\n\n#endif\n",
        ]
    )


def declarations(kernel: Kernel) -> str:
    lines = [f"/* {kernel.key} */"]
    for variant in kernel.variants:
        lines.append(prototype(kernel.signature or variant.entry.signature, variant.symbol) + ";")
        if variant.last_error_symbol:
            lines.append(f"const char *{variant.last_error_symbol}(void);")
        lines += [prototype(export.signature, export.symbol) + ";" for export in variant.exports.values()]
    return "\n".join([*lines, *(_family(kernel, kernel.signature) if kernel.family and kernel.signature else []), ""])


def find_prototype(kernel: Kernel) -> str:
    arguments = ", ".join(declare(key.type, c_name(key.name)) for key in kernel.dispatch)
    return f"{kernel.stem}_fn {kernel.stem}_find({arguments or 'void'})"


def _family(kernel: Kernel, signature: Signature) -> list[str]:
    stem = kernel.stem
    fields = " ".join(f"{declare(key.type, c_name(key.name))};" for key in kernel.dispatch)
    modes = ", ".join(f"{key.name} {key.mode}" for key in kernel.dispatch)
    return [
        f"typedef {prototype(signature, f'(*{stem}_fn)')};",
        f"typedef struct {stem}_variant {{",
        "  const char *key;                  /* NULL after the last variant */",
        "  const char *description;          /* every parameter, as `name=value` */",
        f"  {stem}_fn call;",
        "  const char *(*last_error)(void);  /* NULL if the source has none */",
        f"  struct {{ {fields or 'char none;'} }} params;",
        f"}} {stem}_variant;",
        f"/* NULL if no variant fits ({modes}). */",
        find_prototype(kernel) + ";",
        f"const {stem}_variant *{stem}_variants(void);",
        "/* Where in the manifest to add a variant. */",
        f"#define {stem}_origin {c_string(kernel.origin)}",
    ]
