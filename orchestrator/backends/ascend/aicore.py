"""Device-only kernels, which a runtime loads by `func_id` and launches itself."""

from typing import ClassVar

from ...manifest.kernels import ResolvedKernel
from ...manifest.text.nodes import Problems
from ..common.interpreter import Interpreter
from ..common.toolchain import Tools
from .cann import STACK_SIZES, Cann


class AiCore(Cann):
    name = "aicore"
    compiler_names = ("ccec", "bisheng")
    device_only = True
    adapter = None
    compile_action = "backends.ascend.device_code:compile_device"
    default_entry = "kernel_entry"
    unique_flags: ClassVar[list[str]] = []

    def check(self, kernels: list[ResolvedKernel], problems: Problems) -> None:
        super().check(kernels, problems)
        for kernel in kernels:
            for key, example in (("func_id", "0"), ("core", "aiv")):
                if not kernel.node.get(key):
                    problems.add(
                        kernel.key_node,
                        f"the device-only kernel '{kernel.model.key}' needs a `{key}`, such as {example}",
                    )
            if kernel.model.family:
                problems.add(kernel.node.key("variants"), "a device-only kernel has one `func_id`, so no variants")

    def flags(self) -> list[str]:
        options = ["aicore-record-overflow=false", "aicore-addr-transform", "aicore-dcci-insert-for-scalar=false"]
        options += ["vf-aa-between-iters=true"] * (self.arch == "a5")
        for_llvm = [*STACK_SIZES, *(word for option in options for word in ("-mllvm", f"-cce-{option}"))]
        return ["-O3", "-g", "-x", "cce", "-std=c++17", "--cce-aicore-only", "-DMEMORY_BASE", *for_llvm]

    def kernel_flags(self, kernel: ResolvedKernel | None) -> list[str]:
        unit, macro = ("cube", "-D__AIC__") if kernel and kernel.spec.core == "aic" else ("vec", "-D__AIV__")
        return [f"--cce-aicore-arch=dav-c{self.chip}-{unit}", macro]

    def locate(self, interpreter: Interpreter | None, kernels: list[ResolvedKernel]) -> Tools:
        tools = super().locate(interpreter, kernels)
        # The target's `ld` is this one: nothing of a device-only kernel meets the host's linker.
        linker = self.machine.setting("ld") or [self.cann_program(tools.roots["toolchain"], ("ld.lld",))]
        identity = self.machine.fingerprint(linker, tools.identity)
        return tools._replace(identity=identity, link_libraries=[], host=tools.host._replace(ld=linker))
