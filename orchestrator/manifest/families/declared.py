"""`variants_from` and `dispatch_from` where they name Python: what they refer to, and its answer as nodes."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from ...model.values import Scalar
from ..text.limits import MOST_BYTES
from ..text.nodes import Node, Problems, SourceFile, fatal
from ..text.reader import parse

_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_REFERENCE = re.compile(rf"(?:(?P<file>.+\.py)|(?P<module>{_DOTTED})):(?P<name>{_DOTTED})")
OF_THE_TARGET = re.compile(r"(?<!\$)\{(target|toolchain|arch)\}")


class Reference(NamedTuple):
    file: str | None
    module: str | None
    name: str


class Declaration(NamedTuple):
    rows: Node
    arg_types: Mapping[str, str]  # what gives the generator each value in the type that its row has


def reference_at(node: Node | None) -> Reference | None:
    """Returns None for a table's file, whose name may have a colon too."""
    match = _REFERENCE.fullmatch(node.value.text) if node and isinstance(node.value, Scalar) else None
    if not node or not match or match[0].lower().endswith((".json", ".yaml", ".yml")):
        return None
    is_table = os.path.isfile(os.path.join(os.path.dirname(node.file.path), match[0]))
    return None if is_table else Reference(*match.groups())


def depends_on_target(node: Node) -> bool:
    """Returns whether the rows that it names can be known only once a target is planned."""
    return isinstance(node.value, Scalar) and bool(OF_THE_TARGET.search(node.value.text) or reference_at(node))


def parse_declared(path: str, name: str, text: str, place: Node, problems: Problems) -> Node:
    """`text` is JSON with a row on each line. `place` is where the manifest asks for it."""
    if len(text) > MOST_BYTES:
        raise fatal(place, f"{name} is over the limit of 16 MiB")
    return parse(SourceFile(path, name, text, is_declared=True), problems)
