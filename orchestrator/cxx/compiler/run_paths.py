"""Takes the folders of the machine that linked it out of a shared library's dynamic section.

Flags, LD_RUN_PATH and a compiler's own specs can each put one there, so it is done to the finished file.
"""

import os
import struct

from ...base.files import read_bytes
from .elf import read_sections

_DYNAMIC, _DYNAMIC_SYMBOLS = 6, 11  # kinds of section
_NEEDED, _SONAME, _RUN_PATHS = 1, 14, (15, 29)  # tags
_ENTRY = struct.Struct("<qQ")


def without_folders(path: str) -> bytes:
    """Its run path keeps only what starts at $ORIGIN, and a library that it names by a path is named alone."""
    data, sections = bytearray(read_bytes(path)), read_sections(path)
    dynamic = next(each for each in sections if each.kind == _DYNAMIC)
    strings, entries = sections[dynamic.link], list(_ENTRY.iter_unpack(dynamic.data))
    symbols = (each.data for each in sections if each.kind == _DYNAMIC_SYMBOLS)
    starts = {name for table in symbols for (name,) in struct.iter_unpack("<I20x", table)}
    starts |= {value for tag, value in entries if tag in (_NEEDED, _SONAME, *_RUN_PATHS)}
    kept = []
    for tag, start in entries:
        if tag == _NEEDED or tag in _RUN_PATHS:
            end = strings.data.index(0, start)
            text = os.path.basename(strings.data[start:end]) if tag == _NEEDED else _movable(strings.data[start:end])
            # A linker lets another name share the tail of this one, which then has to stay.
            room = min((each for each in starts if start < each < end), default=end + 1) - start
            if text != strings.data[start:end] and len(text) < room:
                data[strings.offset + start : strings.offset + start + room] = text.ljust(room, b"\0")
            if not text:
                continue
        kept.append(_ENTRY.pack(tag, start))
    data[dynamic.offset : dynamic.offset + len(dynamic.data)] = b"".join(kept).ljust(len(dynamic.data), b"\0")
    return bytes(data)


def _movable(run_path: bytes) -> bytes:
    return b":".join(each for each in run_path.split(b":") if each.startswith((b"$ORIGIN", b"${ORIGIN}")))
