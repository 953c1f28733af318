"""`verify`: builds the chosen variants, and checks them in child processes so that a crash takes only one."""

from __future__ import annotations

import importlib
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ..errors import OrchestratorError, UsageError
from ..plan.selection import check_selectors, matching_variants
from ..steps.processes import describe_exit
from ..steps.schema import Json
from .cases import Variant
from .catalogs import Catalog, is_device_only
from .devices import device_named
from .errors import ForeignMachineError
from .variants import describe, label_of

_forks = multiprocessing.get_context("fork")


class Settings(NamedTuple):
    seed: int = 0
    bench: bool = False
    timeout: float = 300  # seconds for each variant


def verify(catalogs: Sequence[Catalog], selectors: Sequence[str], settings: Settings) -> Iterator[Json]:
    """A result for each variant, as soon as it is known. Its `status` is passed, failed or skipped."""
    listed: list[Any] = [{"kernels": _selectable(catalog)} for catalog in catalogs]
    check_selectors(listed, selectors)
    for catalog, plan in zip(catalogs, listed, strict=True):
        chosen = [
            (kernel["key"], variant)
            for kernel in plan["kernels"]
            for variant in kernel["variants"]
            if not selectors
            or any(variant in matching_variants(kernel | {"variants": [variant]}, s) for s in selectors)
        ]
        yield from _verify_target(catalog, chosen, settings) if chosen else ()


def _selectable(catalog: Catalog) -> list[Json]:
    return [
        {"key": key, "variants": [variant | {"description": describe(variant)} for variant in kernel["variants"]]}
        for key, kernel in catalog.kernels.items()
    ]


def _verify_target(catalog: Catalog, chosen: list[tuple[str, Json]], settings: Settings) -> Iterator[Json]:
    checks = catalog.checks()
    absence, hardware = (catalog.missing, None) if catalog.missing else _probe(catalog)

    def reason_to_skip(key: str, variant: Json) -> str | None:
        if is_device_only(variant):
            return "it is device-only, so only a runtime can launch it"
        return absence or (None if key in checks else "it has no `check` in the manifest")

    runnable = [(key, variant) for key, variant in chosen if not reason_to_skip(key, variant)]
    if runnable:
        _import_checking()
    unbuilt = catalog.prepare(runnable)
    worker = _Worker(catalog, checks, settings)
    try:
        for key, variant in chosen:
            started = time.monotonic()
            if reason := reason_to_skip(key, variant):
                result = {"status": "skipped", "message": reason}
            elif report := unbuilt.get((key, variant["key"])):
                result = {"status": "failed", "message": report}
            else:
                result = worker.check(key, variant["key"])
            yield {
                "target": catalog.target,
                "kernel": key,
                "variant": variant["key"],
                "label": label_of(key, variant),
                "params": variant["params"],
                "device": hardware,
                **{"status": None, "message": "", "cases": 0, "worst": None, "bench": None, "output": ""},
                **result,
                "seconds": time.monotonic() - started,
            }
    finally:
        worker.close()


def _import_checking() -> None:
    """Once, before any fork."""
    try:
        importlib.import_module(".checking", __package__)
    except ImportError as error:
        raise UsageError(f"verify needs PyTorch ({error}); run `pip install torch`") from None


def _probe(catalog: Catalog) -> tuple[str | None, str | None]:
    """Why the target cannot run here, or else the device's name. A process that has asked a GPU cannot fork."""

    def answer() -> None:
        device = device_named(catalog.device)
        absence = device.absence(catalog.arch)
        theirs.send((absence, None if absence else device.describe()))

    ours, theirs = _forks.Pipe()
    child = _forks.Process(target=answer)
    child.start()
    theirs.close()
    with ours:
        try:
            found: tuple[str | None, str | None] = ours.recv()
        except EOFError:
            found = (f"looking for a {catalog.device} device crashed", None)
    child.join()
    return found


class _Worker:
    """One child checks variant after variant, which spares starting a GPU each time. Any failure ends it."""

    def __init__(self, catalog: Catalog, checks: dict[str, Json], settings: Settings) -> None:
        self.catalog = catalog
        self.checks = checks
        self.settings = settings
        self._child: Any = None
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def check(self, key: str, variant_key: str) -> Json:
        is_used = self._child is not None
        if not is_used:
            self._connection, theirs = _forks.Pipe()
            self._child = _forks.Process(target=self._serve, args=(theirs,))
            self._child.start()
            theirs.close()
        result = self._ask(key, variant_key)
        if result["status"] != "failed":
            return result
        timed_out = self._child.exitcode == -signal.SIGALRM
        self._stop()
        # An earlier kernel may have damaged the process, so only a failure in a new one counts.
        return self.check(key, variant_key) if is_used and not timed_out else result

    def _ask(self, key: str, variant_key: str) -> Json:
        self._output.seek(0)
        self._output.truncate()
        case = ""
        try:
            self._connection.send((key, variant_key))
            while isinstance(answer := self._connection.recv(), str):
                case = f"{answer}: "
        except (EOFError, OSError):
            self._child.join()
            status = self._child.exitcode
            late = f"it took more than {self.settings.timeout:g} s; see --timeout"
            cause = late if status == -signal.SIGALRM else f"it crashed: the process {describe_exit(status)}"
            answer = {"status": "failed", "message": case + cause.partition(" (")[0]}
        self._output.seek(max(0, os.fstat(self._output.fileno()).st_size - 4000))
        return {**answer, "output": self._output.read().decode(errors="replace")}

    def _serve(self, connection: Connection) -> None:
        self._connection.close()
        for stream in (1, 2):
            os.dup2(self._output.fileno(), stream)
        # The default action ends even a kernel that never returns.
        for ending in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
            signal.signal(ending, signal.SIG_DFL)
        while True:
            try:
                key, variant_key = connection.recv()
            except EOFError:
                return
            signal.setitimer(signal.ITIMER_REAL, self.settings.timeout)
            result = self._check_here(key, variant_key, connection)
            signal.setitimer(signal.ITIMER_REAL, 0)
            _flush()
            connection.send(result)

    def _check_here(self, key: str, variant_key: str, connection: Connection) -> Json:
        import torch

        from .checking import check_variant

        catalog, settings = self.catalog, self.settings
        if catalog.device == "cuda" and not torch.cuda.is_available():
            return {"status": "skipped", "message": f"torch {torch.__version__} cannot use this machine's GPU"}
        try:
            kernel = catalog.load(key, variant_key)
        except ForeignMachineError as error:
            return {"status": "skipped", "message": str(error)}
        except OrchestratorError as error:
            return {"status": "failed", "message": str(error)}
        return check_variant(Variant(catalog, kernel, settings.bench), self.checks[key], settings.seed, connection.send)

    def _stop(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child.join()
            self._connection.close()
            self._child = None

    def close(self) -> None:
        self._stop()
        self._output.close()


def _flush() -> None:
    import ctypes

    sys.stdout.flush()
    sys.stderr.flush()
    ctypes.CDLL(None).fflush(None)
