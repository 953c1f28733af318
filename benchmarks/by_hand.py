"""The flows that orchestrate is measured against: `python -m benchmarks.by_hand FLOW KIND VARIANTS FOLDER`.

Each lowers the same functions, and compiles with the same flags, on every core it may use.
"""

import gc
import importlib.util
import json
import multiprocessing
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .workloads import ARCH

CORES = len(os.sched_getaffinity(0))


def target_of(kind):
    return "c" if kind == "cpu" else {"kind": "cuda", "arch": ARCH}


def compiler(kind):
    tilelang = Path(importlib.util.find_spec("tilelang").origin).parent
    if kind == "cpu":
        return ["c++", "-std=c++17", "-O2", "-fPIC", f"-I{tilelang}/src"]
    flags = ["-std=c++20", "-O2", "-gencode", f"arch=compute_{ARCH[3:]},code={ARCH}", "-Xcompiler=-fPIC", "-w"]
    return ["nvcc", *flags, f"-I{tilelang}/src", f"-I{tilelang}/3rdparty/cutlass/include"]


def source_of(kind, variant):
    from orchestrator import lower

    from . import kernels

    lowerer = f"backends.{'host' if kind == 'cpu' else 'cuda'}.lowering:lower"
    os.environ["ORCHESTRATOR_LOWERING"] = json.dumps({"lowerer": lowerer, "target": target_of(kind)})
    source = lower(getattr(kernels, kind)(variant))
    return re.sub(r"(?<![.\w])(call|init|get_last_error|main_kernel)\b", rf"v{variant}_\1", source)


def compile_text(kind, text, path, product="-c"):
    path = path.with_suffix(".cpp" if kind == "cpu" else ".cu")
    path.write_text(text)
    subprocess.run([*compiler(kind), product, path, "-o", path.with_suffix(".o")], check=True)


def one_object(kind, variant, folder):
    compile_text(kind, source_of(kind, variant), folder / f"v{variant}")


def archive(folder):
    subprocess.run(["ar", "rcs", folder / "libkernels.a", *sorted(folder.glob("*.o"))], check=True)


def fresh(kind, count, folder):
    """(a) A fresh Python and a compiler call for each variant, as per-kernel CMake commands give."""
    commands = [[sys.executable, "-m", __spec__.name, "one_object", kind, str(v), folder] for v in range(count)]
    with ThreadPoolExecutor(CORES) as threads:
        list(threads.map(lambda command: subprocess.run(command, check=True), commands))
    archive(folder)


def pool(kind, count, folder):
    """(b) Long-lived workers, each of which imports tilelang once, and a compiler call for each variant."""
    with multiprocessing.get_context("fork").Pool(CORES) as workers:
        workers.starmap(one_object, [(kind, variant, folder) for variant in range(count)], chunksize=1)
    archive(folder)


def par_compile(kind, count, folder, **options):
    """(c) tilelang's own parallel compiler, with its default back end. It gives no library to link."""
    import tilelang

    from . import kernels

    options |= {"target_host": "c", "execution_backend": "cython"} if kind == "cpu" else {}
    functions = [getattr(kernels, kind)(variant) for variant in range(count)]
    compiled = tilelang.par_compile(functions, target=target_of(kind), num_workers=CORES, **options)
    assert len(compiled) == count and all(kernel is not None for kernel in compiled)


def par_compile_nvrtc(kind, count, folder):
    """(d) The same with its NVRTC back end, which needs a GPU."""
    par_compile(kind, count, folder, execution_backend="nvrtc")


def jit(kind, variant, folder):
    """What an author waits for after an edit."""
    import tilelang

    from . import kernels

    tilelang.compile(getattr(kernels, kind)(variant), target=target_of(kind))


def _lower_and_compile_share(kind, variants, folder):
    """One translation unit, with each include once and each variant in a namespace."""
    sources = [source_of(kind, variant) for variant in variants]
    if kind != "cpu":
        sources = [source.partition("// The launcher")[0] for source in sources]
    includes = re.compile(r"^#include <(?!.*(?:bf16_fallbacks|cuda\.h)).*\n", re.MULTILINE)
    preamble = "".join(dict.fromkeys(line for source in sources for line in includes.findall(source)))
    bodies = (includes.sub("", source) for source in sources)
    unit = preamble + "".join(f"namespace v{n} {{\n{body}\n}}\n" for n, body in enumerate(bodies))
    compile_text(kind, unit, folder / f"share{variants[0]}", "-c" if kind == "cpu" else "-cubin")


def floor(kind, count, folder):
    """One import, all lowering spread over the cores, and one compiler call on each core.

    It tracks nothing, and for a GPU it compiles no launcher.
    """
    import tilelang  # noqa: F401

    gc.freeze()
    with multiprocessing.get_context("fork").Pool(CORES) as workers:
        shares = [(kind, range(core, count, CORES), folder) for core in range(min(CORES, count))]
        workers.starmap(_lower_and_compile_share, shares, chunksize=1)
    archive(folder)


if __name__ == "__main__":
    flow, kind, number, folder = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    globals()[flow](kind, int(number), Path(folder))
    sys.stdout.flush()
    os._exit(0)  # no flow is charged for unloading torch
