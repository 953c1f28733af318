"""Imports a language's library ahead of time, and hides that from each generator until it asks."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from ...base.code import load
from ..language import Language
from ..protocol import FRESH, WARM_WITH_COMPANION, Request
from ..tilelang.reuse.last_lowering import Reuse
from ..tilelang.reuse.patches import Patches
from ..tracing.tracer import Tracer
from .execute import Execution


def _environment() -> dict[bytes, bytes]:
    return dict(os.environ._data)  # type: ignore[attr-defined]  # read without leaving a trace


def _apply(before: dict[bytes, bytes], after: dict[bytes, bytes]) -> None:
    for name in before.keys() - after.keys():
        os.unsetenv(name)
        os.environ._data.pop(name, None)  # type: ignore[attr-defined]
    for name, value in after.items() - before.items():
        os.environb[name] = value


class Preload:
    """Made once in the server. `enter` is then called in each child."""

    def __init__(self, tracer: Tracer, language: Language, companion: str) -> None:
        self.tracer, self.library = tracer, language.library
        self.path_before, self.env_before = list(sys.path), _environment()
        if companion:
            with contextlib.suppress(ModuleNotFoundError):  # A generator that needs it will say so.
                importlib.import_module(companion)
        load(language.preload)()
        self.path_after, self.env_after = list(sys.path), _environment()
        # Whatever the import could find only because it extended sys.path is hidden with it.
        added = tuple(folder + "/" for folder in self.path_after if folder not in self.path_before)
        hidden = {self.library} | {name for name in tracer.looked_up if (_origin(name) or "").startswith(added)}
        self.hidden = {name: module for name, module in sys.modules.items() if name.partition(".")[0] in hidden}
        startup = sys.modules["orchestrator"]._startup_modules
        loaded = {name for name in sys.modules if "." not in name and name not in startup}
        self.origins = {name: _origin(name) for name in (tracer.looked_up | loaded) - {"orchestrator", "__main__"}}
        self.modules = {name: sys.modules.get(name) for name in self.origins if name not in self.hidden}
        for name in self.hidden:
            del sys.modules[name]
        sys.path[:] = self.path_before
        _apply(self.env_after, self.env_before)
        self.patches: Patches | None = None

    def prepare_for(self, request: Request) -> None:
        """The server calls this before it forks."""
        if request.reuses_lowerings and not self.patches:
            self.patches = self.tracer.quietly(Patches, self.tracer, {**sys.modules, **self.hidden})
            gc.freeze()

    def enter(self, execution: Execution) -> None:
        self.execution, execution.is_warm = execution, True
        if self.patches and execution.request.reuses_lowerings:
            execution.reuse = Reuse(execution.request, self.tracer, self.patches, execution.restart)
        os.environ.update(execution.request.env)
        self.env_at_start = _environment()
        self.checked_folders = set(self.path_before)
        sys.path.insert(0, execution.first_folder())
        self._refuse_shadows()
        sys.meta_path.insert(0, self)
        execution.stop_at_import(WARM_WITH_COMPANION)
        # It may end, or fail, before it gets to the import.
        execution.before_report = self._refuse_differences

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self.library:
            return None
        self._refuse_differences()
        original = self.hidden[name].__spec__
        assert original
        spec = ModuleSpec(name, self, origin=original.origin)  # type: ignore[arg-type]
        spec.submodule_search_locations = original.submodule_search_locations
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        """Do to this process what the real import would have done."""
        sys.meta_path.remove(self)
        self.execution.before_report = lambda: None
        sys.modules.update(self.hidden)
        first_kept = self.path_after.index(self.path_before[0])
        sys.path[:0] = self.path_after[:first_kept]
        sys.path += [folder for folder in self.path_after[first_kept:] if folder not in self.path_before]
        _apply(self.env_before, self.env_after)

    def _refuse_differences(self) -> None:
        # Any variable counts, since compiled code reads them unseen.
        if (
            _environment() != self.env_at_start
            or any(sys.modules.get(name) is not module for name, module in self.modules.items() if module)
            or any(self._is_stand_in(name) for name, module in self.modules.items() if module is None)
            or not set(self.path_before) <= set(map(str, sys.path))
        ):
            self.execution.restart(FRESH)
        self._refuse_shadows()

    @staticmethod
    def _is_stand_in(name: str) -> bool:
        return name in sys.modules and getattr(sys.modules[name], "__spec__", None) is None

    def _refuse_shadows(self) -> None:
        new = [folder for folder in sys.path if isinstance(folder, str) and folder not in self.checked_folders]
        self.checked_folders.update(new)
        shadowed: list[str] = []
        self.tracer.quietly(lambda: shadowed.extend(self._shadowed_by(new)))
        if shadowed:
            self.execution.restart(FRESH)

    def _shadowed_by(self, folders: list[str]) -> Iterable[str]:
        for folder in folders:
            present = self.tracer.note_modules(folder, self.origins)
            for name in present:
                spec = PathFinder.find_spec(name)
                if self.origins[name] not in ("built-in", "frozen") and spec and _place(spec) != self.origins[name]:
                    yield name


def _place(spec: ModuleSpec) -> str:
    return spec.origin or next(iter(spec.submodule_search_locations or ()), "")


def _origin(name: str) -> str | None:
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return _place(spec) if isinstance(spec, ModuleSpec) else None
