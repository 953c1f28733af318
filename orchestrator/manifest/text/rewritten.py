"""The text of a file that `record` or `tune` rewrites, with the keys, comments and spellings that others gave it."""

import json
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from ...base.typed_json import Json
from ...model.values import Scalar
from .nodes import Node, plain


class Item(NamedTuple):
    """A member of one of the file's lists."""

    data: Json
    earlier: Node | None = None  # what stood for it in the file


def file_text(version: int, lists: dict[str, list[Item]], earlier: Node | None) -> str:
    """Each item has a line, so that a change is easy to review. An empty list is left out, unless it is the first."""
    comments = _comments_by_item(earlier, lists) if earlier else {}
    others = earlier.value if earlier and isinstance(earlier.value, dict) else {}
    parts = [f'  "format": {version}']
    parts += [f"  {_json(k)}: {_json(plain(v.data()), v)}" for k, v in others.items() if k not in ("format", *lists)]
    for number, (name, items) in enumerate(lists.items()):
        lines = [
            "".join(f"\n    {line}" for line in [*(comments.get(node, ()) if node else ()), _json(data, node)])
            for data, node in items
        ]
        if items or not number:
            parts.append(f'  "{name}": [{",".join(lines)}\n  ]' if items else f'  "{name}": []')
    return "\n".join([*comments.get(None, ()), "{", ",\n".join(parts), "}\n"])


def _json(value: Any, earlier: Node | None = None) -> str:
    """A number keeps its spelling, since a script gets `1.10` as it stands."""
    if isinstance(value, dict):
        pairs = (f"{_json(key)}: {_json(item, earlier and earlier.get(key))}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(_json(item, earlier and earlier.at(place)) for place, item in enumerate(value))}]"
    written = earlier and earlier.value
    if isinstance(written, Scalar) and type(written.value) is type(value) in (int, float) and written.value == value:
        return written.text
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


def _comments_by_item(document: Node, lists: dict[str, list[Item]]) -> dict[Node | None, list[str]]:
    """A comment goes with the item on its line, or else with the next one. Under None are the file's own."""
    nodes = sorted((node for items in lists.values() for _, node in items if node), key=lambda node: node.line)
    start = min(document.key(name).line for name in lists if name in (document.keys or lists)) if nodes else 0
    found: dict[Node | None, list[str]] = {}
    for line, comment in _comments_in(document.file.text):
        place = bisect_left(nodes, line, key=lambda node: node.line)
        found.setdefault(nodes[place] if line >= start and place < len(nodes) else None, []).append(comment)
    return found


def _comments_in(text: str) -> Iterator[tuple[int, str]]:
    """The files are read as YAML, so they may have some. Each comes with its line's number."""
    if "#" not in text:
        return
    rests = dict(enumerate(lines := text.split("\n")))  # what follows each line's last token
    for token in yaml.scan(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        start, end = token.start_mark, token.end_mark
        assert start and end
        rests |= dict.fromkeys(range(start.line, end.line), "")
        if end.line < len(lines):
            rests[end.line] = lines[end.line][end.column :]
    yield from ((line, rest.strip()) for line, rest in rests.items() if rest.lstrip().startswith("#"))
