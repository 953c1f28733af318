"""The default -j: what this process may really use, which in a container is less than the machine has."""

import math
import os
import re
from collections.abc import Iterator

from ...base.files import text_if_there


def default_jobs(megabytes_per_job: int, root: str = "/") -> int:
    cores = min([len(os.sched_getaffinity(0)), *_cpu_quotas(root)])
    free = min(_free_bytes(root), default=math.inf)
    return max(1, int(min(cores, free / (megabytes_per_job << 20))))


def _read(*path: str) -> str:
    return text_if_there(*path).strip()


def _cgroups(root: str, controller: str) -> Iterator[str]:
    """Our control group's folder and those above it, whose limits hold too, in either version of cgroups."""
    for line in _read(root, "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            parts = [part for part in path.split("/") if part]
            for depth in range(len(parts) + 1):
                yield os.path.join(root, "sys/fs/cgroup", controllers, *parts[:depth])


def _cpu_quotas(root: str) -> Iterator[int]:
    for folder in _cgroups(root, "cpu"):
        words = _read(folder, "cpu.max").split() or [
            _read(folder, "cpu.cfs_quota_us"),
            _read(folder, "cpu.cfs_period_us"),
        ]
        if len(words) == 2 and all(word.isdigit() for word in words):
            yield math.ceil(int(words[0]) / int(words[1]))


def _free_bytes(root: str) -> Iterator[int]:
    if available := re.search(r"^MemAvailable:\s+(\d+)", _read(root, "proc/meminfo"), re.MULTILINE):
        yield int(available[1]) << 10
    for folder in _cgroups(root, "memory"):
        limit = _read(folder, "memory.max") or _read(folder, "memory.limit_in_bytes")
        used = _read(folder, "memory.current") or _read(folder, "memory.usage_in_bytes")
        if limit.isdigit() and used.isdigit():
            # Cached files count as used, but the kernel gives them up.
            cached = re.findall(r"^(?:in)?active_file (\d+)", _read(folder, "memory.stat"), re.MULTILINE)
            yield int(limit) - int(used) + sum(map(int, cached))
