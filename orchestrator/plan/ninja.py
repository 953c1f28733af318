"""Writes ninja files. All quoting for ninja and for its shell is here."""

import shlex
import sys
from collections.abc import Iterable

from ..base.code import BOOTSTRAP, PACKAGE
from ..base.errors import UsageError
from ..base.files import STATE_FOLDER, usual_spelling
from ..model.steps import Plan, Step
from ..tracking.records import record_path
from .ninja_program import find_ninja

REGENERATION_DEPFILE = f"{STATE_FOLDER}/build.ninja.d"
_LAST_KINDS = ("export", "check", "template", "tuned", "operators", "package", "jit")  # of steps that no other needs


def target_file(target: str) -> str:
    return f"{STATE_FOLDER}/plans/{target}/steps.ninja"


def _command(*words: str) -> str:
    if any("\n" in word for word in words):
        raise UsageError(f"ninja cannot run a program whose path has a line break: {words[0]!r}")
    return shlex.join(words).replace("$", "$$")


def target_text(plan: Plan) -> str:
    """No text of the user's is in here: paths are made of checked names, and arguments are in the step file."""
    # ninja starts the longest chains first, and among equals takes the first: so, the largest groups.
    ordered = sorted(plan.steps, key=lambda step: -len(step.variants))
    lines = [line for step in ordered for line in _edge(step)]
    goals = [record_path(step) for step in plan.steps if step.kind in _LAST_KINDS and not step.optional]
    return "\n".join([*lines, f"build {plan.target.name}: phony {' '.join(goals)}", ""])


def _edge(step: Step) -> list[str]:
    after = ["||", *step.after] if step.after else []
    return [
        " ".join(["build", record_path(step), *step.outputs]) + " ".join([": step", *step.inputs, *after]),
        f"  step = {step.id}",
        f"  digest = {step.local}",
    ]


def _preamble(targets: Iterable[str]) -> list[str]:
    client = _command(usual_spelling(sys.executable), "-I", "-S", f"{PACKAGE}/steps/client.py")
    return [
        "# Made by `orchestrate build`; do not edit.",
        "# Earlier versions keep their log in another format, and the two would take turns rebuilding.",
        "ninja_required_version = {}.{}".format(*find_ninja().version),
        f"builddir = {STATE_FOLDER}",
        "rule step",
        f"  command = exec {client} $step $digest",
        "  description = $step",
        f"  depfile = {STATE_FOLDER}/records/$step.json.d",
        "  restat = 1",
        *(f"subninja {target_file(target)}" for target in targets),
    ]


def build_text(targets: list[str], complete: list[str]) -> str:
    """build.ninja, for plain ninja: it builds whole targets, and remakes itself when the manifest changes."""
    regenerate = _command(usual_spelling(sys.executable), BOOTSTRAP, "driver.build.regenerate")
    rule = ["rule regenerate", f"  command = {regenerate}", "  description = reading the manifest"]
    rule += [f"  depfile = {REGENERATION_DEPFILE}", "  generator = 1", "build build.ninja: regenerate"]
    return "\n".join([*_preamble(targets), *rule, f"build .all: phony {' '.join(complete)}", "default .all\n"])


def run_text(targets: list[str], goals: list[Step]) -> str:
    """Returns the same graph for one run of `orchestrate build`, which has planned already and may want only a part."""
    return "\n".join([*_preamble(targets), *(f"default {record_path(step)}" for step in goals), ""])
