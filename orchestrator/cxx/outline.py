"""What a source declares and defines outside functions and classes."""

from __future__ import annotations

from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from .tokens import Source, Token

# Words whose parentheses are not a parameter list.
ATTRIBUTES = frozenset(
    "__attribute__ __attribute __declspec __launch_bounds__ __cluster_dims__ __maxnreg__ __align__ __mix__ alignas "
    "decltype noexcept throw requires asm __asm__ _Pragma static_assert typeof __typeof__ sizeof".split()
)
CLASS_WORDS = frozenset({"struct", "class", "union", "enum"})
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
MOST_DEPTH = 64  # of scopes that are looked into
_MOST_WORDS = 128
_TYPE_WORDS = frozenset("void bool char short int long float double signed unsigned auto const operator".split())


class Item(NamedTuple):
    """Positions are indexes into `Outline.tokens`."""

    kind: str  # function, variable or type
    name: str
    start: int
    at: int  # of the name
    body: int | None  # of a function's or a type's `{`
    defined: bool
    c_linkage: bool
    namespace: tuple[str, ...]
    words: frozenset[str]  # those before the name

    @property
    def is_plain(self) -> bool:
        return not self.words & {"static", "inline", "template"}

    @property
    def is_exportable(self) -> bool:
        return self.is_plain and (self.c_linkage or not self.namespace)


class Scope(NamedTuple):
    kind: str  # namespace or class
    name: str
    start: int
    open: int
    close: int


class Outline:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.tokens, self._other_branches = _one_branch(source)
        self.texts = [token.text for token in self.tokens]
        self.closing = _match_brackets(self.texts)
        self.items: list[Item] = []
        self.namespaces: list[Scope] = []
        self.aliases: list[tuple[str, list[str]]] = []  # typedef and using
        self.methods: list[Scope] = []  # bodies of `Owner::name(...)`, named for the owner
        self._qualified: list[Item] = []  # those same definitions, with the owner as their namespace
        pending = [(0, len(self.tokens), False, tuple[str, ...]())]
        while pending:
            pending += [scope for scope in self._read_scope(*pending.pop()) if len(scope[3]) <= MOST_DEPTH]
        self.items.sort(key=lambda item: item.at)
        # A definition takes its linkage from an earlier prototype.
        with_c_linkage = {(item.name, item.namespace) for item in self.items if item.c_linkage}
        self.c_names = {
            item.name for item in self.items if item.defined and (item.name, item.namespace) in with_c_linkage
        }

    def text(self, index: int) -> str:
        return self.texts[index] if 0 <= index < len(self.texts) else ""

    def after(self, index: int) -> int:
        """Returns the next position, past a whole bracketed group if one opens here."""
        return self.closing.get(index, index) + 1

    def definitions(self, kind: str) -> list[Item]:
        return [item for item in self.items if item.kind == kind and item.defined]

    def functions(self) -> list[Item]:
        """Functions that are defined by a qualified name are included."""
        return [item for item in self.items if item.kind == "function"] + self._qualified

    def is_in_member(self, index: int) -> bool:
        """Returns whether a bare name here may mean a member of a class or of a namespace."""
        return self.is_in_class(index) or any(s.open < index < s.close for s in (*self.methods, *self.namespaces))

    def classes(self) -> list[Scope]:
        """Every class body, at any depth."""
        return self._classes

    def is_in_class(self, index: int) -> bool:
        return self._class_depths[index] > 0

    def branches(self) -> list[Outline]:
        """Itself, and each branch of an #if that it leaves out because an earlier one opens the same brace."""
        return [self, *(Outline(self.source._replace(code=code, directives=[])) for code in self._other_branches)]

    @cached_property
    def _class_depths(self) -> list[int]:
        changes = [0] * (len(self.texts) + 1)
        for scope in self._classes:
            changes[scope.open] += 1
            changes[scope.close + 1] -= 1
        return list(accumulate(changes))

    def _starts_class(self, index: int) -> bool:
        return self.texts[index] in CLASS_WORDS and self.text(index - 1) not in ("enum", "<", ",")

    @cached_property
    def _classes(self) -> list[Scope]:
        found = []
        for start, text in enumerate(self.texts):
            if text in CLASS_WORDS and self._starts_class(start):
                name, index = "", start + 1
                while index < len(self.texts) and self.texts[index] not in ("{", ";", "=", ")", "}"):
                    if self.texts[index] == "(" and self.texts[index - 1] not in ATTRIBUTES:
                        break
                    if self._starts_class(index):
                        break
                    if not name and self.text(index + 1) in ("{", ":", "final", "<"):
                        name = self.texts[index]
                    index = self.after(index)
                if self.text(index) == "{":
                    found.append(Scope("class", name, start, index, self.closing[index]))
        return found

    def _read_scope(
        self, index: int, end: int, c_linkage: bool, namespace: tuple[str, ...]
    ) -> list[tuple[int, int, bool, tuple[str, ...]]]:
        """Returns the scopes inside it, which are still to be read."""
        inner = []
        start = head = index  # of the statement, and of what follows its last braces
        while index < end:
            text = self.texts[index]
            if text == ";":
                self._read_statement(start, index, c_linkage, namespace)
            elif text != "{" or self._initialises_member(index):
                index = self.after(index)
                continue
            elif self.text(index - 2) == "extern" and self.tokens[index - 1].kind == "string":
                inner.append((index + 1, self.closing[index], self.texts[index - 1] == '"C"', namespace))
            elif "namespace" in self.texts[head:index]:
                name = "".join(self.texts[self.texts.index("namespace", head) + 1 : index])
                self.namespaces.append(Scope("namespace", name, start, index, self.closing[index]))
                inner.append((index + 1, self.closing[index], c_linkage, (*namespace, name)))
            elif not self._read_function(head, index, c_linkage, namespace):
                head = index = self.after(index)
                continue
            start = head = index = self.after(index)
        return inner

    def _initialises_member(self, index: int) -> bool:
        """Tells a member's initialiser, as in `Tile::Tile() : rows{1}, columns{2} {`, from a body."""
        is_named = self.text(index - 1) == ">" or self.text(index - 1).isidentifier()
        return is_named and self.text(self.after(index)) in (",", "{")

    def _outer(self, start: int, end: int) -> list[int]:
        """Returns the positions in a declaration that are outside all brackets and template arguments."""
        positions, depth, index, in_value = [], 0, start, False
        while index < end:
            text = self.texts[index]
            if text == "operator":  # what follows is part of its name
                positions.append(index)
                index += 2
                while index < end and self.texts[index] != "(":
                    index = self.after(index)
                continue
            if text == "<" and not in_value:
                depth += 1
            elif text in (">", ">>>") and depth:
                depth = max(0, depth - len(text))
            elif not depth:
                in_value |= text == "="
                positions.append(index)
            index = self.after(index)
        return positions

    def _function_name(self, outer: list[int]) -> int | None:
        found = None
        for previous, index in pairwise(outer):
            text = self.texts[index]
            if text in ("=", ":", "->", "{"):
                # Not a variable that follows a macro call: a function has `) = delete` or `) : member(...)`.
                closes = self.texts[previous] in ("(", "const", "noexcept")
                return found if closes else None
            if text == "(" and self.tokens[previous].kind == "name" and self.texts[previous] not in ATTRIBUTES:
                if index + 1 < len(self.tokens) and self.tokens[index + 1].kind in ("number", "string"):
                    continue  # `Counter calls(0);`, or a macro's arguments
                is_declarator = self.text(index + 1) in ("*", "&")
                if self.texts[previous] == "operator" or not (is_declarator or self.texts[previous] in _TYPE_WORDS):
                    found = previous
        return found

    def _read_function(self, start: int, end: int, c_linkage: bool, namespace: tuple[str, ...]) -> bool:
        at = self._function_name(self._outer(start, end))
        if at is None:
            return False
        body = end if self.texts[end] == "{" else None
        if self.text(at - 1) == "::" or self.text(at - 1) == "~":
            if body is not None:
                owners = [text for text in self.texts[start:at] if text.isidentifier()]
                self.methods += [Scope("class", owner, start, at, self.closing[body]) for owner in owners]
                first = at
                while self.text(first - 1) == "::" and self.text(first - 2).isidentifier():
                    first -= 2
                if first < at:
                    self._add("function", start, at, body, True, c_linkage, (*namespace, *self.texts[first:at:2]))
                    self._qualified.append(self.items.pop())
        elif self.texts[at] != "operator" and "typedef" not in self.texts[start:at]:
            self._add("function", start, at, body, body is not None, c_linkage, namespace)
        return True

    def _read_statement(self, start: int, end: int, c_linkage: bool, namespace: tuple[str, ...]) -> None:
        outer = self._outer(start, end)
        words = [self.texts[index] for index in outer]
        if len(words) < 2 or words[0] == "static_assert":
            return
        if "using" in words:
            if words[0] == "using" and words[2:3] == ["="]:
                self.aliases.append((words[1], self.texts[outer[2] + 1 : end]))
            return
        if (
            "{" in words
            and CLASS_WORDS.intersection(words[: words.index("{")])
            and "=" not in words[: words.index("{")]
        ):
            body = outer[words.index("{")]
            names = [i for i in outer if i < body and self.text(i + 1) in ("{", ":", "final")]
            if names and self.tokens[names[0]].kind == "name" and self.texts[names[0]] not in CLASS_WORDS:
                self._add("type", start, names[0], body, True, False, namespace)
            declarators = [index for index in outer if index > body]
        elif "typedef" not in words and self._read_function(start, end, c_linkage, namespace):
            return
        else:
            declarators = outer[2:] if words[0] in CLASS_WORDS | {"template", "namespace"} else outer[1:]
        if "typedef" in words:
            self._read_typedef(start, end, words)
        else:
            self._read_variables(start, declarators, "extern" in words, c_linkage, namespace)

    def _read_typedef(self, start: int, end: int, words: list[str]) -> None:
        if "(" in words:  # a pointer to a function
            names = [
                self.texts[i + 1] for i in range(start, end - 1) if self.texts[i] == "*" and self.text(i - 1) == "("
            ]
            self.aliases += [(name, ["void", "*"]) for name in names[:1]]
        elif self.tokens[end - 1].kind == "name" and "," not in words:
            meaning = words[:-1] if "{" in words else self.texts[start : end - 1]
            self.aliases.append((words[-1], [word for word in meaning if word != "typedef"]))

    def _read_variables(
        self, start: int, declarators: list[int], is_extern: bool, c_linkage: bool, namespace: tuple[str, ...]
    ) -> None:
        expects_name = True
        last_value = max((index for index in declarators if self.texts[index] in ("=", "{")), default=-1)
        start = self._past_macro_calls(start, declarators[0]) if declarators else start
        for index in declarators:
            if self.texts[index] == ",":
                expects_name = True
            elif expects_name and self.tokens[index].kind == "name" and self._follows_variable(index + 1):
                expects_name = False
                if self.text(index - 1) not in ("::", *CLASS_WORDS):
                    self._add("variable", start, index, None, last_value > index or not is_extern, c_linkage, namespace)

    def _follows_variable(self, index: int) -> bool:
        if self.text(index) == "(" and self.texts[index - 1] not in ATTRIBUTES and self.text(index + 1):
            return self.tokens[index + 1].kind in ("number", "string") and self.text(self.after(index)) in (";", ",")
        return self.text(index) in ("=", "[", "{", ";", ",")

    def _add(
        self,
        kind: str,
        start: int,
        at: int,
        body: int | None,
        defined: bool,
        c_linkage: bool,
        namespace: tuple[str, ...],
    ) -> None:
        start = self._past_macro_calls(start, at)
        words = frozenset(self.texts[start : min(at, start + _MOST_WORDS)])
        c_linkage = '"C"' in words or (c_linkage and '"C++"' not in words)
        self.items.append(Item(kind, self.texts[at], start, at, body, defined, c_linkage, namespace, words))

    def _past_macro_calls(self, start: int, at: int) -> int:
        """`REGISTER(x)` on a line of its own, with no semicolon, is not part of the next declaration."""
        while self.text(start + 1) == "(" and self.texts[start] not in ATTRIBUTES and self.after(start + 1) < at:
            following = self.after(start + 1)
            if "\n" not in self.source.text[self.tokens[following - 1].end : self.tokens[following].start]:
                break
            start = following
        return start


def _match_brackets(texts: list[str]) -> dict[int, int]:
    """An opener that is never closed ends with its surroundings."""
    closing: dict[int, int] = {}
    stack: list[int] = []
    for index, text in enumerate(texts):
        if text in _CLOSERS:
            stack.append(index)
        elif text in (")", "]", "}"):
            while text == "}" and stack and texts[stack[-1]] != "{":
                closing[stack.pop()] = index - 1
            if stack and _CLOSERS[texts[stack[-1]]] == text:
                closing[stack.pop()] = index
    return closing | dict.fromkeys(stack, len(texts) - 1)


def _one_branch(source: Source) -> tuple[list[Token], list[list[Token]]]:
    """Returns the code without `#if 0` blocks, and with one of several branches that each open the same brace.

    Also returns the others of those branches.
    """
    kept: list[Token] = []
    others: list[list[Token]] = []
    stack: list[tuple[list[Token] | None, int]] = []  # where the code went before each #if, and the braces open then
    into: list[Token] | None = kept
    done = braces = 0
    for directive in source.directives:
        code, done = source.code[done : directive.position], directive.position
        if into is not None:
            into += code
        if into is kept:
            braces += open_braces(code)
        condition = [token.text for token in directive.tokens]
        if directive.name in ("if", "ifdef", "ifndef"):
            stack.append((into, braces))
            into = None if [directive.name, *condition] in (["if", "0"], ["ifndef", "__cplusplus"]) else into
        elif directive.name in ("else", "elif") and stack:
            into = None if condition == ["0"] else stack[-1][0]
            if into is kept and braces != stack[-1][1]:
                others.append(into := [])
        elif directive.name == "endif" and stack:
            into = stack.pop()[0]
    return kept + source.code[done:] if into is kept else kept, others


def open_braces(code: list[Token]) -> int:
    return sum((token.text == "{") - (token.text == "}") for token in code)
