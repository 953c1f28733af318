"""Joining objects, and leaving only a kernel's own symbols global."""

import os
import tempfile
from collections.abc import Mapping
from shutil import copyfile

from ...base.files import write_file
from ...cxx.compiler.elf import read_symbols, reveal
from ...model.steps import CompileArgs, JoinArgs
from ..job import Job


def merge(job: Job[CompileArgs | JoinArgs], objects: list[str], name: str, *options: str) -> str:
    output = os.path.join(tempfile.mkdtemp(dir=job.scratch), f"{name}.o")
    job.run_checked([*job.roots.expand_all(job.args.ld), "-r", *options, "-o", output, *objects], job.scratch)
    return output


def hide(job: Job[CompileArgs | JoinArgs], compiled: str, public: Mapping[str, str]) -> str:
    """`public` has the new name of each symbol that stays global.

    Inline functions leave their COMDAT groups, which a linker would share between kernels, and a common symbol
    gets its place, without which it cannot be local.
    """
    folder = tempfile.mkdtemp(dir=job.scratch)
    hidden = os.path.join(folder, "hidden.o")
    if not job.args.objcopy:
        return copyfile(compiled, hidden)
    if read_symbols(compiled).common:
        compiled = merge(job, [compiled], "placed", "-d")
    write_file(os.path.join(folder, "public"), "".join(f"{new}\n" for new in public.values()))
    options = [f"--redefine-sym={old}={new}" for old, new in public.items() if old != new]
    options += ["--remove-section=.group", "--keep-global-symbols=public"]
    job.run_checked([*job.roots.expand_all(job.args.objcopy), *options, compiled, hidden], folder)
    reveal(hidden)
    return hidden
