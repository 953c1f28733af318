"""Which GPUs run the code of an architecture such as sm_90a, by CUDA's rules."""

import re
from collections.abc import Iterable
from typing import NamedTuple

PATTERN = re.compile(r"sm_(\d{1,2})(\d)([af]?)")
# Tegra's GPUs and their desktop neighbours do not run each other's code. CUDA 13 calls the GPU that was 101, 110.
_TEGRA = {53: [53], 62: [62], 72: [72], 87: [87], 101: [101, 110]}


class Arch(NamedTuple):
    name: str
    major: int
    minor: int
    suffix: str

    @property
    def capabilities(self) -> list[int]:
        """Returns the compute capabilities of the GPUs that run it, such as 86."""
        own = 10 * self.major + self.minor
        later = range(own, own + 1 if self.suffix == "a" else 10 * self.major + 10)
        return _TEGRA.get(own) or [each for each in later if each not in _TEGRA]


def best_first(names: Iterable[str]) -> list[Arch]:
    """Sorts the architectures so that a GPU's first match is the nearest to it, and then the one that uses
    most of it.
    """
    found = (Arch(each[0], int(each[1]), int(each[2]), each[3]) for each in map(PATTERN.fullmatch, names) if each)
    return sorted(found, key=lambda arch: (arch.major, arch.minor, ["", "f", "a"].index(arch.suffix)), reverse=True)
