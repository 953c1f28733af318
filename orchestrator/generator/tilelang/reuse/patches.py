"""Tells whether a generator has patched TileLang, after which the same function may give other code.

TileLang's Python objects and TVM's registries are compared with what the import left. Any difference counts, unless it
is listed here as harmless.
"""

from __future__ import annotations

import contextvars
import functools
import os
import re
import sys
from collections.abc import Iterator
from itertools import takewhile
from types import ModuleType
from typing import Any

from ...import_watcher import imports
from ...tracing.callers import OURS
from ...tracing.tracer import Tracer
from ..elaboration import Uncompiled
from .contents import MISSING, Change, Contents

_PACKAGES = ("tilelang", "tvm", "tvm_ffi")
# TVM can list its functions, but not its operators' attributes. These are all its calls that write to those.
_SET_AN_OPERATOR = ("RegisterOp", "RegisterOpAttr", "RegisterOpLowerIntrinsic", "OpSetAttr", "OpResetAttr")
_CACHES = (("tilelang.ir", "_span_ffi_cache"),)  # They hold compiled functions, by name.
_KNOWS_NOTHING_OF_TVM = re.compile(
    r"-packages/(numpy|scipy|pandas|ml_dtypes|torch|torch_npu|triton|nvidia|cuda|yaml|markupsafe|pydantic_core)(\.libs)?/"
)
_PYTHONS_OWN = ("__warningregistry__", "__slotnames__", "__annotations__")
_WRAPPED_BY_ITS_OWN_PACKAGE = {("torch", "manual_seed")}  # Importing torch._dynamo does so. No lowering calls it.
_STATE_OF_THE_PROCESS = ("sys", "threading", "tempfile")


def _is_tilelangs(module: str) -> bool:
    return module.partition(".")[0] in _PACKAGES


class Patches:
    """The warm server makes this once, from the modules that it has imported. Each child then calls `enter`."""

    def __init__(self, tracer: Tracer, loaded: dict[str, Any]) -> None:
        self._tracer = tracer
        self.variables: dict[str, str | None] = {}  # The generator has set these.
        self.late: list[str] = []  # The generator has imported these modules of TileLang's itself.
        self._heard = ""
        self._modules = {name: each for name, each in loaded.items() if _is_tilelangs(name)}
        self._registry = loaded.get("tvm_ffi.registry") or loaded.get("tvm._ffi.registry")
        self._tvm = loaded.get("tvm")
        self._can_tell = bool(self._registry and self._tvm) and self._listen_to_operators()
        self._functions = self._registered_functions() if self._can_tell else {}
        caches = (vars(loaded[module]).get(name) for module, name in _CACHES if module in loaded)
        self._known: dict[int, Any] = {
            id(each): each for each in (self, *caches, *map(loaded.get, _STATE_OF_THE_PROCESS))
        }
        # Lowering also uses these two, without importing them.
        holder = ModuleType("python")
        vars(holder).update(builtins=loaded["builtins"], cuda=loaded.get("torch.cuda"))
        modules = [each for each in self._modules.values() if type(each) is ModuleType]
        self._contents = [Contents(modules, _PACKAGES, self._known), Contents([holder], (), self._known)]
        self._context = dict(contextvars.copy_context())
        self._finders, self._last_module = list(sys.meta_path), next(reversed(sys.modules))

    def _listen_to_operators(self) -> bool:
        api, registry = self._modules.get("tvm.ir._ffi_api"), self._registry
        register = getattr(registry, "register_global_func", None) or getattr(registry, "register_func", None)
        if not (register and hasattr(api, "RegisterOpAttr")):
            return False

        def calling(name: str, function: Any, *arguments: Any) -> Any:
            self._heard = f"it calls {name}"
            return function(*arguments)

        for name in (each for each in _SET_AN_OPERATOR if hasattr(api, each)):
            setattr(api, name, functools.partial(calling, name, getattr(api, name)))
            register(f"ir.{name}", getattr(api, name), override=True)
        return True

    def _registered_functions(self) -> dict[str, Any]:
        registry: Any = self._registry
        return {name: registry.get_global_func(name) for name in map(str, registry.list_global_func_names())}

    def enter(self) -> None:
        def on_variable(name: bytes, value: bytes | None = None) -> None:
            self.variables[os.fsdecode(name)] = None if value is None else os.fsdecode(value)

        def on_attribute(owner: object, name: str, *_: object) -> None:
            """Python raises an audit event for `__code__`, `__class__` and their like, which no dictionary holds."""
            if id(owner) in self._known:
                self._heard = f"it sets {name} of {getattr(owner, '__name__', type(owner).__name__)}"

        handlers = self._tracer.handlers
        handlers["os.putenv"] = handlers["os.unsetenv"] = on_variable
        handlers["object.__setattr__"] = handlers["object.__delattr__"] = on_attribute
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if _is_tilelangs(name) and name not in self._modules and name not in self.late:
            self.late.append(name)
            imports.after(name, lambda module: self._add(name, module))

    def _add(self, name: str, module: ModuleType) -> None:
        self._modules[name] = module
        self._contents.append(Contents([module], _PACKAGES, self._known))

    def late_files(self) -> list[str]:
        return [file for name in self.late if (file := getattr(self._modules.get(name), "__file__", None))]

    def first(self) -> str:
        """Describes the first patch that it finds, as in "it changes X". The text is empty if there is none."""
        if not self._can_tell:
            return "this tilelang's registries cannot be listed"
        return self._heard or next(self._of_the_process(), "") or next(self._of_tilelang(), "")

    def _of_the_process(self) -> Iterator[str]:
        for library in self._tracer.new_libraries():
            if not _KNOWS_NOTHING_OF_TVM.search(library):
                yield f"it loads {os.path.basename(library)}"
        if len(sys._current_frames()) > 1 or sys.gettrace() or sys.getprofile():
            yield "it has a thread or a tracer running"
        if sys.stdout is not sys.__stdout__ or sys.stderr is not sys.__stderr__:
            yield "it redirects its output"
        # Ours, and that of six, serve only their own package's names.
        finders = (each for each in sys.meta_path if each not in self._finders)
        if any(type(each).__module__.partition(".")[0] not in ("orchestrator", "six") for each in finders):
            yield "it has an import hook"

    def _of_tilelang(self) -> Iterator[str]:
        added = filter(_is_tilelangs, takewhile(self._last_module.__ne__, reversed(sys.modules)))
        if any(sys.modules.get(name) is not self._modules.get(name) for name in [*added, *self._modules]):
            yield "it replaces a module of tilelang"
        now = self._registered_functions()
        for name in now.keys() | self._functions.keys():
            if name not in now or name not in self._functions or not _is_same(now[name], self._functions[name]):
                yield f"it registers {name}"
        context = self._tvm.transform.PassContext.current()  # type: ignore[union-attr]
        if context.config or context.instruments or context.required_pass or context.disabled_pass:
            yield "it has a PassContext of its own"
        for variable, value in contextvars.copy_context().items():
            if id(variable) in self._known and value is not self._context.get(variable, MISSING):
                yield f"it sets {variable.name}"
        for contents in self._contents:
            if any(any(vars(each).values()) for each in contents.thread_locals):
                yield "it lowers within one of tilelang's scopes"
            for change in (each for each in contents.changes() if not _is_harmless(each)):
                yield f"it changes {change.name if isinstance(change.name, str) else 'a table'} in {change.module}"


def _is_same(function: Any, other: Any) -> bool:
    """An older TVM's functions have a handle, and no `same_as`."""
    return bool(
        function.same_as(other) if hasattr(function, "same_as") else function.handle.value == other.handle.value
    )


def _is_harmless(change: Change) -> bool:
    module, name, old, new = change
    if not isinstance(name, str):
        return False
    if name in _PYTHONS_OWN or _is_stand_in(new) or (module, name) in _WRAPPED_BY_ITS_OWN_PACKAGE:
        return True
    if old is MISSING and type(new) is ModuleType and new.__name__ == f"{module}.{name}":
        return True  # An import sets this, and the new module is covered by itself.
    return not _is_tilelangs(module) and name.startswith("_") and not callable(old) and not callable(new)


def _is_stand_in(thing: Any) -> bool:
    code = getattr(getattr(thing, "__func__", thing), "__code__", None)
    return thing is Uncompiled or str(getattr(code, "co_filename", "")).startswith(OURS)
