"""The graph for Graphviz and for Mermaid."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...base.errors import abridge
from ...model.graph import Graph, GraphInput, GraphStep
from .graph_tree import one_line, status

# A larger family is one box for each stage: nobody can read more, and Mermaid stops at 500 edges.
_MOST_UNFOLDED = 8
# The most pressing first.
_FILLS = {
    "failed": "#f8c9c9",
    "stale": "#fbd9a5",
    "not built": "#e3e5e8",
    "may run": "#fdf3c4",
    "up to date": "#cdebd3",
    "input": "#ffffff",
}
_INPUT_NOTES = {"folder": "folder", "absent": "looked for", "variable": "variable"}


class Box(NamedTuple):
    name: str
    lines: list[str]
    style: str


class Diagram:
    def __init__(self, graph: Graph, fold: bool) -> None:
        self.boxes: dict[str, list[Box]] = defaultdict(list)  # by target; inputs belong to none
        self._names: dict[str, str] = {}  # of the box that stands for each input and step
        self._add_inputs(graph.inputs)
        self._add_steps(graph, fold)
        # An export waits for the archive, which waits for all that the export reads.
        edges = (
            (self._names[source], self._names[step.id])
            for step in graph.steps
            for source in (*(each.id for each in step.inputs), *(step.after or step.needs))
        )
        self.edges = list(dict.fromkeys(edges))

    def _add(self, target: str, members: Sequence[GraphInput | GraphStep], lines: list[str], style: str) -> None:
        name = f"n{len(self._names)}"
        self._names.update((member.id, name) for member in members)
        self.boxes[target].append(Box(name, [one_line(line) for line in lines if line], style))

    def _add_inputs(self, inputs: list[GraphInput]) -> None:
        for each in inputs:
            if each.kind != "package":
                self._add("", [each], [each.name, _INPUT_NOTES.get(each.kind, "")], "input")
        if packages := [each for each in inputs if each.kind == "package"]:
            self._add("", packages, ["installed packages", abridge([each.name for each in packages], 4)], "input")

    def _add_steps(self, graph: Graph, fold: bool) -> None:
        sizes = {(t.target.name, kernel.key): len(kernel.variants) for t in graph.targets for kernel in t.kernels}
        groups: dict[object, list[GraphStep]] = defaultdict(list)
        for step in graph.steps:
            kernel = (step.target, step.kernel)
            groups[(*kernel, step.kind) if fold and sizes.get(kernel, 0) > _MOST_UNFOLDED else step.id].append(step)
        for steps in groups.values():
            first = steps[0]
            states = Counter(step.state for step in steps)
            times = [step.seconds for step in steps if step.seconds is not None]
            label, state = first.label, first.state
            if len(steps) > 1:
                label = f"{first.kind} {first.kernel} ({len(steps)} steps)"
                state = ", ".join(f"{states[name]} {name}" for name in _FILLS if name in states)
            lines = [label, status(state, sum(times) if times else None)]
            self._add(first.target, steps, lines, next(name for name in _FILLS if name in states))

    def dot(self) -> Iterator[str]:
        yield "digraph build {"
        yield "  rankdir=LR;"
        yield '  node [shape=box, style="filled,rounded", fontname="sans-serif"];'
        for number, (target, boxes) in enumerate(self.boxes.items()):
            yield f'  subgraph cluster_{number} {{\n    label="{target}";' if target else "  {"
            for box in boxes:
                label = "\\n".join(re.sub(r'["\\]', r"\\\g<0>", line).replace("&", "&amp;") for line in box.lines)
                shape = "" if target else ", shape=note"
                yield f'    {box.name} [label="{label}", fillcolor="{_FILLS[box.style]}"{shape}];'
            yield "  }"
        yield from (f"  {source} -> {destination};" for source, destination in self.edges)
        yield "}"

    def mermaid(self) -> Iterator[str]:
        yield "flowchart LR"
        for number, (target, boxes) in enumerate(self.boxes.items()):
            if target:
                yield f'  subgraph target{number}["{_mermaid_text(target)}"]'
            for box in boxes:
                label = "<br/>".join(map(_mermaid_text, box.lines))
                yield f'    {box.name}["{label}"]:::{box.style.replace(" ", "_")}'
            if target:
                yield "  end"
        yield from (f"  {source} --> {destination}" for source, destination in self.edges)
        for style, fill in _FILLS.items():
            yield f"  classDef {style.replace(' ', '_')} fill:{fill},color:#000"


def _mermaid_text(text: str) -> str:
    """Mermaid reads HTML and Markdown in a label, so all that could be markup becomes an entity."""
    return re.sub(r"[^\w ./=,()\[\]-]|\b_|_\b", lambda match: f"#{ord(match[0])};", text)
