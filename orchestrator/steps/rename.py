"""The rename step: a variant's source with its own symbols, and a description of its entry."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from ..base.code import load
from ..base.errors import StepError, suggest
from ..base.typed_json import dumps, loads
from ..cxx.batching import line_marker, reason_to_stay_alone
from ..cxx.includes import names_in, own_headers
from ..cxx.outline import Outline
from ..cxx.renamer import Renamed, find_entry
from ..cxx.renamer import rename as rename_source
from ..cxx.signature import Types, read_signature
from ..cxx.tokens import tokenize
from ..generator.protocol import METADATA_MARK
from ..model.signature import Interface, Parameter, Signature, Tensor
from ..model.steps import RenameArgs
from .job import Job


class Metadata(NamedTuple):
    """What lowering leaves on a source's last line."""

    parameters: Sequence[Tensor | None] = ()
    flags: Sequence[str] = ()
    names: Sequence[str] = ()  # in Python, of the parameters before the stream
    outputs: Sequence[int] = ()
    added: int = 0  # of `parameters`, the workspaces that passes put after the function's own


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
    parameters = _described(renamed.signature.parameters, metadata, args.outputs)
    signature, alone = (
        Signature(renamed.signature.returns, parameters),
        reason_to_stay_alone(outline, headers, header_names),
    )
    # A compiler's message about a hand-written source should name the file that the user can edit.
    marker = "" if job.step.inputs else line_marker(os.path.relpath(path, job.project)) + "\n"
    source_output, interface_output = job.step.outputs
    job.write(source_output, marker + renamed.text)
    job.write(interface_output, dumps(Interface(signature, renamed.has_last_error, list(metadata.flags), alone)))


def _described(in_c: list[Parameter], metadata: Metadata, outputs: list[int | str] | None) -> list[Parameter]:
    """With the names and the tensors that lowering knew."""
    names = [*metadata.names]
    for each in in_c[len(names) :]:
        name = each.name
        while name in names:
            name += "_"
        names.append(name)
    own = metadata.parameters[: len(metadata.parameters) - metadata.added]
    returned = list(metadata.outputs) if outputs is None else [_place_of(each, names, own) for each in outputs]
    parameters = [each._replace(name=name) for each, name in zip(in_c, names, strict=False)]
    for place, (each, tensor) in enumerate(zip(parameters, metadata.parameters, strict=False)):
        if tensor and each.kind == "pointer":
            if place in returned:
                tensor = tensor._replace(role="output", allocated=True, result=returned.index(place))
            elif tensor.role:
                tensor = tensor._replace(allocated=tensor.role == "workspace")
            parameters[place] = each._replace(tensor=tensor)
    return parameters


def _place_of(output: int | str, names: list[str], tensors: Sequence[Tensor | None]) -> int:
    # tilelang-ascend calls the tensor `x` `x_handle`.
    places = {names[place].removesuffix("_handle"): place for place, tensor in enumerate(tensors) if tensor}
    if isinstance(output, str):
        if output not in places:
            raise StepError(f"`outputs` names '{output}', which is no tensor of this kernel; {suggest(output, places)}")
        return places[output]
    if not -len(tensors) <= output < len(tensors) or tensors[output] is None:
        choices = ", ".join(f"{place} ({name})" for name, place in places.items()) or "none"
        raise StepError(f"`outputs` has the position {output}, where this kernel has no tensor; it has {choices}")
    return output % len(tensors)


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
