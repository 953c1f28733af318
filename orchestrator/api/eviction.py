"""Keeps the run-time compile cache within its size, without removing what a running process has been given."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from glob import glob
from typing import NamedTuple

from ..base.errors import UsageError
from ..base.files import STATE_FOLDER, bytes_in, text_if_there
from ..base.locks import Lock

_LIMIT_VARIABLE, _DEFAULT_LIMIT = "ORCHESTRATOR_COMPILE_CACHE_SIZE", "2G"
_KINDS = ("objects", "requests")  # each folder in these goes as a whole


class _User(NamedTuple):
    """This process, in one cache."""

    lock: Lock  # held until the process ends, which is how others tell that it lives
    claims: str  # a file, with a folder on each line
    claimed: set[str]


_users: dict[tuple[str, int], _User] = {}


def size_limit() -> int:
    text = os.environ.get(_LIMIT_VARIABLE) or _DEFAULT_LIMIT
    if (limit := bytes_in(text)) is None:
        raise UsageError(f"{_LIMIT_VARIABLE} is '{text}', which is not a size; write one such as 500M or 20G")
    return limit


def claim(cache: str, folder: str) -> None:
    """Nothing evicts it from now until this process ends. It may be gone already, or not be there yet."""
    key, name = (cache, os.getpid()), os.path.relpath(folder, cache)
    with Lock(f"{cache}/lock").held():
        if key not in _users or not os.path.exists(_users[key].claims):
            _claims_of_the_living(cache)
            own = f"{cache}/users/{os.urandom(8).hex()}"
            _users[key] = _User(Lock(f"{own}/lock").acquire(), f"{own}/claims", set())
        user = _users[key]
        if name not in user.claimed:
            with open(user.claims, "a") as file:
                file.write(f"{name}\n")
            user.claimed.add(name)
        with contextlib.suppress(OSError):
            os.utime(folder)


def evict(cache: str, limit: int) -> None:
    """The least recently used go first. A tenth is freed beyond need, so that this is not done for every result."""
    sizes = dict(_sizes(cache))
    excess = sum(size for _, size in sizes.values()) - limit
    if excess <= 0:
        return
    excess += limit // 10
    with Lock(f"{cache}/lock").held():
        in_use = _claims_of_the_living(cache)
        for name in sorted(sizes.keys() - in_use, key=sizes.__getitem__):
            if excess > 0:
                shutil.rmtree(f"{cache}/{name}", ignore_errors=True)
                excess -= sizes[name][1]


def _sizes(cache: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yields each folder's last use and size. The cache may have been given a folder that holds other things too."""
    for kind in _KINDS:
        for name in glob(f"{kind}/{'[0-9a-f]' * 32}", root_dir=cache):
            with contextlib.suppress(OSError):
                yield name, (os.stat(f"{cache}/{name}").st_mtime_ns, _size_of(f"{cache}/{name}"))
    # The digests of all files that any request has read, which would grow for ever.
    with contextlib.suppress(OSError):
        size = sum(os.path.getsize(f"{cache}/{each}") for each in glob(f"{STATE_FOLDER}/*", root_dir=cache))
        if [each.partition(".")[0] for each in os.listdir(f"{cache}/{STATE_FOLDER}")] == ["digests"]:
            yield STATE_FOLDER, (0, size)


def _size_of(folder: str) -> int:
    return sum(os.lstat(os.path.join(parent, name)).st_size for parent, _, names in os.walk(folder) for name in names)


def _claims_of_the_living(cache: str) -> set[str]:
    """It removes those of the others. The caller holds the cache's lock."""
    claims: set[str] = set()
    for name in glob(f"users/{'[0-9a-f]' * 16}", root_dir=cache):
        lock = Lock(f"{cache}/{name}/lock")
        with contextlib.suppress(PermissionError):  # another user's
            if lock.try_acquire():
                lock.release()
                shutil.rmtree(f"{cache}/{name}", ignore_errors=True)
        claims.update(text_if_there(cache, name, "claims").split())
    return claims
