"""`install`."""

import argparse
import os
from functools import partial

from ...base.errors import UsageError
from ...driver.build.builder import Builder, Options
from ...driver.packaging.install import install, target_to_install
from ..display.families import count
from ..display.progress import Progress
from ..parser import workspace_of


def run(parsed: argparse.Namespace) -> int:
    if not parsed.prefix:
        raise UsageError("--prefix is empty; give it a folder")
    workspace, prefix = workspace_of(parsed), os.path.realpath(os.path.expanduser(parsed.prefix))
    progress = Progress(workspace.build)
    on_wait = partial(progress.waiting, workspace.build)
    target = target_to_install(workspace, prefix, on_wait).name
    options = Options(also=(f"{target}/link",), aside=True, jobs=parsed.jobs)
    with Builder(workspace._replace(targets=(target,)), options, progress) as builder:
        outcome = progress.follow(builder)
    if outcome.failures:
        return 1
    print(f"installed {target} in {prefix}: {count(len(install(workspace, target, prefix, on_wait)), 'file')}")
    return 0
