"""`defaults`: the keys that each kernel starts from."""

import re
from collections.abc import Callable

from ..model.values import Scalar, pascal_case
from .text.nodes import Node

_NAME = re.compile(r"(?<!\$)\{(kernel|KERNEL|Kernel)\}")


def with_defaults(defaults: Node, name: str, kernel: Node, replaced_by: Callable[[Node], tuple[str, ...]]) -> Node:
    """`replaced_by` gives the keys that have no use beside those of a mapping."""
    spellings = {"kernel": name, "KERNEL": name.upper().replace("-", "_"), "Kernel": pascal_case(name)}
    start = expanded(defaults, lambda text: _NAME.sub(lambda match: spellings[match[1]], text))
    merged = _merged(start.overlaid(without=replaced_by(kernel)), kernel)
    merged.file, merged.line, merged.column = kernel.file, kernel.line, kernel.column
    usual, chosen = start.get("targets"), merged.get("targets")
    if usual and usual.keys is not None and chosen and (targets := _as_mapping(chosen)):
        merged.value["targets"] = _with_overrides(targets, usual, kernel, replaced_by)
    return merged


def _with_overrides(targets: Node, usual: Node, kernel: Node, replaced_by: Callable[[Node], tuple[str, ...]]) -> Node:
    """Returns the chosen `targets` with the `usual` overrides for them, over which whatever the kernel says itself
    wins.
    """

    def stacked(*layers: Node | None) -> Node:
        result = Node({}, targets.file, targets.line, targets.column)
        for layer in (each for each in layers if each and each.keys is not None):
            result = result.overlaid(layer, replaced_by(layer))
        return result

    own = targets if kernel.get("targets") else stacked()
    result = usual.overlaid(without=tuple(n for n in usual.value if n.partition("/")[0] not in targets.value))
    result = result.overlaid(targets)
    for name, written in result.value.items():
        if written.is_null or written.keys is not None:
            whole = name.partition("/")[0]  # of `gpu/sm_90a`
            default = stacked(None if whole in targets.value else usual.get(whole), usual.get(name))
            said = stacked(kernel, own.get(whole))
            default = default.overlaid(without=replaced_by(said))
            override = _merged(default, said.overlaid(without=tuple(said.value.keys() - default.value.keys())))
            result.value[name] = stacked(override, own.get(name))
    return result


def _merged(start: Node, keys: Node) -> Node:
    merged = start.overlaid(keys)
    for key, own in keys.value.items():
        default = start.get(key)
        if key != "targets" and default and default.keys is not None and own.keys is not None:
            removed = tuple(each for each, item in own.value.items() if item.is_null and each in default.value)
            merged.value[key] = default.overlaid(own).overlaid(without=removed)
    return merged


def _as_mapping(targets: Node) -> Node | None:
    """Returns a copy of a kernel's `targets`, however it is written. Returns None if it is written wrongly."""
    if targets.keys is not None:
        return targets.overlaid()
    names = targets.value if isinstance(targets.value, list) else [targets]
    if not all(isinstance(name.value, Scalar) for name in names):
        return None
    mapping = Node({n.value.text: Node(Scalar(None, ""), n.file, n.line, n.column) for n in names}, targets.file, 0, 0)
    mapping.line, mapping.column, mapping.keys = targets.line, targets.column, {n.value.text: n for n in names}
    return mapping


def expanded(node: Node, expand: Callable[[str], str]) -> Node:
    """Returns the node with its texts and keys changed, and with everything still at its place in the file."""
    if isinstance(node.value, Scalar):
        text = expand(node.value.text)
        return node if text == node.value.text else Node(Scalar(text, text), node.file, node.line, node.column)
    if isinstance(node.value, list):
        return Node([expanded(item, expand) for item in node.value], node.file, node.line, node.column)
    items = {expand(key): expanded(item, expand) for key, item in node.value.items()}
    mapping = Node(items, node.file, node.line, node.column)
    mapping.keys = {expand(key): expanded(node.key(key), expand) for key in node.value}
    return mapping
