"""Tuning: the settings that a variant is built with, its built candidates, and what was measured."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from .signature import Entry
from .values import scalar_for

Values = dict[str, object]
# As an override's key, it plans candidates in place of variants: for each kernel and variant key, their numbers.
CANDIDATES = "@candidates"


def in_words(values: Values) -> str:
    return " ".join(f"{name}={scalar_for(value).text}" for name, value in values.items())


def identity(values: Values) -> str:
    return json.dumps(values, sort_keys=True)


class Result(NamedTuple):
    """A row of a results file. Its format is described in docs/tuning.md, and released keys never change."""

    kernel: str
    arch: str
    params: Values
    winner: Values
    microseconds: float
    default_microseconds: float | None
    device: str
    source: str  # a digest of the winner's
    candidates: str  # a digest of all their settings

    @property
    def subject(self) -> tuple[str, str, str]:
        return self.kernel, self.arch, identity(self.params)


class Choice(NamedTuple):
    """One variant of a plan, with the candidate that it is built from."""

    key: str  # in the plan
    variant: str  # the key that it has in an ordinary plan
    params: Values
    settings: Values
    number: int  # among the candidates
    count: int  # type: ignore[assignment]
    candidates: str
    measured: str  # the source's digest then; empty if no result applies
    is_outdated: bool  # whatever its source is now
    generated: Sequence[str] = ()  # its generator's outputs
    written: Sequence[str] = ()  # or its hand-written files
    options: Sequence[str] = ()  # the flags and pass options that the manifest gives it


class TunedArgs(NamedTuple):
    results_file: str
    arch: str  # as results name it
    has_results: bool  # for this kernel and architecture
    search: list[str]
    choices: list[Choice]


class Entrant(NamedTuple):
    """A built candidate, or why there is none."""

    settings: Values
    failure: str = ""
    source: str = ""
    library: str = ""  # a file's name
    entry: Entry | None = None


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
        return f"{self.kernel} [{in_words(self.params)}]" if self.params else self.kernel

    @property
    def subject(self) -> tuple[str, str, str]:
        return self.kernel, self.arch, identity(self.params)


class Verdict(NamedTuple):
    result: Result | None
    left_out: dict[int, str]  # why, by a candidate's number
    problem: str = ""  # why there is no result
