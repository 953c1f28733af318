"""A build's progress: one changing line on a terminal, plain lines in a log."""

from __future__ import annotations

import os
import sys
import time
from collections import Counter
from typing import TYPE_CHECKING

from ..driver.build import Builder, Options, Outcome, Reporter

if TYPE_CHECKING:
    from ..model.steps import Event, Step

_MOST_FAILURES_SHOWN = 5


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class Progress(Reporter):
    def __init__(self, build: str, verbose: bool = False) -> None:
        self.build = build
        self.verbose = verbose
        self.redraws = sys.stdout.isatty() and os.environ.get("TERM") != "dumb" and not verbose
        self._line_is_open = False
        self._failures = 0
        self._warned: set[str] = set()

    def follow(self, builder: Builder) -> Outcome:
        """Build once, and end with the summary."""
        try:
            outcome = builder.build()
        finally:
            self.end_line()
        self._summarise(outcome, builder.options)
        return outcome

    def waiting(self, build: str) -> None:
        print(f"waiting for another build in {build} to end", file=sys.stderr, flush=True)

    def step_ended(self, event: Event, step: Step, finished: int, total: int) -> None:
        status = event.status
        line = f"[{finished}/{total}] {step.label}"
        line += "" if status in ("ran", "fresh") else f" ({status})"
        if self.redraws:
            print(f"\r\x1b[K{line[: (os.get_terminal_size().columns or 80) - 1]}", end="", flush=True)
            self._line_is_open = True
        elif status != "fresh":
            print("\n".join([line, *(self._details(event) if self.verbose else [])]), flush=True)
        if status == "failed":
            self._show_failure(event, step)
        self._warn(event.warnings)

    def _details(self, event: Event) -> list[str]:
        lines = [f"  {command}" for command in event.commands]
        if event.log and event.status != "failed":
            with open(event.log, errors="replace") as log:
                lines += [f"  | {line[:300]}" for line in log.read().splitlines()[-40:]]
        return lines

    def _show_failure(self, event: Event, step: Step) -> None:
        from ..steps.report import describe_failure

        self._failures += 1
        self.end_line()
        brief = f"{step.label} failed: {event.message.splitlines()[0]} (log: {event.log or 'none'})"
        shown = describe_failure(event, self.build, step) if self._failures <= _MOST_FAILURES_SHOWN else brief
        print(f"error: {shown}", file=sys.stderr, flush=True)

    def _warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self.end_line()
                print(f"warning: {warning}", file=sys.stderr, flush=True)

    def end_line(self) -> None:
        if self._line_is_open:
            print("\r\x1b[K", end="", flush=True)
            self._line_is_open = False

    def _summarise(self, outcome: Outcome, options: Options) -> None:
        self._warn(outcome.warnings)
        self._failures, self._warned = 0, set()
        for name, reason in outcome.skipped.items():
            print(f"skipped {name}: {reason}")
        seconds = time.time() - outcome.started
        if failures := outcome.failures:
            sys.stdout.flush()
            done = count(len(outcome.events) - len(failures), "step")
            print(
                f"build failed: {count(len(failures), 'step')} failed, {done} done, in {seconds:.1f} s", file=sys.stderr
            )
            return
        for summary in outcome.built if not options.is_partial else []:
            archive = os.path.join(self.build, summary.name, f"lib{summary.library}.a")
            shown = min(archive, os.path.relpath(archive), key=len)
            print(f"{summary.name}: {shown} ({count(summary.variants, 'variant')})")
        print(_work_done(outcome, seconds), flush=True)


def _work_done(outcome: Outcome, seconds: float) -> str:
    if not outcome.events:
        return "up to date: no step ran"
    kinds = Counter(outcome.steps[event.id].kind if event.status == "ran" else event.status for event in outcome.events)
    parts = ", ".join(f"{number} {kind}" for kind, number in kinds.items())
    return f"{count(len(outcome.events), 'step')} in {seconds:.1f} s: {parts}"
