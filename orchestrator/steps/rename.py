"""The rename step: a variant's source with its own symbols, and a description of its entry."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from ..base.code import load
from ..base.errors import StepError
from ..base.typed_json import dumps, loads
from ..cxx.batching import line_marker, reason_to_stay_alone
from ..cxx.includes import names_in, own_headers
from ..cxx.outline import Outline
from ..cxx.renamer import Renamed, find_entry
from ..cxx.renamer import rename as rename_source
from ..cxx.signature import Types, read_signature
from ..cxx.tokens import tokenize
from ..generator.lowering import METADATA_MARK
from ..model.signature import Interface, Signature, Tensor
from ..model.steps import RenameArgs
from .job import Job


class Metadata(NamedTuple):
    """What lowering leaves on a source's last line."""

    parameters: Sequence[Tensor | None] = ()
    flags: Sequence[str] = ()


def rename(job: Job[RenameArgs]) -> None:
    args = job.args
    path = job.roots.expand(args.source)
    text, metadata = _split_metadata(job.read(path))
    flags = [*job.roots.expand_all(args.flags), *metadata.flags]
    forced = "".join(f'#include "{name}"\n' for name in job.roots.expand_all(args.forced))
    headers = own_headers(forced + text, os.path.dirname(path), job.roots.expand_all(args.search), job.observer)
    header_names = names_in(headers)
    try:
        text, entry = load(args.adapter)(text, args) if args.adapter else (text, args.entry)
        outline = Outline(tokenize(text))
        renamed = _renamed(outline, entry, Types([*headers, outline], flags, args.vendor), header_names, args)
    except StepError as error:
        raise StepError(f"{job.display(path)}: {error}") from None
    tensors = dict(enumerate(metadata.parameters))
    parameters = [
        each._replace(tensor=tensors.get(place)) if each.kind == "pointer" else each
        for place, each in enumerate(renamed.signature.parameters)
    ]
    signature, alone = (
        Signature(renamed.signature.returns, parameters),
        reason_to_stay_alone(outline, headers, header_names),
    )
    # A compiler's message about a hand-written source should name the file that the user can edit.
    marker = "" if job.step.inputs else line_marker(os.path.relpath(path, job.project)) + "\n"
    source_output, interface_output = job.step.outputs
    job.write(source_output, marker + renamed.text)
    job.write(interface_output, dumps(Interface(signature, renamed.has_last_error, list(metadata.flags), alone)))


def _renamed(outline: Outline, entry: str, types: Types, keep: frozenset[str], args: RenameArgs) -> Renamed:
    function = find_entry(outline, entry)
    if args.device_only:  # it is linked by itself, so its names can stay
        return Renamed(outline.source.text, {}, read_signature(outline, function, types), has_last_error=False)
    if "__global__" in function.words:
        raise StepError(f"the entry '{entry}' is a device kernel; add a host function that launches it, and name that")
    everything, device = args.renames_everything, args.current_device
    return rename_source(outline, entry, args.stem, types, keep=keep, everything=everything, current_device=device)


def _split_metadata(text: str) -> tuple[str, Metadata]:
    before, mark, after = text.rpartition("\n" + METADATA_MARK)
    line, _, rest = after.partition("\n")
    try:
        return (f"{before}\n{rest}", loads(Metadata, line)) if mark and line.startswith("{") else (text, Metadata())
    except ValueError as error:
        raise StepError(f"its last `{METADATA_MARK}` line is not as lowering writes it ({error}); remove it") from None
