"""The one queue for the cores that compiler calls use.

ninja runs the graph, and counts steps. But a compile step may have many calls to make, or share one with other steps.
So it lends the place that ninja gave it, and each call waits here for a lent place or for one that ninja is not using.

Every decision is made in `_decide`, after a step or a call has changed its state. Work is held back only while
something else is running, so the next change is sure to come.
"""

import contextlib
import heapq
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

from ...base.errors import StepError
from ...model.steps import CompileArgs, Event, Step
from .shared_calls import Work, all_calls, full_call, weight_of

HEADER_WEIGHT = 10**9  # A call that parses a vendor's headers is the longest work there is.
_STOPPED = "the build has stopped"


class State(Enum):
    DUE = auto()  # The plan has this compile step ahead, and one of its generators has not succeeded yet.
    READY = auto()  # Its generators have succeeded, so it can start before ninja asks for it.
    PREPARING = auto()  # It has started, and may yet bring work for a shared call.
    GATHERED = auto()  # Its work waits for more to share a call with.
    RUNNING = auto()  # It has started, and has no more work to bring. Any other kind of step starts here.
    ENDED = auto()  # It has succeeded or failed.


class _Call(NamedTuple):
    rank: tuple[int, int]  # The heaviest is first, and then the oldest.
    start: Callable[[], object]
    waiters: list[Future[Any]]
    is_shared: bool


def _may_share(step: Step) -> bool:
    return isinstance(step.args, CompileArgs) and bool(step.args.launcher_compiler)


class Scheduler:
    def __init__(self) -> None:
        self.limit: int | None = 1  # This is ninja's -j. If it is unknown, the most steps seen at once stand for it.
        self._lock = threading.Lock()
        self._order = itertools.count()
        self._queue: list[_Call] = []
        self._gathered: list[tuple[Step, Work]] = []
        self._kept_places = self._lent_places = self._most_places = 0  # of the steps that ninja runs here
        self._running_calls = self._shared_calls = 0  # Shared calls count from when they are queued.
        self._is_stopped = False
        self._forget_plan()

    def _forget_plan(self) -> None:
        self._steps: dict[State, dict[str, Step]] = {state: {} for state in State}
        self._states: dict[str, State] = {}
        self._perform: Callable[[Step, bool], Event]
        self._results: dict[str, Future[Event]] = {}
        self._renames: dict[str, list[Step]] = {}  # those that are due before each compile step that may share
        self._lacking: dict[str, set[str]] = {}  # the generators that each of them still waits for
        self._waiters: dict[str, list[Step]] = {}  # the same, by generator
        self._early_threads: list[threading.Thread] = []
        self._has_shared = False

    @property
    def cores(self) -> int:
        return max(self.limit or 0, self._capacity, 1)

    @property
    def _capacity(self) -> int:
        return max(self._lent_places, (self.limit or self._most_places) - self._kept_places)

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            yield
            self._most_places = max(self._most_places, self._kept_places + self._lent_places)
            self._decide()

    def _move(self, step: Step, state: State) -> None:
        self._steps[self._states.get(step.id, state)].pop(step.id, None)
        self._states[step.id], self._steps[state][step.id] = state, step

    # The broker calls these, for one run of ninja.

    def begin(self, due: list[Step], perform: Callable[[Step, bool], Event]) -> None:
        """`due` are the steps that ninja may ask for. `perform` does one, and is told whether it starts early."""
        makers = {path: step for step in due for path in step.outputs}

        def before(step: Step) -> list[Step]:
            return list({each.id: each for path in step.inputs if (each := makers.get(path))}.values())

        with self._changing():
            self._perform = perform
            for step in sorted(filter(_may_share, due), key=lambda each: -len(each.variants)):
                self._renames[step.id] = before(step)
                self._lacking[step.id] = {each.id for rename in self._renames[step.id] for each in before(rename)}
                for generator in self._lacking[step.id]:
                    self._waiters.setdefault(generator, []).append(step)
                self._move(step, State.DUE if self._lacking[step.id] else State.READY)

    def run(self, step: Step, is_early: bool = False) -> Event:
        """Does a step once after `begin`, for whoever asks first. The others get that result."""
        own = Future[Event]()
        with self._changing():
            if (result := self._results.setdefault(step.id, own)) is own:
                self._move(step, State.PREPARING if _may_share(step) else State.RUNNING)
        if result is not own:
            with contextlib.nullcontext() if is_early else self._place(is_lent=True):
                return result.result()
        try:
            event = self._perform(step, is_early)
        except Exception as error:
            own.set_exception(error)
            self.end(step)
            raise
        own.set_result(event)
        self.end(step, has_succeeded=event.status != "failed")
        return event

    def stop(self) -> None:
        """Ends what was started early, since nothing may write to the build folder after ninja has ended."""
        with self._changing():
            self._is_stopped = True
        for thread in self._early_threads:
            thread.join()
        with self._lock:
            self._forget_plan()
            self._is_stopped = False

    # Jobs call these.

    @contextlib.contextmanager
    def place_of(self, step: Step) -> Iterator[None]:
        """Counts one of ninja's steps while it runs on this machine."""
        self.expect([step] if _may_share(step) else [])
        try:
            with self._place(is_lent=step.kind == "compile"):
                yield
        finally:
            self.shares_nothing(step)

    @contextlib.contextmanager
    def _place(self, is_lent: bool) -> Iterator[None]:
        with self._changing():
            self._lent_places += is_lent
            self._kept_places += not is_lent
        try:
            yield
        finally:
            with self._changing():
                self._lent_places -= is_lent
                self._kept_places -= not is_lent

    def expect(self, steps: Iterable[Step]) -> None:
        """Shared calls wait until each of these has called `share`, `shares_nothing` or `end`."""
        with self._lock:
            for step in steps:
                self._move(step, State.PREPARING)

    def shares_nothing(self, step: Step) -> None:
        with self._changing():
            if step.id in self._steps[State.PREPARING]:
                self._move(step, State.RUNNING)

    def end(self, step: Step, has_succeeded: bool = False) -> None:
        with self._changing():
            self._move(step, State.ENDED)
            for waiter in self._waiters.pop(step.id, []) if has_succeeded else []:
                self._lacking[waiter.id].discard(step.id)
                if not self._lacking[waiter.id] and waiter.id in self._steps[State.DUE]:
                    self._move(waiter, State.READY)

    def share(self, step: Step, work: Work) -> Any:
        """Returns the answer that a shared call gave the work, or None if the step must make a call of its own."""
        with self._changing():
            self._gathered.append((step, work))
            self._has_shared = True
            self._move(step, State.GATHERED)
        return work.answer.result()

    @contextlib.contextmanager
    def core(self, weight: int) -> Iterator[None]:
        """Waits for a core, and holds it for one compiler call."""
        turn = Future[None]()
        with self._changing():
            self._enqueue(weight, partial(turn.set_result, None), [turn])
        turn.result()
        try:
            yield
        finally:
            with self._changing():
                self._running_calls -= 1

    # These decide. Their caller holds the lock.

    def _decide(self) -> None:
        if self._is_stopped:
            answers = [work.answer for _, work in self._gathered]
            for waiter in [*answers, *(each for call in self._queue for each in call.waiters)]:
                waiter.set_exception(StepError(_STOPPED))
            self._shared_calls -= sum(call.is_shared for call in self._queue)
            self._queue, self._gathered = [], []
            return
        self._start_ready_steps()
        while self._running_calls < self._capacity:
            self._queue_shared_calls()
            # A step that is preparing is about to bring the longest work there is, which should get the core first.
            if not self._queue or (self._steps[State.PREPARING] and -self._queue[0].rank[0] < HEADER_WEIGHT):
                break
            self._running_calls += 1
            heapq.heappop(self._queue).start()

    def _start_ready_steps(self) -> None:
        """ninja starts no more steps than it has jobs, and a call is cheapest when many more share it."""
        if not (self._has_shared and self._steps[State.READY]):
            return
        started = (self._steps[state] for state in (State.PREPARING, State.GATHERED, State.RUNNING))
        under_way = sum(len(step.variants) for steps in started for id, step in steps.items() if id in self._renames)
        for step in list(self._steps[State.READY].values()):
            assert isinstance(step.args, CompileArgs)
            if under_way >= 2 * step.args.batch * self.cores:  # Each core has one call to run, and the next gathered.
                break
            under_way += len(step.variants)
            self._move(step, State.PREPARING)
            self._early_threads.append(threading.Thread(target=self._run_early, args=[step], daemon=True))
            self._early_threads[-1].start()

    def _queue_shared_calls(self) -> None:
        if not self._gathered or self._steps[State.PREPARING]:
            return
        gathered, cores = [work for _, work in self._gathered], max(1, self.cores - self._shared_calls)
        is_generating = any(id in self._waiters for id in self._steps[State.RUNNING])
        if is_generating or (self._steps[State.READY] and self._queue):
            to_come = [*self._steps[State.DUE].values(), *self._steps[State.READY].values()]
            call = full_call(gathered, sum(len(step.variants) for step in to_come), cores)
            calls = [call] if call else []
        else:
            calls = all_calls(gathered, cores)
        for call in calls:
            self._shared_calls += 1
            thread = threading.Thread(target=self._run_shared, args=[call], daemon=True)
            self._enqueue(HEADER_WEIGHT + weight_of(call), thread.start, [work.answer for work in call], True)
        queued = {work.answer for call in calls for work in call}
        for step in (step for step, work in self._gathered if work.answer in queued):
            self._move(step, State.RUNNING)
        self._gathered = [(step, work) for step, work in self._gathered if work.answer not in queued]

    def _enqueue(
        self, weight: int, start: Callable[[], object], waiters: list[Future[Any]], is_shared: bool = False
    ) -> None:
        heapq.heappush(self._queue, _Call((-weight, next(self._order)), start, waiters, is_shared))

    # These run in threads of their own.

    def _run_early(self, step: Step) -> None:
        try:
            if all(self.run(rename, is_early=True).status != "failed" for rename in self._renames[step.id]):
                self.run(step, is_early=True)
        finally:
            self.shares_nothing(step)

    def _run_shared(self, call: list[Work]) -> None:
        try:
            call[0].make_call(call)
        except Exception as error:
            for work in (each for each in call if not each.answer.done()):
                work.answer.set_exception(error)
        finally:
            with self._changing():
                self._running_calls -= 1
                self._shared_calls -= 1
            for work in (each for each in call if not each.answer.done()):
                work.answer.set_result(None)
