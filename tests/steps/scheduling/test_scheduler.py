"""The scheduler alone, with threads that stand for ninja's steps."""

import random
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest

from orchestrator.base.errors import StepError
from orchestrator.model.steps import CompileArgs, Step
from orchestrator.steps.scheduling.scheduler import Scheduler
from orchestrator.steps.scheduling.shared_calls import Work, all_calls, full_call

PATIENCE = 30
ARGS = CompileArgs(*[None] * 14, launcher_compiler=["g++"])


class Build:
    """Each kernel has a generator, a rename step and a compile step that shares a call."""

    def __init__(self, kernels, cores, batch=24, broken=()):
        self.generators = [Step("codegen", "", None, "", [], [f"{n}.gen"], str(n)) for n in range(kernels)]
        self.renames = [Step("rename", "", None, "", [f"{n}.gen"], [f"{n}.cu"], str(n)) for n in range(kernels)]
        args = ARGS._replace(batch=batch)
        self.compiles = [Step("compile", "", args, "", [f"{n}.cu"], [], str(n), "", ["v"]) for n in range(kernels)]
        self.broken, self.performed, self.calls, self.at_once, self.most_at_once = broken, [], [], [], 0
        self.within = {}  # what a step does besides, by its id
        self.has_called = threading.Event()
        self.scheduler = Scheduler()
        self.scheduler.limit = cores
        self.scheduler.begin([*self.generators, *self.renames, *self.compiles], self.perform)

    def perform(self, step, is_early):
        if not is_early:
            with self.scheduler.place_of(step):
                return self.perform(step, True)
        self.performed.append(step.id)
        self.within.get(step.id, lambda: None)()
        if step.kind == "compile":
            work = Work(step.kernel, "kind", 50_000, step.args.batch, self.make_call, None, Future())
            assert self.scheduler.share(step, work) == step.kernel
            with self.scheduler.core(1):
                self.compile()
        return SimpleNamespace(status="failed" if step.id in self.broken else "ran")

    def compile(self):
        self.at_once.append(None)
        self.most_at_once = max(self.most_at_once, len(self.at_once))
        time.sleep(0.001)
        self.at_once.pop()

    def make_call(self, call):
        self.calls.append(len(call))
        self.has_called.set()
        self.compile()
        for work in call:
            work.answer.set_result(work.name)

    def run(self, steps, jobs=1):
        pool = ThreadPoolExecutor(jobs)
        try:
            return list(pool.map(self.scheduler.run, steps, timeout=PATIENCE))
        finally:
            pool.shutdown(wait=False)


@pytest.mark.parametrize(("cores", "calls"), [(1, [24]), (2, [12, 12]), (8, [3] * 8)])
def test_each_core_gets_one_call_though_ninja_starts_one_step(cores, calls):
    build = Build(24, cores)
    build.run([*build.generators, *build.renames, *build.compiles])
    assert build.calls == calls


def test_a_free_core_does_not_wait_for_a_slow_generator():
    build, has_started = Build(24, cores=2), threading.Event()
    build.within["codegen/23"] = lambda: (has_started.set(), build.has_called.wait(PATIENCE))
    slow = threading.Thread(target=build.run, args=[build.generators[23:]])
    slow.start()
    has_started.wait(PATIENCE)
    build.run([*build.generators[:23], *build.compiles])
    slow.join()
    assert build.calls[0] == 12 and sum(build.calls) == 24


def test_nothing_waits_for_a_generator_that_has_failed_or_is_never_started():
    build = Build(4, cores=1, broken=["codegen/2"])
    build.run([*build.generators[:3], *build.compiles[:1]])
    build.scheduler.stop()
    assert build.calls == [2] and not {"rename/2", "rename/3"} & {*build.performed}


def test_stopping_ends_the_calls_that_wait_and_the_next_run_works():
    scheduler = Scheduler()

    def compile_when_free():
        with scheduler.core(1):
            return "ran"

    with ThreadPoolExecutor(1) as thread:
        with scheduler.core(1):
            waiting = thread.submit(compile_when_free)
            while not waiting.done():
                scheduler.stop()
        assert isinstance(waiting.exception(), StepError)
        assert thread.submit(compile_when_free).result(PATIENCE) == "ran"


@pytest.mark.parametrize("seed", range(40))
def test_random_builds_do_each_step_once_within_the_cores(seed):
    chance = random.Random(seed)
    cores, batch = chance.choice([1, 2, 5, 16]), chance.choice([2, 5, 24])
    build = Build(chance.randint(1, 60), cores, batch)
    for step in chance.sample(build.generators, len(build.generators) // 3):
        build.within[step.id] = partial(time.sleep, chance.random() / 100)

    def in_order(steps):
        return [build.scheduler.run(step) for step in steps]

    with ThreadPoolExecutor(cores) as ninja:
        list(ninja.map(in_order, zip(build.generators, build.renames, build.compiles, strict=True), timeout=PATIENCE))
    assert sorted(build.performed) == sorted(step.id for step in [*build.generators, *build.renames, *build.compiles])
    assert sum(build.calls) == len(build.compiles) and max(build.calls) <= batch and build.most_at_once <= cores


def works(*weights, kind="kind", batch=24):
    return [Work(str(at), kind, weight * 10_000, batch, None, None, None) for at, weight in enumerate(weights)]


def weights(call):
    return [work.weight // 10_000 for work in call]


def test_calls_are_balanced_and_hold_one_kind():
    assert list(map(weights, all_calls(works(9, 5, 4, 1, 1), cores=2))) == [[9, 1], [5, 4, 1]]
    assert list(map(weights, all_calls(works(3, 3) + works(2, kind="other"), cores=1))) == [[3, 3], [2]]
    assert list(map(weights, all_calls(works(1, 1), cores=16))) == [[1], [1]]


def test_a_call_starts_before_the_rest_has_come_only_if_it_is_full():
    assert full_call(works(5, 5), variants_to_come=10, cores=2) == []
    assert weights(full_call(works(5, 5, 5, batch=2), variants_to_come=100, cores=2)) == [5, 5]
    assert weights(full_call(works(2, 4, 2, 2), variants_to_come=4, cores=4)) == [2, 2, 2]
    assert len(full_call(works(*[4] * 16), variants_to_come=8, cores=16)) == 2
