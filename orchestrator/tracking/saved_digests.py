"""What is remembered of files' digests, so that the next build need not read the files again."""

import contextlib
import os
from collections.abc import Mapping

from ..base.files import digest_of, read_marshalled, state_path, user_cache_path, write_marshalled
from .inputs import Prober

# The number must change with what a Prober remembers, or a new release would trust an old one's answers.
_NAME = "digests.3"
_LARGE = 1 << 20


class _ProberOfAllBuilds(Prober):
    """Compilers and libraries are hundreds of megabytes, so a new build folder takes their digests from the others."""

    def _digest(self, path: str) -> str:
        status, folder = os.stat(path), user_cache_path(_NAME)
        if status.st_size < _LARGE or self.is_ours(path) or not os.path.isabs(folder):
            return super()._digest(path)
        place = os.path.join(folder, digest_of(path))
        earlier = Prober({}, known=read_marshalled(place))
        digest = earlier._remembered(path, status, earlier._digest)
        if earlier.learned:
            with contextlib.suppress(OSError):
                write_marshalled(place, earlier.known)
        return str(digest)


def _digests_path(build: str) -> str:
    return state_path(build, _NAME)


def load_prober(build: str, environ: Mapping[str, str] | None = None) -> Prober:
    known = read_marshalled(_digests_path(build))
    return _ProberOfAllBuilds(dict(os.environ) if environ is None else environ, build, known)


def merge_saved_digests(prober: Prober) -> None:
    """Take over what the other process has learned. An outdated entry is harmless: its signature differs."""
    prober.known.update(read_marshalled(_digests_path(prober.build)) or {})


def save_prober(prober: Prober) -> None:
    if prober.learned:
        prober.learned = False
        write_marshalled(_digests_path(prober.build), dict(prober.known))
