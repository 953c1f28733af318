"""The CPU, with g++ or clang++."""

from __future__ import annotations

import re

from ..manifest.kernels import ResolvedKernel
from ..steps.schema import Json
from .base import Toolchain, Tools
from .cxx import default_compiler, host_tools, machine_flags, private_symbol_flags
from .interpreter import Interpreter

_PARALLEL = "tl.cpu_parallel"
_NEEDS_RUNTIME = re.compile(r"-fopenmp(=\w+)?|-fsanitize=.*|--coverage|-pthread")


class Host(Toolchain):
    name = "host"
    default_batch = 64

    def lowering(self) -> Json:
        return {"style": "wrapped", "target": "c", "flags_for_pass_configs": {_PARALLEL: "-fopenmp"}}

    def locate(self, interpreter: Interpreter | None, kernels: list[ResolvedKernel]) -> Tools:
        spec = self.target.spec
        host = host_tools(self.machine, self.machine.setting("compiler") or default_compiler(self.machine), spec.flags)
        flags = [*spec.flags, *(flag for kernel in kernels for flag in kernel.spec.flags)]
        flags += ["-fopenmp" for kernel in kernels if kernel.spec.pass_configs.get(_PARALLEL)]
        return Tools(
            compiler=host.compiler,
            version=host.version,
            identity=host.identity,
            flags=["-std=c++17", "-O2", "-fPIC"],
            last_flags=private_symbol_flags(host),
            include_dirs=[f"{interpreter.tilelang_root}/src"] if interpreter and interpreter.tilelang_root else [],
            link_libraries=[*dict.fromkeys(filter(_NEEDS_RUNTIME.fullmatch, flags)), "-lm"],
            host=host,
            precompile=None if "clang" in host.version else "tl_templates/cpp/common.h",
            host_flags=machine_flags(spec.flags),
        )
