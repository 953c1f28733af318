"""The compile step: one object from a group of a kernel's variants, in as few compiler calls as is safe."""

import os
from collections.abc import Iterator
from shutil import copyfile
from typing import NamedTuple

from ..base.errors import StepError, abridge
from ..base.files import read_bytes, read_text, write_file
from ..base.typed_json import loads
from ..cxx import batching
from ..cxx.elf import read_symbols
from ..cxx.flags import with_absolute_paths
from ..cxx.tokens import tokenize
from ..model.signature import Interface
from .compiler import Compile, CompileError, Compiler
from .precompiled import precompiled_for


class Member(NamedTuple):
    label: str
    stem: str
    source: str  # relative to the build folder
    flags: list[str]
    symbols: list[str]
    alone: bool


def members_of(job: Compile) -> Iterator[Member]:
    for variant in job.args.group.variants:
        interface = loads(Interface, read_bytes(job.path(variant.interface_file)))
        symbols = [variant.symbol, *filter(None, [variant._replace(interface=interface).last_error_symbol])]
        label = variant.label(job.args.group.key)
        words = with_absolute_paths(interface.flags, job.roots.expand(job.args.generator_folder), job.observer.is_file)
        flags = [word.start + word.value for word in words]
        yield Member(label, variant.stem, variant.files.source, flags, symbols, bool(interface.alone))


def _compile(job: Compile, compiler: Compiler, source: str, member: Member, name: str) -> str:
    flags = [*member.flags, *(flag.format(stem=member.stem) for flag in job.args.unique_flags)]
    return compiler.compile(source, flags, name, precompiled_for(job, source, flags))


def compile_group(job: Compile) -> None:
    members = list(members_of(job))
    with Compiler(job) as compiler:
        objects: list[str] = []
        for batch in _batches(job, members):
            objects += _compile_together(job, compiler, batch, len(objects)) or _compile_each(
                job, compiler, [member for member, _ in batch], len(objects)
            )
        result = objects[0] if len(objects) == 1 else _merge(job, objects, "group")
        if not result.startswith(job.scratch):
            result = copyfile(result, os.path.join(job.scratch, "result.o"))
        job.publish(job.step.outputs[0], result)


Batch = list[tuple[Member, batching.Parts | None]]


def _batches(job: Compile, members: list[Member]) -> list[Batch]:
    batches: dict[object, Batch] = {}
    for member in members:
        alone = member.alone or len(members) == 1
        parts = None if alone else batching.split(tokenize(read_text(job.path(member.source))))
        batches.setdefault((parts.preamble, *member.flags) if parts else member.source, []).append((member, parts))
    return list(batches.values())


def _compile_together(job: Compile, compiler: Compiler, batch: Batch, number: int) -> list[str]:
    """Returns nothing if they have to be compiled one by one, which also shows which variant is at fault."""
    if len(batch) == 1:
        return []
    name = f"{os.path.basename(job.step.outputs[0])[:-2]}.{number}"
    unit = os.path.join(compiler.folder, name + os.path.splitext(batch[0][0].source)[1])
    write_file(unit, batching.join([(member.source, parts) for member, parts in batch if parts]))
    try:
        compiled = _compile(job, compiler, unit, batch[0][0], name)
    except CompileError as error:
        # The variant that the compiler named first is likely to fail alone too, which saves trying the others.
        named = [(error.output.find(member.source), member) for member, _ in batch if member.source in error.output]
        _compile_each(job, compiler, [member for _, member in sorted(named)[:1]], number)
        job.log(f"These variants do not compile as one unit, so each is compiled alone:\n{error.output}\n")
        return []
    symbols = read_symbols(compiled)
    wanted = [symbol for member, _ in batch for symbol in member.symbols]
    # Something that a source only declares is defined elsewhere, and not in the source's namespace.
    if any(batching.NAMESPACE in symbol for symbol in symbols.undefined) or not symbols.strong.issuperset(wanted):
        return []
    return [_hide(job, compiled, wanted)]


def compile_alone(job: Compile, compiler: Compiler, member: Member, number: int) -> str:
    name = f"{os.path.splitext(os.path.basename(member.source))[0]}.{number}"
    try:
        return _compile(job, compiler, job.path(member.source), member, name)
    except CompileError as error:
        job.log(error.output)
        job.repeat = error.repeat
        raise StepError(f"{member.label}: {error}" if len(job.step.variants) > 1 else str(error)) from None


def _compile_each(job: Compile, compiler: Compiler, members: list[Member], first_number: int) -> list[str]:
    objects = []
    for number, member in enumerate(members, first_number):
        compiled = compile_alone(job, compiler, member, number)
        if missing := sorted(set(member.symbols) - read_symbols(compiled).strong):
            raise StepError(f"{member.label}: the object lacks {abridge(missing, 2)}. Is the entry under a false #if?")
        objects.append(_hide(job, compiled, member.symbols))
    return objects


def _hide(job: Compile, compiled: str, public: list[str]) -> str:
    """Make every other symbol local. Inline functions first leave their COMDAT groups, which linkers would share."""
    if not job.args.objcopy:
        return compiled
    merged = _merge(job, [compiled], os.path.basename(compiled), "--force-group-allocation")
    with open(merged + ".public", "w") as file:
        file.write("".join(f"{symbol}\n" for symbol in public))
    name = os.path.basename(merged)
    job.run_checked(
        [*job.roots.expand_all(job.args.objcopy), f"--keep-global-symbols={name}.public", name], job.scratch
    )
    return merged


def _merge(job: Compile, objects: list[str], name: str, *options: str) -> str:
    output = os.path.join(job.scratch, f"{name}.merged.o")
    job.run_checked([*job.roots.expand_all(job.args.ld), "-r", *options, "-o", output, *objects], job.scratch)
    return output
