"""What was found for each target, and how to get what was not."""

import os
import shlex
from typing import NamedTuple

from ..base.errors import MissingToolchainError
from ..plan.context import TargetContext
from ..plan.joined_steps import steps_of
from ..plan.planner import check_target_names, load_project
from ..tracking.inputs import Prober
from .workspace import Workspace


class Finding(NamedTuple):
    subject: str
    ok: bool
    text: str


def examine(workspace: Workspace) -> dict[str, list[Finding]]:
    project = load_project(workspace.manifest, workspace.overrides, Prober(dict(os.environ), workspace.build))
    check_target_names(project, workspace.targets)
    contexts = [
        TargetContext(project, project.targets[name], workspace.build) for name in workspace.targets or project.targets
    ]
    findings = {context.name: [*_generator(context), *_compiler(context), *_files(context)] for context in contexts}
    project.problems.raise_if_any()
    return findings


def _generator(context: TargetContext) -> list[Finding]:
    interpreter, missing = context.interpreter, context.missing_generator
    if interpreter is None:
        return [Finding("python", not missing, missing or "not found, and not needed")]
    found = interpreter.tilelang and f"{interpreter.tilelang_release} in {interpreter.tilelang}"
    problems = {name: context.problem_with(name) for name in context.needed_libraries()}
    problem = problems.pop("tilelang", None) or context.declarations.missing
    return [
        Finding("python", True, f"{interpreter.path} ({interpreter.version})"),
        Finding("tilelang", not problem, problem or found or "none, and no script imports it"),
        *(Finding(name, not why, why or interpreter.libraries[name]) for name, why in problems.items()),
    ]


def _compiler(context: TargetContext) -> list[Finding]:
    tools = context.tools
    if tools is not None:
        headers = [folder for folder in tools.include_dirs if os.path.isdir(folder)]
        tops = [folder for folder in headers if not any(folder.startswith(other + "/") for other in headers)]
        return [
            Finding("compiler", True, f"{shlex.join(tools.compiler)} ({tools.version})"),
            *([Finding("toolkit", True, tools.roots["toolchain"])] if "toolchain" in tools.roots else []),
            *(Finding("headers", True, folder) for folder in tops),
            *(Finding("runs with", True, each) for each in tools.needs_to_run),
        ]
    # Locating stops at the first thing that is missing; the user should hear of the others too.
    findings = [Finding("compiler", False, context.missing_compiler or "")]
    try:
        if headers_found := context.toolchain.own_headers(context.interpreter):
            findings.append(Finding("headers", True, headers_found))
    except MissingToolchainError as error:
        findings = [*(f for f in findings if f.text != str(error)), Finding("headers", False, str(error))]
    return findings


def _files(context: TargetContext) -> list[Finding]:
    for kernel in context.kernels:
        steps_of(context, kernel)  # looks for every file that the kernel names
    return [
        Finding("file", False, f"{node.place}: {key[3]}") for key, (node, _) in sorted(context.absent.found.items())
    ]
