"""AscendC: from tilelang-ascend for A2 and A3, and from upstream tilelang for the 950 (a5)."""

from .cann import Cann

# What tilelang-ascend's templates need, on any chip.
FOR_THE_FORK = "-Wno-macro-redefined -Wno-ignored-attributes -Wno-non-c-typedef-for-linkage -DBACKEND_HYBM".split()


class AscendC(Cann):
    name = "ascendc"
    language = "ascendc"

    @property
    def uses_upstream_tilelang(self) -> bool:
        return self.arch == "a5"

    @property
    def suffix(self) -> str:
        return ".asc" if self.arch == "a5" else ".cpp"

    def flags(self) -> list[str]:
        if self.arch == "a5":
            return "--npu-arch=dav-3510 -O2 -fPIC -std=c++20 -mllvm -cce-aicore-dcpreload-args=false".split()
        return [*"--npu-arch=dav-2201 -O2 -std=c++17 -xasc -fPIC".split(), *FOR_THE_FORK]
