"""The warm server: imports a language's library once, lowers nothing itself, and forks a child for each request."""

from __future__ import annotations

import atexit
import contextlib
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
from collections.abc import Callable
from typing import NoReturn

from ...base.code import load
from ..languages import LANGUAGES, language_of
from ..protocol import Notice, Request
from ..tracing.tracer import Tracer
from .execute import Execution
from .preload import Preload

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _MADV_HUGEPAGE = -1, -3, 14
_HEAP_AHEAD = 30 << 20
_PAGE = os.sysconf("SC_PAGE_SIZE")


class Server:
    def __init__(self, connection: socket.socket, preload: Preload) -> None:
        self.connection = connection
        self.preload = preload
        self.prepare_heap = _heap_preparation()
        self.children: dict[int, int] = {}  # process id -> request number
        self.wakeup, self.wakeup_writer = os.pipe()
        os.set_blocking(self.wakeup_writer, False)
        signal.set_wakeup_fd(self.wakeup_writer)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> None:
        pending = b""
        while True:
            readable = select.select([self.connection.fileno(), self.wakeup], [], [])[0]
            if self.wakeup in readable:
                os.read(self.wakeup, 4096)
                self._collect_children()
            if self.connection.fileno() in readable:
                chunk = self.connection.recv(1 << 16)
                if not chunk:
                    return
                *lines, pending = (pending + chunk).split(b"\n")
                for line in lines:
                    number, request = json.loads(line)
                    self._fork(number, Request(**request))

    def _collect_children(self) -> None:
        for pid in list(self.children):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                _end_group(pid)
                _send(self.connection, Notice(number=self.children.pop(pid), status=os.waitstatus_to_exitcode(status)))

    def _fork(self, number: int, request: Request) -> None:
        _import_back_ends(request)
        self.preload.prepare_for(request)
        pid = os.fork()
        if pid == 0:
            try:
                self._become_generator(request)
            except BaseException as error:
                sys.excepthook(type(error), error, error.__traceback__)
            finally:
                os._exit(1)
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        self.children[pid] = number
        _send(self.connection, Notice(number=number, pid=pid))

    def _become_generator(self, request: Request) -> NoReturn:
        os.setpgid(0, 0)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self.connection.close()
        os.close(self.wakeup)
        os.close(self.wakeup_writer)
        log = os.open(request.log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.close(log)
        os.chdir(request.cwd)
        atexit._clear()
        gc.enable()
        self.prepare_heap()
        self.preload.tracer.reset()
        execution = Execution(request, self.preload.tracer)
        self.preload.enter(execution)
        execution.run()


def _import_back_ends(request: Request) -> None:
    """Our own code that a request names, which each child would otherwise import again."""
    language, lowerer = language_of(request.launch), json.loads(request.env["ORCHESTRATOR_LOWERING"])["lowerer"]
    own = request.launch["launcher"] if request.launch else lowerer
    for name in filter(None, [*request.stand_ins, language.source_from, language.run_file, own]):
        with contextlib.suppress(ImportError):  # the child then says so, if it needs it
            load(name)


def _heap_preparation() -> Callable[[], None]:
    """A lowering's short life goes largely on page faults, as its heap grows and shrinks. This saves two in three."""
    try:
        import ctypes

        libc = ctypes.CDLL(None)
        mallopt, malloc, madvise, free = libc.mallopt, libc.malloc, libc.madvise, libc.free
    except (ImportError, AttributeError):
        return lambda: None
    malloc.restype = ctypes.c_void_p

    def prepare() -> None:
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        if block := malloc(_HEAP_AHEAD):
            madvise(ctypes.c_void_p(block & -_PAGE), ctypes.c_size_t(_HEAP_AHEAD), _MADV_HUGEPAGE)
            free(ctypes.c_void_p(block))

    return prepare


def _send(connection: socket.socket, notice: Notice) -> None:
    connection.sendall(json.dumps(notice._asdict()).encode() + b"\n")


def _end_group(leader: int) -> None:
    """This avoids base/processes.py, which would load `subprocess` where a generator may have its own."""
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


def main(library: str, companion: str, descriptor: str, build: str) -> None:
    connection = socket.socket(fileno=int(descriptor))
    connection.set_inheritable(False)
    # The import makes next to no garbage, and collecting during it costs a tenth of its time.
    gc.disable()
    tracer = Tracer(build)
    tracer.install()
    # The broker takes their digests meanwhile, on a core that has nothing else to do yet.
    tracer.on_installed_file = lambda path: _send(connection, Notice(reading=path))
    preload = Preload(tracer, next(each for each in LANGUAGES if each.library == library), companion)
    tracer.on_installed_file = lambda path: None
    sys.stdout.flush()
    sys.stderr.flush()
    gc.freeze()  # or each child's collector would touch, and so copy, the whole heap
    server = Server(connection, preload)
    importlib.invalidate_caches()  # after the last import here, so that each child lists a folder anew
    try:
        _send(connection, Notice(imported=tracer.inputs()))
        tracer.reset()  # or each child would free these thousands of notes, and so copy their pages
        server.serve()
    finally:
        for pid in server.children:
            _end_group(pid)
        os._exit(0)
