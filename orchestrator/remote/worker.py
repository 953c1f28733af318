"""What runs inside a Dask worker: it starts an agent for each build, and passes messages to it."""

from __future__ import annotations

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from multiprocessing.connection import Client
from typing import Any, NamedTuple

from distributed import get_worker

from ..steps.session import BOOTSTRAP, socket_parent


class Agent(NamedTuple):
    process: subprocess.Popen[bytes]
    address: str


_agents: dict[str, Agent] = {}
_lock = threading.Lock()


def run_step(session: str, message: bytes) -> tuple[str, bytes]:
    """The Dask task. Messages are bytes, which Dask does not search for keys of other tasks."""
    return get_worker().address, _exchange(session, message)


def _exchange(session: str, message: bytes) -> bytes:
    if session not in _agents:
        raise RuntimeError("the build has ended on this worker")
    with Client(_agents[session].address) as connection:
        connection.send_bytes(message)
        return connection.recv_bytes()


async def ask(session: str, message: bytes, dask_worker: Any) -> bytes:
    """Outside the worker's task threads, which other builds may fill."""
    await asyncio.to_thread(_start, session, dask_worker.local_directory)
    return await asyncio.to_thread(_exchange, session, message)


def renew(session: str) -> None:
    if (agent := _agents.get(session)) and agent.process.stdin:
        os.write(agent.process.stdin.fileno(), b"\n")


def end(session: str) -> None:
    if (agent := _agents.pop(session, None)) and agent.process.stdin:
        agent.process.stdin.close()


def _start(session: str, local_directory: str) -> None:
    with _lock:
        if session in _agents:
            return
        folder = os.path.realpath(tempfile.mkdtemp(prefix="orchestrator-agent-", dir=socket_parent()))
        address = os.path.join(folder, "socket")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            listener.listen(1024)
            contents = os.path.join(os.path.abspath(local_directory), "orchestrator")
            settings = {"folder": folder, "listener": listener.fileno(), "contents": contents}
            process = subprocess.Popen(
                [sys.executable, BOOTSTRAP, "remote.agent", json.dumps(settings)],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                start_new_session=True,
                cwd=folder,
            )
        _agents[session] = Agent(process, address)
    threading.Thread(target=_collect, args=[session, process], daemon=True).start()


def _collect(session: str, process: subprocess.Popen[bytes]) -> None:
    process.wait()
    end(session)
