"""Watches for `import tilelang` in a recorded program, and runs the `sitecustomize` that Python would have run."""

import importlib.util
import os
import sys
from types import ModuleType

_HERE = os.path.dirname(__file__)
_OURS = "_orchestrator_recording"  # The program may import another copy of this package, or have none.

if __name__ == "sitecustomize":
    sys.path[:] = [folder for folder in sys.path if folder != _HERE]
    if "ORCHESTRATOR_LOWERING" not in os.environ:  # A generator's calls are no program's requests.
        package = sys.modules[_OURS] = ModuleType(_OURS)
        package.__path__ = [os.path.normpath(os.path.join(_HERE, "../../../.."))]
        hook = importlib.import_module(f"{_OURS}.generator.tilelang.jit.hook")
        hook.AfterTileLang(f"{_OURS}.generator.tilelang.jit.recording")
    ours = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        __import__(__name__)
    sys.modules.setdefault(__name__, ours)
