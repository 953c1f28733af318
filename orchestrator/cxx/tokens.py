"""C++ text as tokens and preprocessor directives. Any text is accepted; the compiler judges it later."""

import re
from bisect import bisect
from collections.abc import Iterable
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
    (?:[ \t\r\f\v]+|\\\r?\n|//(?:\\\r?\n|[^\n])*|/\*.*?(?:\*/|\Z))*
    (?: (?P<newline>\n|\Z)
      | (?P<string>(?:u8|[uUL])?
            (?: R"(?P<delimiter>[^\s()\\]{0,16})\(.*?(?:\)(?P=delimiter)"|\Z)
              | "(?:\\\r\n|\\.|[^"\\\n])*"?  # one that is not closed ends with its line
              | '(?:\\.|[^'\\\n])*'?))
      | (?P<number>\.?\d(?:[eEpP][+-]|'\w|[\w.])*)
      | (?P<name>[\w$]+)
      | (?P<mark>::|->|<<<|>>>|.)
    )""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    kind: str  # string, number, name or mark
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Directive(NamedTuple):
    name: str
    tokens: list[Token]  # those after the name
    start: int
    end: int
    position: int  # how many code tokens come before it


class Source(NamedTuple):
    text: str
    code: list[Token]
    directives: list[Directive]

    def line_of(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def between(self, start: int, end: int) -> list[Directive]:
        first, last = (bisect(self.directives, offset, key=lambda each: each.start) for offset in (start, end))
        return self.directives[first:last]

    def has_condition(self, start: int, end: int) -> bool:
        return any(each.name.startswith(("if", "el", "endif")) for each in self.between(start, end))


def tokenize(text: str) -> Source:
    code: list[Token] = []
    directives: list[Directive] = []
    directive: list[Token] | None = None
    at_line_start = True
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup or ""
        if kind == "newline":
            if directive is not None:
                name = directive[1].text if len(directive) > 1 else ""
                directives.append(Directive(name, directive[2:], directive[0].start, directive[-1].end, len(code)))
            directive, at_line_start = None, True
            continue
        token = Token(kind, match[kind], match.start(kind))
        if at_line_start and token.text == "#":
            directive = []
        (code if directive is None else directive).append(token)
        at_line_start = False
    return Source(text, code, directives)


def included_name(source: Source, directive: Directive) -> tuple[str, bool] | None:
    """Returns the header that an #include names, and whether in quotes. Returns None if a macro gives it."""
    if directive.name != "include" or not directive.tokens:
        return None
    match = re.match(r'"([^"\n]+)"|<([^>\n]+)>', source.text[directive.tokens[0].start : directive.end + 1])
    return (match[1] or match[2], bool(match[1])) if match else None


Edit = tuple[int, int, str]


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Replace each `text[start:end]`. The ranges must not overlap."""
    pieces, done = [], 0
    for start, end, replacement in sorted(edits):
        pieces += [text[done:start], replacement]
        done = end
    return "".join([*pieces, text[done:]])
