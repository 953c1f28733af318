"""A device-only kernel's compile step: compile, link, and take the machine code."""

import os
import struct

from ...base.errors import StepError, abridge
from ...base.files import read_bytes
from ...cxx.compiler.elf import read_sections, read_symbols, used_by_code
from ...cxx.compiler.mangling import names_of
from ...steps.compile.compiler import Compile, Compiler
from ...steps.compile.group import reporting
from ...steps.compile.members import members_of, write_entries
from ...steps.compile.single_source import compile_source

# A core's own variables are no part of the image: the link turns each into an offset, which is all that code needs.
_BLOCK_LOCAL = (".bl.uninit", ".bl_uninit")


def compile_device(job: Compile) -> None:
    (member,) = members_of(job)
    entry = job.args.entry
    linked = os.path.join(job.scratch, "linked.elf")
    with reporting(job), Compiler(job) as compiler:
        compiled = compile_source(job, compiler, member)
    if entry not in read_symbols(compiled).strong:
        raise StepError(f'the object has no symbol {entry}; declare the entry extern "C"')
    _refuse_data(compiled)
    # Linking fills in the calls between the kernel's own functions, which are zeros in the object.
    job.run_checked([*job.roots.expand_all(job.args.ld), "-e", entry, "-o", linked, compiled], job.scratch)
    sections = {section.name: section for section in read_sections(linked)}
    text = sections.get(".text")
    if text is None or not text.data:
        raise StepError("the linked kernel has no code. Is `core` the one that its #if expects?")
    if struct.unpack_from("<Q", read_bytes(linked), 0x18)[0] != text.address:
        raise StepError(
            f"a runtime jumps to the start of the code, but {entry} is not there. "
            "Define it first, or make the functions before it inline"
        )
    linked_output, code_output, _ = job.step.outputs
    write_entries(job, member.built())
    job.publish(linked_output, linked)
    job.write(code_output, text.data)


def _refuse_data(compiled: str) -> None:
    """Data that no code refers to does no harm, and the vendor's headers define some in every object."""
    dropped = {
        name: held for name, held in used_by_code(compiled).items() if not name.startswith((".text", *_BLOCK_LOCAL))
    }
    if dropped:
        names = sorted({name for held in dropped.values() for symbol in held for name in names_of(symbol)[-1:]})
        what = abridge(names, 4) if names else "constants, such as a string or a switch's table"
        raise StepError(
            f"its code uses {what} in {abridge(sorted(dropped), 4)}, but a runtime loads only .text, so it would read "
            "whatever lies there. Pass such data through the kernel's arguments, or compute it in local variables"
        )
