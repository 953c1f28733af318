"""Device-only kernels, which a runtime loads by `func_id` and launches itself."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from ..export.device_table import table_stem
from ..manifest.kernels import ResolvedKernel
from ..manifest.nodes import Problems
from ..steps.schema import Json, Step
from .base import Tools
from .cann import STACK_SIZES, Cann
from .interpreter import Interpreter

if TYPE_CHECKING:
    from ..plan.context import TargetContext


class AiCore(Cann):
    name = "aicore"
    compiler_names = ("ccec", "bisheng")
    device_only = True
    default_entry = "kernel_entry"
    unique_flags: ClassVar[list[str]] = []

    def check(self, kernels: list[ResolvedKernel], problems: Problems) -> None:
        super().check(kernels, problems)
        for kernel in kernels:
            for key, example in (("func_id", "0"), ("core", "aiv")):
                if not kernel.node.get(key):
                    problems.add(
                        kernel.key_node, f"the device-only kernel '{kernel.key}' needs a `{key}`, such as {example}"
                    )
            if kernel.family:
                problems.add(kernel.node.key("variants"), "a device-only kernel has one `func_id`, so no variants")

    def adapter(self, kernel: ResolvedKernel) -> Json | None:
        return None

    def flags(self) -> list[str]:
        return ["-O3", "-g", "-x", "cce", "-std=c++17", "--cce-aicore-only", *STACK_SIZES]

    def kernel_flags(self, kernel: ResolvedKernel | None) -> list[str]:
        unit, macro = ("cube", "-D__AIC__") if kernel and kernel.spec.core == "aic" else ("vec", "-D__AIV__")
        return [f"--cce-aicore-arch=dav-c{self.chip}-{unit}", macro]

    def locate(self, interpreter: Interpreter | None, kernels: list[ResolvedKernel]) -> Tools:
        tools = super().locate(interpreter, kernels)
        # The target's `ld` is this one: nothing of a device-only kernel meets the host's linker.
        self._linker = self.machine.setting("ld") or [self.cann_program(tools.roots["toolchain"], ("ld.lld",))]
        tools.identity = self.machine.fingerprint(self._linker, tools.identity)
        tools.link_libraries = []
        return tools

    def compile_overrides(self, context: TargetContext, entry: str) -> Json:
        return {
            "action": "steps.ascend.device:compile_device",
            "entry": entry,
            "linker": context.portable(self._linker),
        }

    def extra_steps(self, context: TargetContext, tools: Tools, kernels: list[Json]) -> list[Step]:
        rows = [
            {key: kernel[key] for key in ("key", "func_id", "core")} | {"binary": variant["files"]["binary"]}
            for kernel in kernels
            for variant in kernel["variants"]
        ]
        args = {"action": "steps.ascend.device:build_table", "stem": table_stem(context.names), "kernels": rows}
        stem = f"{context.name}/kernels/func_id.table"
        return [
            context.step(
                "table",
                "",
                label="by func_id",
                inputs=[row["binary"] for row in rows],
                outputs=[f"{stem}.o", f"{stem}.cpp"],
                args=args | context.glue_compiler(tools),
            )
        ]
