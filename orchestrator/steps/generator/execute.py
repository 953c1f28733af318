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
from typing import Any, NoReturn

from ...errors import OrchestratorError
from . import functions, lowering
from .forks import Journal, to_json
from .trace import Tracer

_exit = os._exit
_OURS = os.path.dirname(os.path.dirname(__file__))
_DEVICES = ("/dev/nvidia", "/dev/davinci", "/dev/devmm_svm", "/dev/hisi_hdc", "/dev/kfd", "/dev/dxg")
_DEVICE_MODULES = ("/torch/cuda/__init__.py", "/torch_npu/npu/__init__.py")


class Execution:
    def __init__(self, request: dict[str, Any], tracer: Tracer) -> None:
        self.request = request
        self.tracer = tracer
        self.before_report: Callable[[], None] = lambda: None
        self._pid = os.getpid()

    def first_folder(self) -> str:
        """What Python puts first on `sys.path`."""
        script = self.request["script"]
        return str(os.path.dirname(os.path.realpath(script)) if script else self.request["cwd"])

    def restart(self, mode: str) -> NoReturn:
        self.tracer.quietly(self._write_result, {"restart": mode})
        _exit(0)

    def run(self) -> NoReturn:
        os._exit = self._leave
        self.tracer.before_exec = self._report
        self.tracer.quietly(self._note_start)
        status = 0
        try:
            self._generate()
        except SystemExit as request:
            if isinstance(request.code, int):
                status = request.code
            elif request.code is not None:
                print(request.code, file=sys.stderr)
                status = 1
        except BaseException as error:
            _print_error(error)
            status = 1
        _shut_down()
        self._leave(status)

    def _note_start(self) -> None:
        self.tracer.journal = Journal(self.request["result"] + ".forks")
        script = self.request["script"]
        if script and os.path.realpath(script) != script:  # where it leads is where its helpers are
            self.tracer.note("link", script)

    def _generate(self) -> None:
        request = self.request
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        vars(main)["__builtins__"] = builtins
        if request["function"]:
            sys.argv = [request["script"] or request["module"]]
            source = functions.generate(request)
            with open(request["output"], "w", encoding="utf-8") as file:
                file.write(source)
            return
        arguments = ["--output", request["output"], *request["arguments"]]
        if script := request["script"]:
            sys.argv = [script, *arguments]
            loader = SourceFileLoader("__main__", script)
            vars(main).update(__file__=script, __loader__=loader, __cached__=None)
            exec(compile(loader.get_data(script), script, "exec", dont_inherit=True), vars(main))
        else:
            import runpy

            sys.argv = ["-m", *arguments]
            runpy._run_module_as_main(request["module"])  # type: ignore[attr-defined]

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
        if os.getpid() != self._pid:
            return
        result = {
            "inputs": self.tracer.inputs(),
            "started_ns": self.tracer.started_ns,
            "used_device": _has_device_open(),
            "ir": lowering.last_ir,
        }
        self._write_result(result | {key: self.request[key] for key in ["import_record"] if key in self.request})

    def _write_result(self, result: dict[str, Any]) -> None:
        with io.FileIO(self.request["result"], "w") as file:
            file.write(to_json(result).encode())


def _print_error(error: BaseException) -> None:
    with contextlib.suppress(Exception):
        sys.stdout.flush()
    if isinstance(error, OrchestratorError):
        print(error, file=sys.stderr)
        return
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith((_OURS, "<frozen")):
        frames = frames.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)
    if isinstance(error, ModuleNotFoundError):
        print(
            f"\nThe generator ran under {sys.executable}. Install {error.name} there, "
            "add its folder to `python_path`, or set the target's `python`.",
            file=sys.stderr,
        )
    elif _came_from_asking_a_device(frames):
        print(
            "\nThe generator asked for a device, and this machine has none that it can use. Pass what it wants to know "
            "in `codegen_args`, or call it from a function of yours that supplies the answer.",
            file=sys.stderr,
        )


def _came_from_asking_a_device(frames: types.TracebackType | None) -> bool:
    while frames and not frames.tb_frame.f_code.co_filename.endswith(_DEVICE_MODULES):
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


def _has_device_open() -> bool:
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/self/fd/{name}").startswith(_DEVICES):
                return True
    return False
