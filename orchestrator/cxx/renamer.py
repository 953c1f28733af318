"""Gives a source's entry its symbol, and its other public names the kernel's name."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from ..base.errors import StepError, abridge
from ..model.signature import Signature
from .name_lookup import mentions
from .outline import Item, Outline
from .setup_call import definitions_of, setup_edits
from .signature import Types, read_signature
from .tokens import Edit, apply_edits


class Renamed(NamedTuple):
    text: str
    names: dict[str, str]  # old -> new
    signature: Signature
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
    last_error = _last_error(outline, entry, types)
    public = {entry: function} | ({last_error.name: last_error} if last_error else {})
    names = {entry: f"{stem}_call"} | ({last_error.name: f"{stem}_last_error"} if last_error else {})
    owners = {name: item.namespace for name, item in public.items()}
    taken = {f"{stem}_call", f"{stem}_last_error", f"{stem}_ready", *outline.texts}
    for item in outline.items:
        if item.name not in names and item.name not in keep and _needs_new_name(outline, item, everything):
            new = f"{stem}_{item.name.lstrip('_')}"
            while new in taken:
                new += "_"
            taken.add(new)
            names[item.name], owners[item.name] = new, item.namespace
    found = list(mentions(outline, owners))
    edits = [(token.start, token.end, names[token.text]) for token in found]
    for item in public.values():
        if not item.c_linkage:
            edits += _linkage_edits(outline, item)
    edits += setup_edits(outline, function, signature, stem, names, found, current_device)
    return Renamed(apply_edits(outline.source.text, edits), names, signature, last_error is not None)


def find_entry(outline: Outline, entry: str) -> Item:
    functions = outline.definitions("function")
    named = [item for item in functions if item.name == entry]
    usable = [item for item in named if item.is_exportable]
    if usable:
        return max(usable, key=lambda item: (item.c_linkage, not item.namespace))
    if named and not all(item.namespace and "" not in item.namespace for item in named):
        line = outline.source.line_of(outline.tokens[named[0].at].start)
        raise StepError(f"the entry '{entry}' (line {line}) is static, inline or a template; make it a plain function")
    others = list(dict.fromkeys(item.name for item in functions if item.is_exportable))
    have = f"Its entries are: {abridge(others, 12)}" if others else "It has no entry at all"
    raise StepError(f"the source does not define the entry '{entry}'. {have}. Define it, or set the kernel's `entry`")


def _signature(outline: Outline, function: Item, types: Types) -> Signature:
    """Branches of an #if may each define the entry, as long as one prototype fits them all."""
    signature = read_signature(outline, function, types)
    for branch, other in definitions_of(outline, function):
        if read_signature(branch, other, types).types != signature.types:
            first, second = map(
                outline.source.line_of, (outline.tokens[function.at].start, branch.tokens[other.at].start)
            )
            fix = "give them the same, or choose in a generator" if function.c_linkage else 'mark one extern "C"'
            raise StepError(
                f"the entry '{function.name}' is defined with different parameters at lines {first} and {second}; {fix}"
            )
    return signature


def _last_error(outline: Outline, entry: str, types: Types) -> Item | None:
    """One with another signature stays private, since the header would declare it wrongly."""
    for item in outline.definitions("function"):
        if item.name == "get_last_error" != entry and item.is_exportable:
            with contextlib.suppress(StepError):
                if read_signature(outline, item, types).types in (["const char *"], ["char *"]):
                    return item
    return None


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
