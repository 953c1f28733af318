"""Which of a compiler's warnings the user is shown: those about the user's own code and flags."""

import os

from ...cxx.compiler.diagnostics import warning_identity, warnings_in
from ...tracking.inputs import is_installed
from .compiler import Compile

_MOST_WARNINGS, _MOST_LINES, _LONGEST_LINE = 20, 8, 300
_SYSTEM = ("/usr/include/", "/usr/lib/")


def note_warnings(job: Compile, output: str) -> None:
    libraries = [*job.roots.expand_all(job.args.library_search), job.roots.paths.get("toolchain", "\0")]
    for warning in warnings_in(output):
        path = os.path.normpath(os.path.join(job.project, warning.file))
        is_foreign = is_installed(path) or path.startswith((*_SYSTEM, *(f"{folder}/" for folder in libraries)))
        if not warning.file or warning.is_inlined or not is_foreign:
            lines = warning.text.replace(f"{job.project}/", "").splitlines()
            text = "\n".join(line[:_LONGEST_LINE] for line in lines[:_MOST_LINES])
            job.warnings.append(f"{job.args.group.key}: {text.replace(': warning: ', ': ', 1)}")


def settle_warnings(job: Compile) -> None:
    """Leaves each warning once, though every variant may have it."""
    first: dict[str, str] = {}
    for warning in job.warnings:
        first.setdefault(warning_identity(warning), warning)
    more = [f"{job.args.group.key}: the compiler has more warnings; they are in {job.display(job.log_path)}"]
    job.warnings[:] = [*list(first.values())[:_MOST_WARNINGS], *more * (len(first) > _MOST_WARNINGS)]
