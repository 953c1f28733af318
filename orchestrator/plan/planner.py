"""From a manifest to each target's plan."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from ..backends.common.backend import all_toolchains
from ..base.errors import UsageError, suggest
from ..manifest.kernels import check_unplanned
from ..manifest.project import Project, read_project
from ..model.steps import Plan
from ..tracking.inputs import Observer, Prober
from .context import TargetContext
from .declarations import Asker
from .jit_steps import jit_steps
from .joined_steps import steps_of
from .kernel_steps import CompileCommand
from .library_steps import library_steps, target_of
from .operator_steps import operator_steps
from .template_steps import template_steps, templates_of
from .tuning import candidate_steps

if TYPE_CHECKING:
    from ..steps.codegen.declarations import Ask


class PlannedTarget(NamedTuple):
    context: TargetContext
    plan: Plan
    compile_commands: list[CompileCommand]
    missing_generator: str | None  # why nothing of it can be built here
    missing_compiler: str | None  # why it can be built only up to the rename step

    @property
    def warnings(self) -> list[str]:
        """Returns the warnings about the manifest."""
        return [warning for kernel in self.context.kernels for warning in kernel.warnings]


def load_project(
    manifest: str, overrides: Sequence[str], prober: Prober, copy: dict[str, str] | None = None
) -> Project:
    project = read_project(manifest, overrides, Observer(prober, copy))
    for name, target in list(project.targets.items()):
        if (toolchain := target.spec.toolchain) not in all_toolchains():
            message = f"there is no toolchain '{toolchain[:80]}'; {suggest(toolchain, all_toolchains())}"
            project.problems.add(target.node.at("toolchain"), message)
            del project.targets[name]
        elif target.archs and not all_toolchains()[toolchain].dispatcher:
            message = f"a {toolchain} target has one `arch`; make a target for each, or keep one"
            project.problems.add(target.node.at("arch"), message)
            del project.targets[name]
    return project


def check_target_names(project: Project, names: Sequence[str]) -> None:
    for name in names:
        if name not in project.targets:
            project.problems.raise_if_any()
            raise UsageError(f"the manifest has no target '{name}'; {suggest(name, project.targets)}")


def plan_targets(
    project: Project, names: Sequence[str], build: str, asker: Asker | None = None
) -> dict[str, PlannedTarget]:
    """Plans the named targets, or all. Raises every problem of the manifest at once."""
    check_target_names(project, names)
    with ExitStack() as started:

        def ask_here() -> Ask:
            from ..steps.codegen.declarations import asking_here

            return started.enter_context(asking_here(project.observer.prober))

        asker = asker or Asker(cache(ask_here))
        targets = [project.targets[name] for name in names or project.targets]
        planned = {target.name: _plan(TargetContext(project, target, build, asker)) for target in targets}
    check_unplanned(project)
    project.problems.raise_if_any()
    return planned


def _plan(context: TargetContext) -> PlannedTarget:
    kernels = [steps_of(context, kernel) for kernel in context.kernels]
    steps = [step for kernel in kernels for step in kernel.steps]
    templates = templates_of(context)
    target = target_of(context)._replace(rendered=[template.output for template in templates])
    is_whole = kernels and all(kernel.data.variants for kernel in kernels)
    if context.tools and is_whole:
        steps += list(
            map(context.keyed, library_steps(context, context.tools, target, [k.data for k in kernels], steps))
        )
        steps += list(
            map(context.keyed, operator_steps(context, context.tools, target, [k.data for k in kernels], steps))
        )
        steps += list(map(context.keyed, jit_steps(context, context.tools, target, [k.data for k in kernels], steps)))
    if is_whole:
        steps += map(context.keyed, template_steps(context, target, [k.data for k in kernels], templates))
    if context.name in context.project.candidates:
        steps = candidate_steps(steps)
    missing_generator = context.missing_generator
    if context.absent.found and (context.missing_compiler or missing_generator):
        missing_generator = missing_generator or context.absent.text()
    else:
        context.project.problems.found.update(context.absent.found)
    return PlannedTarget(
        context,
        Plan(target, context.roots.paths, [kernel.listed for kernel in kernels], steps),
        [command for kernel in kernels for command in kernel.compile_commands],
        missing_generator,
        context.missing_compiler,
    )
