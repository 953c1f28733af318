"""Runs one of our functions under any interpreter: `python bootstrap.py MODULE[:FUNCTION] [ARGUMENT...]`.

The interpreter need not have this package installed, and nothing else that lies beside it becomes importable.
"""

import os
import sys


def _run() -> None:
    here = os.path.dirname(os.path.realpath(__file__))
    if sys.path and os.path.realpath(sys.path[0]) == here:
        del sys.path[0]
    startup_modules = frozenset(sys.modules)
    import importlib.util

    spec = importlib.util.spec_from_file_location("orchestrator", os.path.join(os.path.dirname(here), "__init__.py"))
    assert spec and spec.loader
    package = sys.modules["orchestrator"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    vars(package)["_startup_modules"] = startup_modules
    module, _, function = sys.argv[1].partition(":")
    sys.exit(getattr(importlib.import_module(f"orchestrator.{module}"), function or "main")(*sys.argv[2:]))


if __name__ == "__main__":
    _run()
