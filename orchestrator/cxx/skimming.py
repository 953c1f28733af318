"""Tokens of a source without the bodies and tables that say nothing of interest, which are most of a large one."""

import re
from collections.abc import Callable, Iterable, Iterator

from .outline import Outline
from .tokens import Source, apply_edits, tokenize

_LANDMARK = re.compile(
    r"""[{}]|//(?:\\\r?\n|[^\n])*|/\*.*?\*/|\#(?:\\\r?\n|[^\n/"]|/(?![*/])|"[^"\n]*")*"""
    r"""|"(?<!R")(?:\\.|[^"\\\n])*"|'(?<!\w')(?:\\.|[^'\\\n])*'|(?P<unclear>["']|/\*)""",
    re.DOTALL,
)
_OPENS_A_BODY = re.compile(r"[)=]\s*\Z")
_NOT_A_BODY = re.compile(r"\b(namespace|struct|class|union|enum|init)\b")
_NOT_A_MEMBER = re.compile(r"(?<![\w$.])(?<![^-]->)[A-Za-z_$][\w$]*")
_SHORTEST = 64


def _bodies(text: str) -> Iterator[tuple[int, int]]:
    """Yields what is between the outermost braces of each. It stops where only the real tokens could tell."""
    depth = start = head = 0
    for match in _LANDMARK.finditer(text):
        mark, at = text[match.start()], match.start()
        if match["unclear"] or (depth and mark == "#" and not text.startswith("#pragma ", at)):
            return
        if depth:
            depth += (mark == "{") - (mark == "}")
            if not depth and at - start >= _SHORTEST:
                yield start, at
        elif mark == "{" and _OPENS_A_BODY.search(text, max(0, at - 32), at) and not _NOT_A_BODY.search(text, head, at):
            depth, start = 1, at + 1
        head = at if mark in "{}" else head


def _without(text: str, bodies: Iterable[tuple[int, int]]) -> Source:
    return tokenize(apply_edits(text, ((start, end, "0".ljust(end - start)) for start, end in bodies)))._replace(
        text=text
    )


def skim(text: str) -> Source:
    return _without(text, _bodies(text))


def outline_with(text: str, wanted: Callable[[Outline], set[str]], prefix: str) -> Outline:
    """Keeps each body that has one of the names that are `wanted` of the rest, or a name with this prefix."""
    bodies = list(_bodies(text))
    outline = Outline(_without(text, bodies))
    names = wanted(outline)

    def is_dull(start: int, end: int) -> bool:
        body = text[start:end]
        if len(names) < 16 and not any(name in body for name in (prefix, *names)):
            return True
        words = {match[0] for match in _NOT_A_MEMBER.finditer(body)}
        return names.isdisjoint(words) and not any(word.startswith(prefix) for word in words)

    dull = [body for body in bodies if is_dull(*body)]
    return outline if dull == bodies else Outline(_without(text, dull))
