"""Reading and planning a manifest in this process, which is quick and runs no step."""

import os
import textwrap
from unittest import mock

import pytest

from orchestrator.backends.common.machine import Machine
from orchestrator.base.errors import ManifestError
from orchestrator.base.roots import Roots
from orchestrator.base.typed_json import to_json
from orchestrator.plan.planner import load_project, plan_targets
from orchestrator.tracking.inputs import Prober

HEAD = "version: 1\ntargets: {cpu: {toolchain: host}}\n"
_DIGESTS = {}
_ANSWERS = {}


def _ask_once(machine, *question, ask=Machine.ask, **options):
    """Asking the real tools for their versions is nearly all of planning's time, and the answers stay the same."""
    key = repr([question, options]).replace(machine.folder, "")
    if key not in _ANSWERS:
        _ANSWERS[key] = ask(machine, *question, **options)
    return _ANSWERS[key]


def plans_of(path, overrides=(), targets=(), env=None):
    """As the build folder would store them."""
    build = os.path.join(os.path.dirname(path), "generated")
    project = load_project(str(path), overrides, Prober({**os.environ, **(env or {})}, build, _DIGESTS))
    with mock.patch.object(Machine, "ask", _ask_once):
        return {name: to_json(target.plan) for name, target in plan_targets(project, targets, build).items()}


def error_of(path, *arguments):
    with pytest.raises(ManifestError) as raised:
        plans_of(path, *arguments)
    return str(raised.value)


def one_kernel(keys):
    """A manifest whose kernel `k` runs gen.py."""
    return HEAD + "kernels:\n  k:\n    script: gen.py\n" + textwrap.indent(textwrap.dedent(keys), "    ") + "\n"


def arguments_of(plan, kind):
    return [step | step["args"] for step in plan["steps"] if step["kind"] == kind]


def expanded(plan, text):
    return Roots(plan["roots"]).expand(text)
