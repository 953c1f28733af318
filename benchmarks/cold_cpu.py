"""A cold build of 96 small CPU variants."""

from .cold import race
from .timing import report


def run() -> None:
    seconds = race("cpu", 96, ["pool", "par_compile", "fresh"], rounds=3)
    ours = seconds["orchestrate"]
    report("times faster than (a)", seconds["fresh"] / ours, at_least=15)
    report("times faster than (b) and (c)", min(seconds["pool"], seconds["par_compile"]) / ours, at_least=2.5)
    report("times the floor", ours / seconds["floor"], at_most=1.35)
