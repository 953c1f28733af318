"""Builds part of a project in a process of its own, which leaves the caller's signals, modules and threads alone."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable

from .. import errors
from ..driver.request import Request
from ..steps.files import describe_os_error
from ..steps.schema import Json


def build_steps(request: Request, selectors: Iterable[str], optional: Iterable[str]) -> list[Json]:
    """Returns an event for each step that failed, with its `kernel`, `variants` and the `report` to show."""
    import subprocess

    from ..steps.session import BOOTSTRAP
    from .environment import build_environment

    order = json.dumps([request, list(selectors), list(optional)]).encode()
    command = [sys.executable, BOOTSTRAP, "runtime.building"]
    done = subprocess.run(command, input=order, capture_output=True, env=build_environment(), check=False)
    if done.returncode:
        raise errors.StepError(f"the build ended with status {done.returncode}\n{done.stderr.decode(errors='replace')}")
    answer = json.loads(done.stdout.splitlines()[-1])
    if "error" in answer:
        raise getattr(errors, answer["error"], errors.StepError)(answer["message"])
    failures: list[Json] = answer["failures"]
    return failures


def main() -> int:
    from ..driver.build import Builder, Options
    from ..steps.report import describe_failure

    (manifest, build, targets, overrides), selectors, optional = json.load(sys.stdin)
    request = Request(manifest, build, tuple(targets), tuple(overrides))
    options = Options(tuple(selectors), also=tuple(optional), aside=True, keep_going=True)
    answer: Json
    try:
        with Builder(request, options) as builder:
            outcome = builder.build()
        failed = ((event, outcome.steps[event["id"]]) for event in outcome.failures)
        answer = {
            "failures": [
                event
                | {key: step[key] for key in ("kind", "kernel", "variants")}
                | {"report": describe_failure(event, build, step).removeprefix("error: ")}
                for event, step in failed
            ]
        }
    except errors.OrchestratorError as error:
        answer = {"error": type(error).__name__, "message": str(error)}
    except OSError as error:
        answer = {"error": "StepError", "message": describe_os_error(error)}
    except KeyboardInterrupt:
        return 130
    print(json.dumps(answer))
    return 0
