"""Waiting for what another process does."""

import time
from pathlib import Path


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return result


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except OSError:
        return False


def processes_with(variable):
    """Every process that inherited this `NAME=value`: all that one build started, however it was started."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if variable.encode() in (folder / "environ").read_bytes().split(b"\0") and is_running(folder.name):
                found.append(int(folder.name))
        except OSError:
            continue
    return found
