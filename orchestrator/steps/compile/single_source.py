"""Compiles one variant by itself, as its author did, and has the compiler settle its types."""

import os
import re
from collections.abc import Iterator

from ...base.errors import StepError, abridge
from ...base.files import read_bytes, read_text, write_file
from ...cxx import type_probe
from ...cxx.compiler.elf import Symbols, read_symbols
from ...cxx.compiler.flags import names_side_files
from ...cxx.compiler.mangling import symbols_of
from ...cxx.unit import OWN_SETUP, SETUP_MARK, unit_of_renamed
from ...model.kernel import unit_file
from ...model.signature import Interface, Signature
from .compiler import Call, Compile, CompileError, Compiler
from .compiler_warnings import note_warnings
from .inline_names import names_to_make_private
from .members import Compiled, Member
from .objects import hide, merge
from .precompiled import precompiled_for
from .split_state import refuse_split_state

# What a compiler says when a public function has the name of one in a library.
_CLASH = re.compile(r"conflict|overload|redeclar|ambigu|redefin|incompatible|different (kind|language)|linkage")


def flags_of(job: Compile, member: Member) -> list[str]:
    return [*member.flags, *(flag.format(stem=member.variant.stem) for flag in job.args.unique_flags)]


def compile_alone(job: Compile, compiler: Compiler, member: Member) -> Compiled:
    """Raises CompileError."""
    if member.findings.guesses:
        compiled, symbols = _Units(job, compiler, member).compile()
    else:
        compiled = _linked(job, compiler, member, [compile_source(job, compiler, member)])
        symbols = read_symbols(compiled)
        refuse_split_state(job, member, compiled)
    if names := names_to_make_private(job, symbols):
        compiled, symbols = _with_private_names(job, compiler, member, names, symbols)
    records = type_probe.records_in(read_bytes(compiled)) if member.findings.guesses else {}
    public = dict(_public_symbols(member, symbols, records))
    interface = settled(member, records)._replace(libraries=compiler.place.libraries_for(symbols.undefined))
    return Compiled(hide(job, compiled, public), member.built(interface))


def compile_source(job: Compile, compiler: Compiler, member: Member) -> str:
    """Returns the renamed source as it stands."""
    source, flags = job.path(member.source), flags_of(job, member)
    call = Call(source, flags, precompiled_for(job, source, flags), keeps=_kept_name(job, member, member.source))
    compiled = compiler.compile(call)
    if not member.findings.is_lowered:
        note_warnings(job, compiler.output)
    return compiled


def _with_private_names(
    job: Compile, compiler: Compiler, member: Member, names: list[str], before: Symbols
) -> tuple[str, Symbols]:
    flags = [*member.flags, *(f"-D{name}={member.variant.stem}_{name}" for name in names)]
    compiled = compile_source(job, compiler, member._replace(flags=flags))
    symbols = read_symbols(compiled)
    if symbols.undefined - before.undefined or names_to_make_private(job, symbols):
        raise StepError(
            f"a linker would give all kernels one copy of the inline code of {abridge(names, 4)}, and that cannot be "
            "renamed here. Make it static, or put it in an unnamed namespace"
        )
    return compiled, symbols


def _kept_name(job: Compile, member: Member, source: str) -> str | None:
    return os.path.splitext(source)[0] if names_side_files([*job.args.flags, *member.flags]) else None


def _linked(job: Compile, compiler: Compiler, member: Member, objects: list[str]) -> str:
    objects = compiler.place.with_device_link(compiler, objects, flags_of(job, member))
    return objects[0] if len(objects) == 1 else merge(job, objects, "files")


class _Units:
    """See cxx/unit.py."""

    def __init__(self, job: Compile, compiler: Compiler, member: Member) -> None:
        self.job, self.compiler, self.member = job, compiler, member
        self.sources = member.variant.sources
        self.units = [job.path(unit_file(source)) for source in self.sources]
        self.output = ""

    def compile(self) -> tuple[str, Symbols]:
        try:
            compiled = self._with_or_without_setup()
        except CompileError as error:
            if len(self.units) > 1 or not _CLASH.search(error.output):
                raise
            compiled = self._as_renamed(error)
        note_warnings(self.job, self.output)
        return compiled, read_symbols(compiled)

    def _with_or_without_setup(self) -> str:
        if not self.member.findings.setup:
            return self._compile()
        try:
            compiled = self._compile()
            if not uses_its_setup(self.member, read_symbols(compiled), self.output):
                return compiled
        except CompileError as error:
            if SETUP_MARK not in error.output:
                raise
        return self._compile(f"-D{OWN_SETUP}")

    def _as_renamed(self, first_error: CompileError) -> str:
        """An entry may have the name of a library's function, since it need never have been compiled under that."""
        member, source = self.member, self.sources[0]
        self.units = [os.path.join(self.compiler.folder, os.path.basename(source))]
        text, is_c = read_text(self.job.path(source)), member.findings.is_c[0]
        try:
            write_file(self.units[0], unit_of_renamed(text, member.symbols, is_c))
            return self._compile()
        except (CompileError, StepError):
            raise first_error from None

    def _compile(self, *flags: str) -> str:
        job, member, objects, self.output = self.job, self.member, [], ""
        for number, (source, unit) in enumerate(zip(self.sources, self.units, strict=True)):
            call = Call(unit, [*flags_of(job, member), *flags], keeps=_kept_name(job, member, source), file=number)
            language = "c" if member.findings.is_c[number] else job.args.language if source.endswith(".c") else None
            objects.append(self.compiler.compile(call._replace(language=language, stands_for=job.path(source))))
            self.output += self.compiler.output
            refuse_split_state(job, member, objects[-1], number)
        return _linked(job, self.compiler, member, objects)


def uses_its_setup(member: Member, symbols: Symbols, output: str) -> bool:
    """Returns whether the source calls its `init` itself, or has none under these flags."""
    wanted = {f"{member.variant.stem}_{name}" for name in ("run_init", "ready")}
    is_referred_to = symbols_of(member.findings.setup, symbols.undefined, parameters="v")
    return SETUP_MARK in output or bool(is_referred_to or wanted & symbols.undefined)


def _public_symbols(member: Member, symbols: Symbols, records: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yields each public symbol as the object has it, with its new name."""
    defined, guesses = symbols.strong | symbols.weak, member.findings.guesses
    names = {guess.symbol: guess.name for name, guess in guesses.items() if name in records}
    for symbol in member.symbols:
        found = [symbol] if symbol in defined else symbols_of(names[symbol], defined) if symbol in names else []
        if len(found) > 1:
            raise StepError(f"'{names[symbol]}' has overloads; mark the one that is meant extern \"C\"")
        if not found and not (names and symbol == f"{member.variant.stem}_last_error"):
            raise StepError(f"the object lacks {symbol}. Is the entry under a false #if?")
        yield from ((each, symbol) for each in found)


def settled(member: Member, records: dict[str, str]) -> Interface:
    """`records` are the compiler's."""
    findings = member.findings
    if not findings.guesses:
        return findings.interface
    signatures: dict[str, Signature] = {
        guess.symbol: type_probe.settled(records[name], guess.signature, guess.name)
        for name, guess in findings.guesses.items()
        if name in records
    }
    if missing := set(member.symbols) - {*signatures, f"{member.variant.stem}_last_error"}:
        raise StepError(f"the compiler left no record of the types of {min(missing)}. Is it under a false #if?")
    return Interface.of(member.variant.stem, signatures, findings.interface.flags)
