"""The shared libraries in this process. One that another library needs is loaded where no audit hook sees it."""

from __future__ import annotations

import os
import re
import sys

from ...tracking.inputs import SYSTEM_FOLDERS

_LIBRARY = re.compile(rb" r-xp [^/\n]*(/.*?)(?: \(deleted\))?$", re.MULTILINE)


def loaded_libraries() -> set[str]:
    """Leaves out those of the system and of Python itself, which differ between machines that give the same results."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            paths = set(map(os.fsdecode, _LIBRARY.findall(maps.read())))
    except OSError:
        return set()
    given = (*SYSTEM_FOLDERS, os.path.realpath(sys.base_prefix) + "/lib/")
    # The kernel names files with links followed. A record must name them as `sys.path` does.
    sites = {os.path.realpath(site): site for site in sys.path if str(site).endswith("-packages")}
    libraries = set()
    for path in paths:
        site, found, below = path.rpartition("-packages/")
        if found:
            libraries.add(f"{sites.get(site + found[:-1], site + found[:-1])}/{below}")
        elif not path.startswith(given):
            libraries.add(path)
    return libraries
