"""A family's `_find`: binary searches in constant tables, so no allocation, start-up work or lock."""

from collections.abc import Sequence

from ..base.c_text import c_string
from ..model.kernel import DispatchKey, Kernel, Variant
from .c_text import c_name, c_value, declare
from .header import INCLUDES, declarations, find_prototype

Value = int | float | str

_SUPPORT = """
namespace {{
typedef const {stem}_variant *Row;

template <class T> inline bool less(T a, T b) {{ return a < b; }}
inline bool less(const char *a, const char *b) {{ return __builtin_strcmp(a, b) < 0; }}

// The first of these values that is not below `wanted`. With no branch on the data, there is none to mispredict.
template <class T> inline int32_t lower_bound(const T *values, int32_t first, int32_t last, T wanted) {{
  for (int32_t count = last - first; count > 1; count -= count / 2) {{
    first += less(values[first + count / 2 - 1], wanted) * (count / 2);
  }}
  return first + less(values[first], wanted);
}}
"""

# The arguments form a tree, one level for each. A node has a value, and its children are a range of the next level.
_LEVEL = """\
{values}[] = {{{items}}};
const int32_t children{number}[] = {{{children}}};

inline Row level{number}(int32_t first, int32_t last, const Query &query) {{
  const int32_t at = lower_bound(values{number}, first, last, query.{name});
{search}  return nullptr;
}}
"""
# If the later arguments find nothing under the nearest value, a search tries the next nearest.
_EXACT = "  const int32_t node = at;\n  if ({is_equal}) return {below};\n"
_UPWARDS = """\
  for (int32_t node = at; node != last; ++node) {{
    if (Row found = {below}) return found;
  }}
"""
_DOWNWARDS = """\
  for (int32_t node = at + ({is_equal}); node-- != first;) {{
    if (Row found = {below}) return found;
  }}
"""
_SEARCHES = {"exact": _EXACT, "at_least": _UPWARDS, "at_most": _DOWNWARDS, "clamp": _UPWARDS + _DOWNWARDS}


def lookup_source(kernel: Kernel, recording: str = "") -> str:
    """With the text of recording.hpp, it counts what it is asked under `orchestrate record`."""
    stem, dispatch = kernel.stem, kernel.dispatch
    # The result is the same in any order of the exact arguments, and with them first the rest rarely try twice.
    levels = sorted(dispatch, key=lambda key: key.mode != "exact")
    variants = sorted(kernel.variants, key=lambda variant: [_sort_value(variant, key) for key in levels])
    parts = [
        "// Made by `orchestrate build`; do not edit.",
        INCLUDES + recording,
        f'extern "C" {{\n{declarations(kernel)}}}',
        _SUPPORT.format(stem=stem),
        f"const {stem}_variant table[] = {{",
        *(_row(variant, dispatch) for variant in variants),
        "  {},\n};\n",
        f"struct Query {{ {' '.join(declare(key.type, c_name(key.name)) + ';' for key in dispatch)} }};\n",
        f"inline Row level{len(levels)}(int32_t first, int32_t, const Query &) {{ return table + first; }}\n",
    ]
    nodes = [tuple(key.value_in(variant) for key in levels) for variant in variants]
    for number, key in reversed(list(enumerate(levels))):
        first_children: dict[tuple[Value, ...], int] = {}
        for place, path in enumerate(nodes):
            first_children.setdefault(path[: number + 1], place)
        parts.append(_level(number, key, [path[-1] for path in first_children], [*first_children.values(), len(nodes)]))
        nodes = list(first_children)
    # The arguments are renamed, so that a parameter called `table` or `found` is no trouble.
    numbered = [key._replace(name=f"argument{number}") for number, key in enumerate(dispatch)]
    refusals = {"double": "__builtin_isnan({name})", "const char *": "!{name}"}
    parts += [
        "}  // namespace\n",
        find_prototype(kernel._replace(dispatch=numbered)) + " {",
        *(
            f"  if ({refusals[key.type].format(name=key.name)}) return nullptr;"
            for key in numbered
            if key.type in refusals
        ),
        *(_counting(kernel, numbered) if recording and dispatch else ()),
        f"  Row found = level0(0, {len(nodes)}, Query{{{', '.join(key.name for key in numbered)}}});",
        "  return found ? found->call : nullptr;\n}\n",
        f"const {stem}_variant *{stem}_variants(void) {{ return table; }}\n",
    ]
    return "\n".join(parts)


def _counting(kernel: Kernel, numbered: list[DispatchKey]) -> list[str]:
    added = (f"row.add({c_string(a.name)}, {b.name});" for a, b in zip(kernel.dispatch, numbered, strict=True))
    statements = [f"recording::Row row({c_string(kernel.key)});", *added, "row.count();"]
    return ["  if (recording::folder()) {", *(f"    {each}" for each in statements), "  }"]


def _level(number: int, key: DispatchKey, values: list[Value], children: list[int]) -> str:
    name = c_name(key.name)
    search = _SEARCHES[key.mode].format(
        is_equal=f"at != last && !less(query.{name}, values{number}[at])",
        below=f"level{number + 1}(children{number}[node], children{number}[node + 1], query)",
    )
    return _LEVEL.format(
        number=number,
        name=name,
        values=declare(key.type, f"const values{number}"),
        items=", ".join(c_value(value, key.type) for value in values),
        children=", ".join(map(str, children)),
        search=search,
    )


def _sort_value(variant: Variant, key: DispatchKey) -> bytes | float:
    value = key.value_in(variant)
    return value.encode() if isinstance(value, str) else value


def _row(variant: Variant, dispatch: Sequence[DispatchKey]) -> str:
    values = ", ".join(c_value(key.value_in(variant), key.type) for key in dispatch)
    names = f"{c_string(variant.key)}, {c_string(variant.description)}"
    return f"  {{{names}, {variant.symbol}, {variant.last_error_symbol or 'nullptr'}, {{{values}}}}},"
