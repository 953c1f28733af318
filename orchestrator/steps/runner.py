"""Runs one step and leaves its record."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable

from ..errors import StepError
from .depfile import format_depfile
from .files import describe_os_error, remove
from .inputs import ABSENT, COMMON_KINDS, is_installed
from .job import Job, Services, load_action
from .records import Survey, argument_digests, depfile_path, record_path
from .roots import Roots
from .schema import Json, Record, Step

# Does a job's work, and says how: "ran", or a word of its own such as "cached".
Performer = Callable[[Job], str]


def perform_locally(job: Job) -> str:
    load_action(job.args["action"])(job)
    return "ran"


def note_declared_inputs(job: Job) -> None:
    for path in [*map(job.path, job.step["inputs"]), *job.roots.expand_all(job.args.get("depends", []))]:
        job.observer.note(f"file:{path}")


class Runner:
    def __init__(self, services: Services, perform: Performer = perform_locally) -> None:
        self.services = services
        self.prober = services.prober
        self.store = services.store
        self.perform = perform

    def run(self, step: Step, roots: Roots) -> Json:
        """Returns what happened, for the progress display."""
        job = Job(step, roots, self.services)
        started, message = time.time(), ""
        try:
            status = self._run(job, started)
        except StepError as error:
            status, message = "failed", str(error)
        except OSError as error:
            status, message = "failed", describe_os_error(error)
        finally:
            if "scratch" in vars(job):
                shutil.rmtree(job.scratch, ignore_errors=True)
        return {
            "id": step["id"],
            "label": step["label"],
            "status": status,
            "message": message,
            "start": started,
            "seconds": time.time() - started,
            "waited": job.waited,
            "inputs": self._own_inputs(job) if status == "failed" else {},
            "commands": job.commands,
            "repeat": job.repeat,
            "log": job.log_path if os.path.exists(job.log_path) else "",
            "warnings": job.warnings,
        }

    @staticmethod
    def _own_inputs(job: Job) -> dict[str, str]:
        """A failed step leaves no record, so this is how `--watch` learns what might mend it."""
        return {question: answer for question, answer in job.observer.seen.items() if not is_installed(question)}

    def _run(self, job: Job, started: float) -> str:
        step = job.step
        record = self.store.read(step)
        status = "fresh"
        # ninja goes by time stamps, so it also asks for steps whose inputs were merely touched.
        if record is None or not Survey(self.store, self.prober).holds(step, record):
            remove(job.path(record_path(step)))
            remove(job.log_path)
            note_declared_inputs(job)
            status = self.perform(job)
            record = self._record(job, time.time() - started)
        files = [q[5:] for q, answer in record["inputs"].items() if q.startswith("file:") and answer != ABSENT]
        outside = [path for path in files if not self.prober.is_ours(path)]
        job.write(depfile_path(step), format_depfile(record_path(step), outside, job.build))
        if status != "fresh":
            self.store.write(step, record)
        return status

    def _record(self, job: Job, seconds: float) -> Record:
        own: dict[str, str] = {}
        common: dict[str, str] = {}
        toolchain = job.roots.paths.get("toolchain", "\0") + "/"
        for question, answer in job.observer.seen.items():
            kind, _, subject = question.partition(":")
            is_common = kind in COMMON_KINDS or is_installed(subject) or subject.startswith(toolchain)
            (common if is_common and not self.prober.is_ours(subject) else own)[question] = answer
        return Record(
            local=job.step["local"],
            args=argument_digests(job.step),
            inputs=own,
            shared=job.shared + ([self.store.share(common)] if common else []),
            outputs={f"file:{path}": self.prober.file(path) for path in map(job.path, job.step["outputs"])},
            warnings=job.warnings,
            seconds=seconds,
        )
