"""What runs inside a Dask worker: it starts an agent for each build, and passes messages to it."""

import asyncio
import os
import subprocess
import tempfile
import threading
from multiprocessing.connection import Client
from typing import Any

from distributed import get_worker

from ...base.servers import socket_in, socket_parent, start_server

_agents: dict[str, tuple[subprocess.Popen[bytes], str]] = {}  # by build: the process, and its address


_lock = threading.Lock()


def run_step(session: str, message: bytes) -> tuple[str, bytes]:
    """This is the task that Dask runs. Messages are bytes, which Dask does not search for keys of other tasks."""
    return get_worker().address, _exchange(session, message)


def _exchange(session: str, message: bytes) -> bytes:
    if session not in _agents:
        raise RuntimeError("the build has ended on this worker")
    with Client(_agents[session][1]) as connection:
        connection.send_bytes(message)
        return connection.recv_bytes()


async def ask(session: str, message: bytes, dask_worker: Any) -> bytes:
    """Outside the worker's task threads, which other builds may fill."""
    await asyncio.to_thread(_start, session, dask_worker.local_directory)
    return await asyncio.to_thread(_exchange, session, message)


def renew(session: str) -> None:
    if (agent := _agents.get(session)) and agent[0].stdin:
        os.write(agent[0].stdin.fileno(), b"\n")


def end(session: str) -> None:
    if (agent := _agents.pop(session, None)) and agent[0].stdin:
        agent[0].stdin.close()


def _start(session: str, local_directory: str) -> None:
    with _lock:
        if session in _agents:
            return
        folder = os.path.realpath(tempfile.mkdtemp(prefix="orchestrator-agent-", dir=socket_parent()))
        contents = os.path.join(os.path.abspath(local_directory), "orchestrator")
        process = start_server("remote.cluster.agent:main", folder, contents)
        _agents[session] = process, socket_in(folder)
    threading.Thread(target=_collect, args=[session, process], daemon=True).start()


def _collect(session: str, process: subprocess.Popen[bytes]) -> None:
    process.wait()
    end(session)
