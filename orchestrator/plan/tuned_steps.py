"""What tuning adds to a kernel's steps."""

from typing import Any

from ..cxx.compiler.flags import HEADER_OPTIONS, SEARCH_OPTIONS, values_of
from ..model.steps import CodegenArgs, Step
from ..model.tuning import Choice, RefusalArgs, TunedArgs, TunedCode


def checked_codegen(step: Step, choice: Choice, default: dict[str, Any], flags: list[str]) -> Step:
    """Returns the codegen step of a tuned variant, which falls back on the call `default`: see `call_of`."""
    assert isinstance(step.args, CodegenArgs)
    headers = values_of(flags, SEARCH_OPTIONS), values_of(flags, HEADER_OPTIONS)
    tuned = TunedCode(*headers, choice.checked, default, choice.notice, choice.refusal)
    outputs = [*step.outputs, step.outputs[-1].removesuffix(".tir") + ".digest"]
    return step._replace(
        action="steps.codegen.tuned:codegen_checked", args=step.args._replace(tuned=tuned), outputs=outputs
    )


def refusal_steps(choice: Choice | None, label: str, base: str) -> list[Step]:
    """Returns a step that fails, for a variant with nothing to ship.

    An error of the plan's would stop `tune` itself.
    """
    if not choice or choice.checked or not choice.refusal:
        return []
    step = Step("winner", "steps.codegen.tuned:refuse", RefusalArgs(choice.refusal), label, [], [f"{base}.winner"])
    return [step._replace(name=base.rpartition("/")[2], variants=[choice.key])]


def notice_step(args: TunedArgs, kernel: str, folder: str) -> Step:
    """`tune` also learns from it what there is to tune."""
    step = Step("tuned", "steps.codegen.tuned:give_notices", args, kernel, [], [f"{folder}/{kernel}.tuned.txt"])
    return step._replace(optional=not args.notices, variants=[choice.key for choice in args.choices])
