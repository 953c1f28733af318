"""The quick way to call an operator: a twin that has the same C++ and no autograd, which is Python.

The twin is taken only where that changes nothing. Its caller rules out gradients, tangents and `__torch_function__`.
`is_open` rules out the profiler, and anything that a user has registered for plain tensors. Every other feature of
PyTorch sets a dispatch key, and under those the twin hands the call to the operator itself.
"""

from functools import partial
from typing import Any

import torch

_HANDED_ON = ("Tracer", "PythonTLSSnapshot", "Meta", "FuncTorchDynamicLayerFrontMode", "Batched", "VmapMode")
_HANDED_ON += ("Functionalize", "Negative", "Conjugate")  # type: ignore[assignment]
# These two are private. Without them there is no quick way, and every call is still right.
registered: set[str] | None = getattr(torch.library, "_impls", None)
_call_boxed = getattr(torch._C, "_dispatch_call_boxed", None)
profiler = torch.autograd.profiler


def by_name(op: Any, /, *arguments: Any) -> Any:
    """Calls an operator with arguments that are all given in order, though some are keywords only."""
    pairs = list(zip(op._schema.arguments, arguments, strict=False))
    keywords = {each.name: value for each, value in pairs if each.kwarg_only}
    return op(*arguments[: len(arguments) - len(keywords)], **keywords)


class Shortcut:
    def __init__(self, library: Any, public: Any, twin: Any, device: str) -> None:
        self.backend = torch._C._dispatch_key_for_device(device)
        keys = [start + self.backend for start in ("", "Autograd", "Autocast")]
        keys += ["Autograd", "ADInplaceOrView", "CompositeExplicitAutograd"]
        self.keys = tuple(f"{library.ns}/{public._opname}/{key}" for key in keys)
        self.run = partial(_call_boxed, twin._handle) if _call_boxed and hasattr(twin, "_handle") else twin
        self.has_none_of = registered.isdisjoint if registered is not None else lambda _: False
        library.impl(twin._opname, torch.library.fallthrough_kernel, "Autograd")
        for key in _HANDED_ON:
            library.impl(twin._opname, partial(by_name, public), key)

    def is_open(self) -> bool:
        return self.has_none_of(self.keys) and not profiler._is_profiler_enabled

    def disown(self) -> None:
        """Takes our own kernels off PyTorch's list, so that a user can replace them and `is_open` sees only theirs."""
        if registered is not None:
            registered.difference_update(self.keys)
