"""Times single launches from a cold cache, and races several against each other."""

import random
import statistics
import time
from collections.abc import Callable, Iterable

import torch

from ..device import Device

_FLUSHED_BYTES = {True: 16 << 20, False: 256 << 20}  # on the host, and on an accelerator: several times any L2
_MOST_FLUSHES = 64
_WARM_UP_SECONDS = 0.05
# After so many rounds, those that take this many times as long as the best drop out.
_STAGES = [(3, 1.5), (10, 1.15), (30, 1.04), (100, 1.0)]
_STAGE_SECONDS = 1.0  # after which slow kernels make do with fewer rounds


class Stopwatch:
    def __init__(self, device: Device) -> None:
        self._buffer = torch.empty(_FLUSHED_BYTES[device.memory == "cpu"] // 4, dtype=torch.int32, device=device.memory)
        self._events = [getattr(torch, device.memory).Event(enable_timing=True) for _ in "se" if device.memory != "cpu"]
        self._flushes = 1

    def seconds(self, launch: Callable[[], object], restore: Callable[[], object] = lambda: None) -> float:
        while True:
            restore()
            for _ in range(self._flushes):
                self._buffer.zero_()
            if not self._events:
                started = time.perf_counter()
                launch()
                return time.perf_counter() - started
            start, end = self._events
            start.record()
            launch()
            end.record()
            has_waited = start.query()  # for Python, which the time would then include
            end.synchronize()
            if not has_waited or self._flushes == _MOST_FLUSHES:
                self._flushes -= self._flushes > 1 and not has_waited and random.random() < 0.1
                return float(start.elapsed_time(end)) / 1e3
            self._flushes = min(2 * self._flushes, _MOST_FLUSHES)


def race(runners: Iterable[int], sample: Callable[[int], float], kept: int) -> dict[int, float]:
    """Returns the median seconds of those that last to the end, as `kept` does.

    Each round times them all in a new order, so that a drifting clock or a neighbour's heat favours none.
    """
    samples: dict[int, list[float]] = {runner: [] for runner in runners}
    order, warm_until = random.Random(0), time.monotonic() + _WARM_UP_SECONDS
    while [sample(runner) for runner in samples] and time.monotonic() < warm_until:
        pass
    done = 0
    for rounds, slack in _STAGES:
        least, deadline = done + 3, time.monotonic() + _STAGE_SECONDS
        while done < least or (done < rounds and time.monotonic() < deadline):
            for runner in order.sample(list(samples), len(samples)):
                samples[runner].append(sample(runner))
            done += 1
        medians = {runner: statistics.median(times) for runner, times in samples.items()}
        # By its best time, since noise only ever adds.
        samples = {r: times for r, times in samples.items() if r == kept or min(times) <= slack * min(medians.values())}
    return medians
