"""YAML as nodes. PyYAML parses; the values are built here, by YAML 1.2's rules and within limits."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from ...model.values import Scalar, scalar_of
from .decoding import UNDECODABLE
from .limits import MOST_DEPTH, MOST_VALUES, MOST_VARIANTS, Budget, collector_paused
from .nodes import CHARACTERS_IN_A_VALUE, Node, Problems, SourceFile, fatal

_MERGE = Scalar("<<", "<<")
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq", "merge")}
_JSON_ESCAPE = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)
_UNFIT = re.compile(f"[\0{UNDECODABLE}\ud800-\udfff]")


def parse(file: SourceFile, problems: Problems, budget: Budget | None = None) -> Node:
    if file.is_json and "\\u" in file.text:
        file = file._replace(text=_JSON_ESCAPE.sub(_yaml_escape, file.text))
    try:
        with collector_paused():
            return _Builder(file, problems, budget or Budget()).build()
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
    def __init__(self, file: SourceFile, problems: Problems, budget: Budget) -> None:
        self.file = file
        self.problems = problems
        self.budget = budget
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # each with its number of values and its height
        self.words: dict[str, Scalar] = {}  # a long table repeats a few words
        self.events = iter(getattr(yaml, "CSafeLoader", yaml.SafeLoader)(file.text).get_event, None)
        self.depth = self.deepest = 0  # the latter within the node that is being read

    def build(self) -> Node:
        documents = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and not (node := self._node(event)).is_null:
                documents.append(node)
            if len(documents) > 1:
                raise fatal(documents[1], "a second YAML document starts here; remove the `---` above it")
        return documents[0] if documents else Node(Scalar(None, ""), self.file, 0, 0)

    def _node(self, event: Any) -> Node:
        kind, mark, budget = type(event), event.start_mark, self.budget
        node = Node({} if kind is yaml.MappingStartEvent else None, self.file, mark.line, mark.column)
        if kind is yaml.AliasEvent:
            return self._alias(node, event.anchor)
        if event.tag and event.tag != "!" and event.tag not in _CORE_TAGS:
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")
            raise fatal(node, f"the tag {tag[:80]} is not allowed: a manifest holds plain data only")
        before, height = budget.values, 0
        budget.values -= 1 + len(event.value) // CHARACTERS_IN_A_VALUE if kind is yaml.ScalarEvent else 1
        if budget.values < 0:
            raise fatal(node, f"this is over the limit of {MOST_VALUES:,} values; use ranges")
        if kind is yaml.ScalarEvent:
            is_text = event.tag.endswith((":str", "!")) if event.tag else event.style
            node.value = (not is_text and self.words.get(event.value)) or self._scalar(node, event.value, is_text)
        else:
            height = self._fill(node, event.flow_style)
        if event.anchor:
            self.anchors[event.anchor] = node, before - budget.values, height
        return node

    def _alias(self, place: Node, anchor: str) -> Node:
        if anchor not in self.anchors:
            raise fatal(
                place, f"no anchor &{anchor[:80]} ends before this alias. A value that starts with * needs quotes"
            )
        node, size, height = self.anchors[anchor]
        self.budget.values -= size
        self.deepest = max(self.deepest, self.depth + height)
        if self.budget.values < 0 or self.deepest > MOST_DEPTH:
            limit = f"{MOST_VALUES:,} values" if self.budget.values < 0 else f"{MOST_DEPTH} levels of nesting"
            raise fatal(place, f"runaway alias expansion: this is over the limit of {limit}")
        return node

    def _fill(self, node: Node, is_flow: bool) -> int:
        """Reads a list or a mapping, and returns its height."""
        outside = self.deepest
        self.deepest = self.depth = self.depth + 1
        if self.depth > MOST_DEPTH:
            raise fatal(node, f"this is over the limit of {MOST_DEPTH} levels of nesting")
        if node.keys is None:
            node.value = list(self._items(node, MOST_VARIANTS))
        else:
            self._fill_mapping(node, is_flow)
        self.depth -= 1
        height, self.deepest = self.deepest - self.depth, max(outside, self.deepest)
        return height

    def _items(self, node: Node, most: int) -> Iterator[Node]:
        for number, event in enumerate(self.events):
            if isinstance(event, yaml.CollectionEndEvent):
                return
            if number == most:
                raise fatal(node, f"this has more items than the limit of {MOST_VARIANTS:,} variants")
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
        items = self._items(node, 2 * MOST_VARIANTS)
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
