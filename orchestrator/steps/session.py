"""Starting and stopping the broker, which lives as long as one build (or one `--watch`)."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
import socket
import stat
import subprocess
import sys
import tempfile

from .processes import kill_session
from .schema import Json

BOOTSTRAP = os.path.join(os.path.dirname(os.path.realpath(__file__)), "bootstrap.py")
SOCKET_NAME = "broker"


def socket_parent() -> str:
    # A socket's path holds about a hundred bytes.
    folder = tempfile.gettempdir()
    return folder if len(os.fsencode(folder)) < 50 else "/tmp"


def _start_broker(folder: str, build: str, owner: int, options: Json) -> subprocess.Popen[bytes]:
    # Listening before the broker starts lets clients connect at once.
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(os.path.join(folder, SOCKET_NAME))
        listener.listen(4096)
        settings = {"build": build, "owner": owner, "folder": folder, "listener": listener.fileno(), **options}
        # It gets none of ninja's streams: ninja waits until every copy of them is closed.
        with open(os.path.join(folder, "log"), "wb") as log:
            broker = subprocess.Popen(
                [sys.executable, BOOTSTRAP, "steps.broker"],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                start_new_session=True,
                cwd="/",
            )
    assert broker.stdin
    with broker.stdin:  # not arguments, which every user of the machine can read
        broker.stdin.write(json.dumps(settings).encode())
    return broker


class Session:
    """A broker that belongs to this process."""

    def __init__(self, build: str, options: Json) -> None:
        self._folder = tempfile.mkdtemp(prefix="orchestrator-", dir=socket_parent())
        self.address = os.path.join(self._folder, SOCKET_NAME)
        self._broker = _start_broker(self._folder, build, os.getpid(), {"driven": True, **options})

    def is_alive(self) -> bool:
        return self._broker.poll() is None

    def tell(self, order: str) -> str:
        """Returns the broker's answer once it has done it, or nothing if it has gone."""
        with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError):
            connection.connect(self.address)
            connection.sendall(f"{order}\n".encode())
            return connection.recv(1 << 16).decode(errors="replace")[1:]
        return ""

    def remote_jobs(self, local_jobs: int) -> int:
        """How many steps the cluster can take at once. Those that stay here keep within `local_jobs`."""
        answer = self.tell(f"jobs={local_jobs}")
        return int(answer) if answer.isdigit() else 0

    def log(self) -> str:
        try:
            with open(os.path.join(self._folder, "log"), errors="replace") as file:
                return file.read()
        except OSError:
            return ""

    def close(self) -> None:
        self._broker.terminate()
        try:
            os.waitid(os.P_PID, self._broker.pid, os.WEXITED | os.WNOWAIT)
        except ChildProcessError:
            pass
        finally:
            kill_session(self._broker.pid)
            self._broker.wait()
            shutil.rmtree(self._folder, ignore_errors=True)


def join_plain_ninja() -> str:
    """The address of the broker that serves our parent, a ninja started by hand. The first client starts it."""
    ninja = os.getppid()
    with open(f"/proc/{ninja}/stat", "rb") as file:
        born = int(file.read().rpartition(b")")[2].split()[19])
    folder = os.path.join(socket_parent(), f"orchestrator-{os.getuid()}-{ninja}-{born}")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    status = os.lstat(folder)
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o077:
        sys.exit(f"error: {folder} is not private to this user; remove it")
    address = os.path.join(folder, SOCKET_NAME)
    with open(os.path.join(folder, "lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.exists(address):
            _start_broker(folder, os.getcwd(), ninja, {"driven": False})
    return address
