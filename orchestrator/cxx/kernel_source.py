"""One variant's source files: their public functions, their renamed text, and the units that we compile of them."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ..base.errors import StepError
from ..model.kernel import export_name
from ..model.signature import Signature, VendorNames
from . import renamer, setup_call
from .functions import Function, find_function, find_last_error, refuse_overloads
from .includes import names_in
from .outline import Outline
from .signature import Types, guess_signature, read_signature
from .skimming import outline_with
from .tokens import Edit, apply_edits
from .unit import Unit

_BEYOND_C = frozenset({'"C"', "<<<", "__global__"})


class Settings(NamedTuple):
    stem: str
    entry: str
    vendor: VendorNames
    exports: Sequence[str] = ()
    headers: Sequence[Outline] = ()  # the user's own
    flags: Sequence[str] = ()
    current_device: str = ""
    renames_everything: bool = False  # for objects that cannot be rewritten to hide names
    device_only: bool = False  # it is linked by itself, so its names can stay


class KernelSource:
    def __init__(self, texts: list[str], may_be_c: list[bool], settings: Settings) -> None:
        self.settings = settings
        self.files = list(map(self._outline, texts))
        self.is_c = [may and _BEYOND_C.isdisjoint(file.texts) for may, file in zip(may_be_c, self.files, strict=True)]
        self.types = Types([*settings.headers, *self.files], list(settings.flags), settings.vendor)
        self.public = self._public()
        self.setup = None if settings.device_only else setup_call.find_setup(self.files, self.public)
        self.private: dict[str, str] = {}
        if len(texts) == 1:
            everything, keep = settings.renames_everything, names_in(list(settings.headers))
            self.private = renamer.private_names(self.files[0], self.public, settings.stem, everything, keep)

    def _outline(self, text: str) -> Outline:
        settings = self.settings
        named = {"init", "get_last_error", *map(export_name, [settings.entry, *settings.exports])}

        def wanted(outline: Outline) -> set[str]:
            items = (item for item in outline.items if item.c_linkage or "__global__" in item.words)
            return named | {item.name for item in (outline.items if settings.renames_everything else items)}

        return outline_with(text, wanted, f"{settings.stem}_")

    def _public(self) -> list[Function]:
        stem, exports = self.settings.stem, self.settings.exports
        functions = [find_function(self.files, self.settings.entry, f"{stem}_call")]
        if self.settings.device_only:
            return functions
        functions += [find_function(self.files, name, f"{stem}_{export_name(name)}", "export") for name in exports]
        for function in (each for each in functions if "__global__" in each.item.words):
            fix = "add a host function that launches it, and name that"
            raise StepError(f"the entry '{function.name}' is a device kernel; {fix}")
        reporters = find_last_error(self.files, f"{stem}_last_error", self.types)
        return functions + [each for each in reporters if all(each.item is not other.item for other in functions)]

    def signatures(self, is_compiler_asked: bool) -> dict[str, Signature]:
        """Returns each public function's signature, by symbol.

        Unless the compiler will be asked, what cannot be read for certain is an error.
        """
        for function in self.public:
            refuse_overloads(function, self.types, is_compiler_asked)
        read = guess_signature if is_compiler_asked else read_signature
        return {function.symbol: read(*function.definitions[0], self.types) for function in self.public}

    @cached_property
    def _with_new_names(self) -> list[str]:
        if self.settings.device_only:
            return [self.files[0].source.text]
        return [
            renamer.rename(
                file, number, self.public, self.private, self.types, self.settings.headers, self.is_c[number]
            )
            for number, file in enumerate(self.files)
        ]

    @cached_property
    def _read_again(self) -> tuple[list[Outline], list[Function]]:
        files = list(map(self._outline, self._with_new_names))
        return files, [find_function(files, each.symbol, each.symbol)._replace(name=each.name) for each in self.public]

    def renamed(self) -> list[str]:
        """Returns the texts that people read, and that an outer build compiles if it takes the sources."""
        setup, stem = self.setup, self.settings.stem
        if not setup or setup_call.seems_used(setup.items[0], [*self.files, *self.settings.headers]):
            return self._with_new_names
        files, public = self._read_again
        edits: list[list[Edit]] = [[] for _ in files]
        for function in (each for each in public if each.symbol != f"{stem}_last_error"):
            edits[function.file] += setup_call.guard_edits(function, stem, self.types, self.is_c[function.file])
        texts = list(map(apply_edits, self._with_new_names, edits))
        name = "::".join([*setup.items[0].namespace, self.private.get("init", "init")])
        call, device = setup_call.status_of(setup.items[0], name), self.settings.current_device
        texts[setup.file] += "\n" + setup_call.ready_function(stem, call, device, self.is_c[setup.file])
        return texts

    @cached_property
    def unit(self) -> Unit:
        settings = self.settings
        return Unit(settings.stem, self.public, self.setup, self.types, settings.headers, settings.current_device)

    def units(self, markers: list[str], as_renamed: bool) -> tuple[list[str], str]:
        """Returns the units, and the name of the `init` that they watch.

        A source keeps its own names unless `as_renamed`.
        """
        unit, files, edits, settings = self.unit, self.files, list[Edit](), self.settings
        if as_renamed:
            files, public = self._read_again
            setup = self.setup and setup_call.find_setup(files, [], self.private.get("init", "init"))
            unit = unit._replace(public=public, setup=setup, is_renamed=True)
        elif self.private:
            elsewhere = names_in(list(settings.headers)).union(
                *(header.texts for header in settings.headers), re.findall(r"\w+", " ".join(settings.flags))
            )
            edits += renamer.device_kernel_edits(files[0], self.private, elsewhere)
        texts = [unit.text(file, n, markers[n], self.is_c[n], edits) for n, file in enumerate(files)]
        return texts, unit.setup.items[0].name if unit.setup else ""
