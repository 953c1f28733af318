"""Lowering for the CPU, where a kernel is a plain function. This runs in the target's interpreter."""

from __future__ import annotations

import contextlib
import re
from typing import Any, ClassVar

from ...base.errors import StepError
from ...generator.protocol import Lowering
from ...generator.tilelang.ir import identity, kind_of, nodes_in, operation_of, size_variables
from ...generator.tilelang.launcher import Launcher
from ...generator.tilelang.lowering import JitFunction, Lowered, lower_and_launch

_OPTIMISES, _NAMES_A_PROCESSOR = r"-O([2-9sz]|fast)|-fopenmp", r"-m(arch|fma|cpu).*"
# The code generator's name for an element may differ from the entry's, as for bool.
_ANY_POINTER = """\
struct orchestrator_pointer {
  void *address;
  template <class T> operator T *() const { return (T *)address; }
};"""


class HostLauncher(Launcher):
    tensor_types: ClassVar[dict[str, str]] = {"float16": "half", "bool": "int8_t"}
    status_type = "int32_t"
    takes_unused_strides = False

    def check_before_launches(self, parameters: dict[str, str]) -> None:
        """A grid is a loop inside the kernel here, which would wrap unseen. So the entry computes it first."""
        for variable in [*self.function.params, *size_variables(self.function).values()]:
            if str(variable.name) in parameters:
                self.names[identity(variable)] = f"({self.type_of(variable)}){parameters[str(variable.name)]}"
        self._check_grids(self.function.body)

    def _check_grids(self, node: Any) -> None:
        kind = kind_of(node)
        if kind == "SeqStmt":
            for each in node.seq:
                self._check_grids(each)
            return
        if node is None or (kind != "Bind" and all(_grid_of(each) is None for each in nodes_in(node))):
            return
        with contextlib.suppress(StepError):  # What depends on a tensor's elements is known only to the kernel.
            if kind == "IfThenElse":
                for opening, branch in (
                    (f"if ({self.expression(node.condition)})", node.then_case),
                    ("else", node.else_case),
                ):
                    with self.block(opening):
                        self._check_grids(branch)
            elif kind in ("Bind", "LetStmt"):
                with self.checking():
                    self.names[identity(node.var)] = self.expression(node.value)
            elif (extent := _grid_of(node)) is not None and kind_of(extent) != "IntImm":
                self.sizes([extent], "the grid")
        self._check_grids(
            getattr(node, "block", None) if kind.endswith("BlockRealize") else getattr(node, "body", None)
        )

    def call(self, node: Any) -> str:
        is_extern = operation_of(node) == "call_extern"
        name = str(node.args[0].value if is_extern else getattr(node.op, "name_hint", ""))
        if name not in self.kernels:
            return super().call(node)
        self.support[_ANY_POINTER] = None
        forms = (
            (each, "orchestrator_pointer{{{}}}" if str(each.dtype) == "handle" else "{}")
            for each in list(node.args)[is_extern:]
        )
        return f"{name}({', '.join(form.format(self.expression(each)) for each, form in forms)})"


def _grid_of(node: Any) -> Any:
    """Returns the extent, if the node is one axis of a T.Kernel."""
    if kind_of(node) == "For" and getattr(node, "thread_binding", None) is not None:
        return node.extent
    return node.value if kind_of(node) == "AttrStmt" and node.attr_key == "thread_extent" else None


def lower(kernel: JitFunction, chosen: Lowering) -> Lowered:
    lowered = lower_and_launch(kernel, chosen, HostLauncher, str.split)
    # Where the JIT itself optimises for a processor that has them, its compiler fuses multiply-adds.
    if all(any(re.fullmatch(wanted, flag) for flag in lowered.flags) for wanted in (_OPTIMISES, _NAMES_A_PROCESSOR)):
        return lowered._replace(flags=["-ffp-contract=fast", *lowered.flags])
    return lowered
