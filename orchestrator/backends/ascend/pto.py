"""PTO, Ascend's tile instruction set, for the NPU."""

from ...manifest.kernels import ResolvedKernel
from .cann import STACK_SIZES, Cann

_CORES = {None: "", "aic": "-cube", "aiv": "-vec"}


class Pto(Cann):
    name = "pto"

    def flags(self) -> list[str]:
        return [
            "-DREGISTER_BASE" if self.arch == "a5" else "-DMEMORY_BASE",
            *("-O2", "-std=gnu++17", "-xcce", "-fPIC", "-DL2_CACHE_HINT"),
            *STACK_SIZES,
            *("-mllvm", "-cce-aicore-record-overflow=true"),
            *("-mllvm", "-cce-aicore-addr-transform"),
            *("-mllvm", "-cce-aicore-dcci-insert-for-scalar=false"),
        ]

    def kernel_flags(self, kernel: ResolvedKernel | None) -> list[str]:
        # A generated source guards each core's code. A hand-written one may not, and then says its `core`.
        return [f"--cce-aicore-arch=dav-c{self.chip}{_CORES[kernel.spec.core if kernel else None]}"]
