"""NVIDIA GPUs, with nvcc."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import ClassVar

from ...base.errors import MissingToolchainError
from ...cxx.compiler.flags import runtimes_for, values_of
from ...generator.protocol import Lowering
from ...manifest.kernels import ResolvedKernel
from ...manifest.text.nodes import Problems
from ..common.host_tools import host_tools, private_symbol_flags
from ..common.interpreter import Interpreter
from ..common.toolchain import Toolchain, Tools
from .architectures import PATTERN
from .drivers import TOO_OLD_A_DRIVER, oldest_driver


class Cuda(Toolchain):
    name = "cuda"
    device = "cuda"
    default_batch = 24
    compile_seconds = 8.0
    compile_megabytes = 1200
    variables: ClassVar[list[str]] = [*Toolchain.variables, "NVCC_*"]
    compile_action = "backends.cuda.compile:compile_group"
    workplace = "backends.cuda.linked_folder:LinkedFolder"
    dispatcher = "backends.cuda.dispatcher:dispatcher_source"
    jit_kind, jit_source = "cuda", "backends/cuda/jit.hpp"
    language_for_x = "cu"
    quote_include_flag = "-I"
    # A library has its own copy of the CUDA runtime, which only its own code can ask.
    shared_glue = f"""{TOO_OLD_A_DRIVER}
extern "C" int cudaGetLastError();
extern "C" const char *orchestrator_launch_error() {{
  int error = cudaGetLastError();
  return error ? orchestrator_cuda_failure(error) : 0;
}}
"""
    current_device = "if (cudaGetDevice(&device) != cudaSuccess) device = -1;"

    @property
    def suffix(self) -> str:
        return ".cu"

    def check(self, kernels: list[ResolvedKernel], problems: Problems) -> None:
        if not PATTERN.fullmatch(self.arch):
            given = f"'{self.arch}' is not a CUDA architecture" if self.arch else "a cuda target needs an `arch`"
            several = ", or a list such as [sm_80, sm_90a]" if re.search(r"[,; ]", self.arch) else ""
            problems.add(self.target.node.at("arch"), f"{given}; write one such as sm_80 or sm_90a{several}")

    def kernel_flags(self, kernel: ResolvedKernel | None) -> list[str]:
        return ["-gencode", f"arch=compute_{self.arch[3:]},code={self.arch}"]

    def lowering(self) -> Lowering:
        flags = {
            "tl.enable_fast_math": "--use_fast_math",
            "tl.ptxas_register_usage_level": "--ptxas-options=--register-usage-level={}",
        }
        chosen = Lowering("backends.cuda.lowering:lower", {"kind": "cuda", "arch": self.arch})
        return chosen._replace(flags_for_pass_configs=flags, binary_launcher="backends.cuda.cubins:CubinLauncher")

    def locate(self, interpreter: Interpreter | None, kernels: list[ResolvedKernel]) -> Tools:
        machine = self.machine
        nvcc = machine.setting("compiler", "CUDACXX") or [self._find_nvcc()]
        version = machine.version(nvcc)
        numbers = re.search(r"release (\d+)\.(\d+)", version)
        release = (int(numbers[1]), int(numbers[2])) if numbers else (0, 0)
        root = self._toolkit_root(nvcc)
        host_compiler, choose_host = self._host_compiler()
        host = host_tools(machine, host_compiler, [])
        stages = [f"{root}/{tool}" for tool in ("bin/nvcc", "bin/cudafe++", "bin/ptxas", "nvvm/bin/cicc")]
        tilelang = interpreter and interpreter.tilelang_root
        flags = [*self.target.spec.flags, *(flag for kernel in kernels for flag in kernel.spec.flags)]
        return Tools(
            compiler=[*nvcc, *choose_host],
            version=next((line for line in version.splitlines() if "release" in line), version.partition("\n")[0]),
            identity=machine.fingerprint([*nvcc, *stages], version + host.identity),
            flags=[
                *("-std=c++20", "-O2"),
                # With temporary names that follow from the object's, equal inputs give equal bytes.
                "--objdir-as-tempdir",
                "-Xcompiler=-fPIC",
            ],
            last_flags=[f"-Xcompiler={flag}" for flag in private_symbol_flags(host)],
            include_dirs=[f"{tilelang}/src", f"{tilelang}/3rdparty/cutlass/include"] if tilelang else [],
            link_libraries=[*runtimes_for(flags), *self._runtime(root)],
            host=host,
            roots={"toolchain": root} if root not in ("/usr", "/") else {},
            env={"CCACHE_DEPEND": "1"},  # without it, ccache serves stale objects after a header edit
            launcher_compiler=self._launcher_compiler(host_compiler, release, root),
            needs_to_run=[f"nvidia-driver (>={driver})"] if (driver := oldest_driver(release[0])) else [],
        )

    def _launcher_compiler(self, host_compiler: list[str], release: tuple[int, int], root: str) -> list[str]:
        """Returns nothing before CUDA 12.8, whose runtime is the first that can load a library."""
        folders = (f"{root}/{each}" for each in ("include", f"targets/{os.uname().machine}-linux/include"))
        headers = next((each for each in folders if self.machine.observer.is_file(f"{each}/cuda_runtime_api.h")), "")
        if not headers or release < (12, 8):
            return []
        return [*host_compiler, f"-I{headers}"]

    def _find_nvcc(self) -> str:
        for variable in ("CUDA_HOME", "CUDA_PATH"):
            if home := self.machine.env(variable):
                if found := self.machine.which(os.path.join(home, "bin", "nvcc")):
                    return found
                raise MissingToolchainError(f"{variable} is {home}, which has no bin/nvcc; set it to a CUDA toolkit")
        if found := self.machine.first_of("nvcc", "/usr/local/cuda/bin/nvcc"):
            return found
        raise MissingToolchainError(
            "nvcc was not found; install the CUDA toolkit, and set CUDA_HOME or put nvcc on PATH"
        )

    def _toolkit_root(self, nvcc: list[str]) -> str:
        """The program on PATH may be a link or a script, so ask it."""
        text = self.machine.ask([*nvcc, "--dryrun", "-E", "-x", "cu", os.devnull])[1]
        here = re.search(r"^#\$ _HERE_=(.*)$", text, re.MULTILINE)
        folder = os.path.join(self.machine.folder, here[1]) if here else os.path.dirname(os.path.realpath(nvcc[-1]))
        self.machine.observer.note(f"link:{folder}")  # /usr/local/cuda may come to lead to another toolkit
        return os.path.dirname(os.path.realpath(folder))

    def _host_compiler(self) -> tuple[list[str], list[str]]:
        """Returns the compiler that nvcc will call, and the flags that make it do so."""
        machine = self.machine
        before, after = ((machine.env(f"NVCC_{place}_FLAGS") or "").split() for place in ("PREPEND", "APPEND"))
        for named in values_of([*before, *self.target.spec.flags, *after], ["-ccbin=", "--compiler-bindir="])[::-1]:
            return machine.command(machine.which(f"{named}/g++") or named, "-ccbin"), []
        for variable in ("NVCC_CCBIN", "CUDAHOSTCXX"):
            if named := machine.env(variable) or "":
                compiler = machine.command(named, variable)
                return compiler, _choosing(compiler, variable)
        return machine.command("g++", "nvcc's host compiler"), []

    def _runtime(self, root: str) -> list[str]:
        observer = self.machine.observer
        folders = [
            f"{root}/{name}" for name in ("lib64", "lib") if observer.is_file(f"{root}/{name}/libcudart_static.a")
        ]
        search = [f"-L{folder}" for folder in folders[:1]]
        if self.target.spec.cuda_runtime == "static":
            return [*search, "-lcudart_static", "-ldl", "-lrt", "-lpthread"]
        # NVIDIA's wheels have no unversioned libcudart.so.
        libraries = observer.glob(f"{folders[0]}/libcudart.so*") if folders else []
        name = "cudart" if not libraries or libraries[0].endswith(".so") else f":{os.path.basename(libraries[0])}"
        return [*search, *(f"-Wl,-rpath,{folder}" for folder in folders[:1]), f"-l{name}", "-ldl"]

    @staticmethod
    def variables_from_cmake(cmake: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
        cxx = "" if "CUDAHOSTCXX" in environ else cmake["CMAKE_CXX_COMPILER"]
        if cxx and (further := cmake["CMAKE_CXX_COMPILER_ARG1"].strip()):
            cxx = f"{shlex.quote(cxx)} {further}"
        return {
            "CUDACXX": cmake["CMAKE_CUDA_COMPILER"] or cmake["CUDAToolkit_NVCC_EXECUTABLE"],
            "CUDAHOSTCXX": cmake["CMAKE_CUDA_HOST_COMPILER"] or cxx,
        }


def _choosing(compiler: list[str], variable: str) -> list[str]:
    """nvcc's flags for a command such as `ccache g++ -m64`.

    nvcc calls one program, so a launcher serves only our own calls. It could cache none of nvcc's temporary files.
    """
    place = max(n for n, word in enumerate(compiler) if os.path.isabs(word) and os.path.isfile(word))
    if settings := [word for word in compiler[:place] if not os.path.isabs(word)]:
        raise MissingToolchainError(
            f"{variable} has `{shlex.join(settings)}` before the compiler, but nvcc calls one program; "
            f"put the command in a script, and name that in {variable}"
        )
    return ["-ccbin", compiler[place], *(f"-Xcompiler={word}" for word in compiler[place + 1 :])]
