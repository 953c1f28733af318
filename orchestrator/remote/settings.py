"""What the command line and the environment say about sharing. A build with nothing to do imports this."""

from __future__ import annotations

import os
from collections.abc import Mapping

from ..steps.schema import Json

CACHE = "ORCHESTRATOR_CACHE"
READ_ONLY = "ORCHESTRATOR_CACHE_READ_ONLY"
TIMEOUT = "ORCHESTRATOR_CACHE_TIMEOUT"
DEFAULT_TIMEOUT = 10.0
DEFAULT_SNAPSHOT_LIMIT = 64 << 20


def cache_settings(environ: Mapping[str, str], cwd: str, location: str | None = None, read_only: bool = False) -> Json:
    """`location` overrides the variable. An empty one means no cache."""
    location = environ.get(CACHE, "") if location is None else location
    if location and "://" not in location:
        location = os.path.normpath(os.path.join(cwd, os.path.expanduser(location)))
    return {
        "location": location,
        # Anything but a clear no means yes: a misspelling must not let an untrusted job write.
        "read_only": read_only or environ.get(READ_ONLY, "").lower() not in ("", "0", "false", "no", "off"),
        "timeout": environ.get(TIMEOUT, ""),
    }
