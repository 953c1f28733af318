"""Build TileLang and Triton kernels ahead of time, from one manifest."""

# Every command and every generator imports this file, so it imports nothing until asked.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .api.compiling import compile as compile
    from .api.loading import load as load
    from .api.table import KernelTable as KernelTable
    from .base.errors import ArgumentError as ArgumentError
    from .base.errors import LaunchError as LaunchError
    from .base.errors import LoadError as LoadError
    from .base.errors import OrchestratorError as OrchestratorError
    from .base.version import __version__ as __version__
    from .driver.loaded import Kernel as Kernel
    from .generator.tilelang.lowering import lower as lower
    from .runtime.verify.cases import Case as Case
    from .runtime.verify.cases import InOut as InOut
    from .runtime.verify.cases import Out as Out

_PUBLIC = {
    **dict.fromkeys(["ArgumentError", "LaunchError", "LoadError", "OrchestratorError"], ".base.errors"),
    **dict.fromkeys(["Case", "InOut", "Out"], ".runtime.verify.cases"),
    "Kernel": ".driver.loaded",
    "KernelTable": ".api.table",
    "__version__": ".base.version",
    "compile": ".api.compiling",
    "load": ".api.loading",
    "lower": ".generator.tilelang.lowering",
}


def __getattr__(name: str) -> object:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_PUBLIC[name], __name__), name)
