"""A generator in an interpreter of its own."""

from __future__ import annotations

import json
import sys
from importlib.machinery import PathFinder

from ..protocol import WARM, Request
from ..tracing.tracer import Tracer
from .execute import Execution


def main(request_file: str) -> None:
    with open(request_file) as file:
        request = Request(**json.load(file))
    tracer = Tracer(request.build)
    execution = Execution(request, tracer)
    sys.path.insert(0, execution.first_folder())

    # The generator must not find a module loaded just because we use it: it may have its own of that name.
    ours = {name.partition(".")[0] for name in set(sys.modules) - sys.modules["orchestrator"]._startup_modules}
    present = tracer.note_modules(sys.path[0], ours - {"orchestrator"})
    shadowed = {name for name in present if (spec := PathFinder.find_spec(name, sys.path[:1])) and spec.origin}
    for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
        del sys.modules[name]

    execution.stop_at_import(WARM)
    tracer.install()
    execution.run()
