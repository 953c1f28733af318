"""`build` and `clean`."""

from __future__ import annotations

import argparse
import os

from ..driver import folder
from ..driver.build import Builder, Options
from ..driver.request import Request
from ..errors import OrchestratorError, UsageError, abridge
from ..remote.settings import DEFAULT_SNAPSHOT_LIMIT, cache_settings
from ..steps.schema import Json
from . import print_error
from .parser import request_of
from .progress import Progress


def run(parsed: argparse.Namespace) -> int:
    request = request_of(parsed)
    options = Options(
        tuple(parsed.kernels),
        parsed.until,
        jobs=parsed.jobs,
        keep_going=parsed.keep_going,
        broker=_sharing(parsed, request),
    )
    progress = Progress(request.build, parsed.verbose)

    def build_once(builder: Builder) -> int:
        outcome = progress.follow(builder)
        if parsed.profile:
            from .profile import print_profile

            print_profile(outcome, request.build)
        return 1 if outcome.failures else 0

    with Builder(request, options, progress) as builder:
        if not parsed.watch:
            return build_once(builder)
        from ..driver.watch import Watcher

        watcher = Watcher(builder)
        while True:
            try:
                build_once(builder)
            except OrchestratorError as error:
                print_error(error)
            watcher.wait_for_change(lambda: print("watching for changes; Ctrl-C ends it", flush=True))


def _sharing(parsed: argparse.Namespace, request: Request) -> Json:
    settings: Json = {"cache": cache_settings(os.environ, os.getcwd(), parsed.cache, parsed.cache_read_only)}
    if parsed.scheduler:
        from importlib.util import find_spec

        if not find_spec("distributed"):
            raise UsageError("--scheduler needs Dask; run `pip install distributed`")
        settings["scheduler"] = {
            "address": parsed.scheduler,
            "manifest": request.manifest,
            "overrides": request.overrides,
            "snapshot_limit": DEFAULT_SNAPSHOT_LIMIT if parsed.snapshot_limit is None else parsed.snapshot_limit,
            "cache": settings["cache"]["location"],
        }
    return settings


def clean(parsed: argparse.Namespace) -> None:
    request = request_of(parsed)
    left = folder.clean(request, lambda: Progress(request.build).waiting(request.build))
    print(f"cleaned {request.build}" + (f"; left what is not ours: {abridge(left, 8)}" if left else ""))
