"""`graph`."""

from __future__ import annotations

import argparse
import json
import os

from ..driver.graph import graph_of
from ..driver.view import View
from ..steps.files import read_text
from ..steps.schema import Json
from .graph_diagram import Diagram
from .graph_tree import tree_lines, uses_lines
from .parser import request_of


def run(parsed: argparse.Namespace) -> None:
    graph = graph_of(View(request_of(parsed), parsed.kernels), parsed.uses)
    if parsed.format == "json":
        print(json.dumps(graph, indent=1))
    elif parsed.format == "html":
        print(page(graph), end="")
    elif parsed.format == "tree":
        print("\n".join(uses_lines(graph) if graph["uses"] else tree_lines(graph)))
    else:
        diagram = Diagram(graph, fold=not parsed.kernels)
        print("\n".join(diagram.dot() if parsed.format == "dot" else diagram.mermaid()))


def page(graph: Json) -> str:
    """The page's script builds it all from this data, as text nodes. With no `<`, the data cannot end its element."""
    numbers = {each["id"]: number for number, each in enumerate(graph["inputs"])}
    steps = [step | {"inputs": [numbers[each] for each in step["inputs"]]} for step in graph["steps"]]
    data = json.dumps(graph | {"steps": steps}, separators=(",", ":")).replace("<", "\\u003c")
    return read_text(os.path.join(os.path.dirname(__file__), "graph_page.html")).replace("GRAPH_DATA", data)
