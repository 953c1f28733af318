"""The compile step: one object from a group of a kernel's variants, in as few compiler calls as is known to be safe."""

import contextlib
import os
from collections.abc import Iterator

from ...base.errors import StepError
from ...base.files import read_bytes, read_text, write_file
from ...base.typed_json import loads
from ...cxx import batching, type_probe
from ...cxx.compiler.elf import read_symbols
from ...cxx.compiler.flags import is_relocatable, may_force_a_header, names_side_files
from ...cxx.skimming import skim
from ...cxx.unit import split_unit
from ...model.kernel import unit_file
from ...model.signature import Entries
from .compiler import Call, Compile, CompileError, Compiler
from .compiler_warnings import note_warnings, settle_warnings
from .inline_names import names_to_make_private
from .members import Compiled, Member, members_of, publish
from .objects import hide
from .parts import part_of, run_parts
from .precompiled import precompiled_for
from .single_source import compile_alone, flags_of, settled, uses_its_setup
from .split_state import refuse_split_state

Batch = list[tuple[Member, batching.Parts]]


def compile_group(job: Compile) -> None:
    publish(job, compile_members(job, list(members_of(job))))


def compile_members(job: Compile, members: list[Member]) -> list[Compiled]:
    if any(names_side_files([*job.args.flags, *member.flags]) for member in members):
        job.unshareable = "their objects say where their coverage or debug files are"
    compiled: list[Compiled] = []
    suspects: list[Member] = []
    for batch in _batches(job, members):
        compiled += _compile_together(job, batch, suspects)
    done = {key for each in compiled for key in each.variants}
    # A variant that the compiler named is likely to fail alone too, which saves trying the others.
    rest = [member for member in members if member.variant.key not in done]
    by_key = {each.variant.key: each for each in [*suspects, *rest]}
    alone = dict(zip(by_key, _compile_each(job, list(by_key.values())), strict=True))
    settle_warnings(job)
    return compiled + [alone[member.variant.key] for member in rest]


@contextlib.contextmanager
def reporting(job: Compile) -> Iterator[None]:
    """Reports a compiler's failure as the step's."""
    try:
        yield
    except CompileError as error:
        job.log(error.output)
        job.repeat = error.repeat
        raise StepError(str(error)) from None


def _compile_each(job: Compile, members: list[Member]) -> list[Compiled]:
    if members and len(job.step.variants) == 1:
        with reporting(job), Compiler(job) as compiler:
            return [compile_alone(job, compiler, members[0])]
    parts = [part_of(job, member.variant, "steps.compile.group:compile_group") for member in members]
    if parts:
        run_parts(job, parts)
    job.commands += [Compiler.typed(job, Call(job.path(each.source), flags_of(job, each))) for each in members]
    return [
        Compiled(job.path(part.outputs[0]), loads(Entries, read_bytes(job.path(part.outputs[-1]))).variants)
        for part in parts
    ]


def _batches(job: Compile, members: list[Member]) -> list[Batch]:
    batches: dict[object, Batch] = {}
    for member in members if len(members) > 1 and not job.unshareable else []:
        flags = [*job.args.flags, *member.flags]
        # A header of the user's may hold state, and only `batchable` says that it does not.
        has_foreign_code = member.findings.is_lowered and may_force_a_header(flags) and not job.args.batchable
        if member.findings.can_batch and not has_foreign_code and not is_relocatable(flags):
            head, text = list[str](), read_text(job.path(member.source))
            if member.findings.guesses:
                head, text = split_unit(read_text(job.path(unit_file(member.source))))
            if parts := batching.split(skim(text)):
                batches.setdefault((parts.preamble, *member.flags), []).append((member, parts._replace(head=head)))
    return [batch for batch in batches.values() if len(batch) > 1]


def _compile_together(job: Compile, batch: Batch, suspects: list[Member]) -> list[Compiled]:
    """Returns nothing if they have to be compiled one by one, which also shows which variant is at fault."""
    members = [member for member, _ in batch]
    with Compiler(job) as compiler:
        unit = os.path.join(compiler.folder, os.path.basename(members[0].source))
        write_file(unit, batching.join([(member.source, parts) for member, parts in batch]))
        flags = flags_of(job, members[0])
        try:
            language = job.args.language if unit.endswith(".c") else None
            compiled = compiler.compile(Call(unit, flags, precompiled_for(job, unit, flags), language=language))
        except CompileError as error:
            places = {error.output.find(member.source): member for member in members if member.source in error.output}
            suspects += [places[min(places)]] if places else []
            job.log(f"These variants do not compile as one unit, so each is compiled alone:\n{error.output}\n")
            return []
        symbols, records = read_symbols(compiled), type_probe.records_in(read_bytes(compiled))
        wanted = {symbol: symbol for member in members for symbol in member.symbols}
        # Something that a source only declares is defined elsewhere, and not in the source's namespace.
        if any(batching.NAMESPACE in symbol for symbol in symbols.undefined) or not symbols.strong.issuperset(wanted):
            return []
        if any(uses_its_setup(member, symbols, compiler.output) for member in members if member.findings.setup):
            return []
        if names_to_make_private(job, symbols):
            return []
        libraries = compiler.place.libraries_for(symbols.undefined)
        try:
            refuse_split_state(job, members[0], compiled)
            built = [member.built(settled(member, records)._replace(libraries=libraries)) for member in members]
        except StepError:
            return []
        if not all(member.findings.is_lowered for member in members):
            note_warnings(job, compiler.output)
        return [Compiled(hide(job, compiled, wanted), {key: each[key] for each in built for key in each})]
