"""Finds the functions that a kernel makes public, in the one or more files of its source."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from ..base.errors import StepError, abridge
from .outline import Item, Outline
from .signature import Types, read_signature


class Definition(NamedTuple):
    branch: Outline  # the file, or the branch of an #if in it that holds the item
    item: Item


class Function(NamedTuple):
    name: str  # as the manifest writes it
    symbol: str
    file: int
    definitions: list[Definition]  # branches of an #if may each have one

    @property
    def item(self) -> Item:
        return self.definitions[0].item

    @property
    def is_qualified(self) -> bool:
        """Returns whether it has C++ linkage in a namespace, where no change of its name alone could make it a C
        function.
        """
        return bool(self.item.namespace) and not self.item.c_linkage


def scope_of(item: Item) -> list[str]:
    return [part for name in item.namespace for part in name.split("::")]


def find_function(files: list[Outline], name: str, symbol: str, what: str = "entry") -> Function:
    """`name` may be qualified. One that is not also stands for a function with C linkage in any namespace."""
    *scope, last = name.removeprefix("::").split("::")

    def is_usable(item: Item) -> bool:
        is_there = scope_of(item) == scope or (item.c_linkage and not scope)
        return item.name == last and item.defined and is_there and item.is_plain

    found = [(number, item) for number, file in enumerate(files) for item in file.functions() if is_usable(item)]
    if not found:
        raise StepError(_absence(files, name, last, what))
    number, best = max(found, key=lambda each: (each[1].c_linkage, not each[1].namespace))
    file = files[number]
    rivals = [
        Definition(branch, item)
        for branch in file.branches()
        for item in branch.functions()
        if is_usable(item) and item is not best and (item.c_linkage == best.c_linkage or branch is not file)
    ]
    return Function(name, symbol, number, [Definition(file, best), *rivals])


def _absence(files: list[Outline], name: str, last: str, what: str) -> str:
    defined = [(file, item) for file in files for item in file.functions() if item.defined]
    for file, item in defined:
        if item.name == last and (not item.is_plain or "" in item.namespace):
            line = file.source.line_of(file.tokens[item.at].start)
            return f"the {what} '{name}' (line {line}) is static, inline or a template; make it a plain function"
    plain = [item for _, item in defined if item.is_plain and "" not in item.namespace]
    others = ["::".join([*([] if item.c_linkage else scope_of(item)), item.name]) for item in plain]
    have = f"Its entries are: {abridge(list(dict.fromkeys(others)), 12)}" if others else "It has no entry at all"
    fix = "set the kernel's `entry`" if what == "entry" else "correct the kernel's `exports`"
    return f"the source does not define the {what} '{name}'. {have}. Define it, or {fix}"


def find_last_error(files: list[Outline], symbol: str, types: Types) -> Iterator[Function]:
    """A function with another signature stays private, since the header would declare it wrongly."""
    with contextlib.suppress(StepError):
        function = find_function(files, "get_last_error", symbol)
        if read_signature(*function.definitions[0], types).types in (["const char *"], ["char *"]):
            yield function


def refuse_overloads(function: Function, types: Types, is_compiler_asked: bool) -> None:
    """Only the compiler knows which branch of an #if counts. Without it, one prototype must fit them all."""
    (file, first), *others = function.definitions
    for branch, other in others:
        places = sorted([file.tokens[first.at].start, branch.tokens[other.at].start])
        if is_compiler_asked and file.source.has_condition(*places):
            continue
        if is_compiler_asked or read_signature(branch, other, types).types != read_signature(file, first, types).types:
            lines = " and ".join(str(file.source.line_of(place)) for place in places)
            fix = "give them the same, or choose in a generator" if first.c_linkage else 'mark one extern "C"'
            raise StepError(f"the entry '{function.name}' is defined with different parameters at lines {lines}; {fix}")
