"""Kernels by `func_id`, as a task-graph runtime wants them."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ..backends.common.backend import all_toolchains, vendor_names
from ..base.errors import LoadError, StepError, UsageError, abridge, suggest
from ..base.typed_json import read_as
from ..cxx.compiler.elf import read_sections, read_symbols
from ..driver.catalogs import PathLike
from ..driver.loaded import Kernel
from ..model.kernel import FUNC_IDS, Variant
from ..model.signature import Entries, Entry, Findings, Interface
from ..runtime.libraries import refuse_damaged
from .compiling import ELF_MARK, INTERFACE_SUFFIX, compile, read_input
from .object_cache import ObjectCache

_RELOCATABLE = 1


class DeviceBinary(NamedTuple):
    code: bytes  # linked machine code; the entry is its first byte
    path: str
    address: Any  # what `upload` returned


class KernelTable(Mapping[int, Any]):
    """`table[func_id]` is a `Kernel`, or for a device-only toolchain a `DeviceBinary`.

    `upload(func_id, code)` is the runtime's own way to put a device binary on the device. `options` are those of
    `compile`, for every kernel. Loading an id again replaces its kernel, unless that fails.
    """

    def __init__(
        self,
        toolchain: str = "host",
        arch: str | None = None,
        *,
        upload: Callable[[int, bytes], Any] | None = None,
        **options: Any,
    ) -> None:
        if toolchain not in all_toolchains():
            raise UsageError(f"there is no toolchain '{toolchain}'; {suggest(toolchain, all_toolchains())}")
        self._toolchain = all_toolchains()[toolchain]
        self._options = {"toolchain": toolchain, "arch": arch, **options}
        self._upload = upload
        self._loaded: dict[int, Kernel | DeviceBinary] = {}

    def __getitem__(self, func_id: int) -> Any:
        if func_id not in self._loaded:
            raise KeyError(f"no kernel is loaded with the func_id {func_id}")
        return self._loaded[func_id]

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._loaded))

    def __len__(self) -> int:
        return len(self._loaded)

    def compile_and_load(self, func_id: int, source: PathLike, **options: Any) -> Any:
        _check_id(func_id)
        emit = "binary" if self._toolchain.device_only else "shared"
        return self.load(func_id, compile(source, **self._options | options | {"emit": emit}))

    def load(self, func_id: int, file: PathLike, *, prototype: str | None = None) -> Any:
        """`file` is an object, a shared library or a device binary.

        One that `orchestrate` did not make needs its entry's `prototype`, such as "void add(float *x, int n)".
        """
        _check_id(func_id)
        path = os.path.abspath(file)
        content = read_input(path, "object")
        loaded: Kernel | DeviceBinary
        if content.startswith(ELF_MARK):
            refuse_damaged(path)
        if self._toolchain.device_only:
            code = _device_code(path, content)
            loaded = DeviceBinary(code, path, self._upload(func_id, code) if self._upload else None)
        else:
            loaded = self._callable(path, content, prototype)
        self._loaded[func_id] = loaded
        return loaded

    def _callable(self, path: str, content: bytes, prototype: str | None) -> Kernel:
        if not content.startswith(ELF_MARK):
            raise LoadError(f"{path} is neither an object nor a shared library; for a source, use compile_and_load")
        entry = _declared_entry(prototype) if prototype else _recorded_entry(path)
        cache = ObjectCache(self._options.get("cache"))
        if _is_relocatable(content):
            library = compile(path, **self._options | {"emit": "shared"})
        else:
            library = path if cache.holds(path) else cache.keep(os.path.basename(path), content)
        label = entry.symbol.removesuffix("_call")
        return Kernel(label, library, entry, self._toolchain.device, self._options["arch"])


def _check_id(func_id: int) -> None:
    if not hasattr(func_id, "__index__") or func_id not in FUNC_IDS:
        raise UsageError(f"the func_id is {func_id!r}, but must be from 0 to {FUNC_IDS[-1]}")


def _is_relocatable(content: bytes) -> bool:
    return content[16:18] == _RELOCATABLE.to_bytes(2, "little")


def _device_code(path: str, content: bytes) -> bytes:
    if content.startswith(ELF_MARK):
        sections = {section.name: section.data for section in read_sections(path)}
        if _is_relocatable(content) and any(
            name.startswith((".rela.text", ".rel.text", ".text.")) for name in sections
        ):
            raise LoadError(f"{path} is not linked, so its calls lead nowhere; link it with `ld.lld -e kernel_entry`")
        content = sections.get(".text", b"")
    if not content:
        raise LoadError(f"{path} holds no code")
    return content


def _interface_beside(base: str) -> Interface | None:
    """Returns the interface as `build` or `compile` wrote it.

    What was only read from tokens may be wrong, unless we lowered the source.
    """
    if settled := read_as(Entries, f"{base}.entries.json"):
        return next(iter(settled.variants.values())).interface
    if findings := read_as(Findings, base + INTERFACE_SUFFIX):
        return findings.interface if findings.is_lowered else None
    return read_as(Interface, base + INTERFACE_SUFFIX)


def _recorded_entry(path: str) -> Entry:
    interface = _interface_beside(os.path.splitext(path)[0])
    symbols = sorted(read_symbols(path).strong)
    entries = [symbol for symbol in symbols if symbol.endswith("_call")]
    if not interface or len(entries) != 1:
        raise LoadError(
            f"the signature of {path} is unknown; give its entry's `prototype`, such as "
            f'"void add(float *x, int n)". It defines {abridge(entries or symbols, 8) or "nothing"}'
        )
    return Variant("", {}, entries[0].removesuffix("_call"), interface=interface).entry


def _declared_entry(prototype: str) -> Entry:
    from ..cxx.outline import Outline
    from ..cxx.signature import Types, read_signature
    from ..cxx.tokens import tokenize

    try:
        outline = Outline(tokenize(prototype.rstrip("; ") + " {}"))
        (function,) = outline.definitions("function")
        return Entry(function.name, read_signature(outline, function, Types([], [], vendor_names())))
    except (StepError, ValueError) as error:
        cause = error if isinstance(error, StepError) else "it must declare one function"
        raise UsageError(f"cannot read the prototype '{prototype}': {cause}") from None
