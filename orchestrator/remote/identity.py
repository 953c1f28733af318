"""What a worker must have in common with the client before it gets a step."""

from __future__ import annotations

import glob
import os
from collections.abc import Mapping

from ..steps.inputs import digest_of
from ..steps.schema import Json, Step
from . import SHARED_KINDS
from .portable import Checkout

# By a step's argument, or by a name of our own. The first that differs is the one to tell.
_FACTS = {
    "release": "another release of orchestrate",
    "interpreter": "another Python",
    "compiler_identity": "another compiler",
    "tilelang": "another tilelang",
}


def wanted_facts(steps: list[Step], checkout: Checkout) -> dict[str, Json]:
    """For each kind of step."""
    arguments = {step["kind"]: step["args"] for step in steps if step["kind"] in SHARED_KINDS}
    tilelang = {"tilelang": tilelang_identity(checkout)}
    return {kind: {name: args[name] for name in _FACTS if name in args} | tilelang for kind, args in arguments.items()}


def refusals(wanted: Mapping[str, Json], facts: Json) -> dict[str, str]:
    """The kinds of step that a worker with these facts cannot do, and why."""
    differing = {kind: [name for name in each if each[name] != facts[name]] for kind, each in wanted.items()}
    return {kind: f"it has {_FACTS[names[0]]}" for kind, names in differing.items() if names}


def tilelang_identity(checkout: Checkout) -> str:
    """A quick look. Each file that a step then reads is compared as well."""
    root = checkout.roots.paths.get("tilelang")
    if root is None:
        return ""
    listings = sorted(glob.glob(f"{glob.escape(os.path.dirname(root))}/tilelang*.dist-info/RECORD"))
    paths = [*listings, *(f"{root}/{name}" for name in ("__init__.py", "tilelang/__init__.py", "VERSION"))]
    answers = checkout.answer(f"file:{checkout.roots.shorten(path)}" for path in paths)
    return digest_of(" ".join(answers.portable.values()))
