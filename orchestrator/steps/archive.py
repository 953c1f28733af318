"""The steps that make a target's libraries."""

import os

from ..base.errors import StepError
from ..base.files import write_file
from ..base.typed_json import loads
from ..cxx.elf import read_symbols
from ..cxx.flags import runtimes_for
from ..model.signature import Interface
from ..model.steps import ArchiveArgs, LinkArgs
from .job import Job


def archive(job: Job[ArchiveArgs]) -> None:
    _refuse_duplicates(job)
    # A new archive every time: `ar` would keep members that are no longer listed.
    finished, members = os.path.join(job.scratch, "archive.a"), os.path.join(job.scratch, "members")
    write_file(members, "".join(f"{path}\n" for path in job.step.inputs))
    command = [*job.roots.expand_all(job.args.ar), "qcsD", finished, f"@{members}"]
    # Told the format, ar does not load every linker plugin (all of LLVM, if installed) to ask about each member.
    job.run_checked(command, job.build, {"GNUTARGET": "elf64-little"})
    job.publish(job.step.outputs[0], finished)


def _refuse_duplicates(job: Job[ArchiveArgs]) -> None:
    """`ar` accepts them, and a program would then get one kernel's code for both, or fail to link."""
    owners: dict[str, str] = {}
    for path, label in zip(job.step.inputs, job.args.labels, strict=True):
        for symbol in sorted(read_symbols(job.path(path)).strong):
            if symbol in owners:
                raise StepError(
                    f"{owners[symbol]} and {label} both define the symbol {symbol}. "
                    "Make it static or inline where it is defined, or give it another name in one of them"
                )
            owners[symbol] = label


def link_shared(job: Job[LinkArgs]) -> None:
    """A shared library from whole archives or objects."""
    name = os.path.basename(job.step.outputs[0])
    finished = os.path.join(job.scratch, name)
    # -Bsymbolic: two builds of one library may be loaded at once, and each must call its own kernels.
    command = [*job.roots.expand_all(job.args.linker), "-shared", "-Wl,-Bsymbolic", f"-Wl,-soname,{name}"]
    command += ["-o", finished, "-Wl,--whole-archive", *job.step.inputs, "-Wl,--no-whole-archive"]
    if job.args.glue:
        command += ["-fPIC", glue := os.path.join(job.scratch, "glue.cpp")]
        write_file(glue, job.args.glue)
    command += runtimes_for(
        flag for path in job.args.interfaces for flag in loads(Interface, job.read(job.path(path))).flags
    )
    job.run_checked(command + job.roots.expand_all(job.args.libraries), job.build)
    job.publish(job.step.outputs[0], finished)
