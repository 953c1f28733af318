"""What a build folder remembers of files' digests, so that the next build need not read the files again."""

import os
from collections.abc import Mapping

from ..base.files import read_marshalled, state_path, write_marshalled
from .inputs import Prober


def _digests_path(build: str) -> str:
    """The number must change with what a Prober remembers, or a new release would trust an old one's answers."""
    return state_path(build, "digests.2")


def load_prober(build: str, environ: Mapping[str, str] | None = None) -> Prober:
    return Prober(dict(os.environ) if environ is None else environ, build, read_marshalled(_digests_path(build)))


def merge_saved_digests(prober: Prober) -> None:
    """Take over what the other process has learned. An outdated entry is harmless: its signature differs."""
    prober.known.update(read_marshalled(_digests_path(prober.build)) or {})


def save_prober(prober: Prober) -> None:
    if prober.learned:
        prober.learned = False
        write_marshalled(_digests_path(prober.build), dict(prober.known))
