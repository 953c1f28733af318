"""Which variant serves a request. The variants form a tree, with one level for each parameter that chooses.

Among the variants that fit every parameter, the first that is not `exact` takes its nearest value, then the second,
and so on. If the later parameters find nothing under the nearest value, the next nearest is tried.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple


class Level(NamedTuple):
    key: int  # the place of its parameter in a row, and in a request
    mode: str  # exact, at_least, at_most or clamp
    values: tuple[Any, ...]  # one for each node; those under one parent are sorted
    children: tuple[int, ...]  # A node's children start at its item here, and end at the next item.


class Tree(NamedTuple):
    levels: tuple[Level, ...]
    roots: int  # how many nodes the first level has
    leaves: tuple[int, ...]  # the rows' numbers. The children of the last level are places in this.


def tree_of(rows: Sequence[Sequence[Any]], modes: Sequence[str]) -> Tree:
    """The values of one column are all numbers or all texts, and may also be None."""
    # The result is the same in any order of the exact levels, and with them first the others rarely try twice.
    keys = sorted(range(len(modes)), key=lambda key: modes[key] != "exact")
    paths = [tuple(row[key] for key in keys) for row in rows]
    leaves = sorted(range(len(rows)), key=lambda row: [(value is not None, value) for value in paths[row]])
    nodes, levels = [paths[row] for row in leaves], list[Level]()
    for depth, key in reversed(list(enumerate(keys))):
        first_children: dict[tuple[Any, ...], int] = {}
        for place, path in enumerate(nodes):
            first_children.setdefault(path[: depth + 1], place)
        values = tuple(path[-1] for path in first_children)
        levels.insert(0, Level(key, modes[key], values, (*first_children.values(), len(nodes))))
        nodes = list(first_children)
    return Tree(tuple(levels), len(nodes), tuple(leaves))


def serves(mode: str, built: Any, wanted: Any) -> Any:
    """Returns whether a variant with that value can take the request at all."""
    if built is None or wanted is None:
        return built is wanted
    if mode == "clamp":
        return not isinstance(wanted, float) or wanted == wanted  # NaN finds nothing.
    return built == wanted if mode == "exact" else built >= wanted if mode == "at_least" else built <= wanted


Nodes = Callable[[Level, range, Any], Iterator[int]]


def nearest_first(level: Level, nodes: range, wanted: Any) -> Iterator[int]:
    """Yields those of the nodes that serve the request. It compares no more than it must, for a tracer's sake."""
    if wanted is None or level.mode == "exact":
        yield from (node for node in nodes if serves("exact", level.values[node], wanted))
        return
    if level.mode != "at_most":
        yield from (node for node in nodes if serves("at_least", level.values[node], wanted))
    if level.mode != "at_least":
        yield from (node for node in reversed(nodes) if serves("at_most", level.values[node], wanted))


def choose(tree: Tree, wanted: Sequence[Any], to_try: Nodes = nearest_first) -> tuple[int, ...]:
    """Returns the numbers of the rows that serve best. There are several only if the levels cannot tell them apart."""

    def search(depth: int, nodes: range) -> tuple[int, ...]:
        if depth == len(tree.levels):
            return tree.leaves[nodes.start : nodes.stop]
        level = tree.levels[depth]
        for node in to_try(level, nodes, wanted[level.key]):
            if found := search(depth + 1, range(level.children[node], level.children[node + 1])):
                return found
        return ()

    return search(0, range(tree.roots))
