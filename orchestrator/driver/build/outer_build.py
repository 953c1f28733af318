"""What a make or a CMake above us says about how much may run at once."""

import contextlib
import os
import re
import stat


def _make_options() -> str:
    """MAKEFLAGS without the variables from make's command line."""
    return f"{os.environ.get('MAKEFLAGS', '')} ".partition(" -- ")[0]


def make_only_pretends() -> bool:
    """Returns whether this runs under `make -n`, `-q` or `-t`, which still run a command that shares the job slots."""
    return bool(re.match(r"[A-Za-z]*[nqt]", _make_options()))


def jobserver_path() -> str | None:
    """Returns the pipe that holds an outer make's job slots, by a path, which is the only way that every ninja takes
    it.
    """
    for given in re.findall(r"--jobserver-(?:auth|fds)=(\S+)", _make_options())[-1:]:
        with contextlib.suppress(OSError, OverflowError):
            if given.startswith("fifo:"):
                return str(given[5:]) if stat.S_ISFIFO(os.stat(given[5:]).st_mode) else None
            # Before 4.4, make names two descriptors, even to a command for which it has closed them.
            # By now those numbers may be files of our own, but none of ours is inheritable.
            ends = list(map(int, given.split(","))) if re.fullmatch(r"\d+,\d+", given) else []
            if ends and all(os.get_inheritable(end) and stat.S_ISFIFO(os.fstat(end).st_mode) for end in ends):
                return f"/proc/{os.getpid()}/fd/{ends[0]}"
    return None


def outer_jobs() -> int | None:
    """Returns the -j of an outer build that has no job slots to share."""
    stated = [*re.findall(r"(?:^|\s)-j(\d+)", _make_options())[-1:], os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "")]
    return next((int(text) for text in stated if text.isascii() and text.isdigit() and int(text)), None)
