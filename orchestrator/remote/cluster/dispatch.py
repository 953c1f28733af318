"""Has a step done on a Dask worker, and takes the result only if this machine would have read the same inputs.

Whatever goes wrong there, the step is then run here. So a failure reads as a local one does, because it is one.
"""

import contextlib
import os
import resource
import threading
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from ...base.errors import StepError
from ...base.files import read_bytes
from ...base.threads import Once
from ...model.sharing import ClusterSettings
from ...steps.job import AnyJob
from ...steps.runner import perform_locally
from ...tracking.inputs import ABSENT
from .. import SHARED_KINDS, side_outputs
from ..portable import Checkout, agrees
from ..secrets import redact
from . import variables
from .dask_client import DaskClient, WorkerLostError, first_line
from .messages import StepReply
from .snapshot import Snapshot, take_snapshot
from .target_workers import TargetWorkers, planning_inputs

_MOST_ATTEMPTS = 6
_SPARE_DESCRIPTORS = 200


class Checked(NamedTuple):
    """A worker's answers, compared with this machine's."""

    differences: dict[str, str]  # with the worker's answer
    local: dict[str, str]


class NotRemoteError(Exception):
    """Why a step has to run here. With no message, the user has been told already."""


class Cluster:
    def __init__(self, settings: ClusterSettings, tell: Callable[[str], None]) -> None:
        self._settings = settings
        self._tell = tell
        self._session = uuid.uuid4().hex
        self._clients: Once[DaskClient] = Once()
        self._local: AbstractContextManager[object] = contextlib.nullcontext()
        self._closed = False
        self.begin()

    def begin(self) -> None:
        self._workers: Once[TargetWorkers] = Once()
        self._snapshots: Once[Snapshot] = Once()
        self._updated: Once[None] = Once()
        self._groups: dict[str, dict[str, Checked]] = {}
        self._records: Once[str] = Once()
        if not all(client.is_up for client in self._clients.values.values()):
            self._clients = Once()

    @property
    def _client(self) -> DaskClient:
        return self._clients.get(None, lambda: DaskClient(self._settings.address, self._session, self._tell))

    def reserve(self, local_jobs: int) -> int:
        """ninja will start as many steps as the cluster has threads, so those that stay here must take turns."""
        self._local = threading.Semaphore(local_jobs)
        # ninja and the broker each hold a descriptor for every running step.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARE_DESCRIPTORS
        return max(0, min(sum(self._client.workers.values()), most))

    def close(self) -> None:
        self._closed = True
        for client in list(self._clients.values.values()):
            client.close()

    def __call__(self, job: AnyJob) -> str:
        reason = ""
        if job.step.kind in SHARED_KINDS:
            try:
                self._run_remotely(job)
                return "remote"
            except NotRemoteError as error:
                reason = str(error)
        if self._closed:
            raise StepError("the build was interrupted")
        with self._local:
            status = perform_locally(job)
        if reason:  # only now: a step that fails here too has said all there is to say
            self._tell(f"some {job.step.kind} steps of {job.step.target} run here, since {reason}")
        return status

    def _run_remotely(self, job: AnyJob) -> None:
        client, step, target = self._client, job.step, job.step.target
        if not client.is_up:
            raise NotRemoteError
        workers = self._workers.get(target, lambda: self._workers_for(job))
        groups = self._groups.setdefault(target, {})
        inputs = [read_bytes(job.path(path)) for path in step.inputs]
        for _ in range(_MOST_ATTEMPTS):
            if not (addresses := workers.able_to(step.kind)):
                none = "none of its workers can do them" if client.workers else "it has no workers"
                raise NotRemoteError(f"the scheduler is at {redact(self._settings.address)} but {none}" * client.is_up)
            own_patterns = workers.kernel_patterns.setdefault(step.kernel, set())
            patterns = {*variables.named_by(step), *workers.patterns, *own_patterns}
            packed = variables.pack(patterns, workers.checkout)
            try:
                reply, address = client.run(addresses, step, inputs=inputs, packed=packed, known_groups=list(groups))
            except Exception as error:
                if not client.answers():
                    raise NotRemoteError from None
                if isinstance(error, WorkerLostError):
                    continue
                raise NotRemoteError(f"a worker could not run them: {first_line(error)}") from None
            own = _check(workers.checkout, reply.own)
            for name, answers in reply.groups.items():
                if name not in groups:
                    groups[name] = _check(workers.checkout, answers)
            common = {q: answer for name in reply.groups for q, answer in groups[name].differences.items()}
            # No further value travels. But a worker can do without a variable of its own that we lack.
            workers.patterns.update(variables.unset_among(common, workers.checkout))
            own_patterns.update(variables.unset_among(own.differences, workers.checkout))
            differences = own.differences | common
            if variables.unset_among(differences, workers.checkout) - patterns:
                continue
            tools = [path for q in common if workers.checkout.is_of_tools(path := _subject(workers.checkout, q))]
            if tools and not reply.failure:
                workers.dismiss(address, [step.kind], f"its {tools[0]} differs from ours")
                continue
            if differences or reply.failure:
                raise NotRemoteError(_explain(job, workers.checkout, differences) or reply.failure)
            if not agrees(job.observer.seen, own.local):
                raise NotRemoteError  # edited just now
            self._accept(job, reply, own, groups)
            return
        raise NotRemoteError(f"{_MOST_ATTEMPTS} attempts on workers came to nothing")

    def _accept(self, job: AnyJob, reply: StepReply, own: Checked, groups: dict[str, Checked]) -> None:
        try:
            side_outputs.unpack(job, reply.side_outputs)
        except side_outputs.UnshareableError as error:
            raise NotRemoteError(str(error)) from None
        for path, content in zip(job.step.outputs, reply.outputs, strict=True):
            job.write(path, content)
        job.observer.seen.update(own.local)
        for name in reply.groups:
            local = groups[name].local
            job.shared.append(self._records.get((job.step.target, name), lambda: job.services.store.share(local)))  # noqa: B023
        job.warnings += reply.warnings
        job.commands += reply.commands
        job.waited = reply.waited
        job.log(reply.log)

    def _workers_for(self, job: AnyJob) -> TargetWorkers:
        client, snapshot = self._client, self._snapshots.get(None, lambda: self._snapshot(job))

        def send(address: str) -> None:
            lacking = client.ask(address, "lacks", digests=list(snapshot.contents))
            client.ask(address, "update", listing=snapshot.listing, contents={d: snapshot.contents[d] for d in lacking})

        def send_once(address: str) -> None:
            self._updated.get(address, lambda: send(address))

        return TargetWorkers(client, job.step.target, job.observer.prober, self._settings, send_once, self._tell)

    def _snapshot(self, job: AnyJob) -> Snapshot:
        checkout = Checkout(job.roots.paths, job.observer.prober)
        read = planning_inputs(job.build, job.step.target).items()
        named = [question.partition(":")[2] for question, answer in read if answer != ABSENT]
        needed = {path for path in named if os.path.isabs(path) and not checkout.is_of_tools(path)}
        left_out = [job.build, *filter(None, [self._settings.cache])]
        return take_snapshot(job.roots.paths, needed, left_out, self._settings.snapshot_limit)


def _check(checkout: Checkout, theirs: dict[str, str]) -> Checked:
    ours = checkout.answer(theirs)
    return Checked({q: answer for q, answer in theirs.items() if ours.portable[q] != answer}, ours.local)


def _subject(checkout: Checkout, question: str) -> str:
    subject = question.partition(":")[2]
    return checkout.local_subject(subject) or subject


def _explain(job: AnyJob, checkout: Checkout, differences: dict[str, str]) -> str:
    for question, theirs in differences.items():
        kind, subject = question.partition(":")[0], _subject(checkout, question)
        if kind in ("env", "envs"):
            return variables.why_it_stayed(subject + "*" * (kind == "envs"), checkout)
        if kind == "cpu":
            return "they are built for the machine's own processor, and a worker has another"
        if kind in ("root", "redirect"):
            return "they depend on an absolute path that differs on a worker"
        return f"{job.display(subject)} {'did not travel to' if theirs == ABSENT else 'differs on'} a worker"
    return ""
