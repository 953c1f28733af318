"""Runs ninja, and turns what it prints into events."""

import os
import subprocess
from collections.abc import Callable

from ...base.typed_json import loads
from ...model.steps import Event
from ...plan.ninja_program import find_ninja
from .outer_build import jobserver_path, outer_jobs

_STATUS = "@ninja "


def ninja_program() -> str:
    return find_ninja().path


def run_ninja(
    build: str, arguments: list[str], broker: str, on_event: Callable[[Event, int, int], None]
) -> tuple[int, list[str]]:
    """Returns ninja's status, and whatever it printed that is no step's event."""
    env = os.environ | {"ORCHESTRATOR_BROKER": broker, "NINJA_STATUS": f"{_STATUS}%f %t "}
    env.pop("MAKEFLAGS", None)
    if not find_ninja().takes_job_slots:
        arguments = ["-j", str(outer_jobs() or 1), *arguments]  # a later -j wins
    elif slots := jobserver_path():
        env["MAKEFLAGS"] = f"-j --jobserver-auth=fifo:{slots}"
    other: list[str] = []
    finished = total = 0
    command = [ninja_program(), *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=build, env=env, text=True, errors="replace", **pipes) as ninja:  # type: ignore[call-overload]
        try:
            for line in ninja.stdout:
                if line.startswith(_STATUS):
                    finished, total = map(int, line.split()[1:3])
                elif line.startswith('{"id"'):
                    on_event(loads(Event, line), finished, total)
                elif not line.startswith(("FAILED: ", "exec ", "ninja: no work", "ninja: Jobserver", "\n")):
                    other.append(line.rstrip())
        except BaseException:
            ninja.terminate()
            raise
    return ninja.returncode, other
