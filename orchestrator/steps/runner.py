"""Runs one step and leaves its record."""

import os
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from ..base.code import load
from ..base.errors import KeyedError, StepError, UnjudgeableError
from ..base.files import describe_os_error, digest_of, remove, remove_made
from ..base.roots import Roots
from ..cxx.compiler.depfile import format_depfile
from ..model.steps import Event, Step
from ..tracking.inputs import ABSENT, is_installed
from ..tracking.records import Record, Survey, argument_digests, depfile_path, record_path
from .job import AnyJob, Services

# Does a job's work, and says how: "ran", or a word of its own such as "cached".
Performer = Callable[[AnyJob], str]


def perform_locally(job: AnyJob) -> str:
    with nullcontext() if job.is_extra else job.services.scheduler.place_of(job.step):
        load(job.step.action)(job)
    return "ran"


def note_declared_inputs(job: AnyJob) -> None:
    for path in [*map(job.path, job.step.inputs), *job.roots.expand_all(job.step.depends)]:
        job.observer.note(f"file:{path}")


class Runner:
    def __init__(self, services: Services, perform: Performer = perform_locally) -> None:
        self.services = services
        self.prober = services.prober
        self.store = services.store
        self.perform = perform
        services.run_part = partial(self.run, is_extra=True)

    def run(self, step: Step, roots: Roots, is_extra: bool = False) -> Event:
        job = AnyJob(step, roots, self.services)
        job.is_extra = is_extra
        started, message, is_unjudgeable = time.time(), "", False
        key: tuple[str | int, ...] = ()
        try:
            status = self._run(job, started)
        except StepError as error:
            status, message, is_unjudgeable = "failed", str(error), isinstance(error, UnjudgeableError)
            key = error.key if isinstance(error, KeyedError) else ()
        except OSError as error:
            status, message = "failed", describe_os_error(error)
        finally:
            job.remove_scratch()
        # A failed step leaves no record, so this is how `--watch` learns what might mend it.
        inputs = {q: answer for q, answer in job.observer.seen.items() if status == "failed" and not is_installed(q)}
        log = job.log_path if os.path.exists(job.log_path) else ""
        times = (started, time.time() - started, job.waited)
        return Event(
            step.id, status, message, *times, inputs, job.commands, job.repeat, log, job.warnings, is_unjudgeable, key
        )

    def _run(self, job: AnyJob, started: float) -> str:
        step = job.step
        record = self.store.read(step)
        status = "fresh"
        # ninja goes by time stamps, so it also asks for steps whose inputs were merely touched.
        if record is None or not Survey(self.store, self.prober).holds(step, record):
            job.replaceable = record.only_written() if record else {}
            remove_made(job.build, record.made_in(job.build) if record else ())
            remove(job.path(record_path(step)))
            remove(job.log_path)
            note_declared_inputs(job)
            status = self.perform(job)
            record = self._record(job, time.time() - started)
        files = [q[5:] for q, answer in record.inputs.items() if q.startswith("file:") and answer != ABSENT]
        outside = [path for path in files if not self.prober.is_ours(path)]
        if record.is_for_one_build:
            remove(job.path(depfile_path(step)))  # so that plain ninja runs it each time too
        else:
            job.write(depfile_path(step), format_depfile(record_path(step), outside, job.build))
        if status != "fresh":
            self.store.write(step, record)
        return status

    def _record(self, job: AnyJob, seconds: float) -> Record:
        toolchain = job.roots.paths.get("toolchain")
        common = {q: answer for q, answer in job.observer.seen.items() if self.prober.is_common(q, toolchain)}
        own = {question: answer for question, answer in job.observer.seen.items() if question not in common}
        shared = job.shared + ([self.store.share(common)] if common else [])
        outputs = {f"file:{path}": self.prober.file(path) for path in map(job.path, job.step.outputs)}
        outputs |= {f"file:{path}": digest_of(content) for path, content in job.side_outputs.items()}
        arguments, side_outputs = argument_digests(job.step), sorted(job.side_outputs)
        return Record(job.step.local, arguments, own, shared, outputs, job.warnings, seconds, side_outputs)
