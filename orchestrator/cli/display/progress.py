"""A build's progress: a changing line for each family on a terminal, plain lines in a log."""

from __future__ import annotations

import os
import sys
import time
from typing import TYPE_CHECKING

from ...driver.build.builder import Builder, Options, Outcome, Reporter
from .families import count, mistake_in, tally, the_same_for

if TYPE_CHECKING:
    from ...model.steps import Event, Step
    from ...plan.stored import Summary
    from ...tracking.records import RecordStore
    from .meter import Meter

_MOST_FAILURES_SHOWN = 5
_MOST_FAMILIES_SHOWN = 12
_REDRAW_SECONDS = 0.1


class Progress(Reporter):
    def __init__(self, build: str, verbose: bool = False, by: str | None = None) -> None:
        self.build = build
        self.verbose = verbose
        is_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self.by_family = by == "family" if by else is_terminal and not verbose
        self.redraws = is_terminal and self.by_family
        self._meter: Meter | None = None
        self._open_lines, self._drawn_at = 0, 0.0
        self._mistakes: dict[tuple[str, str], list[Step]] = {}  # by the kind of step, and its failure's gist
        self._warned: set[str] = set()

    def follow(self, builder: Builder) -> Outcome:
        """Build once, and end with the summary."""
        try:
            outcome = builder.build()
        finally:
            self.end_line()
        self.summarise(outcome, builder.options)
        return outcome

    def waiting(self, build: str) -> None:
        print(f"waiting for another build in {build} to end", file=sys.stderr, flush=True)

    def starting(self, steps: list[Step], stale: list[Step], store: RecordStore, targets: list[Summary]) -> None:
        if self.redraws:
            from .meter import Meter

            self._meter = Meter(steps, stale, store, {each.name: each.compile_seconds for each in targets})
            self._draw(self._meter, "starting", "")
            self._drawn_at = 0

    def step_ended(self, event: Event, step: Step, finished: int, total: int) -> None:
        status, position = event.status, f"[{finished}/{total}]"
        what = step.label + ("" if status in ("ran", "fresh") else f" ({status})")
        if status != "fresh" and not self.by_family:
            print("\n".join([f"{position} {what}", *(self._details(event) if self.verbose else [])]), flush=True)
        if status == "failed":
            self._show_failure(event, step)
        self._warn(event.warnings)
        if self._meter:
            self._meter.add(event, step, finished, total)
            if (
                not self._open_lines
                or event.seconds > _REDRAW_SECONDS
                or time.time() > self._drawn_at + _REDRAW_SECONDS
            ):
                self._draw(self._meter, position, what)

    def _draw(self, meter: Meter, position: str, what: str) -> None:
        from .meter import describe_time

        columns, rows = os.get_terminal_size()
        left = meter.seconds_left()
        last = position if left is None else f"{position} about {describe_time(left)} left;"
        lines = [*meter.lines(max(1, min(_MOST_FAMILIES_SHOWN, (rows or 24) - 3))), f"{last} {what}"]
        # A line that wrapped could not be erased, and a character beyond ASCII may take two columns.
        text = "\n".join(ascii(line)[1:-1][: (columns or 80) - 1] for line in lines)
        print(self._erasure() + text, end="", flush=True)
        self._open_lines, self._drawn_at = len(lines), time.time()

    def _erasure(self) -> str:
        return "\r\x1b[K" + "\x1b[A\x1b[K" * (self._open_lines - 1)

    def _details(self, event: Event) -> list[str]:
        lines = [f"  {command}" for command in event.commands]
        if event.log and event.status != "failed":
            with open(event.log, errors="replace") as log:
                lines += [f"  | {line[:300]}" for line in log.read().splitlines()[-40:]]
        return lines

    def _show_failure(self, event: Event, step: Step) -> None:
        from ...steps.report import describe_failure

        given = [*getattr(step.args, "keywords", {}).values(), *getattr(step.args, "arguments", ())]
        gist = mistake_in(event.message, [step.subject, step.name, *step.variants, *given])
        self._mistakes.setdefault((step.kind, gist), []).append(step)
        if len(self._mistakes[step.kind, gist]) > 1:
            return
        self.end_line()
        brief = f"{step.label} failed: {event.message.splitlines()[0]} (log: {event.log or 'none'})"
        shown = describe_failure(event, self.build, step) if len(self._mistakes) <= _MOST_FAILURES_SHOWN else brief
        print(f"error: {shown}", file=sys.stderr, flush=True)

    def _warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            from ...cxx.compiler.diagnostics import warning_identity

            if warning_identity(warning) not in self._warned:
                self._warned.add(warning_identity(warning))
                self.end_line()
                print(f"warning: {warning}", file=sys.stderr, flush=True)

    def end_line(self) -> None:
        if self._open_lines:
            print(self._erasure(), end="", flush=True)
            self._open_lines = 0

    def summarise(self, outcome: Outcome, options: Options) -> None:
        self._warn(outcome.warnings)
        mistakes, self._mistakes, self._warned = self._mistakes, {}, set()
        for line in _family_lines(outcome) if self.by_family else ():
            print(line)
        for name, reason in outcome.skipped.items():
            print(f"skipped {name}: {reason}")
        seconds = time.time() - outcome.started
        if failures := outcome.failures:
            sys.stdout.flush()
            for first, *others in (steps for steps in mistakes.values() if len(steps) > 1):
                alike = the_same_for([(f"{step.target}: {step.kernel}", step.label) for step in others])
                print(f"error: after {first.label}, {alike}", file=sys.stderr)
            done = count(len(outcome.events) - len(failures), "step")
            print(
                f"build failed: {count(len(failures), 'step')} failed, {done} done, in {seconds:.1f} s", file=sys.stderr
            )
            return
        for summary in outcome.built if not options.is_partial else []:
            archive = os.path.join(self.build, summary.name, f"lib{summary.library}.a")
            shown = min(archive, os.path.relpath(archive), key=len)
            print(f"{summary.name}: {shown} ({count(summary.variants, 'variant')})")
        if libraries := [path for path in outcome.removed if "/kernels/" not in path]:
            print(f"removed {', '.join(libraries)}, which held older code; a whole build makes that again")
        print(_work_done(outcome, seconds), flush=True)


def _work_of(event: Event, outcome: Outcome) -> str:
    return outcome.steps[event.id].kind if event.status == "ran" else event.status


def _family_lines(outcome: Outcome) -> list[str]:
    families: dict[tuple[str, str], list[Event]] = {}
    for event in outcome.events:
        if (step := outcome.steps[event.id]).kernel:
            families.setdefault((step.target, step.kernel), []).append(event)
    return [
        f"{target}: {kernel}: {tally(_work_of(event, outcome) for event in events)}"
        f" ({sum(event.seconds - event.waited for event in events):.1f} s)"
        for (target, kernel), events in sorted(families.items())
    ]


def _work_done(outcome: Outcome, seconds: float) -> str:
    if not outcome.events:
        return "up to date: no step ran"
    parts = tally(_work_of(event, outcome) for event in outcome.events)
    return f"{count(len(outcome.events), 'step')} in {seconds:.1f} s: {parts}"
