"""Reading TVM's IR by the names of its nodes, which are alike in every tilelang, though their classes are not."""

from __future__ import annotations

import sys
from typing import Any


def tir() -> Any:
    tvm = sys.modules["tilelang"].tvm
    return getattr(tvm, "tirx", None) or tvm.tir


def kind_of(node: object) -> str:
    name = type(node).__name__
    return "Var" if name == "SizeVar" else name


def operation_of(node: Any) -> str:
    """Returns a call's operator without its dialect, as in `if_then_else`. The result is empty for any other node."""
    return str(getattr(node.op, "name", "")).rpartition(".")[2] if kind_of(node) == "Call" else ""


def nodes_in(root: Any) -> list[Any]:
    nodes: list[Any] = []
    tir().stmt_functor.post_order_visit(root, nodes.append)
    return nodes


def attribute(function: Any, name: str) -> Any:
    return function.attrs[name] if function.attrs is not None and name in function.attrs else None


def identity(node: Any) -> int:
    """`==` on two expressions makes a third, so they cannot be keys themselves."""
    return hash(node)


def text_of(node: Any) -> str:
    text = str(node)
    return str(node.script()) if "(span=" in text else text  # with apache-tvm-ffi 0.1.10, `str` dumps the fields


def size_variables(function: Any) -> dict[str, Any]:
    """Returns the sizes that are known only at run time, by name.

    First those that are a whole extent, then strides, then the rest.
    """
    buffers = [function.buffer_map[each] for each in function.params if each in function.buffer_map]
    extents = [*(size for each in buffers for size in each.shape), *(size for each in buffers for size in each.strides)]
    found: dict[str, Any] = {}
    for node in [*extents, *(part for each in extents if kind_of(each) != "IntImm" for part in nodes_in(each))]:
        if kind_of(node) == "Var":
            found.setdefault(str(node.name), node)
    return found
