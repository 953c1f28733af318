"""The table from which a runtime loads device-only kernels by `func_id`."""

from ...base.c_text import c_string
from ...model.kernel import Kernel, Target


def table_stem(target: Target) -> str:
    return f"{target.symbol_prefix}{target.library.replace('-', '_')}_device_kernel"


def table_declarations(stem: str) -> str:
    return f"""\
/* Device-only kernels */
typedef struct {stem} {{
  int32_t func_id;
  const char *name;    /* NULL after the last kernel */
  const char *core;    /* "aic" or "aiv" */
  const uint8_t *text; /* linked machine code; the entry is its first byte */
  size_t size;
}} {stem};
/* NULL if no kernel has this id. */
const {stem} *{stem}_find(int32_t func_id);
/* In the order of their ids. */
const {stem} *{stem}s(void);
"""


def table_source(stem: str, kernels: list[tuple[Kernel, bytes]]) -> str:
    ordered = sorted(kernels, key=lambda pair: pair[0].func_id or 0)
    codes = "".join(
        f"alignas(64) static const uint8_t code{kernel.func_id}[] = {{{','.join(map(str, code))}}};\n"
        for kernel, code in ordered
    )
    rows = "".join(
        f"  {{{k.func_id}, {c_string(k.key)}, {c_string(k.core or '')}, code{k.func_id}, {len(code)}}},\n"
        for k, code in ordered
    )
    cases = "".join(f"    case {k.func_id}: return &table[{row}];\n" for row, (k, _) in enumerate(ordered))
    return f"""\
// Made by `orchestrate build`; do not edit.
#include <stddef.h>
#include <stdint.h>

extern "C" {{
{table_declarations(stem)}}}

{codes}
static const {stem} table[] = {{
{rows}  {{}},
}};

const {stem} *{stem}_find(int32_t func_id) {{
  switch (func_id) {{
{cases}    default: return nullptr;
  }}
}}

const {stem} *{stem}s(void) {{ return table; }}
"""
