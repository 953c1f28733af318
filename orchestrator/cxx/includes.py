"""The headers that a source includes, found as a compiler would find them, but whatever #if stands around them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice

from ..base.files import read_text
from ..tracking.inputs import Observer, is_installed
from .outline import Outline
from .tokens import tokenize

_MENTION = re.compile(r'(?:^[ \t]*#[ \t]*include[ \t]*|__has_include\s*\(\s*)(?:"([^"\n\0]+)"|<([^>\n\0]+)>)', re.M)
# Beyond this many it is a library, whose names a kernel does not define.
_MOST_HEADERS = 64


def may_look_beside_itself(source: bytes) -> bool:
    """False only if no spelling of a directive in it, a macro's included, could name a file in its own folder."""
    return bool(re.search(rb"(?:#|%:)[\s\\]*(?:include|import|embed)(?!\s*<)|__has_include", source))


def find_includes(text: str, folder: str, search: list[str], is_file: Callable[[str], bool]) -> Iterator[str]:
    """An observer's `is_file` notes each place that was tried, so that a header that appears there is noticed."""
    for quoted, angled in _MENTION.findall(text):
        places = (os.path.normpath(os.path.join(each, quoted or angled)) for each in [folder] * bool(quoted) + search)
        yield from islice(filter(is_file, places), 1)


def include_by_macro(text: str) -> str | None:
    """Returns the first #include that `find_includes` cannot follow."""
    found = re.search(r"^[ \t]*(#[ \t]*include[ \t]+[A-Za-z_].*)", text, re.MULTILINE)
    return found[1].rstrip() if found else None


def with_includes(
    files: Iterable[str], search: list[str], is_file: Callable[[str], bool], skips: Callable[[str], bool] | None = None
) -> Iterator[str]:
    """Yields the files and all that they include, the nearest first. Each is read only after it has been yielded."""
    pending, seen = list(files), set[str]()
    for path in pending:
        if path not in seen and not (skips and skips(path)):
            seen.add(path)
            yield path
            pending += find_includes(read_text(path), os.path.dirname(path), search, is_file)


def own_headers(text: str, folder: str, search: list[str], observer: Observer) -> list[Outline]:
    direct = find_includes(text, folder, search, observer.is_file)
    paths = islice(with_includes(direct, search, observer.is_file, is_installed), _MOST_HEADERS)
    return [_outline(path, observer.note(f"file:{path}")) for path in paths]


@lru_cache(maxsize=4 * _MOST_HEADERS)
def _outline(path: str, digest: str) -> Outline:
    return Outline(tokenize(read_text(path)))


def names_in(headers: list[Outline]) -> frozenset[str]:
    """Returns the functions and variables that these headers declare, and what their macros mention."""
    declared = {item.name for header in headers for item in header.items}
    macros = (directive for header in headers for directive in header.source.directives if directive.name == "define")
    return frozenset(declared | {token.text for macro in macros for token in macro.tokens})


def may_embed_files(text: str) -> bool:
    """Returns whether it may have the assembler read a file, which no dependency file lists."""
    lowered = text.lower()
    return "incbin" in lowered or (".include" in lowered and bool(re.search(r'"\s*\.include\b', lowered)))


def embedded_files(preprocessed: str) -> list[str]:
    """Returns the names that the assembler is given.

    Macros may have built each directive of several string literals.
    """
    joined = re.sub(r'(?<!\\)"\s*"', "", preprocessed)
    return re.findall(r'\.inc(?:bin|lude)(?:\s|\\t)*\\?"([^"\\\n]+)', joined)
