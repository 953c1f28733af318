"""A target's `arch` as a list, and `target/arch` among a kernel's `targets`.

Each architecture is read as a target of its own would be. What callers see of a kernel must then be the same in all.
"""

from collections.abc import Iterator, Mapping

from ..base.errors import suggest
from ..model.values import Scalar
from .text.nodes import Node, Problems

MOST_ARCHS = 32


def arch_nodes(target: Node) -> dict[str, Node]:
    """Returns the architectures' nodes, by name. What is wrong with them is left to validation."""
    node = target.get("arch")
    items = [] if node is None else node.value if isinstance(node.value, list) else [node]
    return {item.value.text: item for item in items[:MOST_ARCHS] if isinstance(item.value, Scalar)}


def scopes_of(name: str, target: Node) -> dict[str, str]:
    """Returns, for each architecture, the name under which its kernels are kept."""
    archs = arch_nodes(target)
    return {arch: f"{name}/{arch}" for arch in archs} if len(archs) > 1 else {next(iter(archs), ""): name}


def for_arch(target: Node, arch: str | None) -> Node:
    """Returns the target as if it had only that architecture, and that one's part of `chip`.

    None takes only what all share.
    """
    narrowed = target.overlaid()
    if item := arch_nodes(target).get(arch or ""):
        narrowed.value["arch"] = item
    if (chip := target.get("chip")) and chip.keys is not None:
        parts = dict(_chip_parts(chip))
        narrowed.value["chip"] = chip.overlaid(without=tuple(parts)).overlaid(parts.get(arch or ""))
    return narrowed


def _chip_parts(chip: Node) -> Iterator[tuple[str, Node]]:
    return ((key, item) for key, item in chip.value.items() if item.keys is not None)


def check_chip(target: Node, known: Mapping[str, Node], problems: Problems) -> None:
    if (chip := target.get("chip")) and chip.keys is not None:
        for key, _ in _chip_parts(chip):
            if key not in known:
                problems.add(
                    chip.key(key), f"`chip` has a part for '{key[:80]}', which is no `arch`; {suggest(key, known)}"
                )
