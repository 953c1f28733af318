"""A job's side outputs as they travel: by names that start at the build folder or the checkout.

Such a name comes from a cache or a worker, so it is checked: it cannot leave those folders, lie in a hidden one such
as `.git`, or replace a file that is the user's, or that the user has edited.
"""

import os
from collections.abc import Mapping

from ..base.files import digest_of, is_within
from ..base.roots import Roots
from ..steps.job import AnyJob
from .portable import CHECKOUT_ROOTS


class UnshareableError(ValueError):
    """Why these side outputs cannot travel, or cannot be put in place."""


def _roots(job: AnyJob) -> Roots:
    return Roots({name: path for name, path in job.roots.paths.items() if name in CHECKOUT_ROOTS})


def pack(job: AnyJob) -> dict[str, bytes]:
    roots = _roots(job)
    packed = {roots.shorten(path): content for path, content in sorted(job.side_outputs.items())}
    for name in packed:
        _place_of(job, name)
    return packed


def unpack(job: AnyJob, packed: Mapping[str, bytes]) -> None:
    """Writes all of them or, if one may not be written, none."""
    places = {_place_of(job, name): content for name, content in packed.items()}
    for path, content in places.items():
        harmless = digest_of(content), job.replaceable.get(path)
        if os.path.lexists(path) and not is_within(path, job.build) and job.observer.prober.file(path) not in harmless:
            raise UnshareableError(f"they would replace {job.display(path)}")
    for path, content in places.items():
        job.write_side_output(path, content)


def _place_of(job: AnyJob, name: str) -> str:
    roots = _roots(job)
    root, _, below = name.partition("/")
    if root not in [f"${{{each}}}" for each in roots.paths] or "\0" in below or "${" in below.replace("$$", ""):
        raise UnshareableError(f"they write {name}, which is outside the checkout")
    path = roots.expand(name)
    if any(part[:1] in ("", ".") for part in below.split("/")):
        raise UnshareableError(f"they write {job.display(path)}, which is hidden")
    if os.path.realpath(path) != os.path.realpath(roots.expand(root)) + path[len(roots.expand(root)) :]:
        raise UnshareableError(f"they write {job.display(path)}, which is behind a link")
    return path
