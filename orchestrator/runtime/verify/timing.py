"""Times a call as a program would feel it: many in a row, after a warm-up, until the device has finished them."""

import statistics
import time
from collections.abc import Callable

_BATCH_SECONDS = 0.02
_BATCHES = 7


def seconds_per_call(call: Callable[[], object], synchronise: Callable[[], object] = lambda: None) -> float:
    """Returns the median of several batches."""

    def batch(calls: int) -> float:
        synchronise()
        started = time.perf_counter()
        for _ in range(calls):
            call()
        synchronise()
        return time.perf_counter() - started

    batch(1)
    calls = 1
    while batch(calls) < _BATCH_SECONDS:
        calls *= 2
    return statistics.median(batch(calls) for _ in range(_BATCHES)) / calls
