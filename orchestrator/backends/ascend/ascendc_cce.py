"""What tilelang-ascend generates for A5, compiled as xLLM compiles it: with PTO's line, and not the 950's."""

from ...manifest.kernels import ResolvedKernel
from ...manifest.text.nodes import Problems
from ..common.interpreter import Interpreter
from .ascendc import FOR_THE_FORK
from .pto import Pto


class AscendCAsCce(Pto):
    name = "ascendc_cce"
    language = "ascendc"

    def check(self, kernels: list[ResolvedKernel], problems: Problems) -> None:
        if self.arch != "a5":
            fix = "write `arch: a5`, or for a2 and a3 use the toolchain ascendc"
            problems.add(self.target.node.at("arch"), f"{self.name} is only for a5; {fix}")

    def flags(self) -> list[str]:
        own = "-D__DAV_C310__ --cce-auto-sync --cce-mask-opt -mllvm -cce-aicore-jump-expand=true".split()
        return [*super().flags(), *own, *FOR_THE_FORK]

    def own_headers(self, interpreter: Interpreter | None) -> str | None:
        """AscendC needs none. They are searched if they are there, since a generator may write PTO by itself."""
        return self.pto_root_if_any(interpreter)
