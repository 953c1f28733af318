"""Where this package lies, and its code by name, which is how a step or another process is told what to run.

Write a name that a step uses as one literal, as in "base.code:load": plan/code_digest.py finds its code by those.
"""

import os
from importlib import import_module
from typing import Any

PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
BOOTSTRAP = f"{PACKAGE}/steps/bootstrap.py"


def load(name: str) -> Any:
    module, _, member = name.partition(":")
    return getattr(import_module(f"orchestrator.{module}"), member)
