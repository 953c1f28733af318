"""The files that a generator leaves beside its --output.

Each variant's go to a folder of their own, since all variants may use the same names, and the source is led there.
"""

import os
import re

from ...base.files import digest_of, read_bytes, write_file
from ...generator.tracing.writes import is_incidental
from ..job import AnyJob

_DIRECTIVE = re.compile(rb"^[ \t]*#[ \t]*(include|embed|if|elif|define)\b.*", re.MULTILINE)
_INCLUDE_BY_MACRO = re.compile(rb"^[ \t]*#[ \t]*include[ \t]+\w", re.MULTILINE)


def keep_side_outputs(job: AnyJob, output: str, elsewhere: dict[str, str], own: str) -> None:
    """`elsewhere` has a copy of each file that it wrote in other places. The folder `own` has our files."""
    for path, copy in elsewhere.items():
        job.wrote(path, read_bytes(copy))
    source, folder = read_bytes(output), f"{job.step.name}.files"
    place = os.path.join(job.build, os.path.dirname(job.step.outputs[0]), folder)
    found = (os.path.join(parent, name) for parent, _, names in os.walk(job.scratch) for name in names)
    paths = [path for path in found if path != output and os.path.dirname(path) != own and os.path.isfile(path)]
    beside = {path: os.path.relpath(path, job.scratch) for path in paths}
    beside = {path: name for path, name in beside.items() if not is_incidental(name) or os.fsencode(name) in source}

    def moved(content: bytes) -> bytes:
        for path, name in beside.items():
            content = content.replace(os.fsencode(path) + b'"', os.fsencode(f'{place}/{name}"'))
            content = content.replace(os.fsencode(path) + b'\\"', os.fsencode(f'{place}/{name}\\"'))
        return content

    def redirect(literal: re.Match[bytes]) -> bytes:
        name = beside.get(os.path.normpath(os.path.join(job.scratch, os.fsdecode(literal[1]))))
        return os.fsencode(f'"{folder}/{name}"') if name else literal[0]

    def redirect_line(line: re.Match[bytes]) -> bytes:
        is_text = line[1] == b"define" and not _INCLUDE_BY_MACRO.search(source)
        return line[0] if is_text else re.sub(rb'"([^"\0]+)"', redirect, line[0])

    for path, name in beside.items():
        job.write_side_output(f"{place}/{name}", moved(read_bytes(path)))
    # ninja knows only the source, and no depfile lists what `.incbin` reads: so the source changes with what it names.
    named = [c for path, c in sorted(job.side_outputs.items()) if os.fsencode(os.path.basename(path)) in source]
    if named:
        mark = f"\n// with generated files {digest_of(' '.join(map(digest_of, named)))}\n"
        write_file(output, moved(_DIRECTIVE.sub(redirect_line, source)) + mark.encode())
