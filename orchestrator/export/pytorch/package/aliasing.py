"""Makes an operator treat views alike in eager mode and in a compiled graph."""

from collections.abc import Sequence
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensor, FunctionalTensorMode

from .shortcut import by_name

_LAZY = ("Negative", "Conjugate")


def _is_lazy(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_neg() or value.is_conj())


def define_resolving(library: Any) -> None:
    """Defines a copy that Inductor cannot look into. In a copy of its own making, it loses a negated input's sign."""
    library.define("_resolved(Tensor view) -> Tensor")
    library.impl("_resolved", torch.clone, "CompositeExplicitAutograd")
    torch.library.register_fake(f"{library.ns}::_resolved", torch.empty_like, lib=library)
    for key in _LAZY:
        library.impl("_resolved", torch.library.fallthrough_kernel, key)


def resolve_lazy_views(library: Any, op: Any, ask: Any, written: Sequence[int]) -> None:
    """A lazily negated or conjugated view is read through a copy, and a kernel cannot write to one."""
    resolve = getattr(torch.ops, library.ns)._resolved.default

    def resolved(arguments: Sequence[Any]) -> list[Any]:
        return [resolve(each) if _is_lazy(each) else each for each in arguments]

    def lazy_and_written(arguments: Sequence[Any]) -> list[int]:
        return [at for at in written if at < len(arguments) and _is_lazy(arguments[at])]

    def run(*arguments: Any, **keywords: Any) -> Any:
        for at in lazy_and_written(arguments):
            raise RuntimeError(
                f"{library.ns}.{op._opname}: '{op._schema.arguments[at].name}' is a lazily negated or conjugated "
                "view, and the kernel writes to it; pass its resolve_conj().resolve_neg()"
            )
        return op(*resolved(arguments), **keywords)

    def supports(*arguments: Any) -> Any:
        if lazy_and_written(arguments):
            return torch.empty(0, dtype=torch.uint8, device="cpu")
        return ask(*resolved(arguments))

    for key in _LAZY:
        library.impl(op._opname, run, key)
        library.impl(ask._opname, supports, key)


def keep_overlaps(library: Any, op: Any, schema: str, written: Sequence[int]) -> None:
    """A compiled graph gives a kernel copies of what it writes, which would no longer overlap what it reads.

    PyTorch does keep the overlaps among tensors that are written. So a tensor that shares memory with one of those
    goes, in a list that counts as written, to a further operator, which puts it back in its place.
    """
    library.define(schema)
    aliased = getattr(getattr(torch.ops, library.ns), f"_aliased_{op._opname}").default
    names = [each.name for each in op._schema.arguments]

    def put_back(tensors: list[Any], places: list[int], *arguments: Any) -> Any:
        whole = [*arguments, *[None] * (max(places) + 1 - len(arguments))]
        for at, tensor in zip(places, tensors, strict=True):
            whole[at] = tensor
        return by_name(op, *whole)

    def functionalize(mode: Any, _: Any, types: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        tensors = {at: each.elem for at, each in enumerate(arguments) if isinstance(each, FunctionalTensor)}
        changed = [tensors[at] for at in written if at in tensors]
        read = (at for at in tensors if at not in written)
        places = [at for at in read if any(torch._C._is_alias_of(tensors[at], each) for each in changed)]
        if not places:
            return mode.__torch_dispatch__(op, types, arguments, keywords)
        rest = [None if at in places else each for at, each in enumerate(arguments)]
        rest += [
            keywords.get(name, each.default_value) for name, each in zip(names, op._schema.arguments, strict=True)
        ][len(rest) :]
        return mode.__torch_dispatch__(aliased, types, ([arguments[at] for at in places], places, *rest), {})

    library.impl(aliased._opname, put_back, "CompositeExplicitAutograd")
    torch.library.register_fake(aliased, put_back, lib=library)
    torch.library.register_torch_dispatch(op, FunctionalTensorMode, functionalize, lib=library)
