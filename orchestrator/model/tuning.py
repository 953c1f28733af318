"""Tuning: the settings that a variant is built with, its built candidates, and what was measured."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .signature import Entry
from .values import Scalar, scalar_for

Values = dict[str, object]
Subject = tuple[str, str, str]  # a kernel, an architecture, and the identity of a variant's parameters
# As an override's key, it plans candidates in place of variants: for each kernel and variant key, their numbers.
CANDIDATES = "@candidates"


def in_words(values: Values) -> str:
    return " ".join(f"{name}={scalar_for(value).text}" for name, value in values.items())


def identity(values: Values) -> str:
    """It survives a formatter, which may sort the keys and write 2.0 as 2."""
    return json.dumps(_with_whole_numbers(values), sort_keys=True)


def name_of(settings: Values) -> str:
    """Returns a candidate as `rejected` lists it."""
    return in_words(json.loads(identity(settings)))


def _with_whole_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_whole_numbers(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_with_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Result(NamedTuple):
    """A row of a results file. Its format is described in docs/tuning.md, and released keys never change."""

    kernel: str
    arch: str
    params: Values
    winner: Values | None  # None if no candidate passed
    microseconds: float | None
    default_microseconds: float | None
    device: str
    source: str  # a digest of the winner's code
    candidates: str  # a digest of all their settings
    # The first releases wrote none of the rest.
    target: str | None = None
    options: str | None = None  # a digest of the winner's flags, and of the target's chip
    check: str | None = None  # its file's name, and its function
    reads: dict[str, str] | None = None  # by name, from the check's folder: see tracking/fingerprints.py
    rejected: list[str] | None = None

    @property
    def subject(self) -> Subject:
        return self.kernel, self.arch, identity(self.params)

    def rejections(self, default: str) -> list[str]:
        """Without `rejected`, all that it shows is whether the default was left out."""
        return [default] * (self.default_microseconds is None) if self.rejected is None else self.rejected

    def doubt(self, options: str, check: str, fingerprint: Callable[[str], str]) -> str:
        """Returns why its winner is not known to be right today, whatever its code is.

        Empty if there is no such reason.
        """
        if self.options is None or self.reads is None:
            return "the result does not say what it was checked on"
        if self.options != options:
            return "its flags, or the target's chip or `env`, have changed"
        if self.check != check:
            return "the kernel has another `check`"
        changed = next((name for name, then in self.reads.items() if fingerprint(name) != then), None)
        return f"{changed}, with which it was checked, has changed" if changed else ""

    def after(self, earlier: "Result", candidates: Sequence[str]) -> "Result":
        """This result in the place of an earlier one. A rejection stands until that candidate has passed."""
        rejected = {*(self.rejected or ()), *earlier.rejections(candidates[0] if candidates else "")} - {""}
        if self.winner is not None:
            passed = {*candidates, name_of(self.winner)}.difference(self.rejected or ())
            return self._replace(rejected=sorted(rejected - passed))
        keeps_winner = earlier.winner is not None and name_of(earlier.winner) not in rejected
        return (earlier if keeps_winner else self)._replace(target=self.target, rejected=sorted(rejected))


class Choice(NamedTuple):
    """One variant of a plan, with the candidate that it is built from."""

    key: str  # in the plan
    variant: str  # the key that it has in an ordinary plan
    params: Values
    settings: Values
    number: int  # among the candidates
    candidates: str
    options: str  # as in a result
    source: str  # as in a result, if it is hand-written. A generator's is known only once that has run
    checked: str = ""  # the `source` of the result whose winner it is
    is_measured: bool = False  # that result is of today's candidates
    default: Mapping[str, Scalar] = {}  # to generate instead, if the winner's code turns out not to be the checked one
    notice: str = ""  # to give if it does
    refusal: str = ""  # why the default must not be built


class TunedArgs(NamedTuple):
    results_file: str
    arch: str  # as results name it
    candidates: dict[str, list[str]]  # their names by their digest, the default first
    choices: list[Choice]
    notices: list[str]


class TunedCode(NamedTuple):
    """What a tuned kernel's codegen step needs, to tell whether its output is what was checked."""

    search: list[str]
    forced: list[str]  # headers that flags put before the source
    checked: str
    default: dict[str, Any]  # These fields of CodegenArgs give the default candidate.
    notice: str
    refusal: str


class RefusalArgs(NamedTuple):
    refusal: str


class Entrant(NamedTuple):
    """A built candidate, or why there is none."""

    settings: Values
    failure: str = ""
    source: str = ""
    library: str = ""  # a file's name
    entry: Entry | None = None
    options: str = ""
    reads: Mapping[str, str] = {}  # what its compiler read and `source` does not cover, as in a result


class Contest(NamedTuple):
    """One variant's candidates. The first is its default."""

    kernel: str
    arch: str
    params: Values
    variant: str  # its key
    candidates: str
    entrants: list[Entrant]

    @property
    def label(self) -> str:
        return label_of(self.kernel, self.params)

    @property
    def subject(self) -> Subject:
        return self.kernel, self.arch, identity(self.params)

    @property
    def names(self) -> dict[str, list[str]]:
        """Returns its candidates' names, by their digest."""
        return {self.candidates: [name_of(each.settings) for each in self.entrants]}


def label_of(kernel: str, params: Values) -> str:
    return f"{kernel} [{in_words(params)}]" if params else kernel


def check_name(file: str, function: str) -> str:
    return f"{file.rpartition('/')[2]}:{function}"


class Verdict(NamedTuple):
    result: Result | None  # None if there is neither a winner nor a rejection
    left_out: dict[int, str]  # why, by a candidate's number
    problem: str = ""  # why there is no winner
