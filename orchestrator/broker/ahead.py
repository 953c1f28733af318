"""Starts compile steps before ninja asks for them, so that more kernels than it has jobs can share a compiler call.

Only steps that this run of ninja will ask for are started, and only once their inputs are final. ninja then gets the
result of that run.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from ..base.roots import Roots
from ..model.steps import CompileArgs, Event, Step
from ..steps.runner import Runner
from ..tracking.records import Survey

Planned = tuple[Step, Roots]


class Ahead:
    """Serves one run of ninja. `due` gives the steps that are out of date, or follow from one that is."""

    def __init__(self, runner: Runner, due: Callable[[], list[Planned]]) -> None:
        self._runner, self._slots, self._due = runner, runner.services.slots, due
        self._lock = threading.Lock()
        self._asked: set[str] = set()
        self._done: set[str] = set()
        self._started: dict[str, Future[Event]] = {}
        self._makers: dict[str, Step] = {}  # the due steps, by their outputs
        self._unstarted: list[Planned] | None = None
        self._room = self._under_way = 0  # in variants

    def run(self, step: Step, roots: Roots) -> Event:
        """For ninja."""
        with self._lock:
            self._asked.add(step.id)
            started = self._started.pop(step.id, None)
        if started:
            with self._slots.step(lends=True):
                return started.result()
        event = self._runner.run(step, roots)
        with self._lock:
            if event.status != "failed":
                self._done.add(step.id)
            if step.kind != "compile":
                self._start_ready()
        return event

    def on_shared_call(self, step: Step) -> None:
        """Steps start in waves, since those that start one by one would have nobody to share with."""
        assert isinstance(step.args, CompileArgs)
        wave = step.args.batch * max(self._slots.limit or self._slots.capacity, 1)
        with self._lock:
            if self._unstarted is None:
                due = self._due()
                self._makers = {path: each for each, _ in due for path in each.outputs}
                compiles = [each for each in due if getattr(each[0].args, "launcher_compiler", None)]
                self._unstarted = sorted(compiles, key=lambda each: -len(each[0].variants))  # as ninja does
            if not self._room and self._under_way <= wave // 2:
                self._room = wave
            self._start_ready()

    def stop(self) -> None:
        """Nothing may write to the build folder after ninja has ended."""
        with self._lock:
            self._unstarted, unwanted = [], list(self._started.values())
        if unwanted:
            self._slots.set_closed(True)
            for future in unwanted:
                future.exception()
            self._slots.set_closed(False)

    def _start_ready(self) -> None:
        if not (self._room and self._unstarted):
            return
        survey, rest = Survey(self._runner.store, self._runner.prober), []
        for step, roots in (each for each in self._unstarted if each[0].id not in self._asked):
            if not (self._room and all(self._is_final(each, survey) for each in self._due_before(step))):
                rest.append((step, roots))
                continue
            self._room, self._under_way = max(0, self._room - len(step.variants)), self._under_way + len(step.variants)
            self._started[step.id] = future = Future()
            self._slots.expect(step.id)
            threading.Thread(target=self._run_early, args=[step, roots, future], daemon=True).start()
        self._unstarted = rest

    def _due_before(self, step: Step) -> Iterator[Step]:
        return iter({each.id: each for path in step.inputs if (each := self._makers.get(path))}.values())

    def _is_final(self, step: Step, survey: Survey) -> bool:
        if step.id in self._asked:
            return step.id in self._done
        before = list(self._due_before(step))
        # ninja leaves a step out when those before it have changed nothing.
        is_left_out = before and all(self._is_final(each, survey) for each in before)
        return bool(is_left_out) and survey.holds(step, survey.store.read(step))

    def _run_early(self, step: Step, roots: Roots, future: Future[Event]) -> None:
        try:
            future.set_result(self._runner.run(step, roots, is_extra=True))
        except Exception as error:
            future.set_exception(error)
        with self._lock:
            self._under_way -= len(step.variants)
