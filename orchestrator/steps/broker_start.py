"""Starts the broker, which does the steps. Under a ninja that was started by hand, the first client has to."""

import os
import stat
import subprocess
import sys

from ..base.locks import Lock
from ..base.servers import socket_in, socket_parent, start_server
from ..model.sharing import BrokerSettings, SharingSettings


def start_broker(folder: str, settings: BrokerSettings) -> subprocess.Popen[bytes]:
    # It gets none of ninja's streams: ninja waits until every copy of them is closed.
    with open(os.path.join(folder, "log"), "wb") as log:
        broker = start_server("broker.server:main", folder, settings, log)
    assert broker.stdin
    broker.stdin.close()
    return broker


def join_plain_ninja() -> str:
    """Returns the address of the broker that serves our parent, a ninja started by hand. The first client starts it."""
    ninja = os.getppid()
    with open(f"/proc/{ninja}/stat", "rb") as file:
        born = int(file.read().rpartition(b")")[2].split()[19])
    folder = os.path.join(socket_parent(), f"orchestrator-{os.getuid()}-{ninja}-{born}")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    status = os.lstat(folder)
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o077:
        sys.exit(f"error: {folder} is not private to this user; remove it")
    address = socket_in(folder)
    with Lock(os.path.join(folder, "lock")).held():
        if not os.path.exists(address):
            start_broker(folder, BrokerSettings(os.getcwd(), ninja, False, SharingSettings()))
    return address
