"""Compiler flags: which take a value, which of those are paths, and which make the compiler read a file."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ...base.files import read_text
from ...tracking.inputs import Observer

SEARCH_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter")
HEADER_OPTIONS = ("-include", "-imacros")
PATH_OPTIONS = (*SEARCH_OPTIONS, *HEADER_OPTIONS, "-L", "--sysroot=", "-Wl,-rpath,", "@")
# These choose the machine or the system that code is built for.
_MACHINE_FLAG = re.compile(r"-m(32|64|abi=.*)|--target=.*|--gcc-toolchain=.*|-target")
# No dependency file lists what these name. They are known by name, since other flags name a file that is written.
_READS = re.compile(
    r"(?:(?P<flags>@|(?:--options-file|-optf|--config)=)"
    r"|(?:--?specs|-f(?:pass-)?plugin|-fauto-profile|-fprofile-(?:\w+-)?use|-f[\w-]+list)=)(?P<path>.+)",
    re.DOTALL,
)
_FOR_THE_HOST = ("-Xcompiler=", "--compiler-options=")
_NEEDED_TO_LINK = re.compile(
    r"-fopenmp(=\w+)?|-f(no-)?sanitize=.*|--?coverage|-fprofile-(arcs|(instr-)?generate(=.*)?)|-pthread|-fuse-ld=.*"
)
_NAMES_SIDE_FILES = re.compile(r"--?coverage|-f(profile-arcs|test-coverage|profile-generate)|-gsplit-dwarf(=split)?")
_RELOCATABLE = re.compile(r" (-dc|--device-c|-dlto|--dlink-time-opt|(-rdc|--relocatable-device-code)[= ]true) ")
_WITH_NEXT_WORD = ("--options-file", "-optf", "--config", "-specs", "--specs")
_WORD = re.compile(r"""(?:[^\s"']|"[^"]*"|'[^']*')+""")


class Word(NamedTuple):
    """`-Ia` is ("-I", "-I", "a"). `-I a` is ("-I", "-I", ""), and then ("-I", "", "a"). `-g` is ("", "-g", "")."""

    option: str
    start: str
    value: str


def words_of(flags: Iterable[str], options: Sequence[str]) -> Iterator[Word]:
    """An option's value is the rest of its word, or else the next word."""
    apart = {option.removesuffix("="): option for option in options}
    waiting = ""
    for flag in flags:
        if waiting or flag in apart:
            yield Word(waiting, "", flag) if waiting else Word(apart[flag], flag, "")
            waiting = "" if waiting else apart[flag]
        else:
            option = next((option for option in options if flag.startswith(option)), "")
            yield Word(option, option, flag[len(option) :]) if option else Word("", flag, "")


def values_of(flags: Iterable[str], options: Sequence[str]) -> list[str]:
    return [word.value for word in words_of(flags, options) if word.value]


def machine_flags(flags: list[str]) -> list[str]:
    words = zip(["", *flags], flags, words_of(flags, ["--sysroot=", "-isysroot"]), strict=False)
    return [flag for before, flag, word in words if word.option or _MACHINE_FLAG.fullmatch(flag) or before == "-target"]


def with_absolute_paths(flags: Iterable[str], folder: str, is_file: Callable[[str], bool]) -> Iterator[Word]:
    """Each `value` is a path, and one that was relative starts at `folder`."""
    for word in words_of(flags, PATH_OPTIONS):
        absolute = os.path.abspath(os.path.join(folder, word.value))
        # A run path is for the loader, and `-include cstdint` names a header on the search path.
        stays = (
            not word.value or word.option == "-Wl,-rpath," or (word.option in HEADER_OPTIONS and not is_file(absolute))
        )
        yield word if stays else word._replace(value=absolute)


def note_flag_files(flags: list[str], cwd: str, observer: Observer) -> None:
    pending, read = [flags], set[str]()
    while pending:
        for before, word in pairwise(["", *pending.pop()]):
            if match := _READS.fullmatch(f"{before}={word}" if before in _WITH_NEXT_WORD else word):
                path = os.path.abspath(os.path.join(cwd, match["path"]))
                observer.note(f"file:{path}")
                if match["flags"] and path not in read and os.path.isfile(path):
                    read.add(path)
                    pending.append([re.sub("[\"']", "", each) for each in _WORD.findall(read_text(path))])


def with_host_flags(flags: Iterable[str]) -> Iterator[str]:
    """Puts what `-Xcompiler` passes on in its place. As for nvcc, a comma or a space separates those."""
    for word in words_of(flags, _FOR_THE_HOST):
        parts = re.split(r"(?<!\\),|\s+", word.value) if word.option else [word.start]
        yield from (part.replace("\\", "") if word.option else part for part in parts if part)


def runtimes_for(flags: Iterable[str]) -> list[str]:
    """Returns the compile flags that a link needs too."""
    return list(dict.fromkeys(filter(_NEEDED_TO_LINK.fullmatch, with_host_flags(flags))))


def names_side_files(flags: Iterable[str]) -> bool:
    """Returns whether the object will say where other files of its own are, which tools then look for."""
    return any(map(_NAMES_SIDE_FILES.fullmatch, with_host_flags(flags)))


def may_force_a_header(flags: Iterable[str]) -> bool:
    words = with_host_flags(flags)
    return any(word.startswith((*HEADER_OPTIONS, "--pre-include", "@", "-optf", "--options-file")) for word in words)


def is_relocatable(flags: Iterable[str]) -> bool:
    """Returns whether nvcc leaves device code to be linked later."""
    return bool(_RELOCATABLE.search(" ".join(["", *flags, ""])))


def for_language(flags: Iterable[str], language: str) -> list[str]:
    """Returns the flags without the other language's standard. One kernel may have both."""
    return [flag for flag in flags if not re.match(r"--?std=", flag) or ("++" in flag) == (language != "c")]
