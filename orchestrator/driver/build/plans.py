"""Keeps each target's stored plan current. While nothing that it was made from changes, no manifest is read."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...base.errors import MissingToolchainError, UsageError
from ...base.files import read_marshalled, read_text, state_path, usual_spelling, write_file, write_marshalled
from ...base.typed_json import dumps
from ...plan.stored import Summary, read_summary, summary_path
from ...tracking.inputs import ABSENT, is_installed
from ...tracking.records import Survey, depfile_path, kept_lowering_path, part_named, plan_path, record_path
from ..workspace import Workspace
from .folder import Ledger, forget_target, planned_targets

if TYPE_CHECKING:
    from ...model.steps import Plan
    from ...plan.declarations import Asker
    from ...plan.planner import PlannedTarget

_EMPTY = "it has no kernels"


def summarise(workspace: Workspace, planned: PlannedTarget) -> Summary:
    context, toolchain = planned.context, planned.context.toolchain
    what = context.name, _made_for(workspace, context.name), context.observer.seen, planned.plan.target.library
    variants = sum(len(kernel.variants) for kernel in planned.plan.kernels)
    missing = planned.missing_generator, planned.missing_compiler
    costs = toolchain.compile_seconds, toolchain.compile_megabytes
    return Summary(*what, variants, *missing, *costs, planned.warnings, context.declarations.inputs)


def _made_for(workspace: Workspace, target: str | None) -> list[str]:
    own = [each for each in workspace.overrides if target is None or each.startswith(f"{target}.")]
    return [workspace.manifest, workspace.build, usual_spelling(sys.executable), __file__, *own]


def plan_in_memory(workspace: Workspace, survey: Survey) -> dict[str, PlannedTarget]:
    from ...plan.planner import load_project, plan_targets

    return plan_targets(
        load_project(workspace.manifest, workspace.overrides, survey.prober), workspace.targets, workspace.build
    )


def current_summaries(workspace: Workspace, survey: Survey, asker: Callable[[], Asker] | None = None) -> list[Summary]:
    """Plans again what has to be. The caller holds the folder's lock."""
    index = read_marshalled(state_path(workspace.build, "targets"))
    if index and index["made_for"] == _made_for(workspace, None) and not any(survey.changed(index["inputs"])):
        summaries = [_stored_summary(workspace, name, survey) for name in workspace.targets or index["targets"]]
        if all(summaries):
            return [summary for summary in summaries if summary]
    return _plan_again(workspace, survey, asker() if asker else None)


def _stored_summary(workspace: Workspace, name: str, survey: Survey) -> Summary | None:
    summary = read_summary(workspace.build, name)
    holds = summary and summary.made_for == _made_for(workspace, name) and not any(survey.changed(summary.inputs))
    return summary if summary and holds and not any(survey.changed(summary.declared)) else None


def _plan_again(workspace: Workspace, survey: Survey, asker: Asker | None) -> list[Summary]:
    from ...plan.planner import load_project, plan_targets

    # The survey gets a copy of what planning reads, so that after an error `--watch` knows what might mend it.
    project = load_project(workspace.manifest, workspace.overrides, survey.prober, survey.answers)
    planned = plan_targets(project, workspace.targets, workspace.build, asker)
    for gone in set(planned_targets(workspace.build)) - set(project.targets):
        forget_target(workspace.build, gone)
    summaries = [_store(workspace, target, survey) for target in planned.values()]
    index = {"made_for": _made_for(workspace, None), "inputs": project.observer.seen, "targets": list(project.targets)}
    write_marshalled(state_path(workspace.build, "targets"), index)
    return summaries


def _store(workspace: Workspace, planned: PlannedTarget, survey: Survey) -> Summary:
    from ...plan import ninja

    build, name = workspace.build, planned.context.name
    Ledger(build, name).add(files_of(planned.plan))
    files = {
        plan_path(build, name): dumps(planned.plan),
        os.path.join(build, ninja.target_file(name)): ninja.target_text(planned.plan),
        state_path(build, "plans", name, "commands"): ",\n".join(map(dumps, planned.compile_commands)),
    }
    summary = summarise(workspace, planned)
    for path, text in files.items():
        write_file(path, text)
        summary.inputs[f"file:{path}"] = survey.answers[f"file:{path}"] = survey.prober.file(path)
    write_marshalled(summary_path(build, name), tuple(summary))
    return summary


def files_of(plan: Plan) -> set[str]:
    from ...model.steps import CompileArgs

    groups = ((step, step.args.group.variants) for step in plan.steps if isinstance(step.args, CompileArgs))
    parts = [part_named(step, variant) for step, variants in groups if len(variants) > 1 for variant in variants]
    files = {p for step in plan.steps + parts for p in (*step.outputs, step.log, record_path(step), depfile_path(step))}
    return files | {kept_lowering_path(step) for step in plan.steps if step.kind == "codegen"}


def choose_targets(
    workspace: Workspace, summaries: list[Summary], until: str | None
) -> tuple[list[Summary], dict[str, str]]:
    """Returns the targets to build, the slowest first, and why each of the others is skipped."""
    reasons = ((s.name, s.missing(until) if s.variants else s.missing_generator or _EMPTY) for s in summaries)
    skipped = {name: reason for name, reason in reasons if reason}
    if workspace.targets and skipped:
        raise MissingToolchainError(
            "\n".join(f"cannot build the target {name}: {why}" for name, why in skipped.items())
        )
    if len(skipped) == len(summaries):
        raise UsageError(
            "\n".join(["there is nothing to build", *(f"  {name}: {why}" for name, why in skipped.items())])
        )
    return sorted((s for s in summaries if s.name not in skipped), key=lambda s: -s.compile_seconds), skipped


def write_top_files(workspace: Workspace, summaries: list[Summary], survey: Survey, always: bool = False) -> None:
    """build.ninja and compile_commands.json, for the targets of this workspace that can be built."""
    build = workspace.build
    names = [summary.name for summary in summaries if summary.variants and not summary.missing(None)]
    state = [*workspace, [summary.all_inputs for summary in summaries]]
    stored = read_marshalled(state_path(build, "top"))
    if not always and stored and stored[0] == state and not any(survey.changed(stored[1])):
        return
    from ...cxx.compiler.depfile import format_depfile
    from ...plan import ninja
    from .ninja_run import ninja_program

    commands = [read_text(state_path(build, "plans", name, "commands")) for name in names]
    files = {
        state_path(build, "owner.json"): json.dumps({"request": workspace, "ninja": ninja_program()}),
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
    write_marshalled(state_path(build, "top"), [state, answers])


def _watched(summaries: list[Summary], build: str) -> set[str]:
    """Returns what plain ninja looks at to decide whether to plan again."""
    paths = set()
    for question, answer in (pair for summary in summaries for pair in summary.all_inputs.items()):
        kind, _, subject = question.partition(":")
        if kind == "file" and answer != ABSENT:
            paths.add(subject)
        elif kind == "glob" and os.path.isdir(folder := os.path.dirname(subject.partition("*")[0])):
            paths.add(folder)
    return {path for path in paths if not is_installed(path + "/") and not path.startswith(build + "/")}
