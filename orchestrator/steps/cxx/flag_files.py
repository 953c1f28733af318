"""Files that a flag makes the compiler read, and that no dependency file lists."""

from __future__ import annotations

import os
import re

from ..files import read_text
from ..inputs import Observer

# By name, since other flags name a file that the compiler writes.
_READS = re.compile(
    r"(?:(?P<flags>@|(?:--options-file|-optf|--config)=)"
    r"|(?:--?specs|-f(?:pass-)?plugin|-fauto-profile|-fprofile-(?:\w+-)?use|-f[\w-]+list)=)(?P<path>.+)",
    re.DOTALL,
)
_WITH_NEXT_WORD = ("--options-file", "-optf", "--config", "-specs", "--specs")
_WORD = re.compile(r"""(?:[^\s"']|"[^"]*"|'[^']*')+""")


def note_flag_files(flags: list[str], cwd: str, observer: Observer) -> None:
    pending, read = [flags], set[str]()
    while pending:
        words = pending.pop()
        for before, word in zip(["", *words], words, strict=False):
            if match := _READS.fullmatch(f"{before}={word}" if before in _WITH_NEXT_WORD else word):
                path = os.path.abspath(os.path.join(cwd, match["path"]))
                observer.note(f"file:{path}")
                if match["flags"] and path not in read and os.path.isfile(path):
                    read.add(path)
                    pending.append([re.sub("[\"']", "", each) for each in _WORD.findall(read_text(path))])
