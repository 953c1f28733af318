"""A helper process that listens on a private socket, and that ends together with all that it started."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import IO

from .code import BOOTSTRAP
from .processes import kill_session
from .typed_json import dumps


def socket_parent() -> str:
    # A socket's path holds about a hundred bytes.
    folder = tempfile.gettempdir()
    return folder if len(os.fsencode(folder)) < 50 else "/tmp"


def socket_in(folder: str) -> str:
    return os.path.join(folder, "socket")


def start_server(main: str, folder: str, settings: object, log: IO[bytes] | None = None) -> subprocess.Popen[bytes]:
    """`main` gets the socket's descriptor and the folder. Its standard input stays open, after a line of settings."""
    # Listening before it starts lets clients connect at once.
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(socket_in(folder))
        listener.listen(4096)
        server = subprocess.Popen(
            [sys.executable, BOOTSTRAP, main, str(listener.fileno()), folder],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,
            cwd="/",
        )
    assert server.stdin
    server.stdin.write(f"{dumps(settings)}\n".encode())  # not arguments, which every user of the machine can read
    server.stdin.flush()
    return server


@contextlib.contextmanager
def serving(descriptor: str, folder: str, *cleanups: Callable[[], None]) -> Iterator[socket.socket]:
    """Runs the server's side. Leaving it, as SIGTERM makes it, ends the process."""
    listener = socket.socket(fileno=int(descriptor))
    listener.set_inheritable(False)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    signal.signal(signal.SIGINT, signal.default_int_handler)  # children would inherit an ignored one
    try:
        yield listener
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for cleanup in cleanups:
            cleanup()
            kill_session(os.getpid())
        shutil.rmtree(folder, ignore_errors=True)
        kill_session(os.getpid())  # a thread may have started a compiler meanwhile
        os._exit(0)
