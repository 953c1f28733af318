"""Builds the kernels to which a recording has added, and says which of the additions stand in the way."""

from collections import defaultdict

from ...base.errors import ManifestError, MissingToolchainError, OrchestratorError, UsageError
from ...base.files import text_if_there
from ...generator.tilelang.jit.identity import Identity
from ...model.selector import Selector
from ...model.steps import Event, Step
from ...plan.stored import read_plan
from ...steps.compile.metadata import split_metadata
from ..build.builder import Builder, Options, Outcome
from ..build.folder import planned_targets
from ..workspace import Workspace
from .sightings import Sighting


def refuse_what_fails(workspace: Workspace, added: list[Sighting]) -> str:
    """Gives a refusal to each sighting whose variant does not build. Returns any failure that none of them caused."""
    try:
        outcome = _build(workspace, sorted({key for each in added for key in each.kept_in}))
    except OrchestratorError as error:
        named = [
            each for each in added if any(f"'{k}'" in str(error) or f"/{k}.json" in str(error) for k in each.kept_in)
        ]
        for each in named if isinstance(error, ManifestError) else ():
            each.refusal = _cause(str(error))
        return "" if any(each.refusal for each in added) else str(error)
    others = []
    for event in outcome.failures:
        step = outcome.steps[event.id]
        for each in (blamed := _blamed(workspace, step, event, added)):
            each.refusal = f"it does not build: {_cause(event.message)}"
        others += [] if blamed else [f"{step.label} failed: {event.message}"]
    return "\n".join(others)


def not_made(workspace: Workspace, added: list[Sighting]) -> list[Sighting]:
    """Returns the discovered sightings of whose rows the build made another function than the program did."""
    keys, made = {each.discovered_in for each in added}, defaultdict(set)
    for plan in (read_plan(workspace.build, name) for name in workspace.targets or planned_targets(workspace.build)):
        for kernel in (each for each in plan.kernels if each.key in keys and plan.target.serves_jit):
            for files in (f for variant in kernel.variants for f in variant.files_of_each_arch):
                if text := text_if_there(workspace.build, files.lowered):
                    identity = split_metadata(text)[1].jit
                    made[kernel.key].add(Identity(**identity).key if identity else "")
    return [each for each in added if each.discovered_in in made and each.kernel not in made[each.discovered_in]]


def _build(workspace: Workspace, keys: list[str]) -> Outcome:
    options = Options(tuple(map(Selector, keys)), aside=True, keep_going=True)
    try:
        with Builder(workspace, options) as builder:
            if not (outcome := builder.build()).skipped:
                return outcome
    except ManifestError:
        raise
    except (MissingToolchainError, UsageError):
        pass
    with Builder(workspace, options._replace(until="rename")) as builder:  # This machine lacks a compiler.
        return builder.build()


def _blamed(workspace: Workspace, step: Step, event: Event, added: list[Sighting]) -> list[Sighting]:
    own = [each for each in added if step.kernel in each.kept_in]
    if not step.variants:
        return own
    (kernel,) = (each for each in read_plan(workspace.build, step.target).kernels if each.key == step.kernel)
    variants = [each for each in kernel.variants if each.key in step.variants]
    variants = [each for each in variants if event.message.startswith(f"{each.label(kernel.key)}:")] or variants
    return [each for each in own if any(v.values.items() <= each.kept_in[kernel.key].items() for v in variants)]


def _cause(message: str) -> str:
    """A traceback's frames say least."""
    lines = [line for line in message.splitlines() if not line.startswith(("  ", "Traceback"))]
    return " ".join(" ".join(lines).split())[:400]
