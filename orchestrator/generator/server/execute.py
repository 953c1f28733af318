"""Runs a generator as `python script.py` would, inside a process that is already there."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import gc
import io
import os
import sys
import types
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from typing import TYPE_CHECKING, NoReturn

from ...base.code import PACKAGE
from ...base.errors import KeyedError, OrchestratorError
from ...base.files import text_if_there, write_file
from ...base.locks import Lock
from .. import notices
from ..protocol import FRESH, Request, Result
from ..tilelang import own_lowering, served
from ..tracing.forks import Journal, to_json
from ..tracing.tracer import Tracer
from . import declarations, functions, stand_ins
from .advice import why_nothing_was_written
from .failures import Diagnosis

if TYPE_CHECKING:
    from ..tilelang.reuse.last_lowering import Reuse

_exit = os._exit
_USAGE_ERROR = 2  # argparse's, as for an --output that it does not know


class Execution:
    def __init__(self, request: Request, tracer: Tracer) -> None:
        self.request = request
        self.tracer = tracer
        self.before_report: Callable[[], None] = lambda: None
        self.is_warm = False
        self.reuse: Reuse | None = None
        self._pid = os.getpid()
        self._failure = Result({})

    def first_folder(self) -> str:
        """Returns what Python puts first on `sys.path`."""
        script = self.request.script
        return str(os.path.dirname(os.path.realpath(script)) if script else self.request.cwd)

    def restart(self, mode: str) -> NoReturn:
        self.tracer.quietly(self._write_result, Result({}, restart=mode))
        _exit(0)

    def stop_at_import(self, mode: str) -> None:
        """Makes it start again in that way if it imports the package that the request names."""
        execution = self

        class Stop:
            @staticmethod
            def find_spec(name: str, path: object = None, target: object = None) -> None:
                if name == execution.request.stops_at:
                    execution.restart(mode)

        if self.request.stops_at:
            sys.meta_path.insert(0, Stop)

    def run(self) -> NoReturn:
        os._exit = self._leave
        self.tracer.before_exec = self._report
        self.tracer.quietly(self._note_start)
        status = 0
        try:
            stand_ins.install(self.request)
            own_lowering.install()
            served.install()
            if self.reuse:
                self.reuse.install()
            self._generate()
        except SystemExit as request:
            if isinstance(request.code, int):
                status = request.code
            elif request.code is not None:
                print(request.code, file=sys.stderr)
                self.tracer.quietly(self._diagnose, request)
                status = 1
        except BaseException as error:
            if self.is_warm and "in forked subprocess" in str(error):  # torch refuses to use a device there
                self.restart(FRESH)
            self.tracer.quietly(self._diagnose, error)
            _print_error(error, tuple(self.request.device_modules))
            status = 1
        _shut_down()
        if status in (0, _USAGE_ERROR) and not self.request.function:
            self.tracer.quietly(self._advise)
        self._leave(status)

    def _diagnose(self, error: BaseException) -> None:
        request = self.request
        found = Diagnosis(error, request.script or request.module or "", text_if_there(request.log))
        self._failure = Result({}, cause=found.cause, places=found.places, is_of_the_kernel=found.is_of_the_kernel)
        self._failure = self._failure._replace(key=error.key if isinstance(error, KeyedError) else ())

    def _advise(self) -> None:
        if not os.path.exists(self.request.output):
            self._failure = Result({}, cause=why_nothing_was_written(sys.modules["__main__"]))

    def _note_start(self) -> None:
        self.tracer.journal = Journal(self.request.result + ".forks")
        self.tracer.checkout, self.tracer.writes.lock = self.request.checkout, Lock(self.request.writing_lock)
        script = self.request.script
        if script and os.path.realpath(script) != script:  # where it leads is where its helpers are
            self.tracer.note("link", script)

    def _generate(self) -> None:
        request = self.request
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        vars(main)["__builtins__"] = builtins
        if request.function:
            sys.argv = [request.script or request.module or ""]
            if request.declares:
                self.tracer.quietly(write_file, request.output, to_json(declarations.read(request)._asdict()))
                return
            source = functions.generate(request)
            with open(request.output, "w", encoding="utf-8") as file:
                file.write(source)
            return
        arguments = ["--output", request.output, *request.arguments]
        if script := request.script:
            sys.argv = [script, *arguments]
            loader = SourceFileLoader("__main__", script)
            vars(main).update(__file__=script, __loader__=loader, __cached__=None)
            exec(compile(loader.get_data(script), script, "exec", dont_inherit=True), vars(main))
        else:
            import runpy

            sys.argv = ["-m", *arguments]
            runpy._run_module_as_main(request.module)  # type: ignore[attr-defined]

    def _leave(self, status: int) -> NoReturn:
        try:
            if os.getpid() == self._pid:
                self.before_report()
                self.tracer.quietly(self._report)
        except OSError as error:
            print(error, file=sys.stderr, flush=True)
            status = 1
        finally:
            _exit(status & 0xFF)

    def _report(self) -> None:
        if os.getpid() == self._pid:
            tracer, used_device = self.tracer, _has_open(tuple(self.request.device_files))
            result = self._failure._replace(inputs=tracer.inputs(), started_ns=tracer.started_ns, ir=own_lowering.ir())
            result = result._replace(used_device=used_device, warnings=notices.warnings)
            if reuse := self.reuse:
                kept = reuse.kept._asdict() if reuse.kept else None
                result = result._replace(reused_lowering=reuse.is_reused, kept=kept, not_kept=reuse.objection)
            side_outputs = tracer.writes.copy_outputs(self.request.result)
            self._write_result(result._replace(untraced=tracer.marked("untraced"), side_outputs=side_outputs))

    def _write_result(self, result: Result) -> None:
        with io.FileIO(self.request.result, "w") as file:
            file.write(to_json(result._asdict()).encode())


def _print_error(error: BaseException, device_modules: tuple[str, ...]) -> None:
    with contextlib.suppress(Exception):
        sys.stdout.flush()
    if isinstance(error, OrchestratorError):
        print(error, file=sys.stderr)
        return
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith((PACKAGE + "/", "<frozen")):
        frames = frames.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)
    if isinstance(error, ModuleNotFoundError):
        print(
            f"\nThe generator ran under {sys.executable}. Install {error.name} there, "
            "add its folder to `python_path`, or set the target's `python`.",
            file=sys.stderr,
        )
    elif _passes_through(frames, device_modules):
        print(
            "\nThe generator tried to use a device, and could not. During a build it hears that "
            "the target's device is there, and can ask about it; make it skip what would run on it.",
            file=sys.stderr,
        )


def _passes_through(frames: types.TracebackType | None, files: tuple[str, ...]) -> bool:
    while frames and not frames.tb_frame.f_code.co_filename.endswith(files):
        frames = frames.tb_next
    return frames is not None


def _shut_down() -> None:
    """What matters of Python's own ending. Unloading torch as well would take longer than most generators."""
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
    files = [thing for thing in gc.get_objects() if type(thing) in _FILE_TYPES]
    for file in [*files, sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__]:
        with contextlib.suppress(ValueError, AttributeError):
            try:
                file.flush()  # type: ignore[union-attr]
            except OSError as error:
                os.write(2, f"{error}\n".encode())
                _exit(1)


_FILE_TYPES = frozenset({io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom})


def _has_open(devices: tuple[str, ...]) -> bool:
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/self/fd/{name}").startswith(devices):
                return True
    return False
