"""A family's `_find`: binary searches in a constant table, so no allocation, start-up work or lock."""

from __future__ import annotations

from ..steps.schema import Json
from .c_text import c_name, c_string, c_value, declare
from .header import INCLUDES, declarations, find_prototype

_SUPPORT = """
namespace {{
typedef const {stem}_variant *Row;

inline int compare(int64_t a, int64_t b) {{ return (a > b) - (a < b); }}
inline int compare(double a, double b) {{ return (a > b) - (a < b); }}
inline int compare(const char *a, const char *b) {{ return __builtin_strcmp(a, b); }}

// The first row for which `before` is false. It must be true for all rows before that one.
template <class Test> inline Row partition_point(Row first, Row last, Test before) {{
  for (ptrdiff_t count = last - first; count > 0;) {{
    ptrdiff_t half = count / 2;
    bool is_before = before(first + half);
    first = is_before ? first + half + 1 : first;
    count = is_before ? count - half - 1 : half;
  }}
  return first;
}}
"""

# Each level narrows the rows by one argument. If the later arguments find nothing among the rows with the
# nearest value, it tries the next nearest.
_EXACT = """\
  Row from = partition_point(first, last, [&](Row row) {{ return compare(row->{field}, {wanted}) < 0; }});
  Row to = partition_point(from, last, [&](Row row) {{ return compare(row->{field}, {wanted}) <= 0; }});
  if (from != to) return {next}(from, to, query);
"""
_UPWARDS = """\
  for (Row from = partition_point(first, last, [&](Row row) {{ return compare(row->{field}, {wanted}) < 0; }});
       from != last;) {{
    Row to = partition_point(from, last, [&](Row row) {{ return compare(row->{field}, from->{field}) <= 0; }});
    if (Row found = {next}(from, to, query)) return found;
    from = to;
  }}
"""
_DOWNWARDS = """\
  for (Row to = partition_point(first, last, [&](Row row) {{ return compare(row->{field}, {wanted}) <= 0; }});
       to != first;) {{
    Row from = partition_point(first, to, [&](Row row) {{ return compare(row->{field}, to[-1].{field}) < 0; }});
    if (Row found = {next}(from, to, query)) return found;
    to = from;
  }}
"""
_SEARCHES = {"exact": _EXACT, "at_least": _UPWARDS, "at_most": _DOWNWARDS, "clamp": _UPWARDS + _DOWNWARDS}


def lookup_source(kernel: Json) -> str:
    stem, dispatch = kernel["stem"], kernel["dispatch"]
    # The result is the same in any order of the exact arguments, and with them first the rest rarely try twice.
    levels = sorted(dispatch, key=lambda key: key["mode"] != "exact")
    variants = sorted(kernel["variants"], key=lambda variant: [_sort_value(variant, key) for key in levels])
    parts = [
        "// Made by `orchestrate build`; do not edit.",
        INCLUDES,
        f'extern "C" {{\n{declarations(kernel)}}}',
        _SUPPORT.format(stem=stem),
        f"const {stem}_variant table[] = {{",
        *(_row(variant, dispatch) for variant in variants),
        "  {},\n};\n",
        f"struct Query {{ {' '.join(declare(key['type'], c_name(key['name'])) + ';' for key in dispatch)} }};\n",
        f"inline Row level{len(levels)}(Row first, Row, const Query &) {{ return first; }}\n",
    ]
    for number, key in reversed(list(enumerate(levels))):
        name = c_name(key["name"])
        search = _SEARCHES[key["mode"]].format(
            field=f"params.{name}", wanted=f"query.{name}", next=f"level{number + 1}"
        )
        parts.append(
            f"inline Row level{number}(Row first, Row last, const Query &query) {{\n{search}  return nullptr;\n}}\n"
        )
    # The arguments are renamed, so that a parameter called `table` or `found` is no trouble.
    numbered = [key | {"name": f"argument{number}"} for number, key in enumerate(dispatch)]
    refusals = {"double": "__builtin_isnan({name})", "const char *": "!{name}"}
    parts += [
        "}  // namespace\n",
        find_prototype(kernel | {"dispatch": numbered}) + " {",
        *(
            f"  if ({refusals[key['type']].format(**key)}) return nullptr;"
            for key in numbered
            if key["type"] in refusals
        ),
        f"  Row found = level0(table, table + {len(variants)}, Query{{{', '.join(key['name'] for key in numbered)}}});",
        "  return found ? found->call : nullptr;\n}\n",
        f"const {stem}_variant *{stem}_variants(void) {{ return table; }}\n",
    ]
    return "\n".join(parts)


def _sort_value(variant: Json, key: Json) -> bytes | float:
    value = variant["lookup"][key["name"]]
    return value.encode() if isinstance(value, str) else value


def _row(variant: Json, dispatch: list[Json]) -> str:
    stem = variant["stem"]
    values = ", ".join(c_value(variant["lookup"][key["name"]], key["type"]) for key in dispatch)
    last_error = f"{stem}_last_error" if variant["has_last_error"] else "nullptr"
    names = f"{c_string(variant['key'])}, {c_string(variant['description'])}"
    return f"  {{{names}, {stem}_call, {last_error}, {{{values}}}}},"
