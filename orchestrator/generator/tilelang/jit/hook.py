"""Acts as soon as a program has imported tilelang. Every Python of an environment runs this, so it imports nothing."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class AfterTileLang:
    """An import hook that calls the function `install` of a module. Of several, the latest acts last."""

    def __init__(self, module: str) -> None:
        self._module, self._is_searching = module, False
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name != "tilelang" or self._is_searching:
            return None
        import importlib.util

        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_install(module: "ModuleType") -> None:
                execute(module)
                if module.__name__ == name and self in sys.meta_path:
                    sys.meta_path.remove(self)
                    importlib.import_module(self._module).install(module)

            spec.loader.exec_module = execute_and_install  # type: ignore[method-assign]
        return spec
