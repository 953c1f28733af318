"""A precompiled header for tilelang's CPU templates, which are most of a small kernel's compile time.

It is no step of the plan, since it changes no output: it is made while the warm server imports tilelang and another
core is idle, and a compile uses it only if it is there and still true. A build that lowers nothing never makes it.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import threading
from itertools import pairwise

from ..errors import StepError
from .compiler import CompileError, Compiler
from .cxx.tokens import included_name, tokenize
from .files import STATE_FOLDER, read_json, read_text, scratch_folder, write_file
from .inputs import digest_of
from .job import Job

# One for the process: a compile waits for a header that is being made, which costs less than doing without.
_making = threading.Lock()


def _header_path(job: Job) -> str:
    return job.path(f"{STATE_FOLDER}/plans/{job.step['id'].partition('/')[0]}/precompiled.h")


def _identity(job: Job) -> str:
    """Kernels differ in the folder for their own quoted includes, which this header does not depend on."""
    flags = [flag for pair in pairwise(["", *job.args["flags"]]) if "-iquote" not in pair for flag in pair[1:]]
    settings = [job.args[key] for key in ("precompile", "compiler", "compiler_identity", "env", "release")]
    return digest_of(json.dumps([flags, settings, job.roots.paths]))


def _true_inputs(job: Job) -> dict[str, str] | None:
    """What the stored header was made from, if it fits this job and none of that has changed."""
    stored = read_json(_header_path(job) + ".json")
    if not stored or stored["identity"] != _identity(job):
        return None
    answer = job.observer.prober.answer
    is_true = all(answer(question) == then for question, then in (stored["inputs"] | stored["outputs"]).items())
    return dict(stored["inputs"]) if is_true else None


def make_in_background(job: Job) -> None:
    """`job` is for one of the target's compile steps, whose flags are taken to be typical."""

    def make() -> None:
        # A failure here is no failure of the build: the compile steps meet the same one, and report it.
        with _making, contextlib.suppress(CompileError, StepError, OSError):
            try:
                if _true_inputs(job) is None:
                    _make(job)
            finally:
                shutil.rmtree(job.scratch, ignore_errors=True)

    threading.Thread(target=make, daemon=True).start()


def _make(job: Job) -> None:
    header, scratch = _header_path(job), scratch_folder(job.build)
    write_file(header, f"#include <{job.args['precompile']}>\n", scratch)
    with Compiler(job, keeps_log=False) as compiler:
        os.replace(compiler.compile(header, ["-x", "c++-header"], "precompiled"), header + ".gch")
    outputs = {f"file:{path}": job.observer.prober.file(path) for path in (header, header + ".gch")}
    inputs = {question: answer for question, answer in job.observer.seen.items() if question not in outputs}
    write_file(
        header + ".json", json.dumps({"identity": _identity(job), "inputs": inputs, "outputs": outputs}), scratch
    )


def precompiled_for(job: Job, source: str, own_flags: list[str]) -> str | None:
    """The header to force in before this source, if that cannot change its meaning."""
    if not job.args.get("precompile") or own_flags:
        return None
    tokens = tokenize(read_text(source)[:4096])
    first = next((directive for directive in tokens.directives if directive.name != "line"), None)
    if first is None or first.position or included_name(tokens, first) != (job.args["precompile"], False):
        return None
    with _making:
        inputs = _true_inputs(job)
    if inputs is None:
        return None
    # The compiler no longer lists the headers that went into it.
    job.observer.seen.update(inputs)
    return _header_path(job)
