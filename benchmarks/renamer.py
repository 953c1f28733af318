"""The rename step on a large generated source, against tokenising all of it."""

import tempfile
import time
import tracemalloc
from pathlib import Path

from orchestrator.backends.common.backend import vendor_names
from orchestrator.cxx.kernel_source import KernelSource, Settings
from orchestrator.cxx.tokens import tokenize

from .timing import ORCHESTRATE, measure, report
from .workloads import write_project


def _cost(work):
    started = time.process_time()
    work()
    seconds = time.process_time() - started
    tracemalloc.start()
    work()
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return seconds, megabytes


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        measure(ORCHESTRATE, "build", "--until", "codegen", "-f", write_project(folder, "cuda", 1))
        text = next(Path(folder).glob("generated/cuda/kernels/*/*.lowered.cu")).read_text()
    # As if the kernel's body had been unrolled.
    start, end = text.index(") {\n") + 4, text.index("\n}\n")
    text = text[:start] + f"  {{\n{text[start:end]}\n  }}\n" * (2_000_000 // (end - start)) + text[end:]

    def rename():
        source = KernelSource([text], [False], Settings("k", "call", vendor_names(), [], [], [], ""))
        return source.signatures(is_compiler_asked=False), source.renamed()

    ours, theirs, size = _cost(rename), _cost(lambda: tokenize(text)), len(text) / 1e6
    print(f"for each MB of source: {ours[0] / size:.3f} s and {ours[1] / size:.1f} MB")
    report("times faster than tokenising it", theirs[0] / ours[0], at_least=5)
    report("times less memory", theirs[1] / ours[1], at_least=5)
