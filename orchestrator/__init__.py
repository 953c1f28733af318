"""Build TileLang kernels into a C++ engine from one manifest."""

# Every command and every generator imports this file, so it imports nothing until asked.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .errors import OrchestratorError as OrchestratorError
    from .runtime.cases import Case as Case
    from .runtime.cases import InOut as InOut
    from .runtime.cases import Out as Out
    from .runtime.compiling import compile as compile
    from .runtime.errors import ArgumentError as ArgumentError
    from .runtime.errors import LaunchError as LaunchError
    from .runtime.errors import LoadError as LoadError
    from .runtime.kernel import Kernel as Kernel
    from .runtime.loading import load as load
    from .runtime.table import KernelTable as KernelTable
    from .steps.generator.lowering import lower as lower

__version__ = "0.1.0"

_PUBLIC = {
    "OrchestratorError": ".errors",
    "ArgumentError": ".runtime.errors",
    "Case": ".runtime.cases",
    "InOut": ".runtime.cases",
    "Kernel": ".runtime.kernel",
    "KernelTable": ".runtime.table",
    "LaunchError": ".runtime.errors",
    "LoadError": ".runtime.errors",
    "Out": ".runtime.cases",
    "compile": ".runtime.compiling",
    "load": ".runtime.loading",
    "lower": ".steps.generator.lowering",
}


def __getattr__(name: str) -> object:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_PUBLIC[name], __name__), name)
