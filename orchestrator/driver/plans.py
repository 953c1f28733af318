"""Keeps each target's stored plan current. While nothing that it was made from changes, no manifest is read."""

from __future__ import annotations

import json
import marshal
import os
import sys
from typing import TYPE_CHECKING, NamedTuple

from ..errors import MissingToolchainError, UsageError
from ..steps.files import read_json, read_text, usual_spelling, write_file
from ..steps.inputs import ABSENT, is_installed
from ..steps.records import Survey, depfile_path, plan_path, record_path
from ..steps.schema import Plan
from ..steps.state import read_marshalled
from .folder import Ledger, forget_target, planned_targets, state_path
from .request import Request

if TYPE_CHECKING:
    from ..plan.planner import PlannedTarget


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

    def missing(self, until: str | None) -> str | None:
        return (
            self.missing_generator
            if until in ("codegen", "rename")
            else self.missing_compiler or self.missing_generator
        )


def summarise(request: Request, planned: PlannedTarget) -> Summary:
    context, plan = planned.context, planned.plan
    return Summary(
        name=context.name,
        made_for=_made_for(request, context.name),
        inputs=context.observer.seen,
        library=plan["target"]["library"],
        variants=sum(len(kernel["variants"]) for kernel in plan["kernels"]),
        missing_generator=planned.missing_generator,
        missing_compiler=planned.missing_compiler,
        compile_seconds=context.toolchain.compile_seconds,
        compile_megabytes=context.toolchain.compile_megabytes,
    )


def _made_for(request: Request, target: str | None) -> list[str]:
    own = [each for each in request.overrides if target is None or each.startswith(f"{target}.")]
    return [request.manifest, request.build, usual_spelling(sys.executable), __file__, *own]


def read_plan(build: str, target: str) -> Plan:
    plan: Plan = read_json(plan_path(build, target))
    return plan


def plan_in_memory(request: Request, survey: Survey) -> dict[str, PlannedTarget]:
    from ..plan.planner import load_project, plan_targets

    return plan_targets(
        load_project(request.manifest, request.overrides, survey.prober), request.targets, request.build
    )


def current_summaries(request: Request, survey: Survey) -> list[Summary]:
    """Plans again what has to be. The caller holds the folder's lock."""
    index = read_marshalled(state_path(request.build, "targets"))
    if index and index["made_for"] == _made_for(request, None) and not any(survey.changed(index["inputs"])):
        summaries = [_stored_summary(request, name, survey) for name in request.targets or index["targets"]]
        if all(summaries):
            return [summary for summary in summaries if summary]
    return _plan_again(request, survey)


def _stored_summary(request: Request, name: str, survey: Survey) -> Summary | None:
    stored = read_marshalled(state_path(request.build, "plans", name, "summary")) if "/" not in name else None
    if not stored or len(stored) != len(Summary._fields):
        return None
    summary = Summary(*stored)
    return summary if summary.made_for == _made_for(request, name) and not any(survey.changed(summary.inputs)) else None


def _plan_again(request: Request, survey: Survey) -> list[Summary]:
    from ..plan.planner import load_project, plan_targets

    # The survey gets a copy of what planning reads, so that after an error `--watch` knows what might mend it.
    project = load_project(request.manifest, request.overrides, survey.prober, survey.answers)
    planned = plan_targets(project, request.targets, request.build)
    for gone in set(planned_targets(request.build)) - set(project.targets):
        forget_target(request.build, gone)
    summaries = [_store(request, target, survey) for target in planned.values()]
    index = {"made_for": _made_for(request, None), "inputs": project.observer.seen, "targets": list(project.targets)}
    write_file(state_path(request.build, "targets"), marshal.dumps(index))
    return summaries


def _store(request: Request, planned: PlannedTarget, survey: Survey) -> Summary:
    from ..plan import ninja

    build, name = request.build, planned.context.name
    Ledger(build, name).add(files_of(planned.plan))
    files = {
        plan_path(build, name): json.dumps(planned.plan),
        os.path.join(build, ninja.target_file(name)): ninja.target_text(planned.plan),
        state_path(build, "plans", name, "commands"): ",\n".join(map(json.dumps, planned.compile_commands)),
    }
    summary = summarise(request, planned)
    for path, text in files.items():
        write_file(path, text)
        summary.inputs[f"file:{path}"] = survey.answers[f"file:{path}"] = survey.prober.file(path)
    write_file(state_path(build, "plans", name, "summary"), marshal.dumps(tuple(summary)))
    return summary


def files_of(plan: Plan) -> set[str]:
    return {p for step in plan["steps"] for p in (*step["outputs"], step["log"], record_path(step), depfile_path(step))}


def choose_targets(
    request: Request, summaries: list[Summary], until: str | None
) -> tuple[list[Summary], dict[str, str]]:
    """Returns the targets to build, the slowest first, and why each of the others is skipped."""
    skipped = {s.name: reason for s in summaries if (reason := s.missing(until) if s.variants else "it has no kernels")}
    if request.targets and skipped:
        raise MissingToolchainError(
            "\n".join(f"cannot build the target {name}: {why}" for name, why in skipped.items())
        )
    if len(skipped) == len(summaries):
        raise UsageError(
            "\n".join(["there is nothing to build", *(f"  {name}: {why}" for name, why in skipped.items())])
        )
    return sorted((s for s in summaries if s.name not in skipped), key=lambda s: -s.compile_seconds), skipped


def write_top_files(request: Request, summaries: list[Summary], survey: Survey, always: bool = False) -> None:
    """build.ninja and compile_commands.json, for the targets of this request that can be built."""
    build = request.build
    names = [summary.name for summary in summaries if summary.variants and not summary.missing(None)]
    state = [*request, [summary.inputs for summary in summaries]]
    stored = read_marshalled(state_path(build, "top"))
    if not always and stored and stored[0] == state and not any(survey.changed(stored[1])):
        return
    from ..plan import ninja
    from ..steps.depfile import format_depfile
    from .ninja_run import ninja_program

    commands = [read_text(state_path(build, "plans", name, "commands")) for name in names]
    files = {
        state_path(build, "owner.json"): json.dumps({"request": request, "ninja": ninja_program()}),
        os.path.join(build, "compile_commands.json"): "[\n" + ",\n".join(commands) + "\n]\n",
        os.path.join(build, ninja.REGENERATION_DEPFILE): format_depfile(
            "build.ninja", _watched(summaries, build), build
        ),
        os.path.join(build, "build.ninja"): ninja.build_text([summary.name for summary in summaries], names),
    }
    for path, text in files.items():
        write_file(path, text)
    os.utime(os.path.join(build, "build.ninja"))  # newer than the manifest, or plain ninja would plan again
    answers = {f"file:{path}": survey.prober.file(path) for path in files}
    survey.answers.update(answers)
    write_file(state_path(build, "top"), marshal.dumps([state, answers]))


def _watched(summaries: list[Summary], build: str) -> set[str]:
    """What plain ninja looks at to decide whether to plan again."""
    paths = set()
    for question, answer in (pair for summary in summaries for pair in summary.inputs.items()):
        kind, _, subject = question.partition(":")
        if kind == "file" and answer != ABSENT:
            paths.add(subject)
        elif kind == "glob" and os.path.isdir(folder := os.path.dirname(subject.partition("*")[0])):
            paths.add(folder)
    return {path for path in paths if not is_installed(path + "/") and not path.startswith(build + "/")}
