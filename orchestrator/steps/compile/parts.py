"""Has the parts of a compile step done: each is one variant's share, with a record and a cache entry of its own.

The plan cannot have them as steps, since only a generator's output shows whether it may share a compiler call.
"""

import json
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from ...base.errors import StepError
from ...base.files import digest_of, read_bytes, remove, text_if_there
from ...model.kernel import Files, Variant
from ...model.steps import CompileArgs, Event, Step
from ...tracking.inputs import UNSETTLED
from ...tracking.records import Survey, part_named
from ..job import Job


class _PartError(Exception):
    def __init__(self, part: Step, event: Event) -> None:
        self.part, self.event = part, event


def part_of(job: Job[CompileArgs], variant: Variant, action: str) -> Step:
    """Returns the variant's part, in which nothing depends on the group."""
    own = variant._replace(files=Files(variant.files.source), interface_file="")
    args = job.args._replace(group=job.args.group._replace(variants=[own]))
    part = part_named(job.step, variant)._replace(action=action, args=args, inputs=variant.compiled_from)
    part = part._replace(subject=variant.label(args.group.key), variants=[variant.key], digest="", local="")
    digest = digest_of(json.dumps(part))
    return part._replace(digest=digest, local=digest_of(digest + json.dumps(job.roots.paths))[:16])


def run_parts(job: Job[CompileArgs], parts: list[Step], all_at_once: bool = False) -> None:
    """What they read, wrote and warned of then counts as the job's own. The first that fails stops the rest."""
    scheduler = job.services.scheduler

    def run(part: Step) -> None:
        try:
            event = job.services.run_part(part, job.roots)
        finally:
            scheduler.end(part)
        if event.status == "failed":
            raise _PartError(part, event)

    survey = Survey(job.services.store, job.services.prober)
    due = [part for part in parts if not survey.holds(part, survey.store.read(part))]
    for part in (each for each in parts if each not in due):
        _absorb(job, part)
    scheduler.expect(due if all_at_once else [])
    scheduler.shares_nothing(job.step)
    with ThreadPoolExecutor(max(len(due) * all_at_once, scheduler.cores)) as threads:
        futures = [threads.submit(run, part) for part in due]
        wait(futures, return_when=FIRST_EXCEPTION)
        threads.shutdown(cancel_futures=not all_at_once)
    for part, future in zip(due, futures, strict=True):
        job.log(text_if_there(job.path(part.log)))
        remove(job.path(part.log))
        if not future.cancelled() and future.exception() is None:
            _absorb(job, part)
    try:
        for future in (each for each in futures if not each.cancelled()):
            future.result()
    except _PartError as failure:
        job.observer.seen.update(failure.event.inputs)
        job.repeat = failure.event.repeat
        raise StepError(f"{failure.part.subject}: {failure.event.message}") from None


def _absorb(job: Job[CompileArgs], part: Step) -> None:
    record = job.services.store.read(part)
    if record is None:
        raise StepError(f"the record of {part.subject} has gone; build again")
    seen = job.observer.seen
    seen.update({q: answer if seen.get(q, answer) == answer else UNSETTLED for q, answer in record.inputs.items()})
    job.shared += [name for name in record.shared if name not in job.shared]
    job.warnings += record.warnings
    for path in record.side_outputs:
        job.wrote(path, read_bytes(path))
