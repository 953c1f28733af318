"""A target, its kernels and their variants, in the one form that they keep from the manifest to a call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .signature import Entry, Export, FunctionParameter, Interface, Signature
from .values import Scalar

FUNC_IDS = range(1024)


def export_name(function: str) -> str:
    """Returns what follows the stem in its symbol."""
    return function.rpartition("::")[2]


def unit_file(source: str) -> str:
    """Returns what we compile in place of a renamed source: see cxx/unit.py."""
    base, _, suffix = source.rpartition(".")
    return f"{base}.unit.{suffix}"


class Files(NamedTuple):
    """Relative to the build folder, or in a registry to its own. One that a variant lacks is empty."""

    source: str = ""
    lowered: str = ""
    ir: str = ""
    object: str = ""
    binary: str = ""  # of a device-only kernel

    def moved(self, new_place: Callable[[str], str]) -> Files:
        return Files(*(path and new_place(path) for path in self))


class Variant(NamedTuple):
    key: str  # empty for a kernel that has no variants
    params: dict[str, Scalar]
    stem: str = ""  # of its symbols
    files: Files = Files()
    interface_file: str = ""  # its group's Entries; empty where there is no compiler, or only a guess is wanted
    interface: Interface | None = None  # once that has been made and read
    findings_file: str = ""
    further_sources: Sequence[str] = ()  # renamed, after `files.source`
    archs: Mapping[str, Files] = {}  # in a target with several: those that it is built for, with each one's sources

    @property
    def sources(self) -> list[str]:
        return [self.files.source, *self.further_sources]

    @property
    def files_of_each_arch(self) -> list[Files]:
        return list(self.archs.values()) or [self.files]

    @property
    def compiled_from(self) -> list[str]:
        """Returns what its rename step writes."""
        return [self.files.source, self.findings_file, *self.further_sources, *map(unit_file, self.sources)]

    @property
    def exports(self) -> dict[str, Export]:
        known = self.interface.exports if self.interface else {}
        return {name: Export(f"{self.stem}_{name}", signature) for name, signature in known.items()}

    @property
    def description(self) -> str:
        return " ".join(f"{name}={scalar.text}" for name, scalar in self.params.items())

    @property
    def values(self) -> dict[str, Any]:
        return {name: scalar.value for name, scalar in self.params.items()}

    @property
    def symbol(self) -> str:
        return f"{self.stem}_call"

    @property
    def last_error_symbol(self) -> str | None:
        return f"{self.stem}_last_error" if self.interface and self.interface.has_last_error else None

    @property
    def entry(self) -> Entry:
        assert self.interface
        return Entry(self.symbol, self.interface.signature, self.last_error_symbol, self.values, self.exports)

    def arch_in(self, target: Target) -> str | None:
        return ",".join(self.archs) or target.arch

    def label(self, kernel: str) -> str:
        return f"{kernel} [{self.description}]" if self.params else kernel


class DispatchKey(NamedTuple):
    """One argument of a family's lookup."""

    name: str
    mode: str
    type: str  # int64_t, double or const char *

    def value_in(self, variant: Variant) -> int | float | str:
        scalar = variant.params[self.name]
        if self.type == "const char *":
            return scalar.text
        return float(scalar.value) if self.type == "double" else int(scalar.value)


def swappable(keys: Sequence[DispatchKey]) -> list[str]:
    """Returns the names of those that a C compiler would take in another's place."""
    texts, numbers = ([key.name for key in keys if (key.type == "const char *") is wanted] for wanted in (True, False))
    return [key.name for key in keys if len(texts if key.name in texts else numbers) > 1]


def ask_for_dispatch(kernel: str, dispatch: Sequence[DispatchKey], unsure: Sequence[str]) -> str:
    return (
        f"the lookup of '{kernel}' takes ({', '.join(unsure)}) in the order of the keys in its `variants_from`, so a "
        "formatter could swap them unnoticed. To keep today's order, give the kernel "
        f"`dispatch: [{', '.join(key.name for key in dispatch)}]`"
    )


class Check(NamedTuple):
    file: str
    function: str
    path: list[str]  # the folders from which it can import


class Kernel(NamedTuple):
    """A step gets only the fields that it uses, so that a change to another does not rerun it."""

    key: str
    stem: str  # of its symbols
    family: bool
    variants: list[Variant]
    dispatch: Sequence[DispatchKey] = ()
    kernel_name: str = ""
    entry_macro: str = ""
    find_macro: str = ""
    cmake_name: str = ""
    defines: Mapping[str, str] = {}
    wrappers: Sequence[str] = ()
    origin: str = ""  # the manifest's key that lists its variants
    func_id: int | None = None
    core: str | None = None
    device_only: bool = False
    objects: Sequence[str] = ()
    signature: Signature | None = None  # the one that fits all variants, once their interfaces have been read
    place: str = ""  # file:line:column
    check: Check | None = None
    read_from: Mapping[str, str] = {}
    placed: Mapping[str, str] = {}  # the family's parameter that `codegen_args` passes under each name or position
    unsure_order: Sequence[str] = ()  # in `dispatch`, those that only the order of a file's keys has put in order
    has_lookup: bool = True  # A family without one has no common signature either.

    @property
    def is_looked_up(self) -> bool:
        return self.family and self.has_lookup

    def function_parameters(self, variant: Variant) -> dict[str, FunctionParameter]:
        """Returns those of the function that made the variant, in its order, by the names that the family has."""
        function = variant.interface and variant.interface.signature.function
        named = {}
        for at, each in enumerate(function.parameters if function else ()):
            name = self.placed.get(each.name) or self.placed.get(str(at))
            # The function may have a parameter of its own with the name of one that is passed as another.
            named[name or each.name + "_" * (each.name in self.placed.values())] = each
        return named


class Target(NamedTuple):
    name: str
    toolchain: str
    arch: str | None  # several have commas between them
    device: str
    library: str
    symbol_prefix: str
    include_dirs: Sequence[str] = ()
    link_libraries: Sequence[str] = ()
    table_objects: Sequence[str] = ()  # those in the archive that belong to no one kernel
    rendered: Sequence[str] = ()  # the templates' outputs, below the header's folder
    namespace: str = ""  # of its PyTorch operators, if it has any
    archs: Sequence[str] = ()  # if it has several
    serves_jit: bool = False
