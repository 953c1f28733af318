"""The build graph as `orchestrate graph` shows it. Its JSON has these fields, as docs/staleness.md describes them."""

from collections.abc import Sequence
from typing import NamedTuple

from .kernel import Kernel, Target


class GraphInput(NamedTuple):
    id: str
    kind: str
    name: str


class GraphStep(NamedTuple):
    id: str
    target: str
    kind: str
    kernel: str
    variants: Sequence[str]
    label: str
    state: str
    causes: list[str]
    seconds: float | None
    needs: list[str]
    after: list[str]
    outputs: list[str]
    direct: bool | None = None  # with `uses`: whether it reads that file itself
    inputs: Sequence[GraphInput] = ()  # the JSON has their ids


class GraphTarget(NamedTuple):
    target: Target
    missing: str | None
    kernels: list[Kernel]


class Uses(NamedTuple):
    file: str
    plans: bool
    unbuilt_steps: int


class Graph(NamedTuple):
    manifest: str
    uses: Uses | None
    targets: list[GraphTarget]
    inputs: list[GraphInput]
    steps: list[GraphStep]
