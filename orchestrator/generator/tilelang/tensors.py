"""A function's tensors as the registry describes them: dtype, shape, strides, and what the kernel does with each."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

from .ir import identity, kind_of, nodes_in, operation_of, text_of

_READ, _WRITE = 1, 2
_ROLES = {0: "input", _READ: "input", _WRITE: "output", _READ | _WRITE: "inout"}
_TYPED_NUMBER = re.compile(r"T\.int\d+\((-?\d+)\)")
# By operator: which argument is the memory, and which says how it is used.
_SAYS_HOW = {"region": (0, 1), "access_ptr": (0, 2), "tvm_access_ptr": (1, 4)}


def describe_tensors(function: Any) -> list[dict[str, object] | None]:
    """Returns a description for each parameter, which is None for a scalar."""
    uses = _uses_in(function.body)
    buffers = [function.buffer_map[each] if each in function.buffer_map else None for each in function.params]
    if _may_write_anywhere(function.body, uses):
        uses = defaultdict(lambda: _READ | _WRITE)
    return [None if each is None else describe_tensor(each, _ROLES[uses[identity(each.data)]]) for each in buffers]


def describe_tensor(buffer: Any, role: str) -> dict[str, object]:
    shape, strides = list(map(_extent, buffer.shape)), list(map(_extent, buffer.strides))
    return {"dtype": str(buffer.dtype), "shape": shape, "strides": strides or None, "role": role}


def _extent(expression: Any) -> int | str:
    """Returns a number, the name of a size that is known at run time, or a Python expression over such names."""
    if kind_of(expression) in ("IntImm", "Var"):
        return int(expression.value) if kind_of(expression) == "IntImm" else str(expression.name)
    return _TYPED_NUMBER.sub(lambda found: found[1], text_of(expression))


def _may_write_anywhere(body: Any, uses: dict[int, int]) -> bool:
    """Returns whether it has a kernel whose source we cannot read, or writes through an address that it read or
    computed.
    """
    for node in nodes_in(body):
        notes = getattr(node, "annotations", None) if kind_of(node) in ("Block", "SBlock") else None
        if notes and "code_block_source" in notes:
            return True
        is_address = kind_of(node) in ("Bind", "LetStmt") and operation_of(node.value) == "reinterpret"
        if is_address and str(node.var.dtype) == "handle" and uses[identity(node.var)] & _WRITE:
            return True
    return False


def _uses_in(body: Any) -> dict[int, int]:
    """Returns how each piece of memory is used, by its identity.

    Where the IR does not say how memory is used, it is both read and written.
    """
    uses: dict[int, int] = defaultdict(int)
    nodes, addresses = nodes_in(body), set[int]()  # loads that only stand for a place
    for node in nodes:
        kind, operation = kind_of(node), operation_of(node)
        if kind == "BufferStore":
            uses[identity(node.buffer.data)] |= _WRITE
        elif operation in _SAYS_HOW:
            memory, how = (node.args[place] for place in _SAYS_HOW[operation])
            uses[_memory_of(memory)] |= int(how.value) & 3 if kind_of(how) == "IntImm" else 3
            addresses.add(identity(memory))
        elif kind == "Call":
            takes_places = operation == "address_of" or ".tileop." in str(getattr(node.op, "name", ""))
            if operation in ("call_extern", "call_pure_extern", "call_packed", "tvm_call_packed"):
                # Nothing holds code that we cannot read to what the pointer's mode promises.
                for pointer in (each for each in node.args if operation_of(each) in _SAYS_HOW):
                    uses[_memory_of(pointer.args[_SAYS_HOW[operation_of(pointer)][0]])] |= 3
            for argument in node.args:
                if kind_of(argument) in ("Var", "BufferRegion") or (takes_places and kind_of(argument) == "BufferLoad"):
                    uses[_memory_of(argument)] |= 3
            if re.search(
                "(?i)atomic_?(?!load|store)[a-z]",
                f"{operation} {getattr(node.args[0], 'value', '') if node.args else ''}",
            ):
                for place in (
                    each.args[_SAYS_HOW[operation_of(each)][0]] for each in node.args if operation_of(each) in _SAYS_HOW
                ):
                    uses[_memory_of(place)] |= _READ
        elif kind in ("Bind", "LetStmt", "Cast") and kind_of(node.value) == "Var":
            uses[identity(node.value)] |= 3
        for view in getattr(node, "match_buffers", ()) if kind in ("Block", "SBlock") else ():
            uses[identity(view.source.buffer.data)] |= 3
    for node in nodes:
        if kind_of(node) == "BufferLoad" and identity(node) not in addresses:
            uses[identity(node.buffer.data)] |= _READ
    return uses


def _memory_of(node: Any) -> int:
    return identity(node.buffer.data if kind_of(node) in ("BufferLoad", "BufferRegion") else node)
