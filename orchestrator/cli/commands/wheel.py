"""`wheel`, and what the build back end shares with it."""

import argparse
import os
import sys
from collections.abc import Sequence
from functools import partial

from ...base.errors import StepError
from ...base.typed_json import Json
from ...driver.build.builder import Builder, Options
from ...driver.packaging.pyproject import project_table, read_pyproject, settings_of
from ...driver.packaging.sdist import SdistMaker
from ...driver.packaging.wheel import WheelMaker
from ...driver.workspace import Workspace
from ..display.progress import Progress
from ..parser import workspace_of


def run(parsed: argparse.Namespace) -> None:
    workspace = workspace_of(parsed)
    pyproject = read_pyproject(workspace.project)
    settings = settings_of(pyproject)
    project = project_table(pyproject, parsed.name, parsed.version)
    workspace = workspace._replace(
        targets=workspace.targets or tuple(settings["target"]), overrides=(*settings["set"], *workspace.overrides)
    )
    print(make_wheel(workspace, project, workspace.project, os.path.expanduser(parsed.output) or ".", parsed.jobs))


def make_wheel(
    workspace: Workspace,
    project: Json,
    folder: str,
    output: str,
    jobs: int | None = None,
    also_kept_in: Sequence[str] = (),
) -> str:
    progress = Progress(workspace.build)
    packages = settings_of(read_pyproject(folder))["packages"]
    maker = WheelMaker(workspace, project, folder, packages, partial(progress.waiting, workspace.build))
    _build(maker.workspace, progress, jobs, "wheel")
    path = maker.pack(output, also_kept_in)
    for warning in maker.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    return path


def make_sdist(workspace: Workspace, project: Json, folder: str, output: str) -> str:
    progress = Progress(workspace.build)
    maker = SdistMaker(workspace, project, folder, partial(progress.waiting, workspace.build))
    _build(maker.workspace, progress, None, "sdist")
    print(f"building {', '.join(maker.workspace.targets)} again, from the sdist's files alone", flush=True)
    return maker.pack(output)


def _build(workspace: Workspace, progress: Progress, jobs: int | None, product: str) -> None:
    with Builder(workspace, Options(aside=True, jobs=jobs), progress) as builder:
        if progress.follow(builder).failures:
            raise StepError(f"the build failed, so there is no new {product}")
