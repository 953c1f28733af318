"""`build --check-determinism`: generates a second time, and finds the variants whose source then differs."""

import os
import shutil
from typing import NamedTuple

from ...base.files import read_bytes, state_path
from ...model.sharing import CacheSettings, SharingSettings
from ...model.steps import Step
from ...plan.selection import select_steps
from ...plan.stored import read_plan
from ..workspace import Workspace
from .builder import Builder, Options, Outcome, Reporter
from .folder import locked


class Difference(NamedTuple):
    step: Step
    files: tuple[str, str] | None  # None if only one of the two runs has this variant


class Comparison(NamedTuple):
    second: Outcome
    compared: int
    differences: list[Difference]


def generate_again(workspace: Workspace, options: Options, targets: list[str], reporter: Reporter) -> Comparison:
    """Runs the generators with no cache and a new warm server, whose addresses differ.

    The second sources stay only if any differs.
    """
    again = workspace._replace(build=state_path(workspace.build, "again"), targets=tuple(targets))
    options = options._replace(until="codegen", aside=True, sharing=SharingSettings(CacheSettings("")))
    with locked(workspace, lambda: reporter.waiting(workspace.build)):
        shutil.rmtree(again.build, ignore_errors=True)
        with Builder(again, options, reporter) as builder:
            outcome = builder.build()
        if outcome.failures:
            return Comparison(outcome, 0, [])
        first, second = (_generating(each.build, targets, options) for each in (workspace, again))
        differences, folders = [], (os.fsencode(again.build), os.fsencode(workspace.build))
        for name, step in (first | second).items():
            ours, theirs = (os.path.join(each.build, step.outputs[0]) for each in (workspace, again))
            if name not in first or name not in second:
                differences.append(Difference(step, None))
            # A source may quote the path of its output.
            elif read_bytes(ours) != read_bytes(theirs).replace(*folders):
                differences.append(Difference(step, (ours, theirs)))
        if not differences:
            shutil.rmtree(again.build)
    return Comparison(outcome, len(first | second), differences)


def _generating(build: str, targets: list[str], options: Options) -> dict[str, Step]:
    plans = (read_plan(build, target) for target in targets)
    return {step.id: step for plan in plans for step in select_steps(plan, options.kernels, "codegen")}
