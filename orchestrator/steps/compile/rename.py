"""The rename step: a variant's source with its own symbols, what we compile of it, and a description of its entry."""

import os

from ...base.code import load
from ...base.errors import StepError
from ...base.typed_json import dumps
from ...cxx.batching import line_marker
from ...cxx.includes import own_headers
from ...cxx.kernel_source import KernelSource, Settings
from ...cxx.unit import NAMED_BY_A_FLAG
from ...model.signature import Findings, Interface, Signature
from ...model.steps import RenameArgs
from ..job import Job
from . import lowered_names
from .metadata import Metadata, described, split_metadata


def rename(job: Job[RenameArgs]) -> None:
    paths = job.roots.expand_all([job.args.source, *job.args.further_sources])
    # A compiler's message about a hand-written source should name the file that the user can edit.
    markers = ["" if job.step.inputs else line_marker(os.path.relpath(path, job.project)) + "\n" for path in paths]
    try:
        text, metadata = split_metadata(job.read(paths[0]))
        findings, (first, *further), units = (bool(job.step.inputs) and _of_a_lowering(job.args, text, metadata)) or (
            _of_any_source(job, paths, text, metadata, markers)
        )
    except StepError as error:
        error.args = (f"{', '.join(map(job.display, paths))}: {error}",)  # its class may say more
        raise
    for output, text in zip(job.step.outputs, [first, dumps(findings), *further, *units], strict=True):
        job.write(output, text)


Renamed = tuple[Findings, list[str], list[str]]  # The lists have the texts and the units.


def _of_a_lowering(args: RenameArgs, text: str, metadata: Metadata) -> Renamed | None:
    is_plain = args.entry == "call" and not (args.exports or args.adapter or args.renames_everything or args.forced)
    if not (is_plain and metadata.entry and metadata.vouches_for(text)):
        return None
    if not (found := lowered_names.renamed(text, args.stem, metadata.entry.kernels)):
        return None
    signature = described(metadata.entry.signature(metadata.names), metadata, args)
    return Findings(Interface(signature, True, list(metadata.flags)), True, True, kernels=found[1]), [found[0]], [""]


def _of_any_source(
    job: Job[RenameArgs], paths: list[str], text: str, metadata: Metadata, markers: list[str]
) -> Renamed:
    source, is_lowered = _read(job, paths, text, metadata)
    findings, units = _for_the_compiler(job.args, source, metadata, is_lowered, markers)
    return findings, list(map(str.__add__, markers, source.renamed())), units


def _read(job: Job[RenameArgs], paths: list[str], text: str, metadata: Metadata) -> tuple[KernelSource, bool]:
    args = job.args
    texts = [text, *map(job.read, paths[1:])]
    forced = "".join(f'#include "{name}"\n' for name in job.roots.expand_all(args.forced))
    search = job.roots.expand_all(args.search)
    headers = [
        header
        for path, each in zip(paths, texts, strict=True)
        for header in own_headers(forced + each, os.path.dirname(path), search, job.observer)
    ]
    texts[0], entry = load(args.adapter)(text, args) if args.adapter else (text, args.entry)
    flags = [*job.roots.expand_all(args.flags), *metadata.flags]
    settings = Settings(args.stem, entry, args.vendor, args.exports, headers, flags, args.current_device)
    settings = settings._replace(renames_everything=args.renames_everything, device_only=args.device_only)
    outputs = [job.step.outputs[0], *job.step.outputs[2 : len(paths) + 1]]
    source = KernelSource(texts, [output.endswith(".c") for output in outputs], settings)
    return source, len(paths) == 1 and not source.setup and metadata.vouches_for(text)


def _for_the_compiler(
    args: RenameArgs, source: KernelSource, metadata: Metadata, is_lowered: bool, markers: list[str]
) -> tuple[Findings, list[str]]:
    def with_tensors(symbol: str, signature: Signature) -> Signature:
        if symbol != source.public[0].symbol:
            return signature
        return described(signature, metadata, args)

    # Where objects cannot be rewritten, the compiler is a vendor's, which gets nothing but the renamed source.
    has_units = not (is_lowered or args.device_only or args.renames_everything)
    if entry := metadata.entry if is_lowered and args.entry == "call" and not args.exports else None:
        read = {
            f"{args.stem}_call": entry.signature(metadata.names),
            f"{args.stem}_last_error": Signature("const char *", []),
        }
    else:
        read = source.signatures(is_compiler_asked=has_units)
    signatures = {symbol: with_tensors(symbol, signature) for symbol, signature in read.items()}
    can_batch = source.is_c == [False] and (args.batchable or is_lowered)
    findings = Findings(Interface.of(args.stem, signatures, list(metadata.flags)), is_lowered, can_batch)
    if not has_units:
        return findings._replace(kernels=[source.private.get(name, name) for name in entry.kernels] if entry else []), [
            ""
        ]
    units, setup = source.units([each or NAMED_BY_A_FLAG for each in markers], can_batch)
    guesses = {
        name: guess._replace(signature=with_tensors(guess.symbol, guess.signature))
        for name, guess in source.unit.guesses().items()
    }
    return findings._replace(guesses=guesses, setup=setup, is_c=source.is_c), units
