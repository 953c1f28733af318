"""Adds items to a manifest that a person may have edited, and leaves the rest of its text as it is."""

import json
import re
from typing import Any

from ...base.errors import ManifestError, UsageError
from ...model.values import Scalar, scalar_of
from .nodes import Node, Problems, SourceFile, plain
from .reader import parse


def flow(value: Any) -> str:
    """Returns a value as YAML on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(name)}: {flow(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    is_word = isinstance(value, str) and re.fullmatch(r"[\w./][\w./-]*", value) and scalar_of(value).value == value
    return value if is_word else json.dumps(value, ensure_ascii=not str(value).isprintable())


def with_item(file: SourceFile, section: str, name: str | None, value: Any) -> str:
    """Returns the file's text with a further item in a top-level list or, if it has a `name`, mapping."""
    root = _parsed(file)
    before = {} if root.is_null else plain(root.data())
    had = before.get(section)
    wanted = {**(had or {}), name: value} if name else [*([had] if isinstance(had, str) else had or []), value]
    try:
        text = _inserted(file.text, root, section, name, value)
        after = plain(_parsed(file._replace(text=text)).data())
    except ManifestError:
        after = None
    if not after or after | {section: 0} != before | {section: 0} or not _is_same(after[section], wanted):
        item = f"{name}: {flow(value)}" if name else flow(value)
        raise UsageError(f"cannot add to `{section}` in {file.name} as it is written; add `{item}` there yourself")
    return text


def _is_same(found: Any, wanted: Any) -> bool:
    return sorted(map(str, found)) == sorted(map(str, wanted)) and (isinstance(found, list) or found == wanted)


def _parsed(file: SourceFile) -> Node:
    root = parse(file, problems := Problems())
    problems.raise_if_any()
    return root


def _inserted(text: str, root: Node, section: str, name: str | None, value: Any) -> str:
    lines, node = text.removesuffix("\n").split("\n"), root.get(section)
    on_one_line = f"{flow(name)}: {flow(value)}" if name else flow(value)

    def after_bracket(opening: Node, item: str) -> str:
        line, at = lines[opening.line], opening.column + 1
        lines[opening.line] = f"{line[:at]}{item}{', ' * bool(opening.value)}{line[at:]}"
        return "\n".join([*lines, ""])

    if node and lines[node.line][node.column :].startswith(("[", "{")):
        return after_bracket(node, on_one_line)
    if node and isinstance(node.value, Scalar) and not node.is_null:
        lines[node.line] = f"{lines[node.line][: node.column]}[{flow(node.value.text)}, {on_one_line}]"
        return "\n".join([*lines, ""])
    if root.keys is not None and lines[root.line][root.column :].startswith("{"):
        return after_bracket(root, f"{section}: " + (f"{{{on_one_line}}}" if name else f"[{on_one_line}]"))
    start = root.key(section).line if section in (root.keys or ()) else len(lines)
    end = min((key.line for key in (root.keys or {}).values() if key.line > start), default=len(lines))
    while end > start + 1 and (not lines[end - 1].strip() or lines[end - 1].startswith("#")):
        end -= 1
    indent = " " * (node.column if node and not node.is_null else 2)
    if name and isinstance(value, dict):
        added = [f"{indent}{flow(name)}:", *(f"{indent}  {key}: {flow(each)}" for key, each in value.items())]
    else:
        added = [indent + (on_one_line if name else f"- {on_one_line}")]
    return "\n".join([*lines[:end], *[f"{section}:"] * (start == len(lines)), *added, *lines[end:], ""])
