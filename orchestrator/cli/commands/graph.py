"""`graph`."""

import argparse
import json
import os
from collections.abc import Callable

from ...base.files import read_text
from ...base.typed_json import Json, to_json
from ...driver.graph import graph_of
from ...driver.view import View
from ...model.graph import Graph, GraphInput
from ...model.kernel import Kernel
from ..display.families import by_family
from ..display.graph_diagram import Diagram
from ..display.graph_tree import tree_lines, uses_lines
from ..parser import workspace_of


def run(parsed: argparse.Namespace) -> None:
    graph = graph_of(View(workspace_of(parsed), parsed.kernels), parsed.uses)
    if parsed.format == "json":
        print(json.dumps(_document(graph, lambda each: each.id), indent=1))
    elif parsed.format == "html":
        print(page(graph), end="")
    elif parsed.format == "tree":
        fold = by_family(parsed)
        print("\n".join(uses_lines(graph, graph.uses, fold) if graph.uses else tree_lines(graph, fold)))
    else:
        diagram = Diagram(graph, fold=parsed.by == "family" if parsed.by else not parsed.kernels)
        print("\n".join(diagram.dot() if parsed.format == "dot" else diagram.mermaid()))


def _document(graph: Graph, refer_to: Callable[[GraphInput], object]) -> Json:
    def pick(thing: object, keys: str) -> Json:
        return {key: getattr(thing, key) for key in keys.split()}

    def of_kernel(kernel: Kernel) -> Json:
        return pick(kernel, "key family place") | {
            "variants": [pick(v, "key description stem") for v in kernel.variants]
        }

    targets = [
        pick(target, "name toolchain arch library") | {"missing": missing, "kernels": list(map(of_kernel, kernels))}
        for target, missing, kernels in graph.targets
    ]
    steps = [to_json(step._replace(inputs=())) | {"inputs": list(map(refer_to, step.inputs))} for step in graph.steps]
    return {"format": 1, **to_json(graph._replace(targets=[], steps=[])), "targets": targets, "steps": steps}


def page(graph: Graph) -> str:
    """The page's script builds it all from this data, as text nodes. With no `<`, the data cannot end its element."""
    numbers = {each: number for number, each in enumerate(graph.inputs)}
    data = json.dumps(_document(graph, numbers.__getitem__), separators=(",", ":")).replace("<", "\\u003c")
    return read_text(os.path.join(os.path.dirname(__file__), "graph_page.html")).replace("GRAPH_DATA", data)
