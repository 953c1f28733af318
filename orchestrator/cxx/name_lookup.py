"""Which mentions of a name mean the one outside all classes, and not a member or another namespace's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from .outline import MOST_DEPTH, Outline, Scope
from .tokens import Directive, Token

_KEYWORDS = frozenset("return else do case throw co_return co_yield co_await new delete using".split())

Owners = dict[str, tuple[str, ...]]  # the namespace of each name that is looked for
Range = tuple[int, int, set[str]]  # of text, in which these bare names mean something else


def mentions(outline: Outline, owners: Owners, headers: Sequence[Outline] = ()) -> Iterator[Token]:
    """Yields each mention of these names, in the code and in the bodies of macros.

    `headers` may add members to its classes and namespaces.
    """
    source = outline.source
    found = list(_candidates(source.code, owners, set()))
    for directive in source.directives:
        if directive.name == "define":
            found += _candidates(directive.tokens, owners, _macro_parameters(directive))
    hidden: dict[str, set[str]] = defaultdict(set)  # by the name of a class or a namespace
    ranges = [_hiding_ranges(each, owners, hidden) for each in (*reversed(headers), outline)][-1]
    coming, around = sorted(ranges, key=lambda each: -each[0]), list[Range]()
    for token, is_qualified in sorted(found, key=lambda each: each[0].start):
        while coming and coming[-1][0] <= token.start:
            while around and around[-1][1] <= coming[-1][0]:
                around.pop()
            around.append(coming.pop())
        if is_qualified or not any(token.start < end and token.text in names for _, end, names in around[-MOST_DEPTH:]):
            yield token


def _candidates(tokens: list[Token], owners: Owners, ignored: set[str]) -> Iterator[tuple[Token, bool]]:
    for index, token in enumerate(tokens):
        if token.text not in owners or token.text in ignored:
            continue
        at = index - 1 if index and tokens[index - 1].text == "template" else index
        before = tokens[at - 1].text if at else ""
        if before == "::":
            if at < 2 or not _is_qualifier(tokens[at - 2]) or _names_owner(tokens[at - 2], owners[token.text]):
                yield token, True
        elif before not in (".", "->"):
            yield token, False


def _is_qualifier(token: Token) -> bool:
    return token.text in (">", ">>>") or (token.kind == "name" and token.text not in _KEYWORDS)


def _names_owner(qualifier: Token, owner: tuple[str, ...]) -> bool:
    return bool(owner) and qualifier.text == owner[-1].rpartition("::")[2]


def _macro_parameters(define: Directive) -> set[str]:
    texts = [token.text for token in define.tokens]
    takes_arguments = texts[1:2] == ["("] and define.tokens[1].start == define.tokens[0].end and ")" in texts
    return set(texts[2 : texts.index(")")]) if takes_arguments else set()


def _hiding_ranges(outline: Outline, owners: Owners, hidden: dict[str, set[str]]) -> Iterator[Range]:
    for item in outline.items:
        if item.name in owners:
            for namespace in set(item.namespace) - {"", *owners[item.name]}:
                hidden[namespace].add(item.name)
    found = [(scope, hidden[scope.name]) for scope in outline.namespaces]
    for scope in outline.classes():
        inherited = (name for base in outline.texts[scope.start : scope.open] for name in hidden.get(base, ()))
        names = {*inherited, *(name for name in _members(outline, scope) if name in owners)} - {scope.name}
        found.append((scope, names))
        hidden[scope.name] |= names if scope.name else set()
    found += [(method, hidden[method.name]) for method in outline.methods]
    return ((outline.tokens[each.open].start, outline.tokens[each.close].end, names) for each, names in found if names)


def _members(outline: Outline, scope: Scope) -> Iterator[str]:
    index, in_value = scope.open + 1, False
    while index < scope.close:
        text = outline.texts[index]
        declares = outline.text(index + 1) in ("(", ";", "=", "[", "{", ",", ":", "}")
        if declares and not in_value and outline.text(index - 1) not in ("::", "<"):
            yield text
        if text == "(" and outline.text(index + 1) == "*":
            yield outline.text(index + 2)
        in_value = (in_value or text in ("=", "friend")) and text not in (";", "{", ",")
        index = outline.after(index)
