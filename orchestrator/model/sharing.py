"""What the command line and the environment say about the shared cache and the cluster."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

CACHE = "ORCHESTRATOR_CACHE"
READ_ONLY = "ORCHESTRATOR_CACHE_READ_ONLY"
TIMEOUT = "ORCHESTRATOR_CACHE_TIMEOUT"
DEFAULT_TIMEOUT = 10.0
DEFAULT_SNAPSHOT_LIMIT = 64 << 20


class CacheSettings(NamedTuple):
    location: str  # empty for no cache
    read_only: bool = False
    timeout: str = ""  # as the variable gives it


class ClusterSettings(NamedTuple):
    address: str
    manifest: str
    overrides: Sequence[str] = ()
    snapshot_limit: int = DEFAULT_SNAPSHOT_LIMIT
    cache: str = ""  # its location, which does not travel to workers


class SharingSettings(NamedTuple):
    """They never change what a step makes."""

    cache: CacheSettings | None = None  # with None, as under plain ninja and `load`, the variables count
    cluster: ClusterSettings | None = None


class BrokerSettings(NamedTuple):
    build: str
    owner: int  # the process with which it ends
    driven: bool  # by `orchestrate`, and not by plain ninja
    sharing: SharingSettings


def cache_settings(
    environ: Mapping[str, str], cwd: str, location: str | None = None, read_only: bool = False
) -> CacheSettings:
    """`location` overrides the variable."""
    location = environ.get(CACHE, "") if location is None else location
    if location and "://" not in location:
        location = os.path.normpath(os.path.join(cwd, os.path.expanduser(location)))
    # Anything but a clear no means yes: a misspelling must not let an untrusted job write.
    read_only = read_only or environ.get(READ_ONLY, "").lower() not in ("", "0", "false", "no", "off")
    return CacheSettings(location, read_only, environ.get(TIMEOUT, ""))
