"""A built target as a consumer sees it: what the CMake package and the pkg-config file are both written from."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..base.files import digest_of
from ..base.roots import Roots
from ..model.kernel import Kernel, Target
from .lists import definitions, link_libraries

# Stands for the folder that holds the package, wherever that is moved to. No path can contain it.
BASE = "\0"
_PLAIN_VALUE = re.compile(r"[A-Za-z0-9_.+-]*")


class PackagedKernel(NamedTuple):
    cmake_name: str
    entry_symbol: str
    objects: list[str]


class Package(NamedTuple):
    """Each path is absolute, or starts with BASE."""

    library: str
    archive: str
    registry: str
    headers: list[str]  # the generated ones
    include_dirs: list[str]
    definitions: list[str]
    forced_include: str | None  # the name of the header that holds the other definitions
    link_libraries: list[str]
    runtimes: str  # a response file for the link, with what CMake cannot know as it configures
    wrappers: list[str]
    kernels: list[PackagedKernel]
    table_objects: list[str]
    operators: Sequence[str] = ()  # the source of its PyTorch operators, if it has any
    place: str = ""  # where BASE is until it is moved

    @property
    def objects(self) -> list[str]:
        return [*(path for kernel in self.kernels for path in kernel.objects), *self.table_objects]

    @property
    def wrapper_dirs(self) -> list[str]:
        return list(dict.fromkeys(map(os.path.dirname, self.wrappers)))


def _all_definitions(kernels: list[Kernel]) -> dict[str, str]:
    return {name: value for kernel in kernels for name, value in definitions(kernel).items()}


def defines_header(library: str, kernels: list[Kernel]) -> dict[str, str]:
    """Returns the header by its name, if any value needs it: CMake drops or splits some, and pkg-config's
    need `eval`.
    """
    # The comment keeps a value's last backslash from joining two lines.
    lines = [
        f"#define {name} {value} /**/\n"
        for name, value in _all_definitions(kernels).items()
        if not _PLAIN_VALUE.fullmatch(value)
    ]
    text = "".join(["/* Made by `orchestrate build`; do not edit. */\n", *lines])
    # It is found by its name alone, so two libraries' must differ.
    return {f"{library}_defines_{digest_of(text)[:8]}.h": text} if lines else {}


def built_package(target: Target, kernels: list[Kernel], roots: Roots) -> Package:
    """Returns the package with the target's folder as BASE.

    It follows from the plan alone, so it is known before anything is built.
    """
    library = target.library
    forced = list(defines_header(library, kernels))

    def based(paths: Sequence[str]) -> list[str]:
        return [BASE + path.removeprefix(target.name) for path in paths]

    return Package(
        library=library,
        archive=f"{BASE}/lib{library}.a",
        registry=f"{BASE}/registry.json",
        headers=[f"{BASE}/include/{name}" for name in (f"{library}.h", *forced, *target.rendered)],
        include_dirs=[f"{BASE}/include", *roots.expand_all(target.include_dirs)],
        definitions=[f"{n}={value}" for n, value in _all_definitions(kernels).items() if _PLAIN_VALUE.fullmatch(value)],
        forced_include=forced[0] if forced else None,
        link_libraries=_joined(roots.expand_all(link_libraries(target, kernels))),
        runtimes=f"{BASE}/lists/runtimes.txt",
        wrappers=list(dict.fromkeys(roots.expand(path) for kernel in kernels for path in kernel.wrappers)),
        kernels=[
            PackagedKernel(kernel.cmake_name, definitions(kernel)[kernel.entry_macro], based(kernel.objects))
            for kernel in kernels
            if not kernel.device_only
        ],
        table_objects=based(target.table_objects),
        operators=[f"{BASE}/torch/operators.cpp"] if target.namespace else [],
        place=os.path.join(roots.paths["build"], target.name),
    )


def _joined(arguments: list[str]) -> list[str]:
    """Returns an option and its value as one word, since CMake and pkg-config both reorder words and drop repeats."""
    joined: list[str] = []
    words = iter(arguments)
    for word in words:
        if word in ("-L", "-l"):
            word += next(words, "")
        elif word in ("-Xlinker", "-u", "-z"):
            word = f"-Wl,{'' if word == '-Xlinker' else word + ','}{next(words, '')}"
        if joined and joined[-1] in ("-Wl,-rpath", "-Wl,-rpath-link", "-Wl,-z") and word.startswith("-Wl,"):
            word = joined.pop() + word.removeprefix("-Wl")
        joined.append(word)
    return joined
