"""Gathers device code from all running compile jobs into a few nvcc calls, which parse the headers once for many.

A call stops at PTX. Each variant's is cut out of that, so what a job gets does not show who else was in the call.
"""

import math
import os
import threading
import time
from collections.abc import Hashable, Iterator
from concurrent.futures import Future
from graphlib import CycleError
from typing import NamedTuple

from ...base.files import read_text, write_file
from ...model.steps import CompileArgs
from ...steps.compile.compiler import Call, Compile, CompileError, Compiler
from ...steps.job import Job
from ...steps.slots import Slots
from . import ptx
from .lowered_source import LoweredSource, device_unit

# ninja takes a moment between one step and the next, and a generator that is still running may take any time.
_QUIET_SECONDS, _MOST_SECONDS = 0.05, 2.0
_LEAST_BYTES = 20_000  # less source than this takes far less time than the headers, and is not worth another call
HEADER_WEIGHT = 10**9  # a call that parses the headers is the longest work there is


class Share(NamedTuple):
    ptx: str
    inputs: dict[str, str]
    common_inputs: str  # their name in the record store


class _Request(NamedTuple):
    job: Compile  # its step's flags are all that the call gets
    source: LoweredSource
    answer: Future[Share | None]

    @property
    def weight(self) -> int:
        return len(self.source.body)


class _Unlogged(Job[CompileArgs]):
    def log(self, text: str) -> None:
        """What goes wrong here goes wrong again when the variant at fault is compiled alone."""


class SharedCalls:
    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self._waiting: dict[Hashable, list[_Request]] = {}

    def share(self, job: Compile, source: LoweredSource) -> Share | None:
        """None if the job has to make a call of its own."""
        request = _Request(job, source, Future())
        with self._slots.changed:
            if not self._waiting:
                threading.Thread(target=self._start_calls, daemon=True).start()
            self._waiting.setdefault((job.step.target, source.kind, *job.args.flags), []).append(request)
        self._slots.arrive(job.step.id)
        return request.answer.result()

    def _start_calls(self) -> None:
        slots, latest = self._slots, time.monotonic() + _MOST_SECONDS
        with slots.changed:
            while not slots.is_closed:
                is_more_coming = slots.busy or slots.coming
                end = latest if is_more_coming else min(latest, slots.stirred + _QUIET_SECONDS)
                if time.monotonic() >= end and slots.is_free:
                    break
                slots.changed.wait(max(end - time.monotonic(), 0) or None)
            kinds, self._waiting = list(self._waiting.values()), {}
        for call in sorted(divided(kinds, max(slots.limit or slots.capacity, 1)), key=_weight, reverse=True):
            threading.Thread(target=_answer, args=[call], daemon=True).start()


def _weight(requests: list[_Request]) -> int:
    return sum(request.weight for request in requests)


def divided(kinds: list[list[_Request]], cores: int) -> Iterator[list[_Request]]:
    """Into calls of about equal length, and enough of them for every core."""
    total = sum(map(_weight, kinds))
    for requests in kinds:
        own_cores = max(1, round(cores * _weight(requests) / total))
        needed = math.ceil(len(requests) / requests[0].job.args.batch)
        wanted = min(own_cores * math.ceil(needed / own_cores), _weight(requests) // _LEAST_BYTES, len(requests))
        calls: list[list[_Request]] = [[] for _ in range(max(needed, wanted))]
        for request in sorted(requests, key=lambda each: (-each.weight, each.source.file)):
            min((call for call in calls if len(call) < request.job.args.batch), key=_weight).append(request)
        yield from calls


def _answer(requests: list[_Request]) -> None:
    try:
        rest = requests
        while len(rest) > 1:
            rest = _compile(rest)
    except Exception as error:
        for request in (each for each in requests if not each.answer.done()):
            request.answer.set_exception(error)
    for request in (each for each in requests if not each.answer.done()):
        request.answer.set_result(None)


def _compile(requests: list[_Request]) -> list[_Request]:
    """Returns those that are worth another try together."""
    first = requests[0].job
    job = _Unlogged(first.step._replace(name=f"{first.step.name}.shared", args=first.args), first.roots, first.services)
    try:
        with Compiler(job, weight=HEADER_WEIGHT + _weight(requests)) as compiler:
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
