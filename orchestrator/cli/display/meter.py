"""How far each family of a running build has got, and how long the rest will take."""

import time
from collections import Counter
from collections.abc import Iterator

from ...model.steps import Event, Step
from ...plan.selection import STAGES
from ...tracking.records import RecordStore

_BAR = 20
_QUICK_SECONDS = 0.1


class _Stage:
    """The steps of one kind in one family. Its time counts by variants, since groups differ in size."""

    def __init__(self) -> None:
        self.steps = self.ended = 0
        self.left: Counter[bool] = Counter()  # variants, by whether their step is certain to run
        self.timed = self.timed_before = (0.0, 0)  # seconds and variants, in this run and in the records


def _size(step: Step) -> int:
    return len(step.variants) or 1


def _added(timed: tuple[float, int], seconds: float, step: Step) -> tuple[float, int]:
    return timed[0] + seconds, timed[1] + _size(step)


class Meter:
    def __init__(self, steps: list[Step], stale: list[Step], store: RecordStore, guesses: dict[str, float]) -> None:
        """`guesses` are the seconds of a compile for each target, until one has been timed."""
        self._guesses = guesses
        self._families: dict[tuple[str, str], dict[str, _Stage]] = {}
        self._pending = dict.fromkeys((step.id for step in stale), True)
        self._busy, self._first_start = 0.0, time.time() + 1e9
        self._latest: dict[tuple[str, str], float] = {}
        self._ninja = (0, 0)
        remade: set[str] = set()
        for step in steps:
            if step.id in self._pending or not remade.isdisjoint(step.inputs):
                remade.update(step.outputs)
                stage = self._families.setdefault((step.target, step.kernel), {}).setdefault(step.kind, _Stage())
                stage.steps += 1
                stage.left[self._pending.setdefault(step.id, False)] += _size(step)
                if record := store.read(step):
                    stage.timed_before = _added(stage.timed_before, record.seconds, step)

    def add(self, event: Event, step: Step, finished: int, total: int) -> None:
        self._ninja = finished, total
        if step.id not in self._pending:
            return
        stage, seconds = self._families[step.target, step.kernel][step.kind], event.seconds - event.waited
        stage.ended += 1
        stage.left[self._pending.pop(step.id)] -= _size(step)
        stage.timed = _added(stage.timed, seconds, step)
        self._busy, self._first_start = self._busy + seconds, min(self._first_start, event.start + event.waited)
        self._latest[step.target, step.kernel] = event.start

    def seconds_left(self) -> float | None:
        if not self._busy:
            return None
        # ninja drops the steps whose inputs came out the same, and its total shows how many those are.
        certain = sum(self._pending.values())
        likely = min(1.0, max(0, self._ninja[1] - self._ninja[0] - certain) / (len(self._pending) - certain or 1))
        stages = [(key[0], kind, stage) for key, kinds in self._families.items() for kind, stage in kinds.items()]
        alike: dict[tuple[str, str], tuple[float, int]] = {}
        for target, kind, stage in stages:
            seconds, variants = alike.get((target, kind), (0.0, 0))
            alike[target, kind] = seconds + stage.timed[0], variants + stage.timed[1]
        work = 0.0
        for target, kind, stage in stages:
            each = self._guesses[target] if kind == "compile" else _QUICK_SECONDS
            guess = each * (stage.steps - stage.ended), stage.left.total() or 1
            seconds, variants = next(t for t in (stage.timed, stage.timed_before, alike[target, kind], guess) if t[1])
            work += seconds / variants * (stage.left[True] + likely * stage.left[False])
        return work * max(0.0, time.time() - self._first_start) / self._busy

    def lines(self, most: int) -> Iterator[str]:
        """Returns a line for each of the unfinished families that were worked on last."""
        unfinished = [k for k, kinds in self._families.items() if k[1] and any(s.left.total() for s in kinds.values())]
        shown = set(sorted(unfinished, key=lambda key: -self._latest.get(key, 0))[:most])
        width = max((len(target) + len(kernel) + 2 for target, kernel in shown), default=0)
        for key in filter(shown.__contains__, unfinished):
            stages = self._families[key]
            full = _BAR * sum(s.ended for s in stages.values()) // sum(s.steps for s in stages.values())
            counts = (f"{kind} {s.ended}/{s.steps}" for kind, s in stages.items() if kind in STAGES)
            yield f"{': '.join(key):{width}}  [{'#' * full:.<{_BAR}}]  {', '.join(counts)}"
        if len(unfinished) > most:
            yield f"and {len(unfinished) - most} more"


def describe_time(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
