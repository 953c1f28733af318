"""Starts compile steps before ninja asks for them, so that more kernels than it has jobs can share a compiler call.

Only steps that this run of ninja wants are started, and only once their generators have ended. When ninja comes to
such a step, it gets the result of that run.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext

from ..base.roots import Roots
from ..model.steps import CompileArgs, Event, Step
from ..steps.runner import Runner

Planned = tuple[Step, Roots]


class Ahead:
    """Serves one run of ninja. `due` gives the steps that are out of date, or follow from one that is."""

    def __init__(self, runner: Runner, due: Callable[[], list[Planned]]) -> None:
        self._runner, self._slots, self._due = runner, runner.services.slots, due
        self._lock = threading.Lock()
        self._runs: dict[str, Future[Event]] = {}
        self._succeeded: set[str] = set()
        self._threads: list[threading.Thread] = []
        self._makers: dict[str, Step] = {}  # the due steps, by their outputs
        self._unstarted: list[Planned] | None = None
        self._room = self._under_way = 0  # in variants

    def run(self, step: Step, roots: Roots, is_extra: bool = False) -> Event:
        """Once, whoever asks first."""
        own = Future[Event]()
        with self._lock:
            first = self._runs.setdefault(step.id, own)
        if first is not own:
            with nullcontext() if is_extra else self._slots.step(lends=True):
                return first.result()
        try:
            event = self._runner.run(step, roots, is_extra)
        except Exception as error:
            own.set_exception(error)
            raise
        own.set_result(event)
        if step.kind == "codegen" and event.status != "failed":
            with self._lock:
                self._succeeded.add(step.id)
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
            self._unstarted = []
        self._slots.set_closed(True)
        for thread in self._threads:
            thread.join()
        self._slots.set_closed(False)

    def _start_ready(self) -> None:
        if not (self._room and self._unstarted):
            return
        rest = []
        for step, roots in (each for each in self._unstarted if each[0].id not in self._runs):
            generators = (each.id for rename in self._due_before(step) for each in self._due_before(rename))
            if self._room and all(each in self._succeeded for each in generators):
                self._room = max(0, self._room - len(step.variants))
                self._under_way += len(step.variants)
                self._slots.expect(step.id)
                self._threads.append(threading.Thread(target=self._run_early, args=[step, roots], daemon=True))
                self._threads[-1].start()
            else:
                rest.append((step, roots))
        self._unstarted = rest

    def _due_before(self, step: Step) -> list[Step]:
        return list({each.id: each for path in step.inputs if (each := self._makers.get(path))}.values())

    def _run_early(self, step: Step, roots: Roots) -> None:
        try:
            if all(self.run(rename, roots, True).status != "failed" for rename in self._due_before(step)):
                self.run(step, roots, True)
        finally:
            self._slots.arrive(step.id)
            with self._lock:
                self._under_way -= len(step.variants)
