"""Tells whether TileLang is still as its import left it, but for changes that are known not to reach a lowering.

Its Python objects are compared with a snapshot. Its compiled registries cannot be, so the calls that write to them are
watched, and those that run passes.
"""

from __future__ import annotations

import contextvars
import os
import re
import sys
from collections.abc import Callable, Iterator
from itertools import takewhile
from operator import is_
from types import FunctionType, ModuleType
from typing import Any

from ...import_watcher import imports
from ...tracing.callers import OURS
from ...tracing.tracer import Tracer
from ..elaboration import Uncompiled
from .object_graph import MISSING, Change, Snapshot

_PACKAGES = ("tilelang", "tvm", "tvm_ffi")
_LEAVES_A_TRACE = re.compile(
    r"_?[rR]egister\w*|\w+[rR]egister|Op(Set|Reset|Add)\w+|TargetTagAddTag|FunctionRemoveGlobal|ModuleLoad\w+"
    r"|RunPass|EnterPassContext|OverrideInstruments|EnterZ3ContextScope"
)
_IN_OLD_TVM = ("TVMFuncRegisterGlobal", "TVMFuncRemoveGlobal")
_CACHES = (("tilelang.ir", "_span_ffi_cache"),)  # of compiled functions, by their names
_KNOWS_NOTHING_OF_TVM = re.compile(
    r"-packages/(numpy|scipy|pandas|ml_dtypes|torch|torch_npu|triton|nvidia|cuda|yaml|markupsafe|pydantic_core)(\.libs)?/"
)
_PYTHONS_OWN = ("__warningregistry__", "__slotnames__", "__annotations__")
_WRAPPED_BY_ITS_OWN_PACKAGE = {("torch", "manual_seed")}  # as torch._dynamo is imported; no lowering calls it
_STATE_OF_THE_PROCESS = ("sys", "threading", "tempfile")


def _is_watched(module: str) -> bool:
    return module.partition(".")[0] in _PACKAGES


class Untouched:
    """Made once in the warm server, after the import. `enter` is then called in each child."""

    def __init__(self, tracer: Tracer, hidden: dict[str, ModuleType]) -> None:
        self._tracer = tracer
        self.on_call: Callable[[str], None] = lambda name: None
        self.variables: dict[str, str | None] = {}  # that the generator has set
        self.late: list[str] = []  # the modules of these packages that it has imported itself
        self._rewritten = ""
        loaded = {**sys.modules, **hidden}
        self._modules = {name: each for name, each in loaded.items() if _is_watched(name) and type(each) is ModuleType}
        self._others = {name for name in loaded if _is_watched(name) and name not in self._modules}
        self._can_tell = self._watch_calls()
        caches = (vars(self._modules[module]).get(name) for module, name in _CACHES if module in self._modules)
        unwatched = (sys.modules.get(name) for name in _STATE_OF_THE_PROCESS)
        self._known: dict[int, Any] = {id(each): each for each in (self, *caches, *unwatched)}
        self._snapshots = [Snapshot(self._modules.values(), _PACKAGES, self._known)]
        self._snapshots.append(Snapshot([_holding(sys.modules["builtins"], loaded.get("torch.cuda"))], (), self._known))
        self._context = dict(contextvars.copy_context())
        self._finders, self._last_module = list(sys.meta_path), next(reversed(sys.modules))

    def _watch_calls(self) -> bool:
        watched = set()
        for module in self._modules.values():
            for name, value in list(vars(module).items()):
                is_compiled = type(value).__name__ in ("Function", "PackedFunc") or name.startswith("_register_")
                if is_compiled and not isinstance(value, FunctionType) and _LEAVES_A_TRACE.fullmatch(name):
                    vars(module)[name] = self._watching(name, value)
                elif name == "_get_global_func":
                    vars(module)[name] = self._watching_lookups(value)
                else:
                    continue
                watched.add(name)
        if library := getattr(self._modules.get("tvm._ffi.base"), "_LIB", None):
            for name in _IN_OLD_TVM:
                setattr(library, name, self._watching(name, getattr(library, name)))
        registers = library or "_register_global_func" in watched
        return bool(registers) and watched >= {"_get_global_func", "RunPass", "EnterPassContext", "RegisterOpAttr"}

    def _watching(self, name: str, function: Any) -> Callable[..., Any]:
        def watched(*arguments: Any, **keywords: Any) -> Any:
            self.on_call(name)
            return function(*arguments, **keywords)

        return watched

    def _watching_lookups(self, look_up: Any) -> Callable[..., Any]:
        def watched(name: str, *arguments: Any, **keywords: Any) -> Any:
            if _LEAVES_A_TRACE.fullmatch(str(name).rpartition(".")[2]):
                self.on_call(name)
            return look_up(name, *arguments, **keywords)

        return watched

    def enter(self) -> None:
        def on_variable(name: bytes, value: bytes | None = None) -> None:
            self.variables[os.fsdecode(name)] = None if value is None else os.fsdecode(value)

        def on_attribute(owner: object, name: str, *_: object) -> None:
            """Python tells of `__code__`, `__defaults__`, `__class__` and their like, which no dictionary holds."""
            if id(owner) in self._known:
                self._rewritten = f"it sets {name} of {getattr(owner, '__name__', type(owner).__name__)}"

        handlers = self._tracer.handlers
        handlers["os.putenv"] = handlers["os.unsetenv"] = on_variable
        handlers["object.__setattr__"] = handlers["object.__delattr__"] = on_attribute
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if _is_watched(name) and name not in self._modules and name not in self.late:
            self.late.append(name)
            imports.after(name, lambda module: self._add(name, module))

    def _add(self, name: str, module: ModuleType) -> None:
        self._modules[name] = module
        self._snapshots.append(Snapshot([module], _PACKAGES, self._known))

    def late_files(self) -> list[str]:
        return [file for name in self.late if (file := getattr(self._modules.get(name), "__file__", None))]

    def objection(self) -> str:
        """Empty if there is none."""
        return next(self._objections(), "")

    def _objections(self) -> Iterator[str]:
        if not self._can_tell:
            yield "this tilelang's registries cannot be watched"
        if self._rewritten:
            yield self._rewritten
        for library in self._tracer.new_libraries():
            if not _KNOWS_NOTHING_OF_TVM.search(library):
                yield f"it loads {os.path.basename(library)}"
        if len(sys._current_frames()) > 1 or sys.gettrace() or sys.getprofile():
            yield "it has a thread or a tracer running"
        if sys.stdout is not sys.__stdout__ or sys.stderr is not sys.__stderr__:
            yield "it redirects its output"
        if any(each not in self._finders and not _is_known_finder(each) for each in sys.meta_path):
            yield "it has an import hook"
        added = filter(_is_watched, takewhile(self._last_module.__ne__, reversed(sys.modules)))
        if any(name not in self._modules and name not in self._others for name in added) or not all(
            map(is_, map(sys.modules.get, self._modules), self._modules.values())
        ):
            yield "it replaces a module of tilelang"
        for variable, value in contextvars.copy_context().items():
            if id(variable) in self._known and value is not self._context.get(variable, MISSING):
                yield f"it sets {variable.name}"
        for snapshot in self._snapshots:
            if any(any(vars(each).values()) for each in snapshot.thread_locals):
                yield "it lowers within one of tilelang's scopes"
            for change in snapshot.changes():
                if not _is_harmless(change):
                    yield f"it changes {change.name if isinstance(change.name, str) else 'a table'} in {change.module}"


def _holding(*modules: ModuleType | None) -> ModuleType:
    """Lowering uses these without importing them."""
    holder = ModuleType("python")
    vars(holder).update((module.__name__, module) for module in modules if module)
    return holder


def _is_known_finder(finder: object) -> bool:
    """Ours, and those that serve their own package's names alone."""
    return type(finder).__module__.partition(".")[0] in ("orchestrator", "six")


def _is_harmless(change: Change) -> bool:
    module, name, old, new = change
    if not isinstance(name, str):
        return False
    if name in _PYTHONS_OWN or _is_stand_in(new):
        return True
    if old is MISSING and type(new) is ModuleType and new.__name__ == f"{module}.{name}":
        return True  # an import sets this, and the module is looked at for itself
    if (module, name) in _WRAPPED_BY_ITS_OWN_PACKAGE:
        return True
    return not _is_watched(module) and name.startswith("_") and not callable(old) and not callable(new)


def _is_stand_in(thing: Any) -> bool:
    if thing is Uncompiled:
        return True
    code = getattr(getattr(thing, "__func__", thing), "__code__", None)
    return str(getattr(code, "co_filename", "")).startswith(OURS)
