"""The quick way to call an operator: a twin that has the same C++ and no autograd, which is Python.

The twin is taken only where that changes nothing. Its caller rules out gradients, tangents, `__torch_function__` and
the profiler, and asks `has_none_of(keys)` whether a user has registered anything that plain tensors would reach. Every
other feature of PyTorch sets a dispatch key, and under those the twin hands the call to the operator itself.

The operator's own autograd takes the twin too, once it has found nothing to do. The twin's last argument says which of
the two called it, so that a call which is handed on does not go through autograd again.
"""

from functools import partial
from typing import Any

import torch

_HANDED_ON = "Tracer PythonTLSSnapshot Meta FuncTorchDynamicLayerFrontMode Batched VmapMode Functionalize".split()
_HANDED_ON += ["Negative", "Conjugate", "FuncTorchDynamicLayerBackMode", "PreDispatch"]
# These two are private. Without them there is no quick way, and every call is still right.
_registered: Any = getattr(torch.library, "_impls", None)
call_boxed: Any = getattr(torch._C, "_dispatch_call_boxed", None)
has_none_of = _registered.isdisjoint if isinstance(_registered, set) and call_boxed else lambda keys: False


def by_name(op: Any, /, *arguments: Any, **later: Any) -> Any:
    """Calls an operator with arguments that are all given in order, though some are keywords only."""
    pairs = list(zip(op._schema.arguments, arguments, strict=False))
    keywords = {each.name: value for each, value in pairs if each.kwarg_only}
    return op(*arguments[: len(arguments) - len(keywords)], **keywords, **later)


def below_autograd(op: Any, /, *arguments: Any, **keywords: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return op(*arguments, **keywords)


def _hand_on(op: Any, taken: int, /, *arguments: Any) -> Any:
    """PyTorch leaves out the last arguments that have their defaults. The very last then says that autograd is done."""
    if len(arguments) > taken:
        return by_name(op, *arguments[:-1])
    # The twin has None as the default of a keyword that has none in the operator.
    required = {each.name: None for each in op._schema.arguments[len(arguments) :] if not each.has_default_value()}
    return below_autograd(by_name, op, *arguments, **required)


class Shortcut:
    """Registers an operator's twin, which a caller then reaches with `call_boxed(twin, ...)`."""

    def __init__(self, library: Any, public: Any, twin: Any, device: str) -> None:
        self.twin, self.backend = getattr(twin, "_handle", None), torch._C._dispatch_key_for_device(device)
        self.names = {each.name for each in twin._schema.arguments[:-1]}  # It may lack the operator's last.
        keys = [start + self.backend for start in ("", "Autograd", "Autocast")]
        keys += ["Autograd", "ADInplaceOrView", "CompositeExplicitAutograd"]
        self.keys = frozenset(f"{library.ns}/{public._opname}/{key}" for key in keys)
        library.impl(twin._opname, torch.library.fallthrough_kernel, "Autograd")
        for key in _HANDED_ON:
            library.impl(twin._opname, partial(_hand_on, public, len(self.names)), key)

    def disown(self) -> None:
        """Takes our own kernels off PyTorch's list, so that a user can replace them and only theirs are on it."""
        if isinstance(_registered, set):
            _registered.difference_update(self.keys)
