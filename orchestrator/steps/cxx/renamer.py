"""Gives a source's entry its symbol, and its other public names the kernel's name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ...errors import StepError, abridge
from .outline import Item, Outline, Scope
from .setup_call import setup_edits
from .signature import Types, read_signature
from .tokens import Edit, Token, apply_edits

_KEYWORDS = frozenset("return else do case throw co_return co_yield co_await new delete using".split())


class Renamed(NamedTuple):
    text: str
    names: dict[str, str]  # old -> new
    signature: dict[str, Any]
    has_last_error: bool


def rename(
    outline: Outline,
    entry: str,
    stem: str,
    types: Types,
    *,
    everything: bool = False,
    keep: frozenset[str] = frozenset(),
    current_device: str = "",
) -> Renamed:
    """Lines keep their numbers.

    `everything` also renames C++ names, for objects that cannot be rewritten to hide them. `keep` holds names
    that a header uses too. `current_device` is a statement that sets `device`, where there can be several.
    """
    function = find_entry(outline, entry)
    signature = _signature(outline, function, types)
    last_error = _last_error(outline, entry)
    public = {entry: function} | ({last_error.name: last_error} if last_error else {})
    names = {entry: f"{stem}_call"} | ({last_error.name: f"{stem}_last_error"} if last_error else {})
    owners = {name: item.namespace for name, item in public.items()}
    taken = {*names.values(), *outline.texts}
    for item in outline.items:
        if item.name not in names and item.name not in keep and _needs_new_name(outline, item, everything):
            new = f"{stem}_{item.name.lstrip('_')}"
            while new in taken:
                new += "_"
            taken.add(new)
            names[item.name], owners[item.name] = new, item.namespace
    edits = list(_name_edits(outline, names, owners))
    for item in public.values():
        if item.name not in outline.c_names:
            edits += _linkage_edits(outline, item)
    edits += setup_edits(outline, function, signature["returns"], stem, names, current_device)
    return Renamed(apply_edits(outline.source.text, edits), names, signature, last_error is not None)


def find_entry(outline: Outline, entry: str) -> Item:
    functions = outline.definitions("function")
    named = [item for item in functions if item.name == entry]
    usable = [item for item in named if _is_exportable(item)]
    if usable:
        return max(usable, key=lambda item: (item.c_linkage, not item.namespace))
    if named and not all(item.namespace and "" not in item.namespace for item in named):
        line = outline.source.line_of(outline.tokens[named[0].at].start)
        raise StepError(f"the entry '{entry}' (line {line}) is static, inline or a template; make it a plain function")
    others = list(dict.fromkeys(item.name for item in functions if _is_exportable(item)))
    have = f"Its entries are: {abridge(others, 12)}" if others else "It has no entry at all"
    raise StepError(f"the source does not define the entry '{entry}'. {have}. Define it, or set the kernel's `entry`")


def _is_exportable(item: Item) -> bool:
    return not item.words & {"static", "inline", "template"} and (item.c_linkage or not item.namespace)


def _signature(outline: Outline, function: Item, types: Types) -> dict[str, Any]:
    """Branches of an #if may each define the entry, as long as one prototype fits them all."""
    signature = read_signature(outline, function, types)
    for other in outline.definitions("function"):
        if other.name == function.name and _is_exportable(other) and other.c_linkage == function.c_linkage:
            theirs = read_signature(outline, other, types)
            if _shape(theirs) != _shape(signature):
                first, second = (outline.source.line_of(outline.tokens[item.at].start) for item in (function, other))
                raise StepError(
                    f"the entry '{function.name}' is defined with different parameters at lines {first} and {second}; "
                    'keep one, or mark the entry extern "C"'
                )
    return signature


def _shape(signature: dict[str, Any]) -> list[str]:
    return [signature["returns"], *(parameter["type"] for parameter in signature["parameters"])]


def _last_error(outline: Outline, entry: str) -> Item | None:
    candidates = (item for item in outline.definitions("function") if item.name == "get_last_error" != entry)
    return next(filter(_is_exportable, candidates), None)


def _needs_new_name(outline: Outline, item: Item, everything: bool) -> bool:
    if not item.defined:
        return False
    # A device kernel's name is what a profiler shows, so it is worth changing even where it could be hidden.
    if item.name in outline.c_names or "__global__" in item.words:
        return True
    return everything and "static" not in item.words and "" not in item.namespace


def _name_edits(outline: Outline, names: dict[str, str], owners: dict[str, tuple[str, ...]]) -> Iterator[Edit]:
    scopes = [*outline.classes(), *(scope for scope in outline.namespaces if scope.name)]
    hidden = {name: _hiding_ranges(outline, scopes, name, owners[name]) for name in names} if scopes else {}
    source = outline.source
    for tokens in [source.code, *(directive.tokens for directive in source.directives if directive.name == "define")]:
        for index, token in enumerate(tokens):
            if token.text not in names:
                continue
            before = tokens[index - 1].text if index else ""
            if before == "::":
                qualifier = tokens[index - 2] if index > 1 else None
                ours = not _is_qualifier(qualifier) or (qualifier and qualifier.text in owners[token.text][-1:])
            else:
                inside = any(start <= token.start <= end for start, end in hidden.get(token.text, ()))
                ours = before not in (".", "->") and not inside
            if ours:
                yield token.start, token.end, names[token.text]


def _is_qualifier(token: Token | None) -> bool:
    return token is not None and (token.text == ">" or (token.kind == "name" and token.text not in _KEYWORDS))


def _hiding_ranges(outline: Outline, scopes: list[Scope], name: str, owner: tuple[str, ...]) -> list[tuple[int, int]]:
    """Where the bare name means a class's member, or something in another namespace."""
    hiding: set[str] = set()
    found: list[Scope] = []
    for scope in scopes:
        if scope.kind == "namespace":
            hides = scope.name not in owner and any(i.name == name and scope.name in i.namespace for i in outline.items)
        else:
            inherits = not hiding.isdisjoint(outline.texts[scope.start : scope.open])
            hides = scope.name != name and (inherits or _has_member(outline, scope, name))
        if hides:
            found.append(scope)
            hiding |= {scope.name} - {""}
    found += [method for method in outline.methods if method.name in hiding]
    return [(outline.tokens[scope.open].start, outline.tokens[scope.close].end) for scope in found]


def _has_member(outline: Outline, scope: Scope, name: str) -> bool:
    index, in_value = scope.open + 1, False
    while index < scope.close:
        text = outline.texts[index]
        declares = outline.text(index + 1) in ("(", ";", "=", "[", "{", ",", ":", "}")
        if text == name and declares and not in_value and outline.text(index - 1) not in ("::", "<"):
            return True
        if text == "(" and outline.texts[index + 1 : index + 3] == ["*", name]:
            return True
        in_value = (in_value or text in ("=", "friend")) and text not in (";", "{", ",")
        index = outline.after(index)
    return False


def _linkage_edits(outline: Outline, function: Item) -> Iterator[Edit]:
    for item in outline.items:
        if item.name == function.name and item.kind == "function" and _is_exportable(item):
            first = outline.tokens[item.start]
            yield first.start, first.end if first.text == "extern" else first.start, 'extern "C" '
