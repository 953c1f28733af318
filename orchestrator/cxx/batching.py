"""Joining sources into one translation unit, so that the compiler parses their headers once.

Each source's body goes into a namespace of its own, between `push_macro` and `pop_macro`. That can change what
ordinary C++ means, so it is only for source that we lowered, or whose author has set `batchable`.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from .outline import open_braces
from .tokens import Directive, Source, apply_edits

NAMESPACE = "orchestrator_variant_"


class Parts(NamedTuple):
    preamble: str  # sources can share a compiler call when this is equal
    body: str  # the rest, with every line where it was
    macros: list[str]
    head: Sequence[str] = ()  # what must stand outside its namespace, and only once


def _preamble_length(source: Source) -> int:
    """Returns the directives before any code, up to the last that ends an include outside all conditions."""
    length = depth = 0
    has_include = False
    for number, directive in enumerate(source.directives, 1):
        if directive.position:
            break
        depth += directive.name.startswith("if") - (directive.name == "endif")
        has_include |= directive.name == "include"
        if has_include and not depth:
            length, has_include = number, False
    return length


def split(source: Source) -> Parts | None:
    """Returns None if an #include cannot move to the top, and so out of the namespace."""
    length = _preamble_length(source)
    rest = source.directives[length:]
    depth = nested = done = 0
    has_macros = False
    for directive in rest:
        depth += directive.name.startswith("if") - (directive.name == "endif")
        has_macros |= directive.name in ("define", "undef")
        if directive.name.startswith("include"):
            nested, done = nested + open_braces(source.code[done : directive.position]), directive.position
            if depth or has_macros or nested or [token.text for token in directive.tokens[:1]] != ["<"]:
                return None
    moved = source.directives[:length] + [directive for directive in rest if directive.name == "include"]
    moved = [directive for directive in moved if directive.name != "line"]
    return Parts(
        preamble="".join(source.text[directive.start : directive.end] + "\n" for directive in moved),
        body=apply_edits(source.text, (_blank(source, directive) for directive in moved)),
        macros=sorted({d.tokens[0].text for d in rest if d.name in ("define", "undef") and d.tokens}),
    )


def _blank(source: Source, directive: Directive) -> tuple[int, int, str]:
    return directive.start, directive.end, "\n" * source.text.count("\n", directive.start, directive.end)


def join(members: list[tuple[str, Parts]]) -> str:
    """Returns one unit from (file name, parts) pairs that have the same preamble."""
    lines = [members[0][1].preamble, *dict.fromkeys(text for _, parts in members for text in parts.head)]
    for number, (file, parts) in enumerate(members):
        lines += [f'#pragma push_macro("{name}")' for name in parts.macros]
        lines += [f"namespace {NAMESPACE}{number} {{", line_marker(file), parts.body, "", "}"]
        lines += [f'#pragma pop_macro("{name}")' for name in parts.macros]
    return "\n".join(lines) + "\n"


def line_marker(file: str) -> str:
    return f"#line 1 {json.dumps(file, ensure_ascii=False)}"
