"""Answers TileLang's JIT with the kernels of the wheel that this file is in.

Each wheel has its own copy of this code. The first to be loaded stands before the JIT and asks them all, so what
`Wheel` offers to `_Server` must stay the same in every release.
"""

from __future__ import annotations

import contextlib
import difflib
import functools
import json
import math
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from . import routes
from .identity import (
    MODULES_OF_ASSERTS,
    Identity,
    Request,
    UnknownKernelError,
    Unpatched,
    identify,
    keep_device_asserts,
    name_of,
    target_of,
)

_MODES = ("fallback", "strict", "off")
_HERE = os.path.dirname(__file__)


class NotBuiltError(RuntimeError):
    """Under ORCHESTRATOR_JIT=strict, a program asked for a kernel that no wheel has."""


class Hit(NamedTuple):
    kernel: str  # This is the program's function, with its tensors.
    built: str  # This is the manifest's kernel, with the variant's parameters.


class Miss(NamedTuple):
    kernel: str
    reason: str


class Report(NamedTuple):
    hits: list[Hit]
    misses: list[Miss]

    def __repr__(self) -> str:
        lines = [f"{len(self.hits)} served, {len(self.misses)} missed"]
        lines += [f"served  {kernel} by {built}" for kernel, built in self.hits]
        return "\n".join([*lines, *(f"missed  {kernel}: {reason}" for kernel, reason in self.misses)])


class _Built(NamedTuple):
    """This is a row of a target's table.json, which export/jit/source.py writes."""

    folder: str
    identity: Identity
    label: str
    params: dict[str, Any]
    number: int
    needs_a_tensor: bool
    has_several_archs: bool


class Wheel:
    def __init__(self) -> None:
        self.hits: dict[Hit, None] = {}
        self._kernels: dict[tuple[str, str | None], Any] = {}  # Each back end's kernels are called in its own way.

    @functools.cached_property
    def _table(self) -> dict[str, _Built]:
        folders = sorted(entry.path for entry in os.scandir(_HERE) if os.path.exists(f"{entry.path}/table.json"))
        rows = (
            _Built(folder, **row | {"identity": Identity(**row["identity"])})
            for folder in folders
            for row in _read(f"{folder}/table.json")
        )
        return {row.identity.key: row for row in rows}

    def answer(self, *arguments: Any) -> Any:
        """Takes the fields of a Request. Returns the kernel, or else how near it came, from 0 to 4, and why."""
        request = Request(*arguments)
        wanted = identify(request)
        if (built := self._table.get(wanted.key)) is None:
            return max((_difference(wanted, each) for each in self._table.values()), default=(0.0, "none was built"))
        # Such an entry runs the code for the current device, whichever architecture the program named.
        if built.has_several_archs and str(target_of(request)) != str(target_of(Request(None, target="auto"))):
            return 4.0, f"{built.label} has several architectures, and the program asks for one that is not its GPU's"
        if (key := (wanted.key, request.execution_backend)) not in self._kernels:
            from .stand_in import BuiltKernel

            entry, source = _library(built.folder)["kernel"](built.number), functools.partial(_source, built)
            self._kernels[key] = BuiltKernel(request, entry, built.needs_a_tensor, source)
        self.hits[Hit(f"{wanted.name}({wanted.parameters})", built.label)] = None
        return self._kernels[key]

    def may_have(self, config: routes.Config) -> bool:
        return any(all(each.params.get(k) == v for k, v in config.items()) for each in self._table.values())


@functools.cache
def _read(path: str) -> Any:
    with open(path, "rb") as file:
        return json.load(file)


def _source(built: _Built) -> str:
    return str(_read(f"{built.folder}/sources.json")[built.identity.key])


@functools.cache
def _library(folder: str) -> Any:
    import tvm_ffi

    return tvm_ffi.load_module(f"{folder}/kernels.so")


def _difference(wanted: Identity, built: _Built) -> tuple[float, str]:
    have, nearest = built.identity, f"the nearest is {built.label}"
    if wanted.tilelang != have.tilelang:
        return 0.1, f"the wheel was built with tilelang {have.tilelang}, and this is {wanted.tilelang}"
    if wanted.function == have.function:
        if wanted.target != have.target:
            return 3.0, f"{nearest}, which was built for {_place(have)} and not for {_place(wanted)}"
        return 3.5, f"{nearest}, which has the options {have.options} and not {wanted.options}"
    if wanted.name != have.name:
        return 0.2 + _likeness(wanted.name, have.name) / 2, f"no kernel of this name was built; {nearest}"
    if wanted.parameters != have.parameters:
        return 1 + _likeness(wanted.parameters, have.parameters), f"{nearest}, which takes ({have.parameters})"
    return 2.0, f"{nearest}, whose code differs: its source, an argument or a variable that it reads has changed"


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one, other).quick_ratio()


def _place(identity: Identity) -> str:
    target = json.loads(identity.target)
    return str(target.get("arch", target["kind"]))


class _Server:
    """There is one for the process, on the module tilelang."""

    def __init__(self) -> None:
        self.wheels: list[Any] = []
        self.misses: dict[tuple[str, str], None] = {}
        self._has_stepped_aside = False
        self._probing = threading.local()

    def start(self) -> None:
        if lacking := routes.unexpected_in_tilelang():
            return self._step_aside(f"this tilelang has no {lacking}")
        _find_gpus_without_a_toolkit()
        self._unpatched = Unpatched()
        routes.intercept(self._answer)
        routes.intercept_tuning(self._tune)

    def _step_aside(self, why: str) -> None:
        if not self._has_stepped_aside:
            print(f"warning: the built kernels are not used, and the JIT compiles as before: {why}", file=sys.stderr)
        self._has_stepped_aside = True

    def _answer(self, request: Request) -> Any:
        if _mode() == "off" or not hasattr(request.function, "buffer_map"):
            return None
        kernel, why = self._look_up(request)
        if kernel is not None:
            return kernel
        if getattr(self._probing, "is_on", False):
            raise NotBuiltError(why)
        name = name_of(request.function)
        with contextlib.suppress(Exception):
            name += f"({identify(request).parameters})"
        self.misses[name, why] = None
        if _mode() == "strict":
            raise NotBuiltError(
                f"the kernel {name} was not built, and ORCHESTRATOR_JIT is strict: {why}. "
                "To add it, run this program under `orchestrate record`, and make the wheel again"
            )
        return None

    def _look_up(self, request: Request) -> tuple[Any, str]:
        misses = []
        try:
            self._unpatched.check()
            target_of(request)
        except Exception as error:  # The JIT will say the same of a target that it cannot find.
            return None, str(error)
        for wheel in self.wheels:
            try:
                if not isinstance(found := wheel.answer(*request), tuple):
                    return found, ""
                misses.append(found)
            except Exception as error:
                if type(error).__name__ != UnknownKernelError.__name__:  # Each wheel has its own class.
                    self._step_aside(f"{type(error).__name__}: {error}")
                misses.append((5.0, str(error)))
        return None, max(misses)[1]

    def _tune(self, run: Callable[[], Any], tuner: Any, configs: list[routes.Config]) -> Any:
        """A config that was built is one that tuning chose, so there is nothing to compile or to time.

        It may have been chosen for other arguments, so it must still pass the autotuner's check.
        """
        if _mode() == "off":
            return run()
        unbuilt = []
        for config in sorted(configs, key=lambda each: not any(wheel.may_have(each) for wheel in self.wheels)):
            self._probing.is_on = True
            try:
                kernel = routes.compile_config(tuner, config)
            except Exception as error:  # The tuner also passes over a config that cannot be made.
                unbuilt += [config] if isinstance(error, NotBuiltError) else []
                continue
            finally:
                self._probing.is_on = False
            # The JIT may have compiled this one earlier.
            if type(kernel).__name__ != "BuiltKernel" or not routes.passes_the_check(tuner, kernel):
                continue
            kernel.update_tuner_result(math.nan, config, math.nan)
            result = sys.modules["tilelang.autotuner.tuner"].AutotuneResult
            return result(math.nan, config, math.nan, kernel.get_kernel_source(), kernel.prim_func, kernel)
        if _mode() == "strict" and unbuilt:
            routes.compile_config(tuner, unbuilt[0])  # This raises the miss, which the tuner would only log.
        return run()


def _mode() -> str:
    mode = os.environ.get("ORCHESTRATOR_JIT", "").strip().lower() or _MODES[0]
    if mode not in _MODES:
        raise ValueError(f"ORCHESTRATOR_JIT is '{mode}'; set it to one of {', '.join(_MODES)}")
    return mode


def _find_gpus_without_a_toolkit() -> None:
    """For `target="auto"`, TileLang takes a GPU only if it also finds a CUDA toolkit, which a hit does not need."""
    for name in MODULES_OF_ASSERTS:  # Counting the devices does not start CUDA, so the program can still fork.
        keep_device_asserts(sys.modules.get(name), lambda: sys.modules["torch"].cuda.device_count() > 0)
    if hasattr(module := sys.modules.get("tilelang.cuda.target"), "check_cuda_availability"):
        routes.wrap(module, "check_cuda_availability", lambda ask: ask() or sys.modules["torch"].cuda.is_available())


_wheel = Wheel()


def install(tilelang: Any) -> None:
    if os.environ.get("ORCHESTRATOR_JIT") == "off":
        return
    if not hasattr(tilelang, "_orchestrator_server"):
        tilelang._orchestrator_server = _Server()
        tilelang._orchestrator_server.start()
    tilelang._orchestrator_server.wheels.append(_wheel)


def jit_report() -> Report:
    """Returns the kernels that this wheel has served in this process, and those that no wheel had."""
    server = getattr(sys.modules.get("tilelang"), "_orchestrator_server", None)
    return Report(list(_wheel.hits), [Miss(*each) for each in (server.misses if server else ())])
