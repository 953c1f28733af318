"""The broker's side of warm codegen: a server for each interpreter, which has imported tilelang."""

import itertools
import json
import queue
import socket
import tempfile
import threading
import time
from collections.abc import Callable

from ..base import processes
from ..base.typed_json import dumps
from ..generator.protocol import Notice, Request
from ..tracking.inputs import Prober


class ServerLostError(Exception):
    """The server could not import tilelang, or has died."""


class WarmServer:
    def __init__(self, command: list[str], environ: dict[str, str], cwd: str, prober: Prober) -> None:
        self._prober = prober
        self.started_ns = time.time_ns()
        self.preload: dict[str, str | None] | None = None  # what the import read; None if it failed
        self.imported: dict[str, str] | None = None  # the same, with every answer
        self.import_record: str | None = None  # its name in the record store
        self.lock = threading.Lock()
        self._ready = threading.Event()
        self._replies: dict[int, queue.SimpleQueue[Notice | None]] = {}
        self._numbers = itertools.count()
        self._lost = False
        self._socket, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile() as output:
            command = [*command, str(theirs.fileno()), prober.build]
            self._process = processes.start(command, cwd=cwd, env=environ, stdout=output, pass_fds=[theirs.fileno()])
        threading.Thread(target=self._listen, daemon=True).start()

    def has_died(self) -> bool:
        return self._lost and self.preload is not None

    def stop(self) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)
        processes.kill_tree(self._process.pid)

    def wait_until_ready(self, timeout: float | None) -> dict[str, str | None]:
        if not self._ready.wait(timeout):
            raise TimeoutError
        if self.preload is None:
            raise ServerLostError
        return self.preload

    def run(self, request: Request, timeout: float | None) -> int:
        """Fork a child for the request, and return its exit status."""
        replies: queue.SimpleQueue[Notice | None] = queue.SimpleQueue()
        with self.lock:
            number = next(self._numbers)
            self._replies[number] = replies
            try:
                if self._lost:
                    raise ServerLostError
                self._socket.sendall(dumps([number, request]).encode() + b"\n")
            except OSError:
                raise ServerLostError from None
        started = replies.get()
        if started is None:
            raise ServerLostError
        try:
            ended = replies.get(timeout=timeout)
        except queue.Empty:
            processes.kill_tree(started.pid)
            raise TimeoutError from None
        finally:
            del self._replies[number]
        if ended is None:
            processes.kill_tree(started.pid)
            raise ServerLostError
        return ended.status

    def _listen(self) -> None:
        try:
            for line in self._socket.makefile("rb"):
                notice = Notice(**json.loads(line))
                if notice.reading:
                    self._prober.file(notice.reading)
                elif notice.imported is not None:
                    self.preload = notice.imported
                    self._ready.set()
                elif replies := self._replies.get(notice.number):
                    replies.put(notice)
        except (OSError, ValueError):
            pass  # it died in mid-message, which the lines below deal with
        with self.lock:
            self._lost = True
            waiting = list(self._replies.values())
        self._ready.set()
        for replies in waiting:
            replies.put(None)
        self._process.wait()


class WarmServers:
    def __init__(self) -> None:
        self._servers: dict[str, WarmServer] = {}
        self._lock = threading.Lock()
        self._closed = False

    def get(self, identity: str, start: Callable[[], WarmServer]) -> WarmServer:
        with self._lock:
            if self._closed:
                raise ServerLostError
            if identity not in self._servers or self._servers[identity].has_died():
                self._servers[identity] = start()
            return self._servers[identity]

    def drop_outdated(self, prober: Prober) -> None:
        """The broker calls this between two builds: a server may hold only modules that are still as on the disk."""
        with self._lock:
            for identity, server in list(self._servers.items()):
                server.import_record = None  # the build folder may have been cleaned
                is_unused = server.imported is None and server.started_ns < prober.build_began_ns
                if is_unused or any(prober.answer(q) != then for q, then in (server.imported or {}).items()):
                    del self._servers[identity]
                    server.stop()

    def refuse_new(self) -> None:
        self._closed = True

    def stop(self) -> None:
        with self._lock:
            self._closed = True
            for server in self._servers.values():
                server.stop()
