"""`install`."""

from __future__ import annotations

import argparse
import os
from functools import partial

from ..driver.build import Builder, Options
from ..driver.install import install, target_to_install
from ..errors import UsageError
from .parser import request_of
from .progress import Progress, count


def run(parsed: argparse.Namespace) -> int:
    if not parsed.prefix:
        raise UsageError("--prefix is empty; give it a folder")
    request, prefix = request_of(parsed), os.path.realpath(os.path.expanduser(parsed.prefix))
    progress = Progress(request.build)
    on_wait = partial(progress.waiting, request.build)
    target = target_to_install(request, prefix, on_wait).name
    options = Options(also=(f"{target}/link",), aside=True, jobs=parsed.jobs)
    with Builder(request._replace(targets=(target,)), options, progress) as builder:
        outcome = progress.follow(builder)
    if outcome.failures:
        return 1
    print(f"installed {target} in {prefix}: {count(len(install(request, target, prefix, on_wait)), 'file')}")
    return 0
