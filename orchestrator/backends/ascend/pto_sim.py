"""PTO kernels on the CPU simulator that comes with the PTO headers."""

import os

from ...base.errors import MissingToolchainError
from ...manifest.kernels import ResolvedKernel
from ..common.host_tools import compiling_with, host_tools
from ..common.interpreter import Interpreter
from ..common.toolchain import Tools
from .toolchain import Ascend

_SUPPORT = os.path.join(os.path.dirname(os.path.realpath(__file__)), "pto_sim_include")
_COMPILERS = ["c++", "clang++", *(f"clang++-{n}" for n in range(22, 16, -1)), *(f"g++-{n}" for n in range(16, 12, -1))]
# The PTO headers rely on this, which g++ accepts from 13 and clang from 17.
_LANGUAGE_TEST = "template <class> void f() { static_assert(false); }"


class PtoSim(Ascend):
    name = "pto_sim"
    default_batch = 16
    adapter = "backends.ascend.adapters:for_simulator"

    def entry_of(self, kernel: ResolvedKernel) -> str:
        # So that a device-only kernel can be listed for both targets as it is.
        is_device_only = kernel.spec.func_id is not None and kernel.spec.source and not kernel.node.get("entry")
        return "kernel_entry" if is_device_only else kernel.spec.entry

    def locate(self, interpreter: Interpreter | None, kernels: list[ResolvedKernel]) -> Tools:
        pto = self.pto_root(interpreter)
        flags = self.target.spec.flags
        host = host_tools(self.machine, self._compiler(), flags)
        tilelang = self.tilelang_root(interpreter)
        includes = [_SUPPORT, f"{pto}/include", f"{pto}/include/pto", *([f"{tilelang}/src"] if tilelang else [])]
        # Tiles of different types share the simulated buffers.
        own = ["-std=c++20", "-O2", "-fno-strict-aliasing", "-fPIC", "-w"]
        tools = compiling_with(host, own, flags, ["-lm", "-ldl", "-lpthread"])
        return tools._replace(include_dirs=includes, roots={"toolchain": pto, "support": _SUPPORT})

    def _compiler(self) -> list[str]:
        machine = self.machine
        named = machine.setting("compiler")
        # CXX is for the whole project, and may well be too old for the simulator alone.
        candidates = [named] if named else filter(None, [machine.setting("compiler", "CXX")])
        for command in [*candidates] + ([] if named else [[name] for name in _COMPILERS]):
            if program := machine.which(command[0]):
                test = [program, *command[1:], "-std=c++20", "-fsyntax-only", "-x", "c++", "-"]
                if machine.ask(test, text=_LANGUAGE_TEST)[0] == 0:
                    return [program, *command[1:]]
        which = f"{named[0]} is too old for the PTO headers" if named else "no compiler here can read the PTO headers"
        raise MissingToolchainError(
            f"{which}; install clang 17 or g++ 13 or later, or name one in the target's `compiler`"
        )
