"""Compiles the device code of many variants in one nvcc call, which parses the headers once for all.

A call stops at PTX. Each variant's is cut out of that, so what a job gets does not show who else was in the call.
"""

import os
from concurrent.futures import Future
from graphlib import CycleError
from typing import NamedTuple

from ...base.files import read_text, write_file
from ...model.steps import CompileArgs
from ...steps.compile.compiler import Call, Compile, CompileError, Compiler
from ...steps.job import Job
from ...steps.scheduling.shared_calls import Work
from . import ptx
from .lowered_source import LoweredSource, device_unit


class Share(NamedTuple):
    ptx: str
    inputs: dict[str, str]
    common_inputs: str  # their name in the record store


class _Request(NamedTuple):
    job: Compile  # its step's flags are all that the call gets
    source: LoweredSource
    answer: Future[Share | None]


def share_of(job: Compile, source: LoweredSource) -> Share | None:
    """Returns None if the job has to make a call of its own."""
    request, kind = _Request(job, source, Future()), (job.step.target, source.kind, *job.args.flags)
    work = Work(source.file, kind, len(source.body), job.args.batch, _make_call, request, request.answer)
    share: Share | None = job.services.scheduler.share(job.step, work)
    return share


def _make_call(call: list[Work]) -> None:
    rest = [work.subject for work in call]
    while len(rest) > 1:
        rest = _compile(rest)


def _compile(requests: list[_Request]) -> list[_Request]:
    """Returns those that are worth another try together."""
    first = requests[0].job
    job = Job[CompileArgs](
        first.step._replace(name=f"{first.step.name}.shared", args=first.args), first.roots, first.services
    )
    try:
        # The scheduler has given this call its core. What goes wrong here goes wrong again for the variant alone.
        with Compiler(job, is_aside=True) as compiler:
            module = ptx.parse(ptx_of(compiler, [request.source for request in requests]))
    except CycleError:
        return []
    except CompileError as error:
        errors = "\n".join(line for line in error.output.splitlines() if "error" in line)
        named = [request for request in requests if request.source.file in errors]
        for request in named:
            request.answer.set_result(None)
        return [request for request in requests if named and not request.answer.done()]
    toolchain, seen = job.roots.paths.get("toolchain"), job.observer.seen
    common = {question: seen[question] for question in seen if job.observer.prober.is_common(question, toolchain)}
    inputs, name = {question: seen[question] for question in seen.keys() - common}, job.services.store.share(common)
    for request in requests:
        own = module and ptx.cut(module, request.source.kernels)
        request.answer.set_result(Share(own, inputs, name) if own else None)
    return []


def ptx_of(compiler: Compiler, sources: list[LoweredSource]) -> str:
    unit = os.path.join(compiler.folder, os.path.basename(sources[0].file))
    write_file(unit, device_unit(sources))
    # Warnings about lowered code are nobody's to mend, and finding them takes a tenth of the call.
    return read_text(compiler.compile(Call(unit, ["-w"], product=("-ptx", ".ptx"))))
