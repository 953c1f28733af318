"""Starts the tracer, takes itself out of the way, and runs the `sitecustomize` that Python would have run."""

import os
import sys


def main() -> None:
    here, before = os.path.dirname(__file__), set(sys.modules)
    sys.path.remove(here)
    import importlib.util
    import json

    build, journal, checkout, python_path = json.loads(os.environ.pop("ORCHESTRATOR_TRACE"))
    del os.environ["PYTHONPATH"]
    if python_path is not None:
        os.environ["PYTHONPATH"] = python_path
    package = os.path.normpath(os.path.join(here, "../../.."))
    spec = importlib.util.spec_from_file_location("orchestrator", os.path.join(package, "__init__.py"))
    assert spec and spec.loader
    spec.submodule_search_locations = [package]
    sys.modules["orchestrator"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["orchestrator"])
    importlib.import_module("orchestrator.generator.tracing.tracer").trace_worker(build, journal, checkout)
    # The program may have a module of its own with the name of one that we used.
    for name in set(sys.modules) - before:
        if not name.startswith(("_", "orchestrator", "importlib", "encodings")):
            del sys.modules[name]


if __name__ == "sitecustomize":
    try:
        main()
    except Exception as error:  # Python would print it and go on, untraced
        print(f"orchestrate cannot trace {sys.executable}: {error!r}", file=sys.stderr, flush=True)
        os._exit(1)
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as missing:
        if missing.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)
