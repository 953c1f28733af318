"""Finds from a kernel's Triton IR which of its pointers it may write through.

Pointers that are made from each other form a group. A group is written unless every use of it is known only to read.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

_READING = {"tt.load", "tt.descriptor_load", "tt.descriptor_gather", "tt.print"}
_DERIVING = {f"tt.{name}" for name in "addptr splat unsplat broadcast expand_dims reshape trans bitcast".split()}
_DERIVING |= {f"tt.{name}" for name in "advance make_tensor_ptr make_tensor_descriptor cat join split".split()}
_DERIVING |= {"arith.select", "ub.poison"}
# Their operands, block arguments, yielded values and results correspond, when each list is counted from its end.
_STRUCTURED, _YIELDING = {"scf.for", "scf.if", "scf.while"}, {"scf.yield", "scf.condition"}
_FOREIGN_CODE = {"tt.elementwise_inline_asm", "tt.extern_elementwise"}


class Use(NamedTuple):
    is_used: bool = True
    is_written: bool = True


def uses_of_parameters(module: Any, name: str) -> list[Use]:
    """Returns the use of each parameter of that function."""
    flow = _Flow()
    module.walk(flow.visit)
    function = module.get_function(name)
    parameters = [function.args(at).id() for at in range(function.get_num_args())]
    written = set(map(flow.group_of, flow.written))
    # An address that the kernel loads or computes may lie in any tensor.
    writes_anywhere = flow.calls_foreign_code or not written.isdisjoint(map(flow.group_of, flow.of_unknown_origin))
    return [Use(each in flow.used, writes_anywhere or flow.group_of(each) in written) for each in parameters]


def _is_address(value: Any) -> bool:
    return "!tt.ptr" in (kind := str(value.get_type())) or "!tt.tensordesc" in kind


class _Flow:
    def __init__(self) -> None:
        self.used: set[int] = set()
        self.written: list[int] = []
        self.of_unknown_origin: list[int] = []
        self.calls_foreign_code = False
        self._parents: dict[int, int] = {}
        self._lists: dict[int, list[list[Any]]] = defaultdict(list)  # Each region has its arguments and what it yields.

    def group_of(self, value: int) -> int:
        while value in self._parents:
            value = self._parents[value]
        return value

    def _join(self, values: list[Any]) -> None:
        groups = {self.group_of(each.id()) for each in values if _is_address(each)}
        self._parents |= dict.fromkeys(groups - {first := min(groups, default=0)}, first)

    def visit(self, operation: Any) -> None:
        """An operation comes after those inside it."""
        name = operation.get_name()
        operands = [operation.get_operand(at) for at in range(operation.get_num_operands())]
        results = [operation.get_result(at) for at in range(operation.get_num_results())]
        self.used.update(each.id() for each in operands)
        if name in _DERIVING:
            self._join(operands + results)
        elif name in _YIELDING:
            block = operation.get_block()
            arguments = [block.get_argument(at) for at in range(block.get_num_arguments())]
            self._lists[block.get_parent().id()] += [arguments, operands]
        elif name in _STRUCTURED:
            regions = (operation.get_region(at).id() for at in range(operation.get_num_regions()))
            lists = [operands, results, *(each for region in regions for each in self._lists[region])]
            for place in range(1, max(map(len, lists)) + 1):
                self._join([each[-place] for each in lists if len(each) >= place])
        else:
            # This includes a pointer that goes into a call or a branch, or becomes a number, and is lost from sight.
            self.written += [each.id() for each in operands if name not in _READING and _is_address(each)]
            self.of_unknown_origin += [each.id() for each in results if _is_address(each)]
            if name in _FOREIGN_CODE and not operation.get_bool_attr("pure"):
                self.calls_foreign_code |= any("i64" in str(each.get_type()) for each in operands)
