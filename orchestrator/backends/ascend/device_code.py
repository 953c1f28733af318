"""A device-only kernel's compile step: compile, link, and take the machine code."""

import os
import struct

from ...base.errors import StepError
from ...base.files import read_bytes
from ...cxx.elf import read_sections, read_symbols
from ...steps.alone import compile_source
from ...steps.compile import reporting
from ...steps.compiler import Compile, Compiler
from ...steps.members import members_of, write_entries


def compile_device(job: Compile) -> None:
    (member,) = members_of(job)
    entry = job.args.entry
    linked = os.path.join(job.scratch, "linked.elf")
    with reporting(job), Compiler(job) as compiler:
        compiled = compile_source(job, compiler, member)
    if entry not in read_symbols(compiled).strong:
        raise StepError(f'the object has no symbol {entry}; declare the entry extern "C"')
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
    if left_out := [name for name in (".rodata", ".data", ".bss") if name in sections and sections[name].data]:
        job.warnings.append(f"{member.label} has data in {' and '.join(left_out)}, but only .text is exported")
    linked_output, code_output, _ = job.step.outputs
    write_entries(job, member.built())
    job.publish(linked_output, linked)
    job.write(code_output, text.data)
