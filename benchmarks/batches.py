"""What one compiler call costs by the number of variants in it, and with a precompiled header."""

import json
import shutil
import tempfile
from pathlib import Path

from orchestrator.cxx.batching import join, split
from orchestrator.cxx.tokens import tokenize

from .timing import ORCHESTRATE, measure
from .workloads import write_project


def _sizes(folder, kind, sizes):
    measure(ORCHESTRATE, "build", "--until", "rename", "-f", write_project(folder, kind, max(sizes)))
    entries = json.loads((folder / "generated/compile_commands.json").read_text())
    parts = [(entry["file"], split(tokenize(Path(entry["file"]).read_text()))) for entry in entries]
    *compiler, _, source = entries[0]["arguments"]
    unit, header = folder / f"unit{Path(source).suffix}", folder / "preamble.h"
    if kind == "cpu":
        header.write_text(parts[0][1].preamble)
        print(f"precompiling the header: {measure(*compiler, '-x', 'c++-header', header)[0]:.2f} s")
    for size in sizes:
        unit.write_text(join(parts[:size]))
        command = [*compiler, "-c", unit, "-o", folder / "unit.o"]
        seconds, megabytes = measure(*command)
        precompiled = f"; {measure(*command, '-include', header)[0]:.2f} s precompiled" if kind == "cpu" else ""
        print(f"{size:3} {kind} variants in one call: {seconds:.2f} s, {megabytes:.0f} MB{precompiled}", flush=True)


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _sizes(Path(folder, "cpu"), "cpu", [1, 16, 64])
        if shutil.which("nvcc"):
            _sizes(Path(folder, "cuda"), "cuda", [1, 8, 24])
