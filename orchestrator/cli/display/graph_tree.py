"""The graph as text for a terminal."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...base.errors import abridge
from ...model.graph import Graph, GraphInput, GraphStep, Uses
from ...model.kernel import Kernel
from .families import count, tally

_MOST_INPUTS = 20
_HEADINGS = {"folder": "lists", "absent": "looks for", "variable": "variables", "package": "packages", "system": "also"}


class Branch(NamedTuple):
    text: str
    children: list[Branch]


def one_line(text: str) -> str:
    """A user's text may hold line breaks and escape sequences."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def status(state: str, seconds: float | None) -> str:
    return state if seconds is None else f"{state}, {seconds:.2f} s"


def tree_lines(graph: Graph, by_family: bool = False) -> Iterator[str]:
    by_kernel: dict[tuple[str, str], list[GraphStep]] = defaultdict(list)
    for step in graph.steps:
        by_kernel[step.target, step.kernel].append(step)
    for target, missing, kernels in graph.targets:
        branches = [
            (_family if by_family and len(kernel.variants) > 1 else _kernel)(kernel, steps)
            for kernel in kernels
            if (steps := by_kernel[target.name, kernel.key])
        ]
        branches += [_step(step, {}, {}) for step in by_kernel[target.name, ""]]
        if branches:
            title = f"{target.name} ({' '.join(filter(None, [target.toolchain, target.arch]))})"
            yield one_line(title + (f": cannot be built here: {missing}" if missing else ""))
            yield from _draw(branches, "")


def _family(kernel: Kernel, steps: list[GraphStep]) -> Branch:
    """Returns a branch for each stage, with all that its steps read."""
    branches = []
    for kind in dict.fromkeys(step.kind for step in steps):
        stage = [step for step in steps if step.kind == kind]
        times = [step.seconds for step in stage if step.seconds is not None]
        causes = list(dict.fromkeys(cause for step in stage if step.state == "stale" for cause in step.causes))
        state = status(tally(step.state for step in stage), sum(times) if times else None)
        inputs = _inputs(sorted({each for step in stage for each in step.inputs}))
        if len(inputs) > _MOST_INPUTS:
            inputs[_MOST_INPUTS:] = [Branch(f"and {len(inputs) - _MOST_INPUTS} more", [])]
        branches.append(Branch(f"{kind}  [{state}{': ' * bool(causes)}{abridge(causes, 2)}]", inputs))
    return Branch(f"{kernel.key} ({len(kernel.variants)} variants)", branches)


def _kernel(kernel: Kernel, steps: list[GraphStep]) -> Branch:
    """What all the steps of one stage read is said once, above them."""
    branches = []
    common: dict[str, set[GraphInput]] = {}
    for kind in dict.fromkeys(step.kind for step in steps):
        inputs = [set(step.inputs) for step in steps if step.kind == kind]
        if len(inputs) > 1 and (shared := set.intersection(*inputs)):
            common[kind] = shared
            branches.append(Branch(f"each {kind} reads", _inputs(sorted(shared))))
    needed = {each for step in steps for each in step.needs}
    unshown = {step.id: step for step in steps}
    branches += [_step(step, unshown, common) for step in steps if step.id not in needed]
    size = f" ({count(len(kernel.variants), 'variant')})" if kernel.family else ""
    return Branch(kernel.key + size, branches)


def _step(step: GraphStep, unshown: dict[str, GraphStep], common: dict[str, set[GraphInput]]) -> Branch:
    cause = f": {abridge(step.causes, 2)}" if step.state == "stale" else ""
    earlier = [_step(unshown.pop(each), unshown, common) for each in step.needs if each in unshown]
    own = [each for each in step.inputs if each not in common.get(step.kind, ())]
    return Branch(f"{step.label}  [{status(step.state, step.seconds)}{cause}]", _inputs(own) + earlier)


def _inputs(inputs: list[GraphInput]) -> list[Branch]:
    names: dict[str, list[str]] = defaultdict(list)
    for _, kind, name in inputs:
        names[kind].append(name)
    folded = [f"{heading}: {abridge(names[kind], 8)}" for kind, heading in _HEADINGS.items() if names[kind]]
    return [Branch(text, []) for text in names["file"] + folded]


def _draw(branches: list[Branch], indent: str) -> Iterator[str]:
    is_unicode = (sys.stdout.encoding or "").lower().startswith("utf")
    fork, corner, bar = ("├─ ", "└─ ", "│  ") if is_unicode else ("|- ", "`- ", "|  ")
    for number, branch in enumerate(branches, 1):
        is_last = number == len(branches)
        yield indent + (corner if is_last else fork) + one_line(branch.text)
        yield from _draw(branch.children, indent + ("   " if is_last else bar))


def _named(steps: list[GraphStep], by_family: bool) -> Iterator[str]:
    groups: dict[tuple[str, str], list[GraphStep]] = defaultdict(list)
    for step in steps:
        groups[step.target, step.kernel if by_family and step.kernel else step.id].append(step)
    for (target, kernel), group in groups.items():
        what = group[0].label if len(group) == 1 else f"{kernel}: {tally(step.kind for step in group)}"
        yield one_line(f"  {target}: {what}")


def uses_lines(graph: Graph, uses: Uses, by_family: bool = False) -> Iterator[str]:
    file = one_line(uses.file)
    direct = [step for step in graph.steps if step.direct]
    later = [step for step in graph.steps if not step.direct]
    if direct:
        yield f"a change to {file} reruns {count(len(direct), 'step')}:"
        yield from _named(direct, by_family)
    if uses.plans:
        yield f"the plan is made from {file}, so a change may rerun any step; after the edit, `explain` says which"
    elif later:
        yield f"and {len(later)} more, if what they read then differs:"
        yield from _named(later, by_family)
    elif not direct:
        yield f"no step is known to read {file}"
    if uses.unbuilt_steps:
        yield f"note: build first for the whole answer; {count(uses.unbuilt_steps, 'step')} left no record of inputs"
