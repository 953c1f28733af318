"""What the toolchains that compile with CANN share: finding it, its compiler, headers and libraries."""

import os
import re
import tempfile
from abc import abstractmethod
from typing import ClassVar

from ...base.errors import MissingToolchainError
from ...manifest.kernels import ResolvedKernel
from ..common.host_tools import default_compiler, host_tools
from ..common.interpreter import Interpreter
from ..common.toolchain import Toolchain, Tools
from .toolchain import Ascend

_ROOT_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_HOME", "ASCEND_TOOLKIT_HOME", "NPU_HOME_PATH", "NPU_TOOLKIT_HOME")
_STANDARD_ROOTS = ("/usr/local/Ascend/ascend-toolkit/latest", "/usr/local/Ascend/cann")
_COMPILER_FOLDERS = ("bin", "compiler/ccec_compiler/bin", "tools/bisheng_compiler/bin")
_INCLUDES = (
    "include include/experiment/runtime include/experiment/msprof pkg_inc pkg_inc/runtime pkg_inc/profiling "
    "compiler/tikcpp compiler/tikcpp/tikcfw compiler/tikcpp/tikcfw/impl compiler/tikcpp/tikcfw/interface"
).split()
_TILELANG_INCLUDES = ("src", "3rdparty/catlass/include", "3rdparty/shmem/include", "3rdparty/shmem/src/device")
_LIBRARIES = "ascendc_runtime tiling_api ascendcl runtime platform c_sec ascend_dump profapi mmpa".split()
# Not every toolkit has these. Of each list, the first that it has is linked; `ascendalog` is the older name.
_OPTIONAL_LIBRARIES = (["error_manager"], ["unified_dlog", "ascendalog"])
STACK_SIZES = ["-mllvm", "-cce-aicore-stack-size=0x8000", "-mllvm", "-cce-aicore-function-stack-size=0x8000"]


class Cann(Ascend):
    device = "npu"
    compiler_names: ClassVar[tuple[str, ...]] = ("bisheng", "ccec")  # older toolkits have only the second
    variables: ClassVar[list[str]] = [*Toolchain.variables, *_ROOT_VARIABLES, "BISHENG_HOME"]
    # The device code is embedded in the object and registered by name, so the object must stay as it is.
    hides_symbols = False
    workplace = "steps.compile.compiler:Workplace"
    # CANN's headers define this global in every object.
    unique_flags: ClassVar[list[str]] = ["-Dg_tilingKey={stem}_tiling_key"]

    @abstractmethod
    def flags(self) -> list[str]: ...

    def locate(self, interpreter: Interpreter | None, kernels: list[ResolvedKernel]) -> Tools:
        machine = self.machine
        root = self.cann_root()
        compiler = machine.setting("compiler") or [self.cann_program(root, self.compiler_names)]
        version = machine.version(compiler)
        roots = {"toolchain": root}
        includes = []
        if pto := self.own_headers(interpreter):
            # First, since CANN has PTO headers too, which may be older than the generator's.
            roots["pto"] = pto
            includes += [f"{pto}/include", f"{pto}/include/pto"]
        includes += [f"{root}/{folder}" for folder in _INCLUDES]
        if tilelang := self.tilelang_root(interpreter):
            includes += [f"{tilelang}/{folder}" for folder in _TILELANG_INCLUDES]
        host = host_tools(machine, default_compiler(machine), [])
        return Tools(
            compiler=compiler,
            version=version.partition("\n")[0],
            identity=machine.fingerprint(compiler, version + host.identity),
            flags=self.flags(),
            include_dirs=includes,
            link_libraries=[f"-L{root}/lib64", *(f"-l{name}" for name in [*self._libraries(root), "m", "dl"])],
            host=host,
            roots=roots,
            writes_depfiles=self._writes_depfiles(compiler),
        )

    def _libraries(self, root: str) -> list[str]:
        def is_there(name: str) -> bool:
            return any(self.machine.observer.is_file(f"{root}/lib64/lib{name}{suffix}") for suffix in (".so", ".a"))

        return _LIBRARIES + [name for names in _OPTIONAL_LIBRARIES for name in list(filter(is_there, names))[:1]]

    def cann_root(self) -> str:
        is_folder = self.machine.observer.is_folder
        for variable in _ROOT_VARIABLES:
            if root := self.machine.folder_in(variable):
                if not is_folder(root):
                    raise MissingToolchainError(
                        f"{variable} is {root}, which is not a folder; set ASCEND_HOME_PATH to the CANN toolkit"
                    )
                return root
        if found := next(filter(is_folder, _STANDARD_ROOTS), None):
            return found
        raise MissingToolchainError("CANN was not found; source its set_env.sh, or set ASCEND_HOME_PATH to the toolkit")

    def cann_program(self, root: str, names: tuple[str, ...]) -> str:
        folders = [f"{root}/{folder}" for folder in _COMPILER_FOLDERS]
        if bisheng := self.machine.folder_in("BISHENG_HOME"):
            folders += [f"{bisheng}/bin", bisheng]
        if found := self.machine.first_of(*(f"{folder}/{name}" for name in names for folder in folders), *names):
            return found
        raise MissingToolchainError(
            f"{' or '.join(names)} was not found in the CANN root {root} (in {', '.join(_COMPILER_FOLDERS)}), "
            "under BISHENG_HOME or on PATH; install CANN's toolkit package, or name the program in the target"
        )

    def _writes_depfiles(self, compiler: list[str]) -> bool:
        """Not every mode of these compilers is known to take -MD, so try it on an empty source."""
        with tempfile.TemporaryDirectory() as folder:
            source, depfile = os.path.join(folder, f"empty{self.suffix}"), os.path.join(folder, "empty.d")
            with open(source, "w"):
                pass
            flags = [*self.flags(), *self.kernel_flags(None)]
            status, _ = self.machine.ask([*compiler, *flags, "-MD", "-MF", depfile, "-c", source, "-o", f"{source}.o"])
            if status or not os.path.exists(depfile):
                return False
            with open(depfile) as file:
                return bool(re.search(r":.*empty", file.read(), re.DOTALL))
