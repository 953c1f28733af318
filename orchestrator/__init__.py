"""Build TileLang kernels into a C++ engine from one manifest."""

# Every command and every generator imports this file, so it imports nothing until asked.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .steps.generator.lowering import lower as lower

__version__ = "0.1.0"

_PUBLIC = {
    "lower": ".steps.generator.lowering",
}


def __getattr__(name: str) -> object:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_PUBLIC[name], __name__), name)
