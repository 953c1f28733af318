"""`wheel`."""

import argparse
import os
import sys
from functools import partial

from ..base.errors import StepError
from ..base.typed_json import Json
from ..driver.build import Builder, Options
from ..driver.wheel import WheelMaker, read_pyproject
from ..driver.workspace import Workspace
from .parser import workspace_of
from .progress import Progress


def run(parsed: argparse.Namespace) -> None:
    workspace = workspace_of(parsed)
    pyproject = read_pyproject(workspace.project)
    # A pyproject.toml with another back end describes another package.
    is_ours = pyproject.get("build-system", {}).get("build-backend") == "orchestrator.wheel_backend"
    project = pyproject.get("project", {}) if is_ours else {}
    project |= {key: value for key in ("name", "version") if (value := getattr(parsed, key)) is not None}
    if not workspace.targets and (target := pyproject.get("tool", {}).get("orchestrator", {}).get("target")):
        workspace = workspace._replace(targets=(str(target),))
    print(make_wheel(workspace, project, workspace.project, os.path.expanduser(parsed.output) or ".", parsed.jobs))


def make_wheel(workspace: Workspace, project: Json, folder: str, output: str, jobs: int | None = None) -> str:
    progress = Progress(workspace.build)
    maker = WheelMaker(workspace, project, folder, partial(progress.waiting, workspace.build))
    with Builder(maker.workspace, Options(aside=True, jobs=jobs), progress) as builder:
        if progress.follow(builder).failures:
            raise StepError("the build failed, so there is no new wheel")
    wheel = maker.pack(output)
    if wheel.foreign:
        print(
            f"warning: the wheel needs {', '.join(wheel.foreign)} from the machine that it runs on, so it has no "
            "manylinux tag. `auditwheel repair` copies such libraries in, or with --exclude trusts them to be there",
            file=sys.stderr,
        )
    return wheel.path
