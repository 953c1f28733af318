"""Runs contests in a child process, so that a candidate that crashes or hangs takes only itself out."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ...backends.common.backend import device_named
from ...base.code import load
from ...base.errors import OrchestratorError
from ...base.processes import describe_exit
from ...model.kernel import Check, Target
from ...model.tuning import Contest, Result, Verdict, check_name, name_of
from ...runtime.variants import Params
from ..loaded import Kernel
from ..verify import import_checking
from .check_inputs import CheckInputs

_forks = multiprocessing.get_context("fork")
_THE_CHECK = -1
_PR_SET_PDEATHSIG = 1


class Venue(NamedTuple):
    target: Target
    hardware: str
    libraries: str  # a folder
    checks: dict[str, Check]
    load: Callable[[str, Params], Kernel]  # for a check that uses other kernels
    timeout: float  # seconds for one launch, or for making one case
    checkout: str  # the folder in which all that a check reads counts
    build: str = ""
    files_of: Callable[[str, Params], list[str]] = lambda kernel, params: []  # that a loaded kernel is made from


class _Death(NamedTuple):
    candidate: int
    why: str
    is_certain: bool  # no other candidate can be to blame


class Measurer:
    """One child serves contest after contest, which spares starting a GPU each time."""

    def __init__(self, venue: Venue) -> None:
        self.venue = venue
        self._child: Any = None
        self._state: Any = _forks.RawArray("i", 2)  # who is running, and how often that has changed among candidates
        self._check_file = ""  # whose checks the child has run
        self._reads: dict[str, str] = {}  # by those

    def measure(self, contest: Contest) -> Verdict:
        if (file := self.venue.checks[contest.kernel].file) != self._check_file:
            if self._check_file:
                self.close()
            self._check_file, self._reads = file, {}
        left_out = {number: each.failure for number, each in enumerate(contest.entrants) if not each.entry}
        passed: set[tuple[int, int]] = set()
        cleared: set[int] = set()
        while field := [number for number in range(len(contest.entrants)) if number not in left_out]:
            end = self._run(contest, field, passed, left_out)
            # Another may have damaged the process, so it gets a second try by itself.
            if isinstance(end, _Death) and not end.is_certain and end.candidate not in cleared:
                cleared.add(end.candidate)
                alone = field if end.candidate == _THE_CHECK else [end.candidate]
                if not isinstance(end := self._run(contest, alone, set(), left_out), _Death):
                    continue
            if isinstance(end, _Death) and end.candidate != _THE_CHECK:
                left_out[end.candidate] = end.why
            elif isinstance(end, (_Death, str)):
                problem = end if isinstance(end, str) else f"its check failed: {end.why}"
                return Verdict(self._result(contest, {}, left_out) if left_out else None, left_out, problem)
            elif end:
                return Verdict(self._result(contest, end, left_out), left_out)
        return Verdict(self._result(contest, {}, left_out), left_out, "no candidate is left")

    def _result(self, contest: Contest, seconds: dict[int, float], left_out: dict[int, str]) -> Result:
        rejected = sorted(name_of(contest.entrants[number].settings) for number in left_out)
        subject, measured = (contest.kernel, contest.arch, contest.params), (self.venue.hardware, "")
        result = Result(*subject, None, None, None, *measured, contest.candidates, self.venue.target.name)
        if not seconds:
            return result._replace(rejected=rejected)
        best = min(seconds, key=seconds.__getitem__)
        times = {number: float(f"{each * 1e6:.4g}") for number, each in seconds.items()}
        winner, check = contest.entrants[best], self.venue.checks[contest.kernel]
        return result._replace(
            winner=winner.settings,
            microseconds=times[best],
            default_microseconds=times.get(0),
            source=winner.source,
            options=winner.options,
            check=check_name(check.file, check.function),
            reads=dict(sorted({**self._reads, **winner.reads}.items())),
            rejected=rejected,
        )

    def _run(
        self, contest: Contest, field: list[int], passed: set[tuple[int, int]], left_out: dict[int, str]
    ) -> dict[int, float] | str | _Death:
        if self._child is None:
            import_checking()  # once, for however many children the candidates end
            self.start()
        why = ""
        with contextlib.suppress(EOFError, OSError):
            self._connection.send((contest, field, passed))
            while True:
                match self._connection.recv():
                    case "passed", candidate, case:
                        passed.add((candidate, case))
                    case "failed", candidate, message:
                        left_out[candidate] = message
                    case "read", name, digest:
                        self._reads.setdefault(name, digest)
                    case "raised", message:
                        why = message
                    case "done", dict(seconds):
                        return seconds
                    case "done", problem:
                        return str(problem)
        self._child.join()
        status = self._child.exitcode
        self.close()
        if status == -signal.SIGALRM:
            return _Death(self._state[0], f"it took more than {self.venue.timeout:g} s; see --timeout", True)
        why = why or f"it crashed: the process {describe_exit(status).partition(' (')[0]}"
        return _Death(self._state[0], why, self._state[1] <= (self._state[0] != _THE_CHECK))

    def start(self) -> None:
        """Called early, it has torch and the device ready by the time that the candidates are."""
        self._state[:] = _THE_CHECK, 0
        self._connection, theirs = _forks.Pipe()
        self._child = _forks.Process(target=_Child(self.venue, theirs, self._state).serve, args=(self._connection,))
        self._child.start()
        theirs.close()

    def close(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child.join()
            self._connection.close()
            self._child = None


class _Child:
    """The referee's end in the child."""

    def __init__(self, venue: Venue, connection: Connection, state: Any) -> None:
        self.venue, self.connection, self.state = venue, connection, state
        self._latest: int | None = None
        self._inputs: CheckInputs | None = None

    def enter(self, candidate: int | None) -> None:
        if candidate is not None and candidate != self._latest:
            self.state[1], self._latest = min(self.state[1] + 1, 2), candidate
        self.state[0] = _THE_CHECK if candidate is None else candidate
        signal.setitimer(signal.ITIMER_REAL, self.venue.timeout)

    def passed(self, candidate: int, case: int) -> None:
        self.connection.send(("passed", candidate, case))

    def failed(self, candidate: int, why: str) -> None:
        self.connection.send(("failed", candidate, why))

    def serve(self, parents_end: Connection) -> None:
        parents_end.close()
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # it has a copy of the parent's locks
        with tempfile.TemporaryFile() as output:  # a kernel that prints would do so thousands of times
            os.dup2(output.fileno(), 1)
        # The default action ends even a kernel that never returns.
        for ending in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
            signal.signal(ending, signal.SIG_DFL)
        try:
            with contextlib.suppress(Exception):  # the first contest reports it
                load("runtime.verify.contest:warm_up")(device_named(self.venue.target.device))
            while True:
                self.connection.send(("done", self._contest(*self.connection.recv())))
                signal.setitimer(signal.ITIMER_REAL, 0)
                self._latest = None
        except Exception as error:
            with contextlib.suppress(OSError):
                self.connection.send(("raised", f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"))
        os._exit(1)

    def _contest(self, contest: Contest, field: list[int], passed: set[tuple[int, int]]) -> dict[int, float] | str:
        from ...runtime.verify.contest import Field

        venue, target, kernels = self.venue, self.venue.target, {}
        self.enter(None)
        if absence := device_named(target.device).absence_in_torch():
            return absence
        for number in field:
            library, entry = contest.entrants[number].library, contest.entrants[number].entry
            assert entry
            self.state[0] = number
            try:
                kernels[number] = Kernel(
                    contest.label, f"{venue.libraries}/{library}", entry, target.device, target.arch
                )
            except OrchestratorError as error:
                self.failed(number, str(error))
        check = venue.checks[contest.kernel]
        if self._inputs is None:
            self._inputs = CheckInputs(check, venue.checkout, venue.build, self._tell_read)
            self._inputs.install()
        return Field(dict(kernels), self, passed).run(target, check, self._load) if kernels else {}

    def _tell_read(self, name: str, digest: str) -> None:
        self.connection.send(("read", name, digest))

    def _load(self, kernel: str, params: Params) -> Kernel:
        """A kernel that the check uses is part of it."""
        loaded = self.venue.load(kernel, params)
        assert self._inputs
        for path in self.venue.files_of(kernel, params):
            self._inputs.note(path)
        return loaded
