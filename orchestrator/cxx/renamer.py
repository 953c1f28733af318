"""Gives a source's public functions their symbols, and its other names the kernel's name."""

from collections.abc import Iterator, Sequence

from .functions import Function, scope_of
from .name_lookup import mentions
from .outline import Item, Outline
from .signature import Types, guess_signature
from .tokens import Edit, apply_edits


def private_names(
    outline: Outline, public: list[Function], stem: str, everything: bool = False, keep: frozenset[str] = frozenset()
) -> dict[str, str]:
    """Returns a new name for each that a source of one file defines for itself.

    `everything` also renames C++ names, for objects that cannot be rewritten to hide them. `keep` holds names
    that a header uses too.
    """
    own = {function.item.name for function in public if not function.is_qualified}
    taken = {f"{stem}_last_error", f"{stem}_ready", *(function.symbol for function in public), *outline.texts}
    names: dict[str, str] = {}
    for item in outline.items:
        if item.name not in names and item.name not in own | keep and _needs_new_name(outline, item, everything):
            new = f"{stem}_{item.name.lstrip('_')}"
            while new in taken:
                new += "_"
            taken.add(new)
            names[item.name] = new
    return names


def rename(
    outline: Outline,
    number: int,
    public: list[Function],
    private: dict[str, str],
    types: Types,
    headers: Sequence[Outline] = (),
    is_c: bool = False,
) -> str:
    """Returns the text of the source's file `number`. Lines keep their numbers."""
    direct = [function for function in public if not function.is_qualified]
    names = private | {function.item.name: function.symbol for function in direct}
    owners = {item.name: item.namespace for item in reversed(outline.items) if item.name in private and item.defined}
    owners |= {function.item.name: function.item.namespace for function in direct}
    edits = [(token.start, token.end, names[token.text]) for token in mentions(outline, owners, headers)]
    for function in direct:
        if not (function.item.c_linkage or is_c):
            edits += _linkage_edits(outline, function.item)
    qualified = [function for function in public if function.is_qualified and function.file == number]
    return apply_edits(outline.source.text, edits) + "".join(_forwarder(each, names, types) for each in qualified)


def _forwarder(function: Function, names: dict[str, str], types: Types) -> str:
    parameters = guess_signature(*function.definitions[0], types).parameters
    declared = [" ".join(names.get(word, word) for word in (each.declared or "").split()) for each in parameters]
    callee, scope = names.get(function.item.name, function.item.name), scope_of(function.item)
    call = f"{callee}({', '.join(each.name for each in parameters)})"
    listed = ", ".join(f"{c_type} {each.name}" for c_type, each in zip(declared, parameters, strict=True))
    text = f'extern "C" auto {function.symbol}({listed}) -> decltype({call}) {{ return {call}; }}'
    return f"\n{''.join(f'namespace {name} {{ ' for name in scope)}{text}{' }' * len(scope)}\n"


def _needs_new_name(outline: Outline, item: Item, everything: bool) -> bool:
    if not item.defined:
        return False
    # A device kernel's name is what a profiler shows, so it is worth changing even where it could be hidden.
    if item.name in outline.c_names or "__global__" in item.words:
        return True
    return everything and "static" not in item.words and "" not in item.namespace


def _linkage_edits(outline: Outline, function: Item) -> Iterator[Edit]:
    for branch in outline.branches():
        for item in branch.items:
            if item.name == function.name and item.kind == "function" and item.is_exportable and not item.c_linkage:
                first = branch.tokens[item.start]
                if branch.text(item.start + 1) == '"C++"':
                    yield branch.tokens[item.start + 1].start, branch.tokens[item.start + 1].end, '"C"'
                else:
                    yield first.start, first.end if first.text == "extern" else first.start, 'extern "C" '


def device_kernel_edits(outline: Outline, private: dict[str, str], elsewhere: frozenset[str]) -> Iterator[Edit]:
    """New names, for a profiler to show, of those device kernels whose every mention plainly is the kernel.

    `elsewhere` has the words of the source's headers and flags.
    """
    kernels = {item.name for item in outline.items if "__global__" in item.words and item.name in private} - elsewhere
    kernels -= {item.name for item in outline.items if "__global__" not in item.words or item.namespace}
    kernels -= {token.text for directive in outline.source.directives for token in directive.tokens}
    declared = {item.at for item in outline.items}
    places = [index for index, text in enumerate(outline.texts) if text in kernels]
    for index in set(places) - declared:
        is_member = outline.text(index - 1) in (".", "->", "::") or outline.is_in_member(index)
        if outline.text(index + 1) == "(" or (is_member and outline.text(index + 1) != "<<<"):
            kernels.discard(outline.texts[index])
    return ((token.start, token.end, private[token.text]) for token in outline.source.code if token.text in kernels)
