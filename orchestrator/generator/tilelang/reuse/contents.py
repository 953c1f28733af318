"""Remembers what the Python objects of some packages hold, so that a patch or a filled registry shows later."""

from __future__ import annotations

import gc
from _thread import _local
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from operator import is_
from types import CellType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

MISSING = object()
_PLAIN = frozenset({str, int, float, bool, bytes, type(None)})
# There are thousands of these. They stand for compiled code, or describe it, and writing to one changes nothing.
_COMPILED = frozenset({"Function", "PackedFunc", "TypeInfo", "TypeField", "TypeMethod", "TypeSchema", "dtype"})
_MUTABLE = (list, set, deque, CellType)
_IMMUTABLE = (tuple, frozenset, MappingProxyType, staticmethod, classmethod, partial, MethodType, property)
_OF_THE_IMPORT_SYSTEM = ("__builtins__", "__spec__", "__loader__", "__annotations__")


class Change(NamedTuple):
    module: str  # This is the module from which the changed object was first reached.
    name: object  # It is None for an item of a container.
    old: Any
    new: Any


class Contents:
    """Covers all that the modules lead to. Of a module of another package, it covers only the attributes."""

    def __init__(self, modules: Iterable[ModuleType], packages: tuple[str, ...], known: dict[int, Any]) -> None:
        """`known` has, by id, the objects to leave out. Those that are met are added, which keeps them alive."""
        self._packages, self._known = packages, known
        self._watched: list[tuple[str, Any, Any]] = []  # Each has its module, the object, and what that held.
        self.thread_locals: list[_local] = []
        modules = list(modules)
        known.update((id(module), module) for module in modules)
        for module in modules:
            self._walk(module.__name__, [vars(module)])
        self._objects = [thing for _, thing, _ in self._watched]
        self._tables = [thing for _, thing, held in self._watched if isinstance(held, dict)]
        self._all_held = self._all_held_now()

    def _all_held_now(self) -> list[Any]:
        return [*gc.get_referents(*self._objects), *chain.from_iterable(map(dict.keys, self._tables))]

    def changes(self) -> Iterator[Change]:
        if _same(self._all_held_now(), self._all_held):
            return
        for module, thing, held in self._watched:
            if not isinstance(held, dict):
                yield from [] if _same(gc.get_referents(thing), held) else [Change(module, None, held, thing)]
            elif not (_same(list(dict.values(thing)), list(held.values())) and dict.keys(thing) == held.keys()):
                for name in held.keys() | dict.keys(thing):
                    if (old := held.get(name, MISSING)) is not (new := dict.get(thing, name, MISSING)):
                        yield Change(module, name, old, new)

    def _owns(self, module: object) -> bool:
        return isinstance(module, str) and module.partition(".")[0] in self._packages

    def _watch(self, module: str, thing: Any) -> None:
        held = dict(dict.items(thing)) if issubclass(type(thing), dict) else gc.get_referents(thing)
        self._watched.append((module, thing, held))

    def _walk(self, module: str, pending: list[Any]) -> None:
        known = self._known
        for thing in pending:
            kind = type(thing)  # `isinstance` would run a proxy's own code.
            if kind in _PLAIN or id(thing) in known:
                continue
            known[id(thing)] = thing
            if kind is FunctionType:
                pending += filter(None, (thing.__closure__, thing.__defaults__, thing.__kwdefaults__, thing.__dict__))
            elif kind is _local:
                self.thread_locals.append(thing)
            elif issubclass(kind, dict):
                self._watch(module, thing)
                pending += [each for key, each in dict.items(thing) if key.__class__ is not str or _is_data(key)]
            elif issubclass(kind, _MUTABLE + _IMMUTABLE):
                if issubclass(kind, _MUTABLE):
                    self._watch(module, thing)
                pending += gc.get_referents(thing)
            elif issubclass(kind, ModuleType):
                if self._owns(name := vars(thing).get("__name__")):
                    del known[id(thing)]  # It is still being imported, and will be covered by itself.
                elif id(vars(thing)) not in known:
                    known[id(vars(thing))] = vars(thing)
                    self._watch(str(name), vars(thing))
            elif issubclass(kind, type):
                if self._owns(getattr(thing, "__module__", None)):
                    pending += [*gc.get_referents(vars(thing)), thing.__bases__]
            elif kind is SimpleNamespace or (self._owns(kind.__module__) and kind.__name__ not in _COMPILED):
                pending += [object.__getattribute__(thing, "__dict__")] if kind.__dictoffset__ else []
                self._watch(module, thing)  # This covers its slots.
                pending += gc.get_referents(thing)


def _is_data(name: str) -> bool:
    return name not in _OF_THE_IMPORT_SYSTEM


def _same(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))
