"""What `verify` finds. Its JSON report has these fields, as docs/running.md describes them."""

from collections.abc import Mapping
from typing import NamedTuple

STATUSES = ("passed", "failed", "skipped")


class Comparison(NamedTuple):
    """The element of one output that comes nearest to its tolerance, or passes it furthest."""

    case: str
    argument: str
    error: float
    allowed: float
    excess: float
    index: list[int]  # type: ignore[assignment]
    actual: complex
    expected: complex
    wrong: int
    elements: int


class Timing(NamedTuple):
    case: str
    seconds: float
    reference_seconds: float | None


class CheckOutcome(NamedTuple):
    status: str
    message: str = ""
    cases: int = 0
    worst: Comparison | None = None
    bench: Timing | None = None
    output: str = ""


class VariantResult(NamedTuple):
    target: str
    kernel: str
    variant: str
    label: str
    params: Mapping[str, object]
    device: str | None  # the hardware's name
    outcome: CheckOutcome
    seconds: float
