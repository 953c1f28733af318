"""A function's signature in plain C types, as far as tokens tell. cxx/type_probe.py has the compiler settle it."""

import re
from collections.abc import Iterable

from ..base.errors import StepError
from ..model.signature import Parameter, Signature, VendorNames
from .compiler.flags import values_of
from .outline import ATTRIBUTES, Item, Outline
from .tokens import tokenize

_BASIC = frozenset("void bool char short int long float double signed unsigned".split())
_FIXED_WIDTH = re.compile(r"u?int(8|16|32|64)_t|size_t")
_KNOWN = {"_Bool": "bool", "uchar": "uint8_t", "ushort": "uint16_t", "uint": "uint32_t", "ulong": "uint64_t"}
_KNOWN |= {"ssize_t": "int64_t", "ptrdiff_t": "int64_t", "intptr_t": "int64_t", "uintptr_t": "uint64_t"}
# C has no 16-bit float. These wrap an integer, and are passed by value as one.
_HALVES = frozenset({"half", "half_t", "bfloat16_t"})
_NOISE = frozenset(
    'extern "C" "C++" inline static register volatile restrict __restrict __restrict__ struct class union typename '
    "constexpr :: std".split()
)
_BEYOND_C = frozenset({"__int128", "_Complex", "__complex__", "_BitInt", "<"})
_MOST_WORDS = 4096  # of one expansion
_AMBIGUOUS = ["<ambiguous>"]
NOT_IN_C = "is not a type that a C header can name. Use a plain integer or floating type, or pass a pointer"


class Types:
    """The typedefs and macros that a signature may use."""

    def __init__(self, outlines: Iterable[Outline], flags: list[str], vendor: VendorNames) -> None:
        self.streams, self.halves = frozenset(vendor.streams), _HALVES.union(vendor.halves)
        self._known = {**_KNOWN, **vendor.aliases}
        self.meanings: dict[str, list[str]] = {}
        for outline in outlines:
            for name, meaning in _aliases(outline):
                same = self.meanings.setdefault(name, meaning) == meaning
                self.meanings[name] = meaning if same else _AMBIGUOUS
        for definition in values_of(flags, ["-D"]):
            if match := re.fullmatch(r"(\w+)=(.*)", definition, re.DOTALL):
                self.meanings[match[1]] = [token.text for token in tokenize(match[2]).code]

    def expand(self, words: list[str], within: frozenset[str] = frozenset()) -> list[str]:
        expanded: list[str] = []
        pending = [(word, within) for word in reversed(without_attributes(words))]
        for _ in range(len(pending) + _MOST_WORDS):
            if not pending:
                return expanded
            word, above = pending.pop()
            if word in self.meanings and word not in above and word not in self.streams and len(above) < 16:
                above |= {word}
                pending += [(each, above) for each in reversed(without_attributes(self.meanings[word][:256]))]
            else:
                expanded += self._known[word].split() if word in self._known else [word]
        return list(_AMBIGUOUS)

    def spread(self, words: list[str]) -> list[str]:
        """Put in the macros that stand for whole parameters."""
        spread: list[str] = []
        for before, word, after in zip([",", *words], words, [*words[1:], ","], strict=False):
            meaning = self.meanings.get(word, [])
            is_whole = "," in meaning or (before == after == "," and word in self.meanings)
            spread += meaning if is_whole and meaning != _AMBIGUOUS and word not in self.streams else [word]
        return spread


def _aliases(outline: Outline) -> Iterable[tuple[str, list[str]]]:
    yield from outline.aliases
    for item in outline.definitions("type"):
        if "enum" in item.words and item.body is not None:
            yield item.name, outline.texts[item.at + 2 : item.body] or ["int"]
    for directive in outline.source.directives:
        if directive.name == "define" and directive.tokens:
            name, *body = directive.tokens
            if not (body and body[0].text == "(" and body[0].start == name.end):
                yield name.text, without_attributes([token.text for token in body])


def without_attributes(words: list[str]) -> list[str]:
    kept: list[str] = []
    depth = 0
    for index, word in enumerate(words):
        if depth:
            depth += (word in "([") - (word in ")]")
        elif word == "(" and kept and kept[-1] in ATTRIBUTES:
            kept.pop()
            depth = 1
        elif word == "[" and words[index + 1 : index + 2] == ["["]:
            depth = 1
        else:
            kept.append(word)
    return kept


def read_signature(outline: Outline, function: Item, types: Types) -> Signature:
    """What cannot be read is an error."""
    problems: list[str] = []
    signature = _read(outline, function, types, problems)
    if problems:
        raise StepError(problems[0])
    return signature


def guess_signature(outline: Outline, function: Item, types: Types) -> Signature:
    """A type that cannot be read is empty."""
    return _read(outline, function, types, [])


def _read(outline: Outline, function: Item, types: Types, problems: list[str]) -> Signature:
    opening = outline.texts.index("(", function.at)
    closing = outline.closing[opening]
    returned = outline.texts[function.start : function.at]
    tail = outline.texts[closing : function.body]
    if "->" in tail:
        returned = tail[tail.index("->") + 1 :]
    listed = split_parameters(types.spread(outline.texts[opening + 1 : closing]))
    for directive in outline.source.between(outline.tokens[opening].start, outline.tokens[closing].start):
        if directive.name.startswith(("if", "el")) and [token.text for token in directive.tokens] != ["0"]:
            line = outline.source.line_of(directive.start)
            problems.append(f"the parameters depend on the #{directive.name} on line {line}; a header needs one list")
            listed = [] if directive.name.startswith("el") else listed  # names of two branches would mix
    parameters: dict[str, Parameter] = {}
    for number, words in enumerate(listed):
        parameter = _read_parameter(words, number, types, problems)
        while parameter.name in parameters:  # a made-up name may be another parameter's own
            parameter = parameter._replace(name=f"{parameter.name}_{number}")
        parameters[parameter.name] = parameter
    return Signature(_c_type(returned, "the return type", types, problems), list(parameters.values()))


def split_parameters(words: list[str]) -> list[list[str]]:
    """Returns each parameter's words, without a default value."""
    groups: list[list[str]] = [[]]
    depth = angles = 0
    in_default = False
    for word in words:
        if word == "," and not depth and not angles:
            groups.append([])
            in_default = False
            continue
        depth += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
        in_default |= word == "=" and not depth
        if not in_default:
            angles = max(0, angles + (word == "<") - (len(word) if word in (">", ">>>") else 0))
            groups[-1].append(word)
    return [] if groups in ([[]], [["void"]]) else groups


def _read_parameter(words: list[str], number: int, types: Types, problems: list[str]) -> Parameter:
    words = without_attributes(words)
    name = f"arg{number}"
    if "(" in words and "<" not in words[: words.index("(")]:  # a pointer to a function or to an array
        if words[words.index("(") + 1 :][:1] not in (["*"], ["&"]):
            problems.append(f"cannot tell the type of the parameter '{spell(words)}'; write it without a macro call")
            return Parameter(words[-1] if words[-1].isidentifier() else name, "")
        inside = [word for word in words[words.index("(") :] if word.isidentifier() and word not in _NOISE]
        named = words[words.index("(") + 2 : words.index("(") + 3] != [")"]
        name, type_words = (inside[0] if inside and named else name), ["void", "*"]
    else:
        type_words = words[: words.index("[")] if "[" in words else list(words)
        if _ends_with_name(type_words):
            name = type_words.pop()
        type_words += ["*"] * ("[" in words)
    expanded = types.expand(type_words)
    if "," in expanded and "<" not in expanded:
        problems.append(f"'{spell(words)}' stands for several parameters through nested macros; write them out")
        return Parameter(name, "")
    is_handle = not types.streams.isdisjoint(expanded) and "*" not in expanded
    is_stream = is_handle or (expanded == ["void", "*"] and name == "stream")
    c_type = "void *" if is_stream else _c_type(type_words, f"the parameter '{name}'", types, problems)
    kind = "stream" if is_stream else "pointer" if c_type.endswith("*") else "scalar"
    return Parameter(name, c_type, spell([word for word in type_words if "restrict" not in word]), kind)


def _ends_with_name(words: list[str]) -> bool:
    if len(words) < 2 or not words[-1].isidentifier() or words[-1] in _BASIC | _NOISE | {"const"} or words[-2] == "::":
        return False
    return any(word not in ("const", "volatile", "struct", "enum", "class") for word in words[:-1])


def spell(words: list[str]) -> str:
    return re.sub(r" ?(::|<|>) ?|(?<=\*) (?=\*)", lambda match: match[1] or "", " ".join(words))


def plain_type(declared: str) -> str:
    """Returns the C type that stands for one which names no macro and no typedef of the user's."""
    return _c_type(declared.split(), "a parameter", Types([], [], VendorNames()), [])


def _c_type(as_written: list[str], what: str, types: Types, problems: list[str]) -> str:
    words = [word for word in types.expand(as_written) if word not in _NOISE]
    if "<" in words and (ends := [index for index, word in enumerate(words) if word in (">", ">>>")]):
        words = words[: words.index("<") + 1] + words[ends[-1] + 1 :]  # `pair<int *, half>` is no pointer, and no half
    stars = sum(word in ("*", "&") for word in words)
    base = None if _BEYOND_C.intersection(words) or _AMBIGUOUS[0] in words else _base_type(words)
    if stars:
        first_star = min(words.index(mark) for mark in ("*", "&") if mark in words)
        const = "const " if "const" in words[:first_star] else ""
        return f"{const}{base} *" if base and stars == 1 else f"{const * (stars == 1)}void *"
    if base:
        return base
    if types.halves.intersection(words):
        return "uint16_t"
    if types.streams.intersection(words):
        return "void *"
    written = spell([word for word in as_written if word not in ("extern", '"C"')])
    cause = "has several definitions under #if. Choose one with a -D flag" if _AMBIGUOUS[0] in words else NOT_IN_C
    problems.append(f"{what} is '{written}', which {cause}")
    return ""


def _base_type(words: list[str]) -> str | None:
    """Other words may stand beside it, such as an address space or an export macro."""
    for word in words:
        if _FIXED_WIDTH.fullmatch(word):
            return word
    basic = [word for word in words if word in _BASIC]
    if "enum" in words and not basic:
        return "int32_t"
    if "double" in basic:
        return "long double" if "long" in basic else "double"
    if not basic or basic[0] in ("void", "bool", "float") or basic == ["char"]:
        return basic[0] if basic else None
    bits = 8 if "char" in basic else 16 if "short" in basic else 64 if "long" in basic else 32
    return f"{'u' * ('unsigned' in basic)}int{bits}_t"
