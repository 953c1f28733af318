"""A made-up accelerator, which a test drops into backends/. It shares the host's memory, and has one queue."""

import os

from ..base.errors import MissingToolchainError
from ..generator.protocol import Lowering
from ..model.signature import VendorNames
from ..runtime.device import Device
from .common.backend import Backend
from .common.host_tools import default_compiler, host_tools, private_symbol_flags
from .common.toolchain import Toolchain, Tools


class Abacus(Toolchain):
    name = "abacus"
    device = "beads"
    suffix = ".cc"
    adapter = "backends.abacus:as_cxx"

    def lowering(self):
        return Lowering("backends.host.lowering:lower")

    def import_env(self):
        return {"ABACUS_RODS": self.arch}

    def locate(self, interpreter, kernels):
        if not (toolkit := self.machine.folder_in("ABACUS_HOME")):
            raise MissingToolchainError("set ABACUS_HOME")
        host = host_tools(self.machine, default_compiler(self.machine), [])
        flags = ["-fPIC", f"-DRODS={self.arch}", *private_symbol_flags(host)]
        return Tools(host.compiler, host.version, host.identity, flags, [toolkit], ["-lm"], host)


def as_cxx(text, args):
    return text.replace("on_each_rod", "for (int i = 0; i < RODS; ++i)"), args.entry


class Beads(Device):
    def absence(self, arch):
        return "the abacus is unplugged" if os.environ.get("ABACUS_UNPLUGGED") else None

    def describe(self):
        return "a walnut abacus"

    def stream(self, index):
        return 7


BACKEND = Backend(
    device="beads",
    device_class="backends.abacus:Beads",
    toolchains=["backends.abacus:Abacus"],
    vendor=VendorNames(["abacusQueue_t"], ["abacus_queue"], {"abacusStatus_t": "int32_t"}),
)
