"""The steps that make a target's libraries."""

import os
import re

from ...base.errors import StepError
from ...base.files import remove, write_file
from ...base.typed_json import loads
from ...cxx.compiler.elf import read_symbols
from ...cxx.compiler.flags import values_of
from ...export.lists import with_needs_of
from ...model.signature import Entries
from ...model.steps import ArchiveArgs, LinkArgs
from ..job import Job

# So that `load` can open it in a Python that was not started under the sanitizer.
_LATE_SANITIZER = """extern "C" __attribute__((visibility("default"), no_sanitize_address))
const char *__asan_default_options() { return "verify_asan_link_order=0:detect_leaks=0"; }
"""


def archive(job: Job[ArchiveArgs]) -> None:
    _refuse_duplicates(job)
    # A new archive every time: `ar` would keep members that are no longer listed.
    finished, members = os.path.join(job.scratch, "archive.a"), os.path.join(job.scratch, "members")
    write_file(members, "".join(f"{path}\n" for path in job.step.inputs))
    # It writes the index anyway. With `s`, GNU's would compare each member's name with all the others.
    ar, arguments = job.roots.expand_all(job.args.ar), ["qcD", finished, f"@{members}"]
    # Told the format, GNU's does not load every linker plugin (all of LLVM, if installed). LLVM's has no such option.
    if job.run([*ar, "--target=elf64-little", *arguments], job.build)[0]:
        job.commands.pop()
        remove(finished)
        job.run_checked([*ar, *arguments], job.build)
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
    groups = (loads(Entries, job.read(job.path(path))) for path in job.args.interfaces)
    interfaces = [built.interface for group in groups for built in group.variants.values()]
    libraries = job.roots.expand_all(with_needs_of(interfaces, job.args.libraries))
    if text := job.args.glue + _LATE_SANITIZER * any(re.match(r"-fsanitize=.*address", each) for each in libraries):
        command += ["-fPIC", glue := os.path.join(job.scratch, "glue.cpp")]
        write_file(glue, text)
    _note_libraries(job, libraries)
    job.run_checked(command + libraries, job.build)
    job.publish(job.step.outputs[0], finished)


def _note_libraries(job: Job[LinkArgs], arguments: list[str]) -> None:
    """The code of a static library that `link_libraries` names becomes part of the shared one."""
    folders, names = values_of(arguments, ["-L"]), values_of(arguments, ["-l"])
    files = [name[1:] if name.startswith(":") else f"lib{name}.a" for name in names]
    paths = [os.path.join(folder, file) for folder in folders for file in files]
    paths += [word for each in arguments for word in each.split(",") if word.endswith((".a", ".o"))]
    for path in filter(os.path.isabs, paths):
        job.observer.note(f"file:{os.path.normpath(path)}")
