"""What the Python objects of some packages hold, so that a later change shows: a patch, or a filled registry.

It is taken once and compared in each forked child. Touching all of tilelang's objects there would cost half a small
lowering, so most are compared through memory_words.py.
"""

from __future__ import annotations

import gc
import sys
from _thread import _local
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, compress, count
from operator import is_, ne
from types import CellType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from . import memory_words

MISSING = object()
_PLAIN = frozenset({str, int, float, bool, bytes, type(None)})
# There are thousands of these. They stand for compiled code, or describe it, and writing to one changes nothing.
_COMPILED = frozenset({"Function", "PackedFunc", "TypeInfo", "TypeField", "TypeMethod", "TypeSchema", "dtype"})
_OF_A_WRAPPER = frozenset({"__name__", "__module__", "__qualname__", "__doc__", "__annotations__", "__wrapped__"})
_CONTAINERS = (list, set, deque)
_HOLDERS = (tuple, frozenset, MappingProxyType, staticmethod, classmethod, partial, MethodType)
_RUN = 256  # objects that are compared at once


class Change(NamedTuple):
    module: str  # from which it was first reached
    name: object  # None for an item of a container
    old: Any
    new: Any


class Snapshot:
    """Of all that these modules lead to. Of a module of another package, only its own attributes count."""

    def __init__(self, modules: Iterable[ModuleType], packages: tuple[str, ...], known: dict[int, Any]) -> None:
        """`known` has, by id, the objects to leave out. Those that are met are added, which keeps them alive."""
        self._packages, self._known = packages, known
        self._counted: list[tuple[str, Any, Any]] = []  # each with its module and what it held
        self._compared: list[tuple[str, Any, Any]] = []
        self._lists: list[tuple[str, Any, Any]] = []
        self.thread_locals: list[_local] = []
        self._can_read = memory_words.can_read()
        modules = list(modules)
        known.update((id(module), module) for module in modules)
        for module in modules:
            self._walk(module.__name__, [vars(module)])
        self._counted.sort(key=lambda each: id(each[1]))
        runs = (self._counted[start : start + _RUN] for start in range(0, len(self._counted), _RUN))
        self._runs = [(run, read := memory_words.reader_of(thing for _, thing, _ in run), read()) for run in runs]
        self._lists_are_same = memory_words.sameness_of(thing for _, thing, _ in self._lists)
        self._things = [thing for _, thing, _ in self._compared]
        self._tables = [thing for _, thing, held in self._compared if isinstance(held, dict)]
        self._contents = self._contents_now()

    def _contents_now(self) -> list[Any]:
        """The collector skips keys that are strings."""
        return [*gc.get_referents(*self._things), *chain.from_iterable(map(dict.keys, self._tables))]

    def changes(self) -> Iterator[Change]:
        for run, read, then in self._runs:
            if (now := read()) != then:
                for number in compress(count(), map(ne, now, then)):
                    yield from _changes_in(*run[number])
        for each in () if self._lists_are_same() else self._lists:
            yield from _changes_in(*each)
        if not _same(self._contents_now(), self._contents):
            for each in self._compared:
                yield from _changes_in(*each)

    def _owns(self, module: object) -> bool:
        return isinstance(module, str) and module.partition(".")[0] in self._packages

    def _watch(self, module: str, thing: Any, is_counted: bool = False) -> None:
        held = dict(dict.items(thing)) if issubclass(type(thing), dict) else gc.get_referents(thing)
        readable = self._lists if type(thing) is list else self._counted if is_counted else self._compared
        (readable if self._can_read else self._compared).append((module, thing, held))

    def _walk(self, module: str, pending: list[Any]) -> None:
        known = self._known
        for thing in pending:
            kind = type(thing)  # not `isinstance`, which runs a proxy's own code
            if kind in _PLAIN or (identity := id(thing)) in known:
                continue
            known[identity] = thing
            if kind is FunctionType:
                pending += filter(None, (thing.__closure__, thing.__defaults__, thing.__kwdefaults__, thing.__dict__))
            elif kind is CellType or issubclass(kind, _CONTAINERS):
                self._watch(module, thing, kind is CellType)
                pending += gc.get_referents(thing)
            elif kind is _local:
                self.thread_locals.append(thing)
            elif issubclass(kind, property):
                pending += (thing.fget, thing.fset)
            elif issubclass(kind, _HOLDERS):
                pending += gc.get_referents(thing)
            elif issubclass(kind, dict):
                if not _describes_a_wrapper(thing):
                    self._watch(module, thing, True)
                pending += [value for key, value in dict.items(thing) if not _is_pythons(key)]
            elif issubclass(kind, ModuleType):
                name, attributes = vars(thing).get("__name__"), vars(thing)
                if not self._owns(name) and id(attributes) not in known:
                    known[id(attributes)] = attributes
                    self._watch(str(name), attributes, True)
                elif self._owns(name):
                    del known[identity]  # one that is still being imported gets a snapshot of its own
            elif issubclass(kind, type):
                if self._owns(getattr(thing, "__module__", None)):
                    pending += [*gc.get_referents(vars(thing)), thing.__bases__]
            elif kind is SimpleNamespace or (self._owns(kind.__module__) and kind.__name__ not in _COMPILED):
                pending += self._fields_of(module, thing)

    def _fields_of(self, module: str, thing: Any) -> list[Any]:
        """An object's attributes, in slots or not."""
        try:
            attributes = object.__getattribute__(thing, "__dict__")
        except AttributeError:
            attributes = None
        fields = gc.get_referents(thing)
        if any(each is not attributes and each is not type(thing) for each in fields):
            self._watch(module, thing)
        if type(attributes) is dict and id(attributes) not in self._known:
            self._known[id(attributes)] = attributes
            self._watch(module, attributes, sys.version_info < (3, 13))  # later ones write to it uncounted
            fields += attributes.values()
        return fields


def _describes_a_wrapper(table: dict[Any, Any]) -> bool:
    keys = dict.keys(table)
    return ("__name__" in keys or "__wrapped__" in keys) and keys <= _OF_A_WRAPPER


def _is_pythons(key: object) -> bool:
    return type(key) is str and key in ("__builtins__", "__spec__", "__loader__", "__annotations__")


def _same(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


def _changes_in(module: str, thing: Any, held: Any) -> Iterator[Change]:
    if isinstance(held, dict):
        for name in held.keys() | dict.keys(thing):
            if (old := held.get(name, MISSING)) is not (new := dict.get(thing, name, MISSING)):
                yield Change(module, name, old, new)
    elif not _same(gc.get_referents(thing), held):
        yield Change(module, None, held, thing)
