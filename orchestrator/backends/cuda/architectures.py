"""Which GPUs run the code of an architecture such as sm_90a, by CUDA's rules."""

import re
from collections.abc import Iterable
from typing import NamedTuple

PATTERN = re.compile(r"sm_(\d{1,2})(\d)([af]?)")


class Arch(NamedTuple):
    name: str
    major: int
    minor: int
    suffix: str

    @property
    def capabilities(self) -> range:
        """Of the GPUs that run it, as in 86."""
        own = 10 * self.major + self.minor
        return range(own, own + 1 if self.suffix == "a" else 10 * self.major + 10)


def best_first(names: Iterable[str]) -> list[Arch]:
    """Of those that a GPU runs, the first is the nearest to it, and then the one that may use most of it."""
    found = (Arch(each[0], int(each[1]), int(each[2]), each[3]) for each in map(PATTERN.fullmatch, names) if each)
    return sorted(found, key=lambda arch: (arch.major, arch.minor, ["", "f", "a"].index(arch.suffix)), reverse=True)
