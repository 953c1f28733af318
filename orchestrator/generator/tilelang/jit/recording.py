"""Tells `orchestrate record` of each kernel that a program asks the JIT for, and of the calls that made it."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from ....base import spool
from ....base.files import digest_of, read_json, write_file
from . import routes
from .calls import Maker, call_of_jit, makers_on_stack, settled, users_frames
from .identity import Request, UnknownKernelError, Unpatched, identify, name_of
from .saved import portable_options, saved_text
from .seen import COUNTED_AS, FOLDER, WATCH_LIST, Seen, Watch

_CHIP = {"cores": "multi_processor_count", "name": "name", "memory": "total_memory", "l2_cache": "L2_cache_size"}


def install(tilelang: Any) -> None:
    folder = os.environ.get(spool.VARIABLE, "/nowhere")
    if not (watch := read_json(os.path.join(folder, WATCH_LIST))):  # The recording is over.
        return
    builder = getattr(sys.modules.get("tilelang.language.eager.builder"), "Builder", None)
    if lacking := routes.unexpected_in_tilelang() or ("" if hasattr(builder, "get") else "Builder.get"):
        print(f"warning: orchestrate record cannot see the JIT: {tilelang.__file__} has no {lacking}", file=sys.stderr)
        return
    recorder, jit = _Recorder(os.path.join(folder, FOLDER), Watch(**watch)), sys.modules["tilelang.jit"].JITImpl
    routes.wrap(builder, "get", recorder.define_function)
    routes.wrap(jit, "__post_init__", recorder.define_jit)
    routes.wrap(jit, "get_tir", recorder.make_function)
    routes.wrap(jit, "__call__", recorder.call_jit)
    routes.intercept(recorder.compile)
    routes.intercept_tuning(recorder.tune)


class _Thread(threading.local):
    latest: Seen | None = None
    is_trying = False  # The autotuner is compiling a config, which counts only if it wins.


class _Recorder:
    def __init__(self, folder: str, watch: Watch) -> None:
        self._folder, self._watch = folder, watch
        self._unpatched, self._thread = Unpatched(), _Thread()
        # A function's body stays the same object as attributes are added. It is kept, so that its hash stays its own.
        self._makers: dict[int, tuple[Any, list[Maker]]] = {}

    def define_function(self, original: Any, builder: Any) -> Any:
        function = original(builder)
        self._makers[hash(function.body)] = function.body, makers_on_stack(self._watch.functions)
        return function

    def define_jit(self, original: Any, jit: Any) -> None:
        original(jit)
        jit._recorded_makers, jit._recorded_calls = makers_on_stack(self._watch.functions), {}

    def make_function(self, original: Any, jit: Any, /, *arguments: Any, **keywords: Any) -> Any:
        function = original(jit, *arguments, **keywords)
        own = [Maker(call, None)] if (call := call_of_jit(jit, arguments, keywords)) else []
        inner = self._makers.get(hash(function.body), (None, []))[1]
        inner = [each for each in inner if not call or each.call[:3] != call[:3]]
        outer = [each for each in getattr(jit, "_recorded_makers", []) if each not in inner]
        self._makers[hash(function.body)] = function.body, [*own, *outer, *inner]
        return function

    def call_jit(self, original: Any, jit: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """Counts a call that the JIT answers from its memory."""
        self._thread.latest = None
        result = original(jit, *arguments, **keywords)
        with contextlib.suppress(Exception):  # The count is only a guide for people.
            named = {name: each for name, each in keywords.items() if not name.startswith("__")}
            key = jit.func.parse_args(*arguments, **named | keywords.get("__tune_params", {}))[0]
            if self._thread.latest:
                jit._recorded_calls[key] = self._thread.latest
            else:
                self._tell(jit._recorded_calls[key])
        return result

    def compile(self, request: Request) -> None:
        if not hasattr(request.function, "buffer_map"):  # The JIT will say what is wrong with that.
            return
        makers = self._makers.get(hash(request.function.body), (None, []))[1]
        calls = settled(makers + makers_on_stack(self._watch.functions))
        calls = [call for at, call in enumerate(calls) if all(call[:3] != other[:3] for other in calls[:at])]
        frame = next(users_frames(), None)
        place = f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""
        seen = Seen(name_of(request.function), place, sys.executable, calls, {})
        try:
            self._unpatched.check()
            identity = identify(request)
            seen = seen._replace(identity=identity._asdict(), options=portable_options(request, self._watch.folder))
            seen = seen._replace(chip=_chip(json.loads(identity.target)["kind"]))
            if self._watch.saves and not os.path.exists(path := f"{self._folder}/{identity.key}.saved"):
                write_file(path, saved_text(request, self._watch.folder))
        except Exception as error:  # Recording must not change what the program does.
            seen = seen._replace(refusal=str(error) if isinstance(error, UnknownKernelError) else repr(error))
        self._tell(seen)

    def tune(self, run: Callable[[], Any], tuner: Any, configs: list[routes.Config]) -> Any:
        compile_one = routes.compiler_of(tuner)

        def trying(**config: Any) -> Any:
            self._thread.latest, self._thread.is_trying = None, True
            try:
                return compile_one(**config)
            finally:
                self._thread.is_trying = False

        tuner.jit_compile = trying
        result = run()
        # The result may be from the tuner's own cache, and then nothing has passed by.
        routes.compile_config(tuner, {k: v for k, v in (result.config or {}).items() if not k.startswith("__")})
        if seen := self._thread.latest:
            tuned = sorted({name for config in configs for name in config})
            self._tell(seen._replace(calls=[call._replace(tuned=tuned) for call in seen.calls]))
        return result

    def _tell(self, seen: Seen) -> None:
        self._thread.latest = seen
        if not self._thread.is_trying:
            name = digest_of(text := json.dumps(seen._asdict() | {"calls": [each._asdict() for each in seen.calls]}))
            with contextlib.suppress(OSError):  # The spool says so, if it cannot be written.
                if not os.path.exists(path := f"{self._folder}/{name}.seen"):
                    write_file(path, text)
            spool.record(COUNTED_AS, {"seen": name})


def _chip(kind: str) -> dict[str, Any]:
    """Returns what a generator must hear of the device in order to make the same functions."""
    module = getattr(sys.modules.get("torch"), kind, None)
    if module is None or not module.is_available():
        return {}
    properties = module.get_device_properties(module.current_device())
    return {key: getattr(properties, name) for key, name in _CHIP.items() if hasattr(properties, name)}
