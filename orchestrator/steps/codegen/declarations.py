"""Asks the target's interpreter what a family declares. The plan needs the answer, so this is no step of ninja's."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ...base.errors import StepError
from ...base.files import read_bytes, scratch_folder
from ...base.roots import Roots
from ...base.typed_json import loads
from ...generator.protocol import WARM_UP, Declared
from ...model.steps import Step
from ...tracking.inputs import Prober
from ...tracking.records import RecordStore
from ..job import Services
from ..warm_servers import ServerLostError
from .generate import Codegen, GeneratorError, first_mode, generate, request_of, warm_server_for


class Question(NamedTuple):
    step: Step  # It has the arguments of a codegen. Its kind is `variants`, `dispatch`, `tune` or WARM_UP.
    roots: dict[str, str]


class Answer(NamedTuple):
    declared: Declared | None
    inputs: dict[str, str]
    cause: str = ""  # of its failure
    place: str = ""  # file:line
    key: Sequence[str | int] = ()  # If the fault is the manifest's, this leads to it from the kernel.


Ask = Callable[[Question], Answer]


def answer(question: Question, services: Services) -> Answer:
    # Not in the build folder, which a command such as `list` neither makes nor locks.
    folder = _folder_in(services.private_folder)
    job = Codegen(question.step, Roots(question.roots | {"build": folder}), services)
    try:
        if job.step.kind == WARM_UP:
            warm_server_for(job, first_mode(job))
            return Answer(None, {})
        for path in job.roots.expand_all(job.step.depends):
            job.observer.note(f"file:{path}")
        request = request_of(job)._replace(build=services.prober.build, declares=job.step.kind)
        generate(job, request)
        found = Answer(loads(Declared, read_bytes(request.output)), {})
    except GeneratorError as error:
        found = Answer(None, {}, error.cause or " ".join(str(error).split()), "".join(error.places[:1]), error.key)
    except (StepError, OSError, ServerLostError) as error:
        found = Answer(None, {}, str(error))
    finally:
        job.remove_scratch()
    for name in job.shared:
        found.inputs.update(services.store.shared_or_lost(name))
    return found._replace(inputs=found.inputs | job.observer.seen)


@contextmanager
def asking_here(prober: Prober) -> Iterator[Ask]:
    """Asks with warm servers of its own, where there is no broker."""
    with tempfile.TemporaryDirectory(prefix="orchestrator-") as folder:
        services = Services(prober, folder)
        services.store = RecordStore(_folder_in(folder))
        try:
            yield lambda question: answer(question, services)
        finally:
            services.warm.stop()


def _folder_in(private_folder: str) -> str:
    folder = os.path.join(private_folder, "declarations")
    os.makedirs(scratch_folder(folder), exist_ok=True)
    return folder
