"""Operators have no derivatives, so asking for one is an error and never a zero. A user may register a formula."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch.autograd import forward_ad, profiler

from .shortcut import Shortcut, below_autograd, call_boxed, has_none_of

_any_requires_grad = torch._C._any_requires_grad
# With this, autograd notices if it had saved the old values. The public function only calls the private one.
mark_changed = getattr(torch._C, "_increment_version", torch.autograd.graph.increment_version)


def mark_given(tensors: Iterable[Any]) -> None:
    mark_changed([each for each in tensors if each is not None])


def define_refusal(library: Any) -> None:
    """The backward pass raises when it runs and not when it is traced, so a forward pass alone can be compiled."""

    def refuse(result: Any, shape: Any, dtype: Any, name: str) -> None:
        raise _no_backward(name)

    def fake(result: Any, shape: Any, dtype: Any, name: str) -> Any:
        return result.new_empty(shape, dtype=dtype)

    library.define("_no_gradient(Tensor result, SymInt[] shape, ScalarType dtype, str name) -> Tensor")
    library.impl("_no_gradient", refuse, "CompositeExplicitAutograd")
    torch.library.register_fake(f"{library.ns}::_no_gradient", fake, lib=library)


def _no_backward(name: str) -> RuntimeError:
    return RuntimeError(
        f"{name} has no backward pass; call it under torch.no_grad(), detach its arguments, or give it one with "
        "torch.library.register_autograd or a torch.autograd.Function"
    )


def _refuse_tangents(name: str, arguments: Iterable[Any]) -> None:
    for each in arguments:
        if isinstance(each, torch.Tensor) and forward_ad.unpack_dual(each).tangent is not None:
            fix = "call it from a torch.autograd.Function that has a jvp"
            raise NotImplementedError(f"{name} has no forward-mode derivative; {fix}")


class _WithoutBackward(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, name: str, call: Callable[..., Any], *arguments: Any) -> Any:
        ctx.operator = name
        ctx.wanted = [(list(x.shape), x.dtype) if getattr(x, "requires_grad", False) else None for x in arguments]
        return call(*arguments)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        refuse = getattr(torch.ops, ctx.operator.partition(".")[0])._no_gradient.default
        return None, None, *(each and refuse(gradients[0], *each, ctx.operator) for each in ctx.wanted)


def register(library: Any, op: Any, shortcut: Shortcut, written: Sequence[int]) -> None:
    name, is_functional = f"{library.ns}.{op._opname}", not written and bool(op._schema.returns)
    twin, users_keys, names, most = shortcut.twin, shortcut.keys, shortcut.names, len(shortcut.names)

    def mark(arguments: Sequence[Any]) -> None:
        mark_given(arguments[at] for at in written if at < len(arguments))

    def autograd(*arguments: Any, **keywords: Any) -> Any:
        if forward_ad._current_level >= 0:
            _refuse_tangents(name, arguments)
        needs_gradient = _any_requires_grad(*arguments) and torch.is_grad_enabled()
        fits_the_twin = len(arguments) <= most and (not keywords or names.issuperset(keywords))
        if fits_the_twin and not needs_gradient and has_none_of(users_keys) and not profiler._is_profiler_enabled:
            if written:
                mark(arguments)
            return call_boxed(twin, *arguments, **keywords)
        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "Autograd"):
            return op._op_dk(torch._C.DispatchKey.Autograd, *arguments, **keywords)
        if not needs_gradient:
            return below_autograd(op, *arguments, **keywords)
        if not is_functional:
            raise _no_backward(name)
        return _WithoutBackward.apply(name, partial(below_autograd, op, **keywords), *arguments)

    def in_place(*arguments: Any, **keywords: Any) -> Any:
        mark(arguments)
        with torch._C._AutoDispatchBelowADInplaceOrView():
            return op(*arguments, **keywords)

    # A device's own key goes before `Autograd`, where a user's formula stands. That one would drop tangents in silence.
    for device in {"CPU", "Meta", shortcut.backend}:
        library.impl(op._opname, autograd, f"Autograd{device}")
    if written:
        library.impl(op._opname, in_place, "ADInplaceOrView")
    shortcut.disown()
