"""YAML as nodes. PyYAML parses; the values are built here, by YAML 1.2's rules and within limits."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from .decoding import UNDECODABLE
from .limits import Budget, collector_paused, events_of, measure
from .nodes import Node, Problems, Scalar, SourceFile, fatal

_MERGE = Scalar("<<", "<<")
NULL_WORDS = frozenset({"", "~", "null", "Null", "NULL"})
_WORDS = {
    **dict.fromkeys(NULL_WORDS),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]{1,400})|(?P<based>0o[0-7]{1,400}|0x[0-9a-fA-F]{1,400})"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)|(?P<special>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq", "merge")}
_JSON_ESCAPE = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)
_UNFIT = re.compile(f"[\0{UNDECODABLE}\ud800-\udfff]")


def scalar_of(text: str) -> Scalar:
    """What an unquoted word means."""
    if text in _WORDS:
        return Scalar(_WORDS[text], text)
    match = _NUMBER.fullmatch(text) if len(text) <= 400 else None
    if match is None:
        return Scalar(text, text)
    if match["decimal"] or match["based"]:
        return Scalar(int(text, 10 if match["decimal"] else 0), text)
    return Scalar(float(text if match["float"] else text.replace(".", "")), text)


def parse(file: SourceFile, problems: Problems, budget: Budget | None = None) -> Node:
    if file.is_json and "\\u" in file.text:
        file = file._replace(text=_JSON_ESCAPE.sub(_yaml_escape, file.text))
    try:
        with collector_paused():
            measure(file, budget or Budget())
            return _Builder(file, problems).build()
    except yaml.MarkedYAMLError as error:
        # A line with no colon is noticed only on the next one.
        mark = error.context_mark if "simple key" in (error.context or "") else error.problem_mark or error.context_mark
        node = Node(None, file, mark.line, mark.column) if mark else Node(None, file, 0, 0)
        raise fatal(node, _explain(error, node)) from None
    except (yaml.YAMLError, UnicodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(file.text)
        before = file.text[: found.start() if found else 0]
        node = Node(None, file, before.count("\n"), len(before) - before.rfind("\n") - 1)
        raise fatal(node, "there is a control character here; remove it (is this a text file?)") from None


def _yaml_escape(match: re.Match[str]) -> str:
    """JSON writes a character beyond 16 bits as two escapes, which YAML does not join."""
    return "\\U{:08x}".format(ord(json.loads(f'"{match[1]}"'))) if match[1] else match[0]


def _explain(error: yaml.MarkedYAMLError, node: Node) -> str:
    line = node.file.line(node.line)
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return "this line is indented with a tab; YAML needs spaces"
    # YAML takes a line that it does not understand for the start of a long value, and stumbles on the next.
    for number in range(node.line, max(node.line - 3, -1), -1):
        near = node.file.line(number)
        if "\xa0" in near or "\u3000" in near:
            return f"line {number + 1} has a non-breaking or wide space, as pasted text may; use plain spaces"
        if near.lstrip().startswith(("//", "/*")):
            return f"line {number + 1} is not a comment here; start it with #, or remove it"
    if line.startswith("```"):
        return "this is a Markdown code fence; remove it, and the one at the end"
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "this is a merge conflict marker; resolve the conflict"
    if "flow" in (error.context or "") and line[node.column : node.column + 1] == "{":
        return 'inside [...] or {...}, a value that holds braces needs quotes, as in "-DN={n}" or "${CXX}"'
    if re.match(r"[\w\s-]*(:\s+|- )\{[\w-]+\}\S", line):
        return 'a value that starts with a brace needs quotes, as in "{m}x{n}"'
    if line[node.column : node.column + 1] == "\t":
        return "there is a tab here; YAML needs spaces"
    if "escape" in (error.problem or "") or "hex" in (error.problem or ""):
        return "in double quotes, \\ starts an escape; use single quotes, and write / between folders"
    if "mapping values" in (error.problem or ""):
        return "a colon cannot stand here; check the indentation and the colon on the line above, or quote the value"
    began = error.context_mark
    context = f" ({error.context}, from line {began.line + 1})" if error.context and began else ""
    return f"not valid YAML: {error.problem}{context}"


class _Builder:
    def __init__(self, file: SourceFile, problems: Problems) -> None:
        self.file = file
        self.problems = problems
        self.anchors: dict[str, Node] = {}
        self.words: dict[str, Scalar] = {}  # a long table repeats a few words
        self.events = events_of(file)

    def build(self) -> Node:
        documents = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and not (node := self._node(event)).is_null:
                documents.append(node)
            if len(documents) > 1:
                raise fatal(documents[1], "a second YAML document starts here; remove the `---` above it")
        return documents[0] if documents else Node(Scalar(None, ""), self.file, 0, 0)

    def _node(self, event: Any) -> Node:
        kind, mark = type(event), event.start_mark
        node = Node({} if kind is yaml.MappingStartEvent else None, self.file, mark.line, mark.column)
        if kind is yaml.AliasEvent:
            if event.anchor not in self.anchors:
                advice = "A value that starts with * needs quotes"
                raise fatal(node, f"no anchor &{event.anchor[:80]} ends before this alias. {advice}")
            return self.anchors[event.anchor]
        if event.tag and event.tag != "!" and event.tag not in _CORE_TAGS:
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")
            raise fatal(node, f"the tag {tag[:80]} is not allowed: a manifest holds plain data only")
        if kind is yaml.ScalarEvent:
            is_text = event.tag.endswith((":str", "!")) if event.tag else event.style
            node.value = (not is_text and self.words.get(event.value)) or self._scalar(node, event.value, is_text)
        elif kind is yaml.SequenceStartEvent:
            node.value = list(self._items())
        else:
            self._fill_mapping(node, event.flow_style)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _items(self) -> Iterator[Node]:
        for event in self.events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield self._node(event)

    def _scalar(self, node: Node, text: str, is_text: bool) -> Scalar:
        if _UNFIT.search(text):
            cause = "a NUL character; remove it" if "\0" in text else "bytes that are not UTF-8; save the file as UTF-8"
            self.problems.add(node, f"this value has {cause}")
            return Scalar(*[_UNFIT.sub("_", text)] * 2)
        if is_text:
            return Scalar(text, text)
        if text.startswith(("\u201c", "\u201e", "\u2018")):
            self.problems.add(node, 'this value starts with a typographic quote; use a plain one (")')
            return Scalar(text, text)
        return self.words.setdefault(text, _MERGE if text == "<<" else scalar_of(text))

    def _fill_mapping(self, node: Node, is_flow: bool) -> None:
        assert node.keys is not None
        merged: list[Node] = []
        items = self._items()
        for key, value in zip(items, items, strict=False):
            if not isinstance(key.value, Scalar):
                self.problems.add(key, "a key must be a plain word. A value that starts with { or [ needs quotes")
            elif key.value is _MERGE:
                merged += value.value if isinstance(value.value, list) else [value]
            elif (name := key.value.text) in node.keys:
                first = node.keys[name]
                message = f"the key '{name[:80]}' is already on line {first.line + 1}; remove or rename one"
                self.problems.add(key, message, first)
            else:
                node.keys[name], node.value[name] = key, value
        if merged:
            self._merge(node, merged)
        elif is_flow and len(node.value) == 1:
            ((name, value),) = node.value.items()
            # `{n}` without quotes is a mapping to YAML, and a placeholder to whoever wrote it.
            if value.value == (None, "") and value.column == node.column + len(name) + 1:
                node.value, node.keys = Scalar(f"{{{name}}}", f"{{{name}}}"), None

    def _merge(self, node: Node, others: list[Node]) -> None:
        """The mapping's own keys win, and then those of the first that it merges."""
        keys: dict[str, Node] = {}
        values: dict[str, Node] = {}
        for other in others:
            if other.keys is None:
                self.problems.add(other, "`<<` takes a mapping, or a list of mappings")
            for name, key in (other.keys or {}).items():
                keys.setdefault(name, key)
                values.setdefault(name, other.value[name])
        node.keys, node.value = keys | (node.keys or {}), values | node.value
