"""Has a step done on a Dask worker, and takes the result only if this machine would have read the same inputs.

Whatever goes wrong there, the step is then run here. So a failure reads as a local one does, because it is one.
"""

from __future__ import annotations

import contextlib
import os
import resource
import threading
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from ..errors import StepError
from ..steps.files import read_bytes
from ..steps.inputs import ABSENT
from ..steps.job import Job
from ..steps.runner import perform_locally
from ..steps.schema import Json
from . import SHARED_KINDS, variables
from .fleet import Fleet, planning_inputs
from .link import Link, WorkerLostError, first_line
from .portable import Checkout, agrees, target_of
from .secrets import redact
from .snapshot import Snapshot, take_snapshot
from .waiting import Once

_MOST_ATTEMPTS = 6
_SPARE_DESCRIPTORS = 200


class Checked(NamedTuple):
    """A worker's answers, compared with this machine's."""

    differences: dict[str, str]  # with the worker's answer
    local: dict[str, str]


class NotRemoteError(Exception):
    """Why a step has to run here. With no message, the user has been told already."""


class Cluster:
    def __init__(self, settings: Json, tell: Callable[[str], None]) -> None:
        self._settings = settings
        self._tell = tell
        self._session = uuid.uuid4().hex
        self._links: Once[Link] = Once()
        self._local: AbstractContextManager[object] = contextlib.nullcontext()
        self._closed = False
        self.begin()

    def begin(self) -> None:
        self._fleets: Once[Fleet] = Once()
        self._snapshots: Once[Snapshot] = Once()
        self._updated: Once[None] = Once()
        self._groups: dict[str, dict[str, Checked]] = {}
        self._records: Once[str] = Once()
        if not all(link.is_up for link in self._links.values.values()):
            self._links = Once()

    @property
    def _link(self) -> Link:
        return self._links.get(None, lambda: Link(self._settings["address"], self._session, self._tell))

    def reserve(self, local_jobs: int) -> int:
        """ninja will start as many steps as the cluster has threads, so those that stay here must take turns."""
        self._local = threading.Semaphore(local_jobs)
        # ninja and the broker each hold a descriptor for every running step.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARE_DESCRIPTORS
        return max(0, min(sum(self._link.workers.values()), most))

    def close(self) -> None:
        self._closed = True
        for link in list(self._links.values.values()):
            link.close()

    def __call__(self, job: Job) -> str:
        reason = ""
        if job.step["kind"] in SHARED_KINDS:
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
            self._tell(f"some {job.step['kind']} steps of {target_of(job)} run here, since {reason}")
        return status

    def _run_remotely(self, job: Job) -> None:
        link, step, target = self._link, job.step, target_of(job)
        if not link.is_up:
            raise NotRemoteError
        fleet = self._fleets.get(target, lambda: self._fleet(job))
        groups = self._groups.setdefault(target, {})
        inputs = [read_bytes(job.path(path)) for path in step["inputs"]]
        for _ in range(_MOST_ATTEMPTS):
            if not (addresses := fleet.able_to(step["kind"])):
                none = "none of its workers can do them" if link.workers else "it has no workers"
                raise NotRemoteError(f"the scheduler is at {redact(self._settings['address'])} but {none}" * link.is_up)
            own_patterns = fleet.kernel_patterns.setdefault(step["kernel"], set())
            patterns = {*job.args.get("variables", []), *fleet.patterns, *own_patterns}
            packed = variables.pack(patterns, fleet.checkout)
            try:
                request = {"target": target, "step": step, "inputs": inputs, "packed": packed}
                reply, address = link.run(addresses, step["kind"], **request, known_groups=list(groups))
            except WorkerLostError:
                continue
            except Exception as error:
                raise NotRemoteError(f"a worker could not run them: {first_line(error)}") from None
            own = _check(fleet.checkout, reply["own"])
            for name, answers in reply["groups"].items():
                if name not in groups:
                    groups[name] = _check(fleet.checkout, answers)
            common = {q: answer for name in reply["groups"] for q, answer in groups[name].differences.items()}
            # A variable travels once a step has been seen to read it.
            fleet.patterns.update(_patterns(common))
            own_patterns.update(_patterns(own.differences))
            differences = own.differences | common
            if _patterns(differences) - patterns:
                continue
            tools = [path for q in common if fleet.checkout.is_of_tools(path := _subject(fleet.checkout, q))]
            if tools and not reply["failure"]:
                fleet.dismiss(address, [step["kind"]], f"its {tools[0]} differs from ours")
                continue
            if differences or reply["failure"]:
                raise NotRemoteError(_explain(job, fleet.checkout, differences) or reply["failure"])
            if not agrees(job.observer.seen, own.local):
                raise NotRemoteError  # edited just now
            self._accept(job, reply, own, groups)
            return
        raise NotRemoteError(f"{_MOST_ATTEMPTS} attempts on workers came to nothing")

    def _accept(self, job: Job, reply: Json, own: Checked, groups: dict[str, Checked]) -> None:
        for path, content in zip(job.step["outputs"], reply["outputs"], strict=True):
            job.write(path, content)
        job.observer.seen.update(own.local)
        for name in reply["groups"]:
            local = groups[name].local
            job.shared.append(self._records.get((target_of(job), name), lambda: job.services.store.share(local)))  # noqa: B023
        job.warnings += reply["warnings"]
        job.commands += reply["commands"]
        job.waited = reply["waited"]
        job.log(reply["log"])

    def _fleet(self, job: Job) -> Fleet:
        link, snapshot = self._link, self._snapshots.get(None, lambda: self._snapshot(job))

        def send(address: str) -> None:
            lacking = link.ask(address, "lacks", digests=list(snapshot.contents))
            link.ask(address, "update", listing=snapshot.listing, contents={d: snapshot.contents[d] for d in lacking})

        def send_once(address: str) -> None:
            self._updated.get(address, lambda: send(address))

        return Fleet(link, target_of(job), job.observer.prober, self._settings, send_once, self._tell)

    def _snapshot(self, job: Job) -> Snapshot:
        checkout = Checkout(job.roots.paths, job.observer.prober)
        read = planning_inputs(job.build, target_of(job)).items()
        named = [question.partition(":")[2] for question, answer in read if answer != ABSENT]
        needed = {path for path in named if os.path.isabs(path) and not checkout.is_of_tools(path)}
        left_out = [job.build, *filter(None, [self._settings["cache"]])]
        return take_snapshot(job.roots.paths, needed, left_out, self._settings["snapshot_limit"])


def _check(checkout: Checkout, theirs: dict[str, str]) -> Checked:
    ours = checkout.answer(theirs)
    return Checked({q: answer for q, answer in theirs.items() if ours.portable[q] != answer}, ours.local)


def _patterns(differences: dict[str, str]) -> set[str]:
    return set(filter(None, map(variables.pattern_of, differences)))


def _subject(checkout: Checkout, question: str) -> str:
    subject = question.partition(":")[2]
    return checkout.local_subject(subject) or subject


def _explain(job: Job, checkout: Checkout, differences: dict[str, str]) -> str:
    for question, theirs in differences.items():
        kind, subject = question.partition(":")[0], _subject(checkout, question)
        if kind in ("env", "envs"):
            return f"they read {f'the variable {subject}' if subject else 'all variables'}, and secrets do not travel"
        if kind == "cpu":
            return "they are built for the machine's own processor, and a worker has another"
        if kind in ("root", "redirect"):
            return "they depend on an absolute path that differs on a worker"
        return f"{job.display(subject)} {'did not travel to' if theirs == ABSENT else 'differs on'} a worker"
    return ""
