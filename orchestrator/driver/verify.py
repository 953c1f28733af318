"""`verify`: builds the chosen variants, and checks them in child processes so that a crash takes only one."""

import contextlib
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ..backends.common.backend import device_named
from ..base.code import load
from ..base.errors import ForeignMachineError, OrchestratorError, UsageError
from ..base.processes import describe_exit
from ..model.kernel import Check, Target, Variant
from ..model.results import CheckOutcome, VariantResult
from ..model.selector import Selector, check_selectors, narrowed
from ..runtime.cases import CheckedVariant
from .catalogs import Catalog

_forks = multiprocessing.get_context("fork")


class Settings(NamedTuple):
    seed: int = 0
    bench: bool = False
    timeout: float = 300  # seconds for each variant


def verify(catalogs: Sequence[Catalog], selectors: Sequence[Selector], settings: Settings) -> Iterator[VariantResult]:
    """A result for each variant, as soon as it is known."""
    check_selectors([kernel for catalog in catalogs for kernel in catalog.kernels.values()], selectors)
    for catalog in catalogs:
        chosen = [(each.key, v) for each in narrowed(catalog.kernels.values(), selectors) for v in each.variants]
        yield from _verify_target(catalog, chosen, settings) if chosen else ()


def _verify_target(catalog: Catalog, chosen: list[tuple[str, Variant]], settings: Settings) -> Iterator[VariantResult]:
    checks = catalog.checks()
    absence, hardware = (catalog.missing, None) if catalog.missing else _probe(catalog.target)

    def reason_to_skip(key: str, variant: Variant) -> str | None:
        if variant.files.binary:
            return "it is device-only, so only a runtime can launch it"
        return absence or (None if key in checks else "it has no `check` in the manifest")

    runnable = [(key, variant) for key, variant in chosen if not reason_to_skip(key, variant)]
    if runnable:
        _import_checking()
    unbuilt = catalog.prepare(runnable)
    with contextlib.closing(_Worker(catalog, checks, settings)) as worker:
        for key, variant in chosen:
            started = time.monotonic()
            if reason := reason_to_skip(key, variant):
                outcome = CheckOutcome("skipped", reason)
            elif failure := unbuilt.get((key, variant.key)):
                outcome = CheckOutcome("failed", failure.report)
            else:
                outcome = worker.check(key, variant.key)
            names = catalog.target.name, key, variant.key, variant.label(key)
            yield VariantResult(*names, variant.values, hardware, outcome, time.monotonic() - started)


def _import_checking() -> None:
    """Once, before any fork."""
    try:
        load("runtime.checking:check_variant")
    except ImportError as error:
        raise UsageError(f"verify needs PyTorch ({error}); run `pip install torch`") from None


def _probe(target: Target) -> tuple[str | None, str | None]:
    """Why the target cannot run here, or else the device's name. A process that has asked a GPU cannot fork."""

    def answer() -> None:
        device = device_named(target.device)
        absence = device.absence(target.arch)
        theirs.send((absence, None if absence else device.describe()))

    ours, theirs = _forks.Pipe()
    child = _forks.Process(target=answer)
    child.start()
    theirs.close()
    with ours:
        try:
            found: tuple[str | None, str | None] = ours.recv()
        except EOFError:
            found = (f"looking for a {target.device} device crashed", None)
    child.join()
    return found


class _Worker:
    """One child checks variant after variant, which spares starting a GPU each time. Any failure ends it."""

    def __init__(self, catalog: Catalog, checks: dict[str, Check], settings: Settings) -> None:
        self.catalog = catalog
        self.checks = checks
        self.settings = settings
        self._child: Any = None
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def check(self, key: str, variant_key: str) -> CheckOutcome:
        is_used = self._child is not None
        if not is_used:
            self._connection, theirs = _forks.Pipe()
            self._child = _forks.Process(target=self._serve, args=(theirs,))
            self._child.start()
            theirs.close()
        result = self._ask(key, variant_key)
        if result.status != "failed":
            return result
        timed_out = self._child.exitcode == -signal.SIGALRM
        self._stop()
        # An earlier kernel may have damaged the process, so only a failure in a new one counts.
        return self.check(key, variant_key) if is_used and not timed_out else result

    def _ask(self, key: str, variant_key: str) -> CheckOutcome:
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
            answer = CheckOutcome("failed", case + cause.partition(" (")[0])
        self._output.seek(max(0, os.fstat(self._output.fileno()).st_size - 4000))
        return CheckOutcome(*answer)._replace(output=self._output.read().decode(errors="replace"))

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

    def _check_here(self, key: str, variant_key: str, connection: Connection) -> CheckOutcome:

        from ..runtime.checking import check_variant

        catalog, settings = self.catalog, self.settings
        if absence := device_named(catalog.target.device).absence_in_torch():
            return CheckOutcome("skipped", absence)
        try:
            kernel = catalog.load(key, variant_key)
        except ForeignMachineError as error:
            return CheckOutcome("skipped", str(error))
        except OrchestratorError as error:
            return CheckOutcome("failed", str(error))
        variant = CheckedVariant(catalog.target, kernel, settings.bench, catalog.load)
        return check_variant(variant, self.checks[key], settings.seed, connection.send)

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
