"""A source that we lowered, as its two halves: device code for nvcc, and a launcher for the host compiler."""

import re
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from ...cxx.batching import line_marker
from ...generator.protocol import LAUNCHER_MARK

_PREAMBLE = re.compile(r"(?:#.*\n|\n)*")
_NOT_A_KERNEL = re.compile(r'^(?!extern "C" __global__ |[}\s#]|\Z)|^\s*#\s*(?!pragma unroll|if|else|endif)', re.M)
_DYNAMIC_SHARED = re.compile(r"extern __shared__ [^;\[]*\b(\w+)\[\];")
# These only add names that nothing else has. Others, such as math.h, change what a kernel's own words mean.
_HARMLESS = re.compile(
    r"#include <(math_constants|tl_templates/cuda/(barrier|cluster|copy|copy_sm90|cuda_fp8|intrin|ldsm|reduce|scan"
    r"|threadblock_swizzle|instruction/(mma|wgmma)))\.h>\n"
)
_OF_THE_TOOLS = re.compile(r"<(tl_templates/[\w/.]+|cuda\w*\.h|math_constants\.h|cooperative_groups\.h|curand_\w+\.h)>")


class LoweredSource(NamedTuple):
    file: str  # relative to the build folder
    preamble: list[str]  # each directive, or each #if with all up to its #endif
    body: str
    kernels: list[str]  # The launcher names these. With none, the device code is not needed.
    launcher: str

    @property
    def needs_only_tools(self) -> bool:
        """Returns whether all its headers are TileLang's or the toolkit's."""
        names = re.findall(r"^\s*#\s*include\s*(.*)", "".join([*self.preamble, self.body]), re.MULTILINE)
        return all(map(_OF_THE_TOOLS.fullmatch, names))

    @property
    def kind(self) -> tuple[str, ...] | None:
        """Sources of one kind can be one unit. None if it defines more than kernels."""
        if not self.needs_only_tools or _NOT_A_KERNEL.search(self.body):
            return None
        return tuple(block for block in self.preamble if not _HARMLESS.fullmatch(block))


def split(file: str, text: str, stem: str, kernels: list[str]) -> LoweredSource | None:
    device, mark, launcher = text.partition(f"\n{LAUNCHER_MARK}\n")
    preamble = _PREAMBLE.match(device)
    if not (mark and preamble):
        return None
    if not kernels:
        return LoweredSource(file, [], "", [], launcher)
    body = device[preamble.end() :]
    # The name stands for one variable in all kernels of a unit, which would have the strictest of their alignments.
    for name in set(_DYNAMIC_SHARED.findall(body)):
        uses = re.compile(rf'"(?:\\.|[^"\\])*"|(?<![\w.])(?<!::|->)({name})\b(?!::)')
        body = uses.sub(lambda use: f"{stem}_{use[1]}" if use[1] else use[0], body)
    body = "\n" * preamble[0].count("\n") + body
    return LoweredSource(file, list(_blocks(preamble[0])), body, kernels, launcher)


def _blocks(preamble: str) -> Iterator[str]:
    block, depth = "", 0
    for line in filter(None, preamble.split("\n")):
        block, depth = f"{block}{line}\n", depth + line.startswith("#if") - line.startswith("#endif")
        if not depth:
            yield block
            block = ""
    yield from filter(None, [block])


def device_unit(sources: Sequence[LoweredSource]) -> str:
    """Each source has its headers in its own order. Raises CycleError if no order suits all."""
    preamble = sources[0].preamble
    if len(sources) > 1:
        order = TopologicalSorter[str]()
        for source in sources:
            for before, block in pairwise(["", *source.preamble]):
                order.add(block, before)
        preamble = list(order.static_order())
    return "".join([*preamble, *(f"{line_marker(source.file)}\n{source.body}\n" for source in sources)])
