"""The plan's plain data, as it is stored in a target's step file."""

from __future__ import annotations

from typing import Any, TypedDict

Json = dict[str, Any]


class Step(TypedDict):
    id: str  # target/kind/kernel/name; it also names the record
    kind: str
    kernel: str  # empty for a step of the whole library
    variants: list[str]  # the variant keys it works on; a single kernel's is ""
    label: str
    inputs: list[str]  # other steps' outputs, relative to the build folder
    after: list[str]  # outputs that must be there first, though it does not read them
    outputs: list[str]
    optional: bool  # built only when asked for by id
    log: str
    args: Json  # root-relative: see roots.py
    digest: str  # of all the above, and the same in every checkout
    local: str  # of `digest` and where its roots are on this machine


class Plan(TypedDict):
    target: Json
    roots: dict[str, str]
    kernels: list[Json]
    steps: list[Step]  # each after those it depends on


class Record(TypedDict):
    """What a step that succeeded had read and written. Paths are absolute."""

    local: str
    args: dict[str, str]  # a digest of each, so that `explain` can name the one that changed
    inputs: dict[str, str]  # question -> answer: see inputs.py
    shared: list[str]  # further inputs, stored once for all the steps that have them
    outputs: dict[str, str]
    warnings: list[str]
    seconds: float
