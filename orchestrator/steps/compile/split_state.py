"""Refuses two kernels that use one source with variables: each would get its own copy of those."""

import re
from collections.abc import Iterable

from ...base.errors import StepError, abridge
from ...base.files import text_if_there
from ...cxx.compiler.elf import read_symbols
from ...cxx.compiler.mangling import names_of
from .compiler import Compile
from .headers_read import headers_read
from .members import Member

_NOT_THE_USERS = re.compile(r"__|\.|DW\.|orchestrator_|fatbin|\$")


def refuse_split_state(job: Compile, member: Member, compiled: str, file: int = 0) -> None:
    """`compiled` is the object of one of the member's files."""
    sharers = job.args.sharers[file] if job.args.sharers else []
    if not sharers:
        return
    symbols = read_symbols(compiled)
    own_names = tuple(flag.format(stem=member.variant.stem).partition("=")[2] for flag in job.args.unique_flags)
    variables = [names_of(symbol) for symbol in symbols.variables if not symbol.startswith(("_ZGV", "_ZSt", "_ZNSt"))]
    variables = [names for names in variables if names and not _NOT_THE_USERS.match(names[-1])]
    of_libraries = _words_of_libraries_alone(job, member) if variables else set()
    state = {names[-1] for names in variables if of_libraries.isdisjoint(names) and names[-1] not in own_names}
    if state:
        shown = sorted(name.removeprefix(f"{member.variant.stem}_") for name in state)
        raise StepError(
            f"the kernels {' and '.join(sharers)} are made of one source, but each would have its own copy "
            f"of its variables ({abridge(shown, 4)}). To share them, keep one kernel and name the other's entry in "
            "`exports`. To keep them apart, give each kernel a source of its own"
        )


def _words_of_libraries_alone(job: Compile, member: Member) -> set[str]:
    """A toolkit's headers define variables too, in which the user keeps nothing."""
    own, of_libraries = headers_read(job)
    return _words_in(of_libraries) - _words_in({*own, *map(job.path, member.variant.sources)})


def _words_in(paths: Iterable[str]) -> set[str]:
    return {word for path in paths for word in re.findall(r"\w+", text_if_there(path))}
