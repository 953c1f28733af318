"""The user's own headers that a source includes, found as a compiler would find them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import lru_cache

from ..files import read_text
from ..inputs import Observer, is_installed
from .outline import Outline
from .tokens import tokenize

_MENTION = re.compile(r'(?:^[ \t]*#[ \t]*include[ \t]*|__has_include\s*\(\s*)(?:"([^"\n\0]+)"|<([^>\n\0]+)>)', re.M)
# Beyond this many it is a library, whose names a kernel does not define.
_MOST_HEADERS = 64


def find_includes(text: str, folder: str, search: list[str], observer: Observer) -> Iterator[str]:
    """Notes each place where a header was looked for, so that one that appears there later is noticed."""
    for quoted, angled in _MENTION.findall(text):
        for candidate in ([folder] if quoted else []) + search:
            path = os.path.normpath(os.path.join(candidate, quoted or angled))
            if observer.is_file(path):
                yield path
                break


def own_headers(text: str, folder: str, search: list[str], observer: Observer) -> list[Outline]:
    found: dict[str, Outline] = {}
    pending = list(find_includes(text, folder, search, observer))
    while pending and len(found) < _MOST_HEADERS:
        path = pending.pop(0)
        if path not in found and not is_installed(path):
            found[path] = _outline(path, observer.note(f"file:{path}"))
            pending += find_includes(found[path].source.text, os.path.dirname(path), search, observer)
    return list(found.values())


@lru_cache(maxsize=4 * _MOST_HEADERS)
def _outline(path: str, digest: str) -> Outline:
    return Outline(tokenize(read_text(path)))


def names_in(headers: list[Outline]) -> frozenset[str]:
    """The functions and variables that these headers declare, and what their macros mention."""
    declared = {item.name for header in headers for item in header.items}
    macros = (directive for header in headers for directive in header.source.directives if directive.name == "define")
    return frozenset(declared | {token.text for macro in macros for token in macro.tokens})
