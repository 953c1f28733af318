"""A target's plan and its summary, as the build folder holds them. A build with nothing to do reads only the latter."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..base.errors import StepError
from ..base.files import read_marshalled, state_path
from ..base.typed_json import read_as
from ..tracking.records import plan_path

if TYPE_CHECKING:
    from ..model.steps import Plan


class Summary(NamedTuple):
    """What a build that has nothing to do needs to know of a target."""

    name: str
    made_for: list[str]
    inputs: dict[str, str]
    library: str
    variants: int
    missing_generator: str | None
    missing_compiler: str | None
    compile_seconds: float
    compile_megabytes: int
    warnings: list[str]  # about the manifest
    declared: dict[str, str]  # what the Python behind `variants_from` and `dispatch_from` read

    @property
    def all_inputs(self) -> dict[str, str]:
        return self.declared | self.inputs

    def missing(self, until: str | None) -> str | None:
        return (
            self.missing_generator
            if until in ("codegen", "rename")
            else self.missing_compiler or self.missing_generator
        )


def summary_path(build: str, target: str) -> str:
    return state_path(build, "plans", target, "summary")


def read_summary(build: str, target: str) -> Summary | None:
    stored = read_marshalled(summary_path(build, target)) if "/" not in target else None
    return Summary(*stored) if stored and len(stored) == len(Summary._fields) else None


def read_plan(build: str, target: str) -> Plan:
    from ..model.steps import Plan

    if plan := read_as(Plan, plan_path(build, target)):
        return plan
    raise StepError(f"the plan of {target} is missing or from another release; run `orchestrate build`")
