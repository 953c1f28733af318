"""Watches for `import tilelang` in a recorded program, and runs the `sitecustomize` that Python would have run."""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_HERE = os.path.dirname(__file__)
_OURS = "_orchestrator_recording"  # the program may import another copy of this package, or have none


def _watch(tilelang: ModuleType) -> None:
    if _OURS not in sys.modules:
        package = sys.modules[_OURS] = ModuleType(_OURS)
        package.__path__ = [os.path.normpath(os.path.join(_HERE, "../../.."))]
    importlib.import_module(f"{_OURS}.generator.tilelang.jit_calls").watch(tilelang)


class Finder:
    is_searching = False

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != "tilelang" or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_watch(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    _watch(module)

            spec.loader.exec_module = execute_and_watch  # type: ignore[method-assign]
        return spec


if __name__ == "sitecustomize":
    sys.path[:] = [folder for folder in sys.path if folder != _HERE]
    if "ORCHESTRATOR_LOWERING" not in os.environ:  # a generator's calls are no program's requests
        sys.meta_path.insert(0, Finder())
    ours = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        __import__(__name__)
    sys.modules.setdefault(__name__, ours)
