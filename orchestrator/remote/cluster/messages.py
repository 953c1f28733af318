"""What the client asks of a worker's agent, what the worker must have for that, and what it answers."""

from __future__ import annotations

import glob
import json
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...base.files import digest_of
from ...model.steps import CodegenArgs, CompileArgs, Step
from ...plan.code_digest import code_digest, modules_named_in
from .. import SHARED_KINDS
from ..portable import Checkout
from .variables import Packed

if TYPE_CHECKING:
    from ...plan.context import TargetContext


class TargetOrder(NamedTuple):
    """Find a target's tools."""

    target: str
    manifest: str
    overrides: Sequence[str]
    roots: dict[str, str]  # the checkout's own
    variables: Packed
    wanted: dict[str, Requirements]  # by the kind of step


class StepReply(NamedTuple):
    failure: str  # why the step has to run on the client after all
    outputs: list[bytes]
    side_outputs: dict[str, bytes]
    own: dict[str, str]  # portable questions, with the worker's answers
    groups: dict[str, dict[str, str]]  # the same, by name; empty if the client knows it already
    warnings: list[str]
    commands: list[str]
    log: str
    waited: float


class Requirements(NamedTuple):
    """For one kind of step. None stands for what it does not use."""

    modules: frozenset[str]
    code: str
    interpreter: str | None
    compiler: str | None
    tilelang: str

    def unmet_by(self, context: TargetContext, tilelang: str) -> str | None:
        has = {
            "release of orchestrate": self.code == code_digest(self.modules),
            "Python": self.interpreter in (None, context.interpreter and context.interpreter.version),
            "compiler": self.compiler in (None, context.tools and context.tools.identity),
            "tilelang": self.tilelang == tilelang,
        }
        return next((f"it has another {what}" for what, is_same in has.items() if not is_same), None)


def requirements_of(steps: list[Step], checkout: Checkout) -> dict[str, Requirements]:
    """Returns the requirements, by the kind of step."""
    wanted = {}
    for kind in {step.kind for step in steps}.intersection(SHARED_KINDS):
        samples = list({step.code: step for step in steps if step.kind == kind}.values())
        modules, args = modules_named_in(json.dumps(samples)), samples[0].args
        wanted[kind] = Requirements(
            modules,
            code_digest(modules),
            args.interpreter if isinstance(args, CodegenArgs) else None,
            args.compiler_identity if isinstance(args, CompileArgs) else None,
            tilelang_identity(checkout),
        )
    return dict(sorted(wanted.items()))


def tilelang_identity(checkout: Checkout) -> str:
    """This is only a quick look. Each file that a step then reads is compared as well."""
    root = checkout.roots.paths.get("tilelang")
    if root is None:
        return ""
    listings = sorted(glob.glob(f"{glob.escape(os.path.dirname(root))}/tilelang*.dist-info/RECORD"))
    paths = [*listings, *(f"{root}/{name}" for name in ("__init__.py", "tilelang/__init__.py", "VERSION"))]
    answers = checkout.answer(f"file:{checkout.roots.shorten(path)}" for path in paths)
    return digest_of(" ".join(answers.portable.values()))
