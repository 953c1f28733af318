"""`build` and `clean`."""

import argparse
import os

from ...base.errors import OrchestratorError, UsageError, abridge
from ...driver.build import folder
from ...driver.build.builder import Builder, Options
from ...driver.workspace import Workspace
from ...model.sharing import ClusterSettings, SharingSettings, cache_settings
from .. import print_error
from ..display.progress import Progress
from ..parser import workspace_of


def run(parsed: argparse.Namespace) -> int:
    workspace = workspace_of(parsed)
    options = Options(tuple(parsed.kernels), parsed.until, jobs=parsed.jobs, keep_going=parsed.keep_going)
    options = options._replace(sharing=sharing_of(parsed, workspace))
    progress = Progress(workspace.build, parsed.verbose, parsed.by)

    def build_once(builder: Builder) -> int:
        outcome = progress.follow(builder)
        if parsed.profile:
            from .profile import print_profile

            print_profile(outcome, workspace.build)
        if parsed.check_determinism and not outcome.failures:
            from .determinism import check_determinism

            return check_determinism(builder, outcome, progress)
        return 1 if outcome.failures else 0

    with Builder(workspace, options, progress) as builder:
        if not parsed.watch:
            return build_once(builder)
        from ...driver.build.watch import Watcher

        watcher = Watcher(builder)
        while True:
            try:
                build_once(builder)
            except OrchestratorError as error:
                print_error(error)
            watcher.wait_for_change(lambda: print("watching for changes; Ctrl-C ends it", flush=True))


def sharing_of(parsed: argparse.Namespace, workspace: Workspace) -> SharingSettings:
    cache = cache_settings(os.environ, os.getcwd(), parsed.cache, parsed.cache_read_only)
    if not parsed.scheduler:
        return SharingSettings(cache)
    from importlib.util import find_spec

    if not find_spec("distributed"):
        raise UsageError("--scheduler needs Dask; run `pip install distributed`")
    cluster = ClusterSettings(
        parsed.scheduler, workspace.manifest, workspace.overrides, parsed.snapshot_limit, cache.location
    )
    return SharingSettings(cache, cluster)


def clean(parsed: argparse.Namespace) -> None:
    workspace = workspace_of(parsed)
    left = folder.clean(workspace, lambda: Progress(workspace.build).waiting(workspace.build))
    print(f"cleaned {workspace.build}" + (f"; left what is not ours: {abridge(left, 8)}" if left else ""))
