"""The file in which `orchestrate record` saves a function whole, with the options that the JIT was given."""

from __future__ import annotations

import json
import os
import shlex
import sys
from types import SimpleNamespace
from typing import Any

from ....base.errors import StepError
from ....base.files import read_bytes
from ..graphs import function_from, graph_of
from .identity import Request, name_of, options_of, paths_apart, without_folders_of_asserts

FORMAT = 1
_FLAGS_AMONG_CONFIGS = "tl.device_compile_flags"


def portable_options(request: Request, folder: str) -> dict[str, Any]:
    """Returns the options for a manifest in that folder, from which the paths in their flags then start."""
    options = options_of(request)
    flags = paths_apart([*options["pass_configs"].pop(_FLAGS_AMONG_CONFIGS, ()), *options["compile_flags"]])
    options["compile_flags"] = [shlex.quote(start + (path and os.path.relpath(path, folder))) for start, path in flags]
    return {name: value for name, value in options.items() if value}


def saved_text(request: Request, folder: str) -> str:
    tilelang = sys.modules["tilelang"]
    graph = graph_of(request.function)
    for node in (each for each in graph["nodes"] if each["type"] == "ir.SourceName"):
        node["data"] = os.path.basename(node["data"])
    about = {"format": FORMAT, "name": name_of(request.function), "tilelang": str(tilelang.__version__)}
    about["options"] = portable_options(request, folder)
    function = without_folders_of_asserts(json.dumps(graph, separators=(",", ":")))
    return f'{json.dumps(about)[:-1]},\n "function": {function}}}\n'


def load_saved(path: str) -> tuple[Any, dict[str, Any]]:
    """Returns the function and its options."""
    import tilelang

    again = "Restore the file, or remove it and run `orchestrate record` again"
    try:
        saved = json.loads(read_bytes(path))
        version, name, made_by, options = (saved[key] for key in ("format", "name", "tilelang", "options"))
    except (ValueError, KeyError, TypeError) as error:
        raise StepError(f"{path} is no function that `record` saved ({error!r}). {again}") from None
    if version != FORMAT:
        raise StepError(f"{path} has the format {version!r}, and this release reads {FORMAT}; upgrade orchestrator")
    try:
        function = function_from(saved["function"])
    except Exception as error:
        cause = f"tilelang {tilelang.__version__} cannot read {path}, which tilelang {made_by} saved"
        raise StepError(f"{cause} ({str(error).strip()[:200]}). {again}") from None
    function.orig_func = SimpleNamespace(__qualname__=name)
    return function, options
