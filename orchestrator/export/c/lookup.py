"""A family's `_find`: binary searches in constant tables, so no allocation, start-up work or lock."""

from collections.abc import Sequence

from ...base.c_text import c_string
from ...base.errors import StepError
from ...contract.choice import Level, tree_of
from ...model.kernel import DispatchKey, Kernel, Variant, ask_for_dispatch, swappable
from .header import INCLUDES, declarations, find_prototype
from .text import c_name, c_value, declare

_LEVEL = """\
{values}[] = {{{items}}};
const int32_t children{depth}[] = {{{children}}};

inline int32_t level{depth}(int32_t first, int32_t last, const Query &query) {{
  const auto below = [&](int32_t from, int32_t to) {{ return level{next}(from, to, query); }};
  return contract::search(contract::Mode::{mode}, values{depth}, children{depth}, first, last, query.{name}, below);
}}
"""


def lookup_source(kernel: Kernel, choice: str, recording: str = "") -> str:
    """`choice` is the text of choice.hpp. With that of recording.hpp, it counts requests under `orchestrate record`."""
    _check_order(kernel)
    stem, dispatch = kernel.stem, kernel.dispatch
    rows = [[key.value_in(variant) for key in dispatch] for variant in kernel.variants]
    tree = tree_of(rows, [key.mode for key in dispatch])
    # The arguments are renamed, so that a parameter called `table` or `found` is no trouble.
    numbered = [key._replace(name=f"argument{number}") for number, key in enumerate(dispatch)]
    refusals = {"double": "__builtin_isnan({name})", "const char *": "!{name}"}
    parts = [
        "// Made by `orchestrate build`; do not edit.",
        INCLUDES + choice + recording,
        f'extern "C" {{\n{declarations(kernel)}}}\n',
        f"namespace {{\nconst {stem}_variant table[] = {{",
        *(_row(kernel.variants[row], dispatch) for row in tree.leaves),
        "  {},\n};\n",
        f"struct Query {{ {' '.join(declare(key.type, c_name(key.name)) + ';' for key in dispatch)} }};\n",
        f"inline int32_t level{len(dispatch)}(int32_t first, int32_t, const Query &) {{ return first; }}\n",
        *reversed([_level(depth, level, dispatch[level.key]) for depth, level in enumerate(tree.levels)]),
        "}  // namespace\n",
        find_prototype(kernel._replace(dispatch=numbered)) + " {",
        *(
            f"  if ({refusals[key.type].format(name=key.name)}) return nullptr;"
            for key in numbered
            if key.type in refusals
        ),
        *(_counting(kernel, numbered) if recording and dispatch else ()),
        f"  const int32_t found = level0(0, {tree.roots}, Query{{{', '.join(key.name for key in numbered)}}});",
        "  return found < 0 ? nullptr : table[found].call;\n}\n",
        f"const {stem}_variant *{stem}_variants(void) {{ return table; }}\n",
    ]
    return "\n".join(parts)


def _check_order(kernel: Kernel) -> None:
    """Arguments that only a file's keys have put in order must stand as they do in the kernel's function."""
    of_function = list(kernel.function_parameters(kernel.variants[0]))
    for is_text in (False, True):
        alike = [key for key in kernel.dispatch if (key.type == "const char *") == is_text]
        unsure = swappable([key for key in alike if key.name in kernel.unsure_order])
        if unsure != [name for name in of_function if name in unsure]:
            raise StepError(ask_for_dispatch(kernel.key, kernel.dispatch, unsure))


def _counting(kernel: Kernel, numbered: list[DispatchKey]) -> list[str]:
    added = (f"row.add({c_string(a.name)}, {b.name});" for a, b in zip(kernel.dispatch, numbered, strict=True))
    statements = [f"recording::Row row({c_string(kernel.key)});", *added, "row.count();"]
    return ["  if (recording::folder()) {", *(f"    {each}" for each in statements), "  }"]


def _level(depth: int, level: Level, key: DispatchKey) -> str:
    return _LEVEL.format(
        depth=depth,
        next=depth + 1,
        name=c_name(key.name),
        mode=level.mode,
        values=declare(key.type, f"const values{depth}"),
        items=", ".join(c_value(value, key.type) for value in level.values),
        children=", ".join(map(str, level.children)),
    )


def _row(variant: Variant, dispatch: Sequence[DispatchKey]) -> str:
    values = ", ".join(c_value(key.value_in(variant), key.type) for key in dispatch)
    names = f"{c_string(variant.key)}, {c_string(variant.description)}"
    return f"  {{{names}, {variant.symbol}, {variant.last_error_symbol or 'nullptr'}, {{{values}}}}},"
