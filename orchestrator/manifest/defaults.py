"""`defaults`: the keys that each kernel starts from."""

import re
from collections.abc import Callable

from ..model.values import Scalar, pascal_case
from .nodes import Node

_NAME = re.compile(r"(?<!\$)\{(kernel|KERNEL|Kernel)\}")


def with_defaults(defaults: Node, name: str, kernel: Node, replaced: tuple[str, ...]) -> Node:
    """`replaced` are the defaults that have no use beside the kernel's own keys."""
    spellings = {"kernel": name, "KERNEL": name.upper().replace("-", "_"), "Kernel": pascal_case(name)}
    start = expanded(defaults.overlaid(without=replaced), lambda text: _NAME.sub(lambda m: spellings[m[1]], text))
    merged = start.overlaid(kernel)
    merged.file, merged.line, merged.column = kernel.file, kernel.line, kernel.column
    for key, own in kernel.value.items():
        default = start.get(key)
        if key != "targets" and default and default.keys is not None and own.keys is not None:
            removed = tuple(each for each, item in own.value.items() if item.is_null and each in default.value)
            merged.value[key] = default.overlaid(own).overlaid(without=removed)
    return merged


def expanded(node: Node, expand: Callable[[str], str]) -> Node:
    """With its texts and keys changed, and everything still at its place."""
    if isinstance(node.value, Scalar):
        text = expand(node.value.text)
        return node if text == node.value.text else Node(Scalar(text, text), node.file, node.line, node.column)
    if isinstance(node.value, list):
        return Node([expanded(item, expand) for item in node.value], node.file, node.line, node.column)
    items = {expand(key): expanded(item, expand) for key, item in node.value.items()}
    mapping = Node(items, node.file, node.line, node.column)
    mapping.keys = {expand(key): expanded(node.key(key), expand) for key in node.value}
    return mapping
