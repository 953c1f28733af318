"""The part of a plan that a command line asks for."""

from collections.abc import Iterator, Sequence

from ..model.selector import Selector, narrowed
from ..model.steps import Plan, Step

STAGES = ("codegen", "rename", "compile")


def select_steps(
    plan: Plan, selectors: Sequence[Selector] = (), until: str | None = None, also: Sequence[str] = ()
) -> list[Step]:
    """Returns what is asked for and all that it needs, in the plan's order. `also` names optional steps by id."""
    kinds = STAGES[: STAGES.index(until) + 1] if until else None
    if until == "compile" and kinds:
        kinds += ("join", "check")
    settled = {path for step in plan.steps if step.kind in ("compile", "join", "export") for path in step.outputs}
    whole = {selector.kernel for selector in selectors if selector.variant is None}
    variants = {
        (kernel.key, variant.key) for kernel in narrowed(plan.kernels, selectors) for variant in kernel.variants
    }

    def is_goal(step: Step) -> bool:
        is_early = until == "rename" and step.kind in ("check", "template") and settled.isdisjoint(step.inputs)
        if not is_early and (step.optional or (kinds and step.kind not in kinds)):
            return False
        return not selectors or step.kernel in whole or any((step.kernel, k) in variants for k in step.variants)

    needed: set[str] = set()
    selected = []
    for step in reversed(plan.steps):
        if step.id in also or is_goal(step) or not needed.isdisjoint(step.outputs):
            needed.update(step.inputs, step.after)
            selected.append(step)
    return selected[::-1]


def following_from(first: list[Step], steps: list[Step]) -> Iterator[Step]:
    """Returns those of `steps` that are among the first, or depend on one."""
    changing = {path for step in first for path in step.outputs}
    for step in steps:
        if not changing.isdisjoint([*step.outputs, *step.inputs]):
            changing.update(step.outputs)
            yield step
