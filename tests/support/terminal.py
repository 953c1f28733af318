"""Runs `orchestrate` as on a terminal."""

import contextlib
import os
import pty
import re
import subprocess
import termios

from .project import ORCHESTRATE


def on_a_terminal(project, *arguments, status=0):
    """All that it wrote, to either stream."""
    ours, theirs = pty.openpty()
    settings = termios.tcgetattr(theirs)
    settings[1] &= ~termios.ONLCR
    termios.tcsetattr(theirs, termios.TCSANOW, settings)
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    environment, written = project.environment({"TERM": "xterm"}), b""
    with subprocess.Popen([*ORCHESTRATE, *arguments], cwd=project.root, env=environment, **streams) as process:
        os.close(theirs)
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # Linux ends it with EIO
            while chunk := terminal.read(1 << 16):
                written += chunk
    assert process.returncode == status, written.decode()
    return written.decode()


def left_on_screen(written):
    """The lines that were not erased."""
    lines = [""]
    for part in re.split(r"(\r\x1b\[K|\x1b\[A\x1b\[K|\n)", written):
        if part == "\n":
            lines.append("")
        elif part.endswith("\x1b[K"):
            lines[-1 - ("[A" in part) :] = [""]
        else:
            lines[-1] += part
    return lines[:-1] if lines[-1] == "" else lines
