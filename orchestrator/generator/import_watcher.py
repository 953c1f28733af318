"""Lets our code act on a library as soon as the generator has imported it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class ImportWatcher:
    """Calls back once a module has been imported."""

    def __init__(self) -> None:
        self.waiting: dict[str, list[Callable[[Any], None]]] = {}
        self.importing: set[str] = set()

    def after(self, name: str, callback: Callable[[Any], None]) -> None:
        if name in sys.modules:
            callback(sys.modules[name])
        else:
            self.waiting.setdefault(name, []).append(callback)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.waiting:
            return None
        specs = (each.find_spec(name, path, target) for each in list(sys.meta_path) if each is not self)
        spec: Any = next(filter(None, specs), None)
        if spec is None or spec.loader is None:
            return spec  # type: ignore[no-any-return]
        execute = spec.loader.exec_module

        def execute_and_tell(module: ModuleType) -> None:
            del spec.loader.exec_module
            self.importing.add(name)
            try:
                execute(module)
            finally:
                self.importing.discard(name)
            for callback in self.waiting.pop(name, []):
                callback(sys.modules[name])

        if "exec_module" not in vars(spec.loader):  # it may be looked for, and only later imported
            spec.loader.exec_module = execute_and_tell
        return spec  # type: ignore[no-any-return]


imports = ImportWatcher()
