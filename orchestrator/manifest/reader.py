"""YAML as nodes. PyYAML parses; the values are built here, by YAML 1.2's rules and within limits."""

from __future__ import annotations

import re
from typing import Any

import yaml

from .decoding import UNDECODABLE
from .nodes import Node, Problems, Scalar, SourceFile, fatal

MOST_VARIANTS = 100_000
_MOST_NODES = 1_000_000
_MOST_DEPTH = 64
_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]{1,400})|(?P<based>0o[0-7]{1,400}|0x[0-9a-fA-F]{1,400})"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)|(?P<special>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq", "merge")}
_UNFIT = re.compile(f"[\0{UNDECODABLE}\ud800-\udfff]")


def scalar_of(text: str) -> Scalar:
    """What an unquoted word means."""
    if text in _WORDS:
        return Scalar(_WORDS[text], text)
    match = _NUMBER.fullmatch(text)
    if match is None:
        return Scalar(text, text)
    if match["decimal"] or match["based"]:
        return Scalar(int(text, 10 if match["decimal"] else 0), text)
    return Scalar(float(text if match["float"] else text.replace(".", "")), text)


def parse(file: SourceFile, problems: Problems) -> Node:
    try:
        return _Builder(file, problems).build()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        node = Node(None, file, mark.line, mark.column) if mark else Node(None, file, 0, 0)
        raise fatal(node, _explain(error, node)) from None
    except yaml.YAMLError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(file.text)
        before = file.text[: found.start() if found else 0]
        node = Node(None, file, before.count("\n"), len(before) - before.rfind("\n") - 1)
        raise fatal(node, "there is a control character here; remove it (is this a text file?)") from None


def _explain(error: yaml.MarkedYAMLError, node: Node) -> str:
    line = [*node.file.text.split("\n", node.line + 1), ""][node.line]
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return "this line is indented with a tab; YAML needs spaces"
    if "\xa0" in line or "\u3000" in line:
        return "this line has a non-breaking or wide space, as text pasted from a web page may; use plain spaces"
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "this is a merge conflict marker; resolve the conflict"
    if "flow" in (error.context or "") and line[node.column : node.column + 1] == "{":
        return 'inside [...] or {...}, a value that holds braces needs quotes, as in "-DN={n}" or "${CXX}"'
    began = error.context_mark
    context = f" ({error.context}, from line {began.line + 1})" if error.context and began else ""
    return f"not valid YAML: {error.problem}{context}"


class _Builder:
    def __init__(self, file: SourceFile, problems: Problems) -> None:
        self.file = file
        self.problems = problems
        self.anchors: dict[str, Node] = {}
        self.count = 0
        self.next_event = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(file.text).get_event

    def build(self) -> Node:
        documents = []
        while not isinstance(event := self.next_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and not (node := self._node(event, 0)).is_null:
                documents.append(node)
            if len(documents) > 1:
                raise fatal(documents[1], "a second YAML document starts here; remove the `---` above it")
        return documents[0] if documents else Node(Scalar(None, ""), self.file, 0, 0)

    def _node(self, event: Any, depth: int) -> Node:
        kind, mark = type(event), event.start_mark
        node = Node({} if kind is yaml.MappingStartEvent else [], self.file, mark.line, mark.column)
        if kind is yaml.AliasEvent:
            return self._alias(event.anchor, node, depth)
        self.count += 1
        if self.count > _MOST_NODES or depth > _MOST_DEPTH:
            limit = f"{_MOST_DEPTH} levels of nesting" if depth > _MOST_DEPTH else f"{_MOST_NODES:,} values"
            raise fatal(node, f"the file is over the limit of {limit}")
        if event.tag and event.tag != "!" and event.tag not in _CORE_TAGS:
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")
            raise fatal(node, f"the tag {tag} is not allowed: a manifest holds plain data only")
        before = self.count
        if kind is yaml.ScalarEvent:
            self._fill_scalar(node, event)
        elif kind is yaml.SequenceStartEvent:
            self._fill_list(node, depth)
        else:
            self._fill_mapping(node, depth, event.flow_style)
        node.size += self.count - before
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _alias(self, name: str, place: Node, depth: int) -> Node:
        if name not in self.anchors:
            raise fatal(place, f"no anchor &{name} ends before this alias. A value that starts with * needs quotes")
        found = self.anchors[name]
        self.count += found.size + (len(found.value.text) // 64 if isinstance(found.value, Scalar) else 0)
        if self.count > _MOST_NODES or depth + _height(found, _MOST_DEPTH) > _MOST_DEPTH:
            raise fatal(
                place, f"runaway alias expansion: over the limit of {_MOST_NODES:,} values or {_MOST_DEPTH} levels"
            )
        return found

    def _fill_scalar(self, node: Node, event: Any) -> None:
        text = event.value
        is_text = (event.tag.endswith((":str", "!")) if event.tag else event.style) or len(text) > 500
        node.value = Scalar(text, text) if is_text else scalar_of(text)
        self.count += len(text) // 64  # so that aliases of a long text are bounded too
        if _UNFIT.search(text):
            cause = "a NUL character; remove it" if "\0" in text else "bytes that are not UTF-8; save the file as UTF-8"
            self.problems.add(node, f"this value has {cause}")
            node.value = Scalar(*[_UNFIT.sub("_", text)] * 2)
        elif not is_text and text[:1] in ("\u201c", "\u2018"):
            self.problems.add(node, 'this value starts with a typographic quote; use a plain one (")')

    def _fill_list(self, node: Node, depth: int) -> None:
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            node.value.append(self._node(event, depth + 1))
            if len(node.value) > MOST_VARIANTS:
                raise fatal(node, f"this list is longer than the limit of {MOST_VARIANTS:,} variants")

    def _fill_mapping(self, node: Node, depth: int, is_flow: bool) -> None:
        assert node.keys is not None
        merged: list[Node] = []
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            key = self._node(event, depth + 1)
            value = self._node(self.next_event(), depth + 1)
            if not isinstance(key.value, Scalar):
                self.problems.add(key, "a key must be a plain word. A value that starts with { or [ needs quotes")
            elif (name := key.value.text) == "<<" and not getattr(event, "style", None):
                merged += value.value if isinstance(value.value, list) else [value]
            elif name in node.keys:
                first = node.keys[name]
                self.problems.add(
                    key, f"the key '{name}' is already on line {first.line + 1}; remove or rename one", first
                )
            else:
                node.keys[name], node.value[name] = key, value
        if is_flow and len(node.value) == 1 and not merged:
            ((name, value),) = node.value.items()
            # `{n}` without quotes is a mapping to YAML, and a placeholder to whoever wrote it.
            if value.value == (None, "") and value.column == node.column + len(name) + 1:
                node.value, node.keys = Scalar(f"{{{name}}}", f"{{{name}}}"), None
        for other in merged:
            if other.keys is None:
                self.problems.add(other, "`<<` takes a mapping, or a list of mappings")
            else:
                node.keys = other.keys | node.keys  # type: ignore[operator]
                node.value = other.value | node.value


def _height(node: Node, most: int) -> int:
    """Only a node with many values can be deep, which keeps this cheap for the usual alias."""
    if node.size < 16 or isinstance(node.value, Scalar) or not most:
        return min(node.size, 16)
    items = node.value.values() if isinstance(node.value, dict) else node.value
    return 1 + max((_height(item, most - 1) for item in items), default=0)
