"""Reads from a lowered kernel how a tensor must be aligned. This runs in the target's interpreter.

A misaligned access ends the whole CUDA context, so a use that is not known here counts as the widest access.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...generator.tilelang.expressions import bits_of
from ...generator.tilelang.ir import attribute, identity, kind_of, nodes_in, operation_of

_TAKE_AN_ADDRESS = ("tvm_access_ptr", "access_ptr", "address_of")
_SAYS_ITS_BITS = re.compile(r"(?:ldg|stg)(32|64|128|256)")
_ONE_ELEMENT = re.compile(r"__ldg|atomic_\w+_elem_op|Atomic(Add|Max|Min|Load|Store)(Ret)?")
_SIXTEEN_BYTES = re.compile(r"ptx_cp_async\w*|tma_\w+|atomic_addx[24]\w*|AtomicAddx[24]\w*|__tvm_\w+")


def alignment_of(pointer: Any, scope: Any, kernels: Mapping[str, Any], widest: int) -> tuple[int, int]:
    """Returns the bytes that the code certainly needs, and those that it may need. `scope` is the host's code."""
    needs = [(1, 1), *_needs(pointer, scope, kernels, widest)]
    return min(widest, max(certain for certain, _ in needs)), min(widest, max(map(max, needs)))


def _needs(pointer: Any, body: Any, kernels: Mapping[str, Any], widest: int) -> Iterator[tuple[int, int]]:
    addresses = {identity(pointer)}  # the nodes whose value points into the tensor
    elements: set[int] = set()
    for node in nodes_in(body):  # A node comes after those inside it.
        kind, operation = kind_of(node), operation_of(node)
        if kind in ("BufferLoad", "BufferStore") and identity(node.buffer.data) == identity(pointer):
            elements.add(identity(node))
            yield _width_of(node), 1
        elif kind in ("Bind", "LetStmt", "Cast", "Let") and identity(node.value) in addresses:
            yield 1, widest
        elif kind == "Call":
            given = [identity(each) for each in node.args]
            if operation in _TAKE_AN_ADDRESS:
                addresses |= {identity(node)} if (addresses | elements) & set(given) else set()
            elif (bits := _SAYS_ITS_BITS.fullmatch(operation)) and (addresses | elements) & set(given):
                yield int(bits[1]) // 8, 1
            elif addresses & set(given):
                is_named = operation.startswith(("call_", "tvm_call_"))
                name = str(getattr(node.args[0], "value", "")).removeprefix("tl::") if is_named else operation
                if name in kernels and attribute(kernels[name], "code_block_source") is None:
                    for parameter, argument in zip(kernels[name].params, given[1:]):
                        if argument in addresses:
                            yield from _needs(parameter, kernels[name].body, {}, widest)
                else:
                    yield 1, 1 if _ONE_ELEMENT.fullmatch(name) else 16 if _SIXTEEN_BYTES.fullmatch(name) else widest


def _width_of(access: Any) -> int:
    """Elements that do not lie side by side are accessed one at a time."""
    index = access.indices[-1]
    is_contiguous = kind_of(index) == "Ramp" and getattr(index.stride, "value", None) == 1
    width = max(1, bits_of(access.buffer.dtype) * (int(index.lanes) if is_contiguous else 1) // 8)
    return width & -width
