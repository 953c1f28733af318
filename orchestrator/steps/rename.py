"""The rename step: a variant's source with its own symbols, and a description of its entry."""

from __future__ import annotations

import json
import os

from ..errors import StepError
from .cxx.batching import line_marker, reason_to_stay_alone
from .cxx.headers import names_in, own_headers
from .cxx.outline import Outline
from .cxx.renamer import Renamed, find_entry
from .cxx.renamer import rename as rename_source
from .cxx.signature import Types, read_signature
from .cxx.tokens import tokenize
from .generator.lowering import METADATA_MARK
from .job import Job, load_action
from .schema import Json


def rename(job: Job) -> None:
    args = job.args
    path = job.roots.expand(args["source"])
    text, metadata = _split_metadata(job.read(path))
    flags = [*job.roots.expand_all(args["flags"]), *metadata.get("flags", [])]
    forced = "".join(f'#include "{name}"\n' for name in job.roots.expand_all(args["forced"]))
    headers = own_headers(forced + text, os.path.dirname(path), job.roots.expand_all(args["search"]), job.observer)
    header_names = names_in(headers)
    try:
        entry = args["entry"]
        if adapter := args["adapter"]:
            text, entry = load_action(adapter["action"])(text, entry, adapter)
        outline = Outline(tokenize(text))
        renamed = _renamed(outline, entry, Types([*headers, outline], flags), header_names, args)
    except StepError as error:
        raise StepError(f"{job.display(path)}: {error}") from None
    for parameter, tensor in zip(renamed.signature["parameters"], metadata.get("parameters", []), strict=False):
        if tensor and parameter["kind"] == "pointer":
            parameter["tensor"] = tensor
    interface = {
        "signature": renamed.signature,
        "has_last_error": renamed.has_last_error,
        "flags": metadata.get("flags", []),
        "alone": reason_to_stay_alone(outline, headers, header_names),
    }
    # A compiler's message about a hand-written source should name the file that the user can edit.
    marker = "" if job.step["inputs"] else line_marker(os.path.relpath(path, job.project)) + "\n"
    source_output, interface_output = job.step["outputs"]
    job.write(source_output, marker + renamed.text)
    job.write(interface_output, json.dumps(interface))


def _renamed(outline: Outline, entry: str, types: Types, header_names: frozenset[str], args: Json) -> Renamed:
    function = find_entry(outline, entry)
    if args["device_only"]:  # it is linked by itself, so its names can stay
        return Renamed(outline.source.text, {}, read_signature(outline, function, types), has_last_error=False)
    if "__global__" in function.words:
        raise StepError(f"the entry '{entry}' is a device kernel; add a host function that launches it, and name that")
    return rename_source(outline, entry, args["stem"], types, keep=header_names, **args["options"])


def _split_metadata(text: str) -> tuple[str, Json]:
    before, mark, after = text.rpartition("\n" + METADATA_MARK)
    line, _, rest = after.partition("\n")
    try:
        metadata = json.loads(line) if mark else None
    except ValueError:
        metadata = None
    return (f"{before}\n{rest}", metadata) if isinstance(metadata, dict) else (text, {})
