"""A function as TVM's graph of JSON nodes, and the way back."""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Iterator
from typing import Any

_SHARED_VARIABLE = "orchestrator.LayoutVariable"
_REPLICA = "_rep"
_AXES = [f"_{letter}" for letter in "ijklmnopqrstuvwx"]


def graph_of(function: Any) -> Any:
    return json.loads(sys.modules["tilelang"].tvm.ir.save_json(function))


def function_from(graph: Any) -> Any:
    """Up to tilelang 0.1.12, all layouts are written in one set of variables, which TileLang knows by their identity.

    TVM would read those back as new variables, and a layout would then no longer depend on its indices.
    """
    nodes = list(graph["nodes"])
    for place in set(_variables_of_layouts(nodes)):
        if (name := nodes[nodes[place]["data"]["name"]]["data"]) in (_REPLICA, *_AXES):
            _define_shared_variable()
            nodes[place] = {"type": _SHARED_VARIABLE, "data": name}
    return sys.modules["tilelang"].tvm.ir.load_json(json.dumps(graph | {"nodes": nodes}))


def _variables_of_layouts(nodes: list[Any]) -> Iterator[int]:
    layouts = [each["data"] for each in nodes if each["type"] in ("tl.Layout", "tl.Fragment")]
    sharing = [each for each in layouts if "forward_vars" not in each]
    places = [each[key] for each in sharing for key in ("forward_index", "forward_thread") if key in each]
    seen = set(places)
    for place in places:
        kind, data = nodes[place]["type"], nodes[place].get("data")
        if kind.endswith(".Var"):
            yield place
        elif kind == "ffi.Array" or (kind.startswith(("tir.", "tirx.")) and not kind.endswith(".Buffer")):
            # In these kinds of node, every integer is the place of another node.
            inner = {each for each in (data if kind == "ffi.Array" else data.values()) if type(each) is int}
            places += inner - seen
            seen |= inner


@functools.cache
def _define_shared_variable() -> None:
    """Defines a kind of node that TVM reads as TileLang's own variable of that name."""
    from tilelang.layout import Fragment, Layout
    from tvm_ffi import Object
    from tvm_ffi.dataclasses import py_class

    def variable(name: str) -> Any:
        if name == _REPLICA:
            return Fragment([1], forward_thread_fn=lambda index, replica: replica, replicate=2).thread
        return Layout([1] * (_AXES.index(name) + 1), lambda *indices: list(indices)).get_forward_vars()[-1]

    py_class(_SHARED_VARIABLE)(type("LayoutVariable", (Object,), {"__data_from_json__": staticmethod(variable)}))
