"""Joining sources into one translation unit, so that the compiler parses their headers once.

Each source's body goes into a namespace of its own, between `push_macro` and `pop_macro`. A source whose
meaning that could change is compiled alone.
"""

import json
import re
from typing import NamedTuple

from .outline import Outline, open_braces
from .tokens import Directive, Source, apply_edits, included_name

NAMESPACE = "orchestrator_variant_"

_PLACE_DEPENDENT = frozenset(
    "__COUNTER__ __PRETTY_FUNCTION__ __BASE_FILE__ __INCLUDE_LEVEL__ typeid _Pragma asm __asm__ __asm".split()
)
_LIBRARY_NAMESPACES = frozenset({"std", "tl", "cute", "cutlass", "cuda", "pto", "half_float", "AscendC"})
# In a namespace, a source's own overload of one of these would hide the library's instead of joining them.
_OVERLOADED = re.compile(
    r"(a?(sin|cos|tan)h?|atan2|f?abs|f?min|f?max|r?sqrt|cbrt|exp\w*|log\w*|pow|erfc?|floor|ceil|l*round|trunc|rint|"
    r"fma|fmod|hypot|div|clamp|swap|copysign|is(nan|inf|finite)|atomic[A-Z]\w*|make_\w+\d|__\w+|"
    r"remainder|remquo|fdim|ldexp|frexp|modf|scalbl?n|ilogb|[lt]gamma|l*rint|nearbyint|next(after|toward)|signbit|"
    r"lerp|l+abs|sincos|norm|rcp|saturate|[jy][01n])"
)
_LOCAL_PRAGMAS = frozenset({"unroll", "nounroll", "omp", "nv_unroll", "ivdep"})


class Parts(NamedTuple):
    preamble: str  # sources can share a compiler call when this is equal
    body: str  # the rest, with every line where it was
    macros: list[str]


def reason_to_stay_alone(outline: Outline, headers: list[Outline], header_names: frozenset[str]) -> str | None:
    """Why this source cannot share a translation unit, or None if it can."""
    defined = {item.name for item in outline.items if item.defined and item.name not in outline.c_names}
    if shared := sorted((defined | outline.c_names) & header_names):
        return f"it defines {shared[0]}, which one of its headers names too"
    if overloads := sorted(filter(_OVERLOADED.fullmatch, defined)):
        return f"it defines its own {overloads[0]}"
    if "std" in _used_namespaces(outline) and any(item.name in defined for item in outline.definitions("function")):
        return "its functions could hide those of `using namespace std`"
    if any(_holds_state(header) for header in headers):
        return "one of its headers defines a variable, which variants would share"
    if reopened := _LIBRARY_NAMESPACES.intersection(scope.name.partition("::")[0] for scope in outline.namespaces):
        return f"it adds to the namespace {min(reopened)}"
    if _has_operator(outline):
        return "it defines an operator outside a class"
    words = {*outline.texts, *(token.text for directive in outline.source.directives for token in directive.tokens)}
    # An `asm` in device code is a single instruction; elsewhere it may define a name.
    allowed = {"asm", "__asm__", "__asm"} if "__global__" in words else set()
    if found := (words & _PLACE_DEPENDENT) - allowed:
        return f"it uses {min(found)}"
    return _directive_problem(outline.source)


def _holds_state(header: Outline) -> bool:
    if any(_is_mutable(header.texts[max(v.start, v.at - 24) : v.at]) for v in header.definitions("variable")):
        return True
    of_functions = {index for item in header.items if item.kind == "function" for index in range(item.start, item.at)}
    class_bodies = {scope.open for scope in header.classes()}
    outside = {index for item in header.definitions("variable") for index in range(item.start, item.start + 4)}
    braces: list[int] = []
    for index, text in enumerate(header.texts):
        if text == "{":
            braces.append(index)
        elif text == "}" and braces:
            braces.pop()
        elif text in ("static", "thread_local", "__thread") and index not in of_functions:
            start = index - (header.text(index - 1) in ("const", "constexpr"))
            declaration = header.texts[start : index + 24]
            end = next((i for i, word in enumerate(declaration) if word in ("(", "=", ";", "{", "[")), -1)
            is_method = declaration[end] == "(" and bool(braces) and braces[-1] in class_bodies
            # A constant in a function keeps what the first caller gave it.
            in_function = bool(braces) and braces[-1] not in class_bodies and index not in outside
            is_computed = in_function and "constexpr" not in declaration[:end] and declaration[end] != "["
            if not is_method and (is_computed or _is_mutable(declaration[:end])):
                return True
    return False


def _is_mutable(words: list[str]) -> bool:
    after_last_star = words[len(words) - words[::-1].index("*") :] if "*" in words else words
    return "constexpr" not in words and "const" not in after_last_star


def _used_namespaces(outline: Outline) -> set[str]:
    texts = outline.texts
    return {
        outline.text(i + 2) for i, text in enumerate(texts) if text == "using" and outline.text(i + 1) == "namespace"
    }


def _has_operator(outline: Outline) -> bool:
    return any(text == "operator" and not outline.is_in_class(index) for index, text in enumerate(outline.texts))


def _preamble_length(source: Source) -> int:
    """The directives before any code, up to the last that ends an include outside all conditions."""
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


def _directive_problem(source: Source) -> str | None:
    length = _preamble_length(source)
    if any(d.name == "include" and included_name(source, d) is None for d in source.directives[:length]):
        return "a macro names one of its headers"
    depth = nested = done = 0
    has_macros = False
    for directive in source.directives[length:]:
        depth += directive.name.startswith("if") - (directive.name == "endif")
        has_macros |= directive.name in ("define", "undef")
        words = [token.text for token in directive.tokens[:2]]
        if directive.name == "pragma" and not _LOCAL_PRAGMAS.intersection(words):
            return f"it has `#pragma {' '.join(words)}`"
        if directive.name.startswith("include"):
            header = included_name(source, directive)
            nested, done = nested + open_braces(source.code[done : directive.position]), directive.position
            if depth or has_macros or nested or header is None or header[1]:
                return f"the #include on line {source.line_of(directive.start)} cannot move to the top"
    return None


def split(source: Source) -> Parts:
    """Only for a source that has no reason to stay alone."""
    length = _preamble_length(source)
    rest = source.directives[length:]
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
    """One unit from (file name, parts) pairs that have the same preamble."""
    lines = [members[0][1].preamble]
    for number, (file, parts) in enumerate(members):
        lines += [f'#pragma push_macro("{name}")' for name in parts.macros]
        lines += [f"namespace {NAMESPACE}{number} {{", line_marker(file), parts.body, "", "}"]
        lines += [f'#pragma pop_macro("{name}")' for name in parts.macros]
    return "\n".join(lines) + "\n"


def line_marker(file: str) -> str:
    return f"#line 1 {json.dumps(file, ensure_ascii=False)}"
