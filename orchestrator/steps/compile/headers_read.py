"""The files that a compile step has read so far: the user's own, and those of libraries."""

from typing import NamedTuple

from ...base.files import is_within
from .compiler import Compile


class HeadersRead(NamedTuple):
    own: set[str]
    of_libraries: set[str]


def headers_read(job: Compile) -> HeadersRead:
    folders, toolkit = job.roots.expand_all(job.args.library_search), job.roots.paths.get("toolchain")
    read = {question[5:] for question in job.observer.seen if question.startswith("file:")}
    libraries = {
        path
        for path in read
        if job.observer.prober.is_of_tools(path, toolkit) or any(is_within(path, folder) for folder in folders)
    }
    return HeadersRead(read - libraries, libraries)
