"""What a back end declares, and finding them all.

A back end is a file in backends/, or the backend.py of a folder there, that sets BACKEND. It is imported even to load
a kernel from a prefix, so a large one keeps its toolchains in other files.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, cast

from ...base.code import PACKAGE, load
from ...base.errors import LoadError
from ...model.signature import VendorNames
from ...model.steps import TorchDevice

if TYPE_CHECKING:
    from ...runtime.device import Device
    from .toolchain import Toolchain


class Backend(NamedTuple):
    """Its code is given by name, as in base/code.py."""

    device: str  # as toolchains and the registry name it
    device_class: str  # a subclass of Device
    toolchains: list[str]  # subclasses of Toolchain
    vendor: VendorNames = VendorNames()
    device_files: Sequence[str] = ()  # a generator that has one open has asked the hardware
    device_modules: Sequence[str] = ()  # the ends of the paths of Python files that ask it
    stand_in: str | None = None  # answers a generator's questions about it; see generator/server/stand_ins.py
    torch: TorchDevice | None = None  # without it, its kernels are no operators
    misjudged: Mapping[str, Sequence[str]] = {}  # by toolchain, the dtypes that its simulator computes wrongly


@cache
def all_backends() -> list[Backend]:
    folder = f"{PACKAGE}/backends"
    names = [name for name in sorted(os.listdir(folder)) if not name.startswith(("_", "."))]
    modules = [
        f"{name}.backend" for name in names if name != "common" and os.path.isfile(f"{folder}/{name}/backend.py")
    ]
    return [
        load(f"backends.{each}:BACKEND") for each in modules + [name[:-3] for name in names if name.endswith(".py")]
    ]


@cache
def all_toolchains() -> dict[str, type[Toolchain]]:
    toolchains = (load(name) for backend in all_backends() for name in backend.toolchains)
    return {toolchain.name: toolchain for toolchain in toolchains}


@cache
def vendor_names() -> VendorNames:
    each = [backend.vendor for backend in all_backends()]
    return VendorNames(
        [name for names in each for name in names.streams],
        [name for names in each for name in names.stream_attributes],
        {name: meaning for names in each for name, meaning in names.aliases.items()},
        {name: dtype for names in each for name, dtype in names.halves.items()},
    )


@cache
def device_named(name: str) -> Device:
    for backend in all_backends():
        if backend.device == name:
            return cast("Device", load(backend.device_class)(name, vendor_names()))
    raise LoadError(f"kernels for the device '{name}' cannot be called from Python")
