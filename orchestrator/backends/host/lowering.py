"""Lowering for the CPU, where a kernel is a plain function. This runs in the target's interpreter."""

from __future__ import annotations

from typing import Any, ClassVar

from ...generator.ir import operation_of
from ...generator.launcher import Launcher
from ...generator.lowering import Kernel, Lowered, lower_and_launch
from ...generator.protocol import Lowering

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


def lower(kernel: Kernel, chosen: Lowering) -> Lowered:
    return lower_and_launch(kernel, chosen, HostLauncher, str.split)
