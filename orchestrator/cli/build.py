"""`build` and `clean`."""

from __future__ import annotations

import argparse

from ..driver import folder
from ..driver.build import Builder, Options
from ..errors import OrchestratorError, abridge
from . import print_error
from .parser import request_of
from .progress import Progress


def run(parsed: argparse.Namespace) -> int:
    request = request_of(parsed)
    options = Options(tuple(parsed.kernels), parsed.until, jobs=parsed.jobs, keep_going=parsed.keep_going)
    progress = Progress(request.build, parsed.verbose)

    def build_once(builder: Builder) -> int:
        try:
            outcome = builder.build()
        finally:
            progress.end_line()
        progress.summarise(outcome, options)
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


def clean(parsed: argparse.Namespace) -> None:
    request = request_of(parsed)
    left = folder.clean(request, lambda: Progress(request.build).waiting(request.build))
    print(f"cleaned {request.build}" + (f"; left what is not ours: {abridge(left, 8)}" if left else ""))
