"""`tune`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ...base.errors import MissingToolchainError, UsageError, abridge
from ...driver.build.builder import Options
from ...driver.tuning.prepared import prepared_in
from ...driver.tuning.project import tuners_of
from ...driver.tuning.results_file import ResultsFile
from ...model.tuning import Contest, Verdict, in_words
from ..display.families import count
from ..display.progress import Progress
from ..parser import common_of, workspace_of
from .build import sharing_of

if TYPE_CHECKING:
    from ...model.steps import Event, Step


class _CandidateProgress(Progress):
    """A candidate that fails is no error, and is reported with its variant."""

    def _show_failure(self, event: Event, step: Step) -> None: ...


def run(parsed: argparse.Namespace) -> int:
    if "" in (parsed.prepare, parsed.prefix, parsed.accept, parsed.output):
        raise UsageError("a path is empty; give --prepare or --prefix a folder, and --accept or -o a file")
    if parsed.output and not parsed.prefix:
        raise UsageError("-o goes with --prefix; otherwise the results go where each kernel's `tuned` says")
    return _measure(parsed) if parsed.prefix else _accept(parsed) if parsed.accept else _tune(parsed)


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _able(parsed: argparse.Namespace, obstacles: dict[str, str | None]) -> list[str]:
    """A target that was asked for by name is not skipped, though some of its architectures may be."""
    skipped = [f"{name}: {why}" for name, why in obstacles.items() if why]
    able = [name for name, why in obstacles.items() if not why]
    lost = {name.partition("/")[0] for name in obstacles} - {name.partition("/")[0] for name in able}
    if not able or (lost and common_of(parsed)[2]):
        advice = "" if parsed.prepare or parsed.prefix else "\nWith --prepare, another machine can do the measuring"
        raise MissingToolchainError("\n".join(f"cannot tune {line}" for line in skipped) + advice)
    for line in skipped:
        print(f"skipped {line}")
    return able


def _say_current(target: str, number: int) -> None:
    if number:
        print(f"{target}: {count(number, 'variant')} already tuned; --again measures them anew", flush=True)


def _tune(parsed: argparse.Namespace) -> int:
    workspace, failures = workspace_of(parsed), 0
    tuners = {tuner.name: tuner for tuner in tuners_of(workspace, parsed.kernels)}
    able = [
        tuners[name] for name in _able(parsed, {n: each.obstacle(not parsed.prepare) for n, each in tuners.items()})
    ]
    for tuner in able:
        tuner.check_references()
    options = Options(jobs=parsed.jobs, sharing=sharing_of(parsed, workspace))
    progress = _CandidateProgress(workspace.build)
    for tuner in able:
        current = 0 if parsed.again else tuner.drop_current(options, progress)
        progress.end_line()
        _say_current(tuner.name, current)
        if parsed.prepare:
            contests = tuner.prepare(_absolute(parsed.prepare), options, progress)
            progress.end_line()
            failures += _say_prepared(tuner.name, contests, parsed.prepare)
        elif tuner.wanted:
            failures += _report(tuner.name, tuner.tune(options, progress, parsed.timeout), len(tuner.wanted), progress)
    return int(bool(failures))


def _say_prepared(target: str, contests: Sequence[Contest], folder: str) -> int:
    for contest in contests:
        if unbuilt := {number: each.failure for number, each in enumerate(contest.entrants) if each.failure}:
            print("\n".join([f"{target}: {contest.label}", *_left_out(contest, unbuilt)]))
    built = [sum(bool(each.entry) for each in contest.entrants) for contest in contests]
    print(f"{target}: {count(sum(built), 'candidate')} of {count(len(contests), 'variant')} in {folder}")
    return built.count(0)


def _measure(parsed: argparse.Namespace) -> int:
    prefix, failures = _absolute(parsed.prefix), 0
    prepared = {each.name: each for each in prepared_in(prefix, common_of(parsed)[2], parsed.kernels)}
    results = ResultsFile(_absolute(parsed.output or f"{prefix}/results.json"))
    results.add([], {})  # a file that cannot be written shows now
    for each in map(prepared.__getitem__, _able(parsed, {name: each.obstacle() for name, each in prepared.items()})):
        _say_current(each.name, 0 if parsed.again else each.drop_current(results))
        failures += _report(each.name, each.measure(results, parsed.timeout), len(each.contests), Progress(prefix))
    print(f"in the project, run `orchestrate tune --accept` on {results.path}")
    return int(bool(failures))


def _report(target: str, verdicts: Iterable[tuple[Contest, Verdict]], total: int, progress: Progress) -> int:
    """Returns how many have no winner."""
    failures = 0
    for number, (contest, (result, left_out, problem)) in enumerate(verdicts, 1):
        line = f"FAILED: {problem}"
        if result and result.winner is not None and result.microseconds is not None:
            line = f"{in_words(result.winner)}, {result.microseconds:g} us"
            if default := result.default_microseconds:
                line += f", {default / result.microseconds:.2f} times as fast as the default"
        progress.end_line()
        print(
            f"tuned {number}/{total} {target}: {contest.label}: {line}",
            *_left_out(contest, left_out),
            sep="\n",
            flush=True,
        )
        failures += bool(problem)
    return failures


def _left_out(contest: Contest, reasons: dict[int, str]) -> list[str]:
    return [
        f"  left out {in_words(contest.entrants[number].settings)}: {why}" for number, why in sorted(reasons.items())
    ]


def _accept(parsed: argparse.Namespace) -> int:
    if not os.path.isfile(path := _absolute(parsed.accept)):
        raise UsageError(f"there is no file {path}; give --accept the results.json of `orchestrate tune --prefix`")
    results, workspace = list(ResultsFile(path).read().values()), workspace_of(parsed)
    taken = set()
    for tuner in tuners_of(workspace, parsed.kernels):
        for file, own in tuner.accept(results).items():
            print(f"{tuner.name}: {count(len(own), 'result')} into {os.path.relpath(file)}")
            taken |= {result.subject for result in own}
    strangers = [f"{r.kernel} [{in_words(r.params)}] on {r.arch}" for r in results if r.subject not in taken]
    if strangers and not (taken and (parsed.kernels or workspace.targets)):
        print(f"error: {path} has results for no tuned variant here: {abridge(strangers, 3)}", file=sys.stderr)
        return 1
    return 0
