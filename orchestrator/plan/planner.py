"""From a manifest to each target's plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import UsageError, suggest
from ..manifest.kernels import check_unplanned
from ..manifest.project import Project, read_project
from ..steps.inputs import Observer, Prober
from ..steps.schema import Json, Plan
from ..toolchains import all_toolchains
from .context import TargetContext
from .kernel_steps import KernelSteps
from .library_steps import library_steps, target_data


@dataclass
class PlannedTarget:
    context: TargetContext
    plan: Plan
    compile_commands: list[Json]
    missing_generator: str | None  # why nothing of it can be built here
    missing_compiler: str | None  # why it can be built only up to the rename step


def load_project(
    manifest: str, overrides: Sequence[str], prober: Prober, copy: dict[str, str] | None = None
) -> Project:
    project = read_project(manifest, overrides, Observer(prober, copy))
    for name, target in list(project.targets.items()):
        if (toolchain := target.spec.toolchain) not in all_toolchains():
            message = f"there is no toolchain '{toolchain[:80]}'; {suggest(toolchain, all_toolchains())}"
            project.problems.add(target.node.at("toolchain"), message)
            del project.targets[name]
    return project


def check_target_names(project: Project, names: Sequence[str]) -> None:
    for name in names:
        if name not in project.targets:
            project.problems.raise_if_any()
            raise UsageError(f"the manifest has no target '{name}'; {suggest(name, project.targets)}")


def plan_targets(project: Project, names: Sequence[str], build: str) -> dict[str, PlannedTarget]:
    """Plans the named targets, or all. Raises every problem of the manifest at once."""
    check_target_names(project, names)
    planned = {name: _plan(TargetContext(project, project.targets[name], build)) for name in names or project.targets}
    check_unplanned(project)
    project.problems.raise_if_any()
    return planned


def _plan(context: TargetContext) -> PlannedTarget:
    kernels = [KernelSteps(context, kernel) for kernel in context.kernels]
    steps = [step for kernel in kernels for step in kernel.steps]
    target = target_data(context)
    if context.tools and kernels:
        steps += library_steps(context, context.tools, target, [kernel.data for kernel in kernels], steps)
    missing_generator = context.missing_generator
    if context.absent.found and (context.missing_compiler or missing_generator):
        missing_generator = missing_generator or context.absent.text()
    else:
        context.project.problems.found.update(context.absent.found)
    listed = [kernel.data | kernel.notes for kernel in kernels]
    return PlannedTarget(
        context,
        Plan(target=target, roots=context.roots.paths, kernels=listed, steps=steps),
        [command for kernel in kernels for command in kernel.compile_commands],
        missing_generator,
        context.missing_compiler,
    )
