"""A kernel's `arg_types`, `grid` and `shapes`, as one variant's generator gets them."""

import re
from collections.abc import Iterable
from typing import Any

from ...base.errors import suggest
from ...generator.protocol import Launch
from ...generator.triton.types import CONSTANT_KINDS, parse_type
from ...model.values import parameter_name
from ..keys import ARGUMENT_KINDS, KernelSpec
from ..text.nodes import Node, Problems
from .arguments import Filler
from .names import PLACEHOLDER
from .variants import Assignment

_ELEMENT = re.compile(rf"\s*(?:\*|tensordesc<)\s*{PLACEHOLDER.pattern}(?!\w)")


def types_and_launch(spec: KernelSpec, filler: Filler, launcher: str) -> tuple[dict[str, str], dict[str, Any] | None]:
    """Only a kernel with a `grid` has a launch."""
    if not spec.grid:
        return dict(spec.arg_types), None
    own = Filler(filler.params, filler.values)
    types = {name: own.text(written) for name, written in spec.arg_types.items()}
    elements = ((name, _ELEMENT.match(written)) for name, written in spec.arg_types.items())
    dtype_of = {name: parameter_name(found[1]) for name, found in elements if found}
    shapes = {name: {"shape": each.shape, "strides": each.strides} for name, each in spec.shapes.items()}
    params = {name: each.value for name, each in sorted(filler.params.items())}
    return types, Launch(spec.grid, shapes, spec.sizes, params, sorted(own.placed), dtype_of, launcher)._asdict()


def check_types(spec: KernelSpec, node: Node, rows: Iterable[Assignment], problems: Problems) -> None:
    """A type that names a setting of `tune` is left to the generator."""
    for name, shape in spec.shapes.items():
        if shape.strides and len(shape.strides) != len(shape.shape):
            problems.add(node.at("shapes", name, "strides"), f"'{name}' needs one stride for each axis of its shape")
    fillers = [Filler(row, {}) for row in rows] if spec.grid else []
    for name, written in spec.arg_types.items():
        place = node.at("arg_types", name)
        if not node.get("grid") and written not in ARGUMENT_KINDS:
            hint = "a Triton kernel needs a `grid` too" if _is_a_type(written) else suggest(written, ARGUMENT_KINDS)
            problems.add(place, f"`arg_types` cannot give '{name}' the type '{written[:80]}'; {hint}")
        for text in dict.fromkeys(each.text(written) for each in fillers if written not in CONSTANT_KINDS):
            try:
                if not (node.get("tune") and PLACEHOLDER.search(text)):
                    parse_type(text)
            except ValueError as why:
                unknown = PLACEHOLDER.search(text)
                lacking = unknown and f"no parameter is called '{unknown[1]}'; {suggest(unknown[1], fillers[0].params)}"
                problems.add(place, f"the type of '{name}' is wrong: {lacking or why}")
                break


def _is_a_type(written: str) -> bool:
    try:
        return bool(parse_type(PLACEHOLDER.sub("fp16", written)))
    except ValueError:
        return False
