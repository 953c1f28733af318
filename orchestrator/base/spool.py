"""The files in which a program under `orchestrate record` counts its requests. export/recording.hpp writes them too.

A file is a run of 64-byte slots, of which the first is its writer's. An entry starts at a slot: its count and its
length as two 64-bit numbers, then JSON. Files are mapped, so a count is kept however the program ends.
"""

from __future__ import annotations

import json
import mmap
import os
import struct
import sys
import threading
from collections.abc import Iterator
from typing import Any

VARIABLE = "ORCHESTRATOR_RECORD"  # names the folder
UNCLEAR = "x-unclear"  # in place of a row's parameters: the call in words
_SEGMENT, _SLOT, _LONGEST = 1 << 16, 64, 4000
_HEAD = struct.Struct("=QQ")


def _room(size: int) -> int:
    return -(-(_HEAD.size + size) // _SLOT) * _SLOT


class _Writer:
    def __init__(self, folder: str) -> None:
        self.folder, self.lock, self.has_failed = folder, threading.Lock(), False
        self.places: dict[bytes, tuple[mmap.mmap, int]] = {}
        self.used = _SEGMENT

    def count(self, text: bytes) -> None:
        with self.lock:
            if text not in self.places:
                if self.used + _room(len(text)) > _SEGMENT:
                    self.segment, self.used = self._new_segment(), _SLOT
                self.segment[self.used : self.used + _HEAD.size + len(text)] = _HEAD.pack(0, len(text)) + text
                self.places[text] = self.segment, self.used
                self.used += _room(len(text))
            segment, at = self.places[text]
            segment[at : at + _HEAD.size] = _HEAD.pack(_HEAD.unpack_from(segment, at)[0] + 1, len(text))

    def _new_segment(self) -> mmap.mmap:
        with open(os.path.join(self.folder, os.urandom(8).hex()), "x+b") as file:
            os.posix_fallocate(file.fileno(), 0, _SEGMENT)  # or a full disk would be a SIGBUS
            return mmap.mmap(file.fileno(), _SEGMENT)


_writers: dict[tuple[int, str], _Writer] = {}  # a forked process has its own


def record(kernel: str, row: dict[str, Any], defaults: dict[str, Any] | None = None) -> None:
    """Does nothing outside `orchestrate record`. `defaults` are those of the function that the row's call went to."""
    if not (folder := os.environ.get(VARIABLE)):
        return
    writer = _writers.get((os.getpid(), folder)) or _writers.setdefault((os.getpid(), folder), _Writer(folder))
    text = json.dumps({"kernel": kernel, "row": row, "defaults": defaults}, default=str).encode()
    if len(text) > _LONGEST:
        text = json.dumps({"kernel": kernel, "row": {UNCLEAR: ascii(row)[:200]}}).encode()
    try:
        if not writer.has_failed:
            writer.count(text)
    except OSError:
        writer.has_failed = True
        print(f"warning: orchestrate record cannot write in {folder}, so this process records no more", file=sys.stderr)


def entries_in(data: bytes) -> Iterator[tuple[bytes, int]]:
    """Yields each text of one file, with its count.

    A writer that was killed may have left a gap, or an entry with none.
    """
    at = _SLOT
    while at + _HEAD.size <= len(data):
        count, size = _HEAD.unpack_from(data, at)
        if count:
            yield data[at + _HEAD.size : at + _HEAD.size + size], count
        at += _room(size)
