"""The part of a plan that a command line asks for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..errors import UsageError, suggest
from ..steps.schema import Json, Plan, Step

STAGES = ("codegen", "rename", "compile")


def matching_variants(kernel: Json, selector: str) -> list[Json]:
    """A selector is `kernel`, `kernel:variant_key`, or `kernel:name=value,name=value`."""
    key, _, wanted = selector.partition(":")
    if key != kernel["key"]:
        return []
    return [
        variant
        for variant in kernel["variants"]
        if wanted in ("", variant["key"]) or set(wanted.split(",")) <= set(variant["description"].split(" "))
    ]


def check_selectors(plans: Iterable[Plan], selectors: Sequence[str]) -> None:
    kernels = [kernel for plan in plans for kernel in plan["kernels"]]
    for selector in selectors:
        key, _, wanted = selector.partition(":")
        named = [kernel for kernel in kernels if kernel["key"] == key]
        if not named:
            choices = {kernel["key"] for kernel in kernels}
            raise UsageError(f"the targets in use have no kernel '{key}'; {suggest(key, choices)}")
        if not any(matching_variants(kernel, selector) for kernel in named):
            choices = {variant["key"] for kernel in named for variant in kernel["variants"] if variant["key"]}
            raise UsageError(f"the kernel '{key}' has no variant '{wanted}'; {suggest(wanted, choices)}")


def select_steps(
    plan: Plan, selectors: Sequence[str] = (), until: str | None = None, also: Sequence[str] = ()
) -> list[Step]:
    """What is asked for and all that it needs, in the plan's order. `also` names optional steps by id."""
    kinds = STAGES[: STAGES.index(until) + 1] if until else None
    if kinds and "rename" in kinds:
        kinds += ("check",)
    whole = {selector for selector in selectors if ":" not in selector}
    variants = {
        (kernel["key"], variant["key"])
        for selector in selectors
        for kernel in plan["kernels"]
        for variant in matching_variants(kernel, selector)
    }

    def is_goal(step: Step) -> bool:
        if step["optional"] or (kinds and step["kind"] not in kinds):
            return False
        return (
            not selectors or step["kernel"] in whole or any((step["kernel"], k) in variants for k in step["variants"])
        )

    needed: set[str] = set()
    selected = []
    for step in reversed(plan["steps"]):
        if step["id"] in also or is_goal(step) or not needed.isdisjoint(step["outputs"]):
            needed.update(step["inputs"], step["after"])
            selected.append(step)
    return selected[::-1]
