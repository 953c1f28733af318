"""What every Ascend toolchain shares: the chips, the two families of tilelang, and the PTO headers."""

from typing import ClassVar

from ...base.errors import MissingToolchainError, suggest
from ...generator.protocol import Lowering
from ...manifest.kernels import ResolvedKernel
from ...manifest.text.nodes import Problems
from ..common.interpreter import Interpreter
from ..common.toolchain import Toolchain

CHIPS = {"a2": "220", "a3": "220", "a5": "310"}


class Ascend(Toolchain):
    language: ClassVar[str] = "pto"  # tilelang-ascend's name for what it generates
    adapter: ClassVar[str | None] = "backends.ascend.adapters:for_npu"
    compile_seconds = 6.0
    compile_megabytes = 1000

    @property
    def chip(self) -> str:
        return CHIPS.get(self.arch, "220")

    @property
    def uses_upstream_tilelang(self) -> bool:
        return False

    def check(self, kernels: list[ResolvedKernel], problems: Problems) -> None:
        if self.arch not in CHIPS:
            given = f"'{self.arch}' is not an Ascend architecture" if self.arch else "an Ascend target needs an `arch`"
            problems.add(self.target.node.at("arch"), f"{given}; {suggest(self.arch, CHIPS)}")

    def lowering(self) -> Lowering:
        if self.uses_upstream_tilelang:
            return Lowering("backends.ascend.lowering:lower_for_950", "ascend")
        return Lowering("backends.ascend.lowering:lower_with_fork", self.language, self.arch.upper())

    def import_env(self) -> dict[str, str]:
        return {"TL_PLATFORM": self.arch.upper()}

    def adapter_settings(self, kernel: ResolvedKernel) -> dict[str, str]:
        return {"arch": self.arch, "chip": self.chip, "core": kernel.spec.core or ""}

    def tilelang_problem(self, interpreter: Interpreter) -> str | None:
        is_folder = self.machine.observer.is_folder
        if self.uses_upstream_tilelang:
            wanted, fits = "tilelang 0.1.16 or later", is_folder(f"{interpreter.tilelang}/ascend")
        else:
            wanted, fits = "tilelang-ascend", is_folder(f"{interpreter.tilelang_root}/src/tl_templates/pto")
            fits = fits and not is_folder(f"{interpreter.tilelang}/ascend")
        if fits:
            return None
        found = f"{interpreter.tilelang_release}, the wrong family" if interpreter.tilelang else "no tilelang"
        is_fork = (interpreter.tilelang_release or "").startswith("tilelang_ascend")
        other = ". For tilelang-ascend's AscendC on a5, use the toolchain ascendc_cce" * is_fork
        return (
            f"{self.name} for {self.arch} needs {wanted}, but {interpreter.path} has {found}. "
            f"Install it in an environment of its own, and name that interpreter in the target's `python`{other}"
        )

    def tilelang_root(self, interpreter: Interpreter | None) -> str | None:
        return self.machine.folder_in("TL_ROOT") or (interpreter.tilelang_root if interpreter else None)

    def own_headers(self, interpreter: Interpreter | None) -> str | None:
        return self.pto_root(interpreter) if self.language == "pto" else None

    def pto_root(self, interpreter: Interpreter | None) -> str:
        if found := self.pto_root_if_any(interpreter):
            return found
        raise MissingToolchainError(
            "the PTO headers were not found; set PTO_ISA_ROOT to a pto-isa checkout, "
            "or give the target a `python` that has tilelang-ascend"
        )

    def pto_root_if_any(self, interpreter: Interpreter | None) -> str | None:
        header = "include/pto/pto-inst.hpp"
        is_file = self.machine.observer.is_file
        if named := self.machine.folder_in("PTO_ISA_ROOT"):
            if is_file(f"{named}/{header}"):
                return named
            raise MissingToolchainError(
                f"the PTO headers were not found: PTO_ISA_ROOT is {named}, which has no {header}"
            )
        if (tilelang := self.tilelang_root(interpreter)) and is_file(f"{tilelang}/3rdparty/pto-isa/{header}"):
            return f"{tilelang}/3rdparty/pto-isa"
        return None
