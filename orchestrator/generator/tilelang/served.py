"""Which request to the JIT a generator's kernel answers."""

from __future__ import annotations

from typing import Any

from ..import_watcher import imports
from ..notices import warnings
from .ir import attribute
from .jit.identity import Request, UnknownKernelError, Unpatched, identify
from .lowering import JitFunction, pass_configs_of, settings, target_of

_as_imported: list[Unpatched] = []


def install() -> None:
    if settings().serves_jit:
        imports.after("tilelang", lambda _: _as_imported.append(Unpatched()))


def identity_of(kernel: JitFunction) -> dict[str, Any]:
    """Raises UnknownKernelError."""
    function, flags = kernel.function, kernel.compile_flags
    for each in _as_imported:
        each.check()
    if not kernel.is_jit:  # Otherwise the JIT has added the function's own already.
        flags = list(attribute(function, "tilelang_compile_flags") or ())
    out_idx = attribute(function, "tilelang_out_idx") if kernel.out_idx is None else kernel.out_idx
    return identify(Request(function, out_idx, target_of(settings()), "auto", pass_configs_of(kernel), flags))._asdict()


def served_request(kernel: JitFunction) -> dict[str, Any]:
    try:
        return identity_of(kernel)
    except UnknownKernelError as why:
        warnings.append(f"it cannot answer the JIT, since {why}")
        return {}
