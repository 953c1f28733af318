"""The CPU, with g++ or clang++."""

import shlex
from collections.abc import Mapping

from ...cxx.compiler.flags import runtimes_for
from ...generator.protocol import Lowering
from ...manifest.kernels import ResolvedKernel
from ..common.host_tools import compiling_with, default_compiler, host_tools
from ..common.interpreter import Interpreter
from ..common.toolchain import Toolchain, Tools

_PARALLEL = "tl.cpu_parallel"
# TileLang's JIT compiles for the CPU without optimising. These take from -O2 what would give other numbers: `T.view`
# reads memory as another type, integers overflow in hashes, and a fused multiply-add rounds once and not twice.
_AS_UNOPTIMISED = ["-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off"]


class Host(Toolchain):
    name = "host"
    default_batch = 64
    jit_kind = "c"

    def lowering(self) -> Lowering:
        return Lowering("backends.host.lowering:lower", flags_for_pass_configs={_PARALLEL: "-fopenmp"}, is_quick=True)

    def kernel_flags(self, kernel: ResolvedKernel | None) -> list[str]:
        # A `source` may be TileLang's output too, but arithmetic in hand-written C++ keeps the compiler's rules.
        return ["-fno-strict-aliasing"] if kernel and kernel.spec.source else _AS_UNOPTIMISED

    def locate(self, interpreter: Interpreter | None, kernels: list[ResolvedKernel]) -> Tools:
        spec = self.target.spec
        host = host_tools(self.machine, self.machine.setting("compiler") or default_compiler(self.machine), spec.flags)
        flags = [*spec.flags, *(flag for kernel in kernels for flag in kernel.spec.flags)]
        flags += ["-fopenmp" for kernel in kernels if kernel.spec.pass_configs.get(_PARALLEL)]
        libraries = [*runtimes_for(flags), "-lm"]
        return compiling_with(host, ["-std=c++17", "-O2", "-fPIC"], spec.flags, libraries)._replace(
            include_dirs=[f"{interpreter.tilelang_root}/src"] if interpreter and interpreter.tilelang_root else [],
            precompile=None if "clang" in host.version else "tl_templates/cpp/common.h",
        )

    @staticmethod
    def variables_from_cmake(cmake: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
        options = {"--sysroot": cmake["CMAKE_SYSROOT_COMPILE"] or cmake["CMAKE_SYSROOT"]}
        if "Clang" in cmake["CMAKE_CXX_COMPILER_ID"]:
            options["--target"] = cmake["CMAKE_CXX_COMPILER_TARGET"]
            options["--gcc-toolchain"] = cmake["CMAKE_CXX_COMPILER_EXTERNAL_TOOLCHAIN"]
        cxx, words = cmake["CMAKE_CXX_COMPILER"], shlex.split(cmake["CMAKE_CXX_COMPILER_ARG1"])
        words += [f"{option}={value}" for option, value in options.items() if value]
        return {"CXX": shlex.join([cxx, *words]) if cxx and words else cxx}
