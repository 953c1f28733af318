"""A source as we compile it: with its own names, so that each means what it did for its author, and with questions.

The compiler answers two: the types of the public functions, and whether anything refers to `init`. For the second,
`init`'s body gets another name, and its own is deprecated and left undefined. If either shows, the unit is compiled
again with `OWN_SETUP` defined, which takes all that away.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..base.c_text import c_string
from ..model.signature import Guess, VendorNames
from . import type_probe
from .functions import Function, find_function, scope_of
from .outline import Item, Outline
from .setup_call import Setup, ready_function, status_of, takes_nothing
from .signature import Types, guess_signature, split_parameters, without_attributes
from .tokens import Edit, apply_edits, tokenize

OWN_SETUP = "ORCHESTRATOR_OWN_SETUP"
SETUP_MARK = "orchestrator: the source refers to its init"
SOURCE_NAME = "ORCHESTRATOR_SOURCE"
# A generated source's path must not be in a file that the cache shares.
NAMED_BY_A_FLAG = f"#ifndef {SOURCE_NAME}\n#define {SOURCE_NAME}\n#endif\n#line 1 {SOURCE_NAME}\n"
_BODY_MARK = "/* The source */\n"
_SWITCH = f"""\
#ifdef {OWN_SETUP}
#define orchestrator_WATCH(...)
#else
#define orchestrator_WATCH(...) __VA_ARGS__
#endif
"""
# The user's warnings are for the user's code.
_QUIET = """\
#pragma GCC diagnostic push
#ifdef __clang__
#pragma clang diagnostic ignored "-Weverything"
#else
#pragma GCC diagnostic ignored "-Wpragmas"
{}#endif
""".format(
    "".join(
        f'#pragma GCC diagnostic ignored "-W{name}"\n'
        for name in "pedantic old-style-cast useless-cast long-long variadic-macros c++11-extensions effc++ templates "
        "unused-macros conversion aggregate-return".split()
    )
)
_LOUD = "#pragma GCC diagnostic pop\n"


class Unit(NamedTuple):
    """What all the files of one kernel have in common."""

    stem: str
    public: list[Function]
    setup: Setup | None
    types: Types
    headers: Sequence[Outline]
    current_device: str
    is_renamed: bool = False  # and so may come to lie in a batch's namespace

    def guesses(self) -> dict[str, Guess]:
        """Returns the guesses, by the name of the record that the compiler leaves for each definition."""
        return {
            type_probe.record_name(function.symbol, number): Guess(
                function.symbol, _qualified(item), guess_signature(branch, item, self.types)
            )
            for function in self.public
            for number, (branch, item) in enumerate(function.definitions)
        }

    def text(self, file: Outline, number: int, marker: str, is_c: bool, renames: Sequence[Edit] = ()) -> str:
        """Returns the unit for the source's file `number`. Lines keep their numbers, from the #line in `marker` on."""
        edits = [*renames]
        for function in (each for each in self.public if each.file == number):
            edits += self._probes(file, function, is_c)
        own, before, after = "", type_probe.prelude(is_c) + _SWITCH * bool(self.setup), ""
        if self.setup:
            linkage = "" if is_c else 'extern "C" '
            edits += self._watches(file, self.setup, number, linkage)
            own = f"{linkage}int {self.stem}_ready(void);"
            if self.setup.file == number:
                ready = ready_function(self.stem, f"{self.stem}_run_init()", self.current_device, is_c)
                after = (
                    f"\n\n{_QUIET}#ifndef {OWN_SETUP}\n{linkage}int {self.stem}_run_init(void);{ready}#endif\n{_LOUD}"
                )
        quiet = "" if is_c else _QUIET
        head = f"{own}\n{quiet}{before}{_LOUD * bool(quiet)}{_BODY_MARK}"
        return f"{head}{marker}{apply_edits(file.source.text, edits)}{after}"

    def _probes(self, file: Outline, function: Function, is_c: bool) -> Iterator[Edit]:
        is_overloaded = self._is_overloaded(file, function)
        for number, (branch, item) in enumerate(function.definitions):
            assert item.body is not None
            name, guess = type_probe.record_name(function.symbol, number), guess_signature(branch, item, self.types)
            written = split_parameters(branch.texts[item.at + 2 : branch.closing[item.at + 1]])
            path = item.name if self.is_renamed else f"::{_qualified(item)}"
            listed = [" ".join(words) for words in written] if is_overloaded else None
            if is_c:
                probe = type_probe.c_probe(name, item.name, [each.name for each in guess.parameters])
            else:
                probe = type_probe.cxx_probe(name, type_probe.pointer_to(path, listed))
            if self.setup and not function.symbol.endswith("_last_error"):
                failure = "orchestrator_outcome"
                if is_c:
                    failure = f"{failure}.orchestrator_status" if guess.returns.endswith("_t") else "0"
                outcome = "struct { int orchestrator_status; }" if is_c else "orchestrator_failure"
                probe += (
                    f" orchestrator_WATCH({{ {outcome} orchestrator_outcome; "
                    f"if ((orchestrator_outcome.orchestrator_status = {self.stem}_ready()) != 0) "
                    f"return {failure * (guess.returns != 'void')}; }})"
                )
            yield branch.tokens[item.body].end, branch.tokens[item.body].end, f" {probe}"

    def _is_overloaded(self, file: Outline, function: Function) -> bool:
        own = [guess_signature(*each, self.types).types for each in function.definitions]
        definitions = {id(each.item) for each in function.definitions}
        return any(
            item.defined or guess_signature(outline, item, self.types).types not in own
            for outline in (file, *self.headers)
            for item in outline.functions()
            if (item.name, scope_of(item)) == (function.item.name, scope_of(function.item))
            and id(item) not in definitions
        )

    def _watches(self, file: Outline, setup: Setup, number: int, linkage: str) -> Iterator[Edit]:
        mark = f"__attribute__((deprecated({c_string(SETUP_MARK)})))"
        first = setup.items[0]
        for item in file.functions():
            if item.name != first.name or item.namespace != first.namespace or not takes_nothing(file, item):
                continue
            name = file.tokens[item.at]
            if item.body is None:
                end = item.at
                while file.text(end) not in (";", ",", ""):
                    end = file.after(end)
                yield file.tokens[end - 1].end, file.tokens[end - 1].end, f" orchestrator_WATCH({mark})"
            elif number == setup.file and item in setup.items:
                head = without_attributes(file.texts[item.start : item.at])
                returned = " ".join(word for word in head if word not in ("extern", '"C"', '"C++"'))
                tail = " ".join(word for word in file.texts[item.at + 1 : item.body] if word != "try")
                own = f"{self.stem}_own_init"
                yield name.end, name.end, f" orchestrator_WATCH({tail} {mark}; static {_spelt(returned, item)} {own})"
                run = f"{linkage}int {self.stem}_run_init(void)"
                end = file.tokens[_end_of_body(file, item.body)].end
                yield end, end, f" orchestrator_WATCH({run}; {run} {{ return {status_of(item, own)}; }})"


def split_unit(text: str) -> tuple[list[str], str]:
    """Returns the pieces of our own at its start, and the rest."""
    head, _, body = text.partition(_BODY_MARK)
    return head.split("\n", 1), body.removeprefix(NAMED_BY_A_FLAG)


def unit_of_renamed(text: str, symbols: list[str], is_c: bool) -> str:
    """A renamed source already runs its `init`, so only the types are asked for."""
    file = Outline(tokenize(text))
    public = [find_function([file], symbol, symbol) for symbol in symbols]
    unit = Unit("", public, None, Types([file], [], VendorNames()), [], "", is_renamed=True)
    return unit.text(file, 0, NAMED_BY_A_FLAG, is_c)


def _spelt(returned: str, item: Item) -> str:
    """A macro before the type may stand for `extern "C"`, which cannot follow `static`."""
    return next(
        (word for word in ("void", "bool", "_Bool", "int") if word in item.words), returned.replace(" :: ", "::")
    )


def _end_of_body(file: Outline, body: int) -> int:
    end = file.after(body)
    while file.text(end) == "catch":
        end = file.after(file.after(end + 1))
    return end - 1


def _qualified(item: Item) -> str:
    return "::".join([*filter(None, scope_of(item)), item.name])
