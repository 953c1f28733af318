"""`verify`: builds the chosen variants, and checks them in child processes so that a crash takes only one."""

import contextlib
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple, cast

from ..backends.common.backend import all_backends, device_named
from ..base.code import load
from ..base.errors import ForeignMachineError, OrchestratorError, UsageError
from ..base.processes import describe_exit
from ..model.kernel import Check, Target, Variant
from ..model.results import CheckOutcome, VariantResult
from ..model.selector import Selector, check_selectors, narrowed
from ..runtime.verify.cases import CheckedVariant
from .catalogs import Catalog

_forks = multiprocessing.get_context("fork")


class Settings(NamedTuple):
    seed: int = 0
    bench: bool = False
    timeout: float = 300  # seconds for each variant
    jobs: int | None = None  # with None, a build's usual number, and one check at a time


def verify(catalogs: Sequence[Catalog], selectors: Sequence[Selector], settings: Settings) -> Iterator[VariantResult]:
    """Yields a result for each variant, as soon as it is known."""
    check_selectors([kernel for catalog in catalogs for kernel in catalog.kernels.values()], selectors)
    for catalog in catalogs:
        chosen = [(each.key, v) for each in narrowed(catalog.kernels.values(), selectors) for v in each.variants]
        yield from _verify_target(catalog, chosen, settings) if chosen else ()


def _verify_target(catalog: Catalog, chosen: list[tuple[str, Variant]], settings: Settings) -> Iterator[VariantResult]:
    checks = catalog.checks()
    probe = cache(lambda arch: (catalog.missing, None) if catalog.missing else probe_device(catalog.target, arch))
    hardware = probe(catalog.target.arch)[1]

    def reason_to_skip(key: str, variant: Variant) -> str | None:
        if variant.files.binary:
            return "it is device-only, so only a runtime can launch it"
        absence = probe(variant.arch_in(catalog.target))[0]
        return absence or (None if key in checks else "it has no `check` in the manifest")

    runnable = [(key, variant) for key, variant in chosen if not reason_to_skip(key, variant)]
    if runnable:
        import_checking()
    unbuilt = catalog.prepare(runnable, settings.jobs)
    known: dict[tuple[str, str], tuple[CheckOutcome, float]] = {}
    for key, variant in chosen:
        if reason := reason_to_skip(key, variant):
            known[key, variant.key] = CheckOutcome("skipped", reason), 0
        elif failure := unbuilt.get((key, variant.key)):
            unjudged = CheckOutcome("skipped", f"not checked: {failure.message}")
            known[key, variant.key] = unjudged if failure.is_unjudgeable else CheckOutcome("failed", failure.report), 0
    waiting = deque((key, variant.key) for key, variant in chosen if (key, variant.key) not in known)
    # Timings must not share the machine.
    count = min(len(waiting), 1 if settings.bench else settings.jobs or 1)
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(contextlib.closing(_Worker(catalog, checks, settings))) for _ in range(count)]
        for key, variant in chosen:
            while (key, variant.key) not in known:
                for worker in workers:
                    if worker.task is None and waiting:
                        worker.begin(waiting.popleft())
                busy = {worker.connection: worker for worker in workers if worker.task}
                for connection in wait(list(busy)):
                    known.update(busy[cast(Connection, connection)].receive())
            names = catalog.target.name, key, variant.key, variant.label(key)
            yield VariantResult(*names, variant.values, hardware, *known[key, variant.key])


def import_checking() -> None:
    """Once, before any fork."""
    try:
        load("runtime.verify.checking:check_variant")
    except ImportError as error:
        raise UsageError(f"verify needs PyTorch ({error}); run `pip install torch`") from None


def probe_device(target: Target, arch: str | None) -> tuple[str | None, str | None]:
    """Returns why the target cannot run here, or else the device's name. A process that has asked a GPU cannot fork."""

    def answer() -> None:
        device = device_named(target.device)
        absence = device.absence(arch)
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
        self.task: tuple[str, str] | None = None
        self._child: Any = None
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def begin(self, task: tuple[str, str]) -> None:
        """`task` is a kernel's key and a variant's."""
        self.task, self._case, self._started = task, "", time.monotonic()
        self._is_used = self._child is not None
        self._output.seek(0)
        self._output.truncate()
        if not self._is_used:
            self.connection, theirs = _forks.Pipe()
            self._child = _forks.Process(target=self._serve, args=(theirs,))
            self._child.start()
            theirs.close()
        with contextlib.suppress(OSError):  # it has died, which `receive` finds
            self.connection.send(task)

    def receive(self) -> dict[tuple[str, str], tuple[CheckOutcome, float]]:
        """Takes the child's next message. Once the task is done, gives its outcome and its seconds."""
        task, answer = self.task, self._next_message()
        assert task
        if isinstance(answer, str):
            self._case = f"{answer}: "
            return {}
        self._output.seek(max(0, os.fstat(self._output.fileno()).st_size - 4000))
        outcome = answer._replace(output=self._output.read().decode(errors="replace"))
        if outcome.status == "failed":
            timed_out = self._child.exitcode == -signal.SIGALRM
            self._stop()
            # An earlier kernel may have damaged the process, so only a failure in a new one counts.
            if self._is_used and not timed_out:
                self.begin(task)
                return {}
        self.task = None
        return {task: (outcome, time.monotonic() - self._started)}

    def _next_message(self) -> str | CheckOutcome:
        try:
            message = self.connection.recv()
            return message if isinstance(message, str) else CheckOutcome(*message)
        except (EOFError, OSError):
            self._child.join()
            status = self._child.exitcode
            late = f"it took more than {self.settings.timeout:g} s; see --timeout"
            cause = late if status == -signal.SIGALRM else f"it crashed: the process {describe_exit(status)}"
            return CheckOutcome("failed", self._case + cause.partition(" (")[0])

    def _serve(self, connection: Connection) -> None:
        self.connection.close()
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

        from ..runtime.verify.checking import check_variant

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
        misjudged = [dtype for each in all_backends() for dtype in each.misjudged.get(catalog.target.toolchain, ())]
        return check_variant(variant, self.checks[key], settings.seed, connection.send, misjudged)

    def _stop(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child.join()
            self.connection.close()
            self._child = None

    def close(self) -> None:
        self._stop()
        self._output.close()


def _flush() -> None:
    import ctypes

    sys.stdout.flush()
    sys.stderr.flush()
    ctypes.CDLL(None).fflush(None)
