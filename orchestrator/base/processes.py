"""Starting programs so that they, and whatever they start, can be ended."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple


class Process(NamedTuple):
    pid: int
    state: str
    parent: int
    session: int


def process_info(pid: int) -> Process | None:
    """Returns None once it has ended, even if nobody has collected its status yet."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return None
    return Process(pid, fields[0].decode(), int(fields[1]), int(fields[3])) if fields and fields[0] != b"Z" else None


def _processes() -> Iterator[Process]:
    for name in os.listdir("/proc"):
        if name.isdigit() and (process := process_info(int(name))):
            yield process


def start(command: list[str], **options: Any) -> subprocess.Popen[bytes]:
    """Start a program in a process group of its own, with nothing on its standard input and both outputs as one."""
    group: Any = {"process_group": 0} if sys.version_info >= (3, 11) else {"preexec_fn": os.setpgrp}
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, **group, **options)


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _kill_with_descendants(doomed: set[int], processes: list[Process]) -> None:
    while children := {process.pid for process in processes if process.parent in doomed} - doomed:
        doomed |= children
    for pid in doomed:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)


def kill_tree(leader: int) -> None:
    """End a process, its group, and descendants that left the group."""
    _kill_with_descendants({leader}, list(_processes()))
    kill_group(leader)


def kill_session(session: int) -> None:
    """End everything that a session's leader started, other than the caller."""
    for _ in range(20):  # one may fork between the look and the kill
        processes = [process for process in _processes() if process.pid != os.getpid()]
        members = {process.pid for process in processes if process.session == session}
        if not members:
            return
        _kill_with_descendants(members, processes)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        name = signal.Signals(-status).name
    except ValueError:
        name = str(-status)
    return f"died of signal {name}" + (" (out of memory? try a smaller -j)" if name == "SIGKILL" else "")
