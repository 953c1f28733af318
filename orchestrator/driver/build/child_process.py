"""Builds part of a project in a process of its own, which leaves the caller's signals, modules and threads alone."""

import sys
from typing import NamedTuple

from ...base import errors
from ...base.code import BOOTSTRAP
from ...base.files import describe_os_error
from ...base.typed_json import dumps, loads
from ...model.selector import Selector
from ...model.steps import Event
from ..caller_environment import build_environment
from ..workspace import Workspace


class Order(NamedTuple):
    workspace: Workspace
    selectors: tuple[Selector, ...]
    optional: tuple[str, ...]  # steps, by id
    jobs: int | None = None


class Answer(NamedTuple):
    failures: list[Event]
    error: str = ""  # the class of what was raised
    message: str = ""


def build_apart(order: Order) -> list[Event]:
    """Returns an event for each step that failed."""
    import subprocess

    command = [sys.executable, BOOTSTRAP, "driver.build.child_process:main"]
    done = subprocess.run(
        command, input=dumps(order).encode(), capture_output=True, env=build_environment(), check=False
    )
    if done.returncode:
        raise errors.StepError(f"the build ended with status {done.returncode}\n{done.stderr.decode(errors='replace')}")
    answer = loads(Answer, done.stdout.splitlines()[-1])
    if answer.error:
        raise getattr(errors, answer.error, errors.StepError)(answer.message)
    return answer.failures


def main() -> int:
    from .builder import Builder, Options

    order = loads(Order, sys.stdin.read())
    try:
        options = Options(order.selectors, also=order.optional, aside=True, jobs=order.jobs, keep_going=True)
        with Builder(order.workspace, options) as builder:
            answer = Answer(builder.build().failures)
    except errors.OrchestratorError as error:
        answer = Answer([], type(error).__name__, str(error))
    except OSError as error:
        answer = Answer([], "StepError", describe_os_error(error))
    except KeyboardInterrupt:
        return 130
    print(dumps(answer))
    return 0
