"""An unedited program with 24 kernels: from a wheel, against TileLang's JIT with an empty cache and with a copied one.

It runs on the GPU if there is one, and otherwise on the CPU. Each time starts after `import tilelang`.
"""

import os
import shutil
import statistics
import sys
import tempfile
import zipfile
from pathlib import Path

from .timing import ORCHESTRATE, gpu_target, last_line, report

ROUNDS = 5
_HOOK = "import time; t = time.perf_counter(); import _served_jit; print(time.perf_counter() - t)"
_WITH_SITE = "import runpy, site, sys; site.addsitedir('site'); runpy.run_path('served_program.py')"


def run() -> None:
    target, name = gpu_target()
    device = "cuda" if target else "cpu"
    with tempfile.TemporaryDirectory() as folder:
        for file in ("kernels.py", "served_program.py"):
            shutil.copy(Path(__file__).with_name(file), folder)
        program = [sys.executable, "served_program.py", device]

        def with_cache(cache: str) -> dict[str, str]:
            return {"TILELANG_CACHE_DIR": f"{folder}/{cache}", "TILELANG_DISABLE_CACHE": "0"}

        def figures(command: list[str], env: dict[str, str]) -> list[float]:
            return list(map(float, last_line(command, folder, env).split()))

        cold = figures(program, with_cache("cache"))
        shutil.copytree(f"{folder}/cache", f"{folder}/copied")
        last_line([ORCHESTRATE, "record", "-o", "shapes", "--", *program], folder, with_cache("cache"))
        zipfile.ZipFile(Path(folder, last_line([ORCHESTRATE, "wheel", "--name", "served"], folder))).extractall(
            f"{folder}/site"
        )
        strict = with_cache("empty") | {"ORCHESTRATOR_JIT": "strict"}
        ways = [(program, with_cache("copied")), ([sys.executable, "-c", _WITH_SITE, device], strict)]
        rounds = [[figures(*way) for way in ways] for _ in range(ROUNDS)]
        search = {"PYTHONPATH": os.path.join(folder, "site")}
        hook = statistics.median(figures([sys.executable, "-c", _HOOK], search)[0] for _ in range(ROUNDS))
    warm, ours = ([statistics.median(each[way][part] for each in rounds) for part in range(3)] for way in (0, 1))
    assert ours[2] == warm[2] == cold[2], "the results differ"
    print(f"{name}: cold JIT {cold[0]:.1f} s, copied cache {warm[0]:.2f} s, wheel {ours[0]:.2f} s")
    print(f"a call: {warm[1]:.2f} us under the JIT, {ours[1]:.2f} us from the wheel")
    report("times sooner than the cold JIT", cold[0] / ours[0], at_least=20)
    report("times sooner than the copied cache", warm[0] / ours[0], at_least=1)
    report("a call, over the JIT's", ours[1] / warm[1], at_most=1)
    report("milliseconds for a Python that never imports tilelang", hook * 1e3, at_most=1)
