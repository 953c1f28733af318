"""A precompiled header for tilelang's CPU templates, which are most of a small kernel's compile time.

It is no step of the plan, since it changes no output: it is made while the warm server imports tilelang and another
core is idle, and a compile uses it only if it is there and still true. A build that lowers nothing never makes it.
"""

import contextlib
import json
import os
import threading
from typing import NamedTuple

from ...base.errors import StepError
from ...base.files import digest_of, read_text, scratch_folder, state_path, write_file
from ...cxx.compiler.flags import words_of
from ...cxx.tokens import included_name, tokenize
from ...tracking.records import read_sealed, seal
from .compiler import Call, Compile, CompileError, Compiler

# One for the process: a compile waits for a header that is being made, which costs less than doing without.
_making = threading.Lock()


class Stamp(NamedTuple):
    identity: str
    inputs: dict[str, str]
    outputs: dict[str, str]


def _header_path(job: Compile) -> str:
    return state_path(job.build, "plans", job.step.target, "precompiled.h")


def _identity(job: Compile) -> str:
    """Kernels differ in the folder for their own quoted includes, which this header does not depend on."""
    args = job.args
    flags = [word.start for word in words_of(args.flags, ["-iquote"]) if not word.option]
    settings = [args.precompile, args.compiler, args.compiler_identity, job.step.env, job.step.code]
    return digest_of(json.dumps([flags, settings, job.roots.paths]))


def _true_inputs(job: Compile) -> dict[str, str] | None:
    """Returns what the stored header was made from, if it fits this job and none of that has changed."""
    stamp = read_sealed(Stamp, _header_path(job) + ".json")
    if not stamp or stamp.identity != _identity(job):
        return None
    answer = job.observer.prober.answer
    return stamp.inputs if all(answer(each) == then for each, then in (stamp.inputs | stamp.outputs).items()) else None


def make_in_background(job: Compile) -> None:
    """`job` is for one of the target's compile steps, whose flags are taken to be typical."""

    def make() -> None:
        # A failure here is no failure of the build: the compile steps meet the same one, and report it.
        with _making, contextlib.suppress(CompileError, StepError, OSError):
            try:
                if _true_inputs(job) is None:
                    _make(job)
            finally:
                job.remove_scratch()

    threading.Thread(target=make, daemon=True).start()


def _make(job: Compile) -> None:
    header, scratch = _header_path(job), scratch_folder(job.build)
    write_file(header, f"#include <{job.args.precompile}>\n", scratch)
    with Compiler(job, is_aside=True) as compiler:
        os.replace(compiler.compile(Call(header, [], language="c++-header")), header + ".gch")
    outputs = {f"file:{path}": job.observer.prober.file(path) for path in (header, header + ".gch")}
    inputs = {question: answer for question, answer in job.observer.seen.items() if question not in outputs}
    write_file(header + ".json", seal(Stamp(_identity(job), inputs, outputs)), scratch)


def precompiled_for(job: Compile, source: str, own_flags: list[str]) -> str | None:
    """Returns the header to force in before this source, if that cannot change its meaning."""
    if not job.args.precompile or own_flags:
        return None
    tokens = tokenize(read_text(source)[:4096])
    first = next((directive for directive in tokens.directives if directive.name != "line"), None)
    if first is None or first.position or included_name(tokens, first) != (job.args.precompile, False):
        return None
    with _making:
        inputs = _true_inputs(job)
    if inputs is None:
        return None
    # The compiler no longer lists the headers that went into it.
    job.observer.seen.update(inputs)
    return _header_path(job)
