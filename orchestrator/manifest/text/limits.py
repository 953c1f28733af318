"""What a manifest may not exceed, so that no file can take all the memory or hours to read."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from ...generator.protocol import MOST_ROWS

MOST_BYTES = 16 << 20
MOST_VARIANTS = MOST_ROWS  # of all targets together
MOST_TARGETS = 256
MOST_PARAMETERS = 100
MOST_VALUES = 1_000_000  # with aliases expanded
MOST_ARGUMENTS = 5_000_000  # of all variants together
MOST_DEPTH = 64


class Budget:
    """What is left for a manifest and all that it includes."""

    def __init__(self) -> None:
        self.bytes = MOST_BYTES
        self.values = MOST_VALUES


def describe_excess(variants: int, arguments: int) -> str | None:
    if variants > MOST_VARIANTS:
        count = f"{variants:,}" if variants < 10**18 else "over 10^18"
        return f"brings the manifest to {count} variants in all its targets, over the limit of {MOST_VARIANTS:,}"
    if arguments > MOST_ARGUMENTS:
        return f"brings the manifest over the limit of {MOST_ARGUMENTS:,} arguments and flags for all variants together"
    return None


@contextmanager
def collector_paused() -> Iterator[None]:
    """What is read forms no cycles, and looking for some would take a third of the time."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()
