"""Takes a step's outputs from the shared cache, or has the step done and stores them."""

import contextlib
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ...base.files import read_bytes
from ...base.threads import Once
from ...model.sharing import CacheSettings
from ...model.steps import CodegenArgs
from ...steps.job import AnyJob
from ...steps.runner import Performer
from .. import SHARED_KINDS, side_outputs
from ..portable import Checkout, agrees
from ..secrets import redact
from . import entries
from .entries import Candidate, DamagedError, Result
from .tolerant_store import TolerantStore

T = TypeVar("T")

_MOST_CANDIDATES = 16
# An object that is used is written again when it is this old, which is how `prune` tells what is in use.
_REFRESH_SECONDS = 86400


class Group(NamedTuple):
    """A group of questions, as this checkout answers them."""

    answers: str  # one digest for all
    local: dict[str, str]
    record: str  # its name in the build folder's record store


class Cache:
    """Serves one run of ninja."""

    def __init__(self, settings: CacheSettings, perform: Performer, tell: Callable[[str], None]) -> None:
        self.store = TolerantStore(settings, tell)
        self._perform = perform
        self._tell = tell
        self._checkouts: Once[Checkout] = Once()
        self._groups: Once[Group] = Once()
        self._stored_groups: Once[list[str] | None] = Once()
        self._saved_groups: Once[bool] = Once()

    def __call__(self, job: AnyJob) -> str:
        if job.step.kind not in SHARED_KINDS or not self.store.readable:
            return self._perform(job)
        checkout = self._checkouts.get(job.step.target, lambda: Checkout(job.roots.paths, job.observer.prober))
        if isinstance(job.args, CodegenArgs) and job.args.script:
            job.observer.note(f"file:{job.roots.expand(job.args.script)}")
        key = entries.digest([job.step.digest, list(job.observer.seen.values())])
        candidates = (self._read("steps", key, entries.decode_candidates) or [])[:_MOST_CANDIDATES]
        for candidate in candidates:
            # Whoever wrote a question that cannot be asked here has made nothing for this checkout.
            with contextlib.suppress(ValueError, OSError):
                if self._restore(job, checkout, key, candidate):
                    return "cached"
        status = self._perform(job)
        if self.store.writable and not job.unshareable:
            with contextlib.suppress(ValueError, OSError):  # an input has gone, or a side output cannot travel
                self._save(job, checkout, key, candidates)
        return status

    def _restore(self, job: AnyJob, checkout: Checkout, key: str, candidate: Candidate) -> bool:
        groups = []
        for name in candidate.groups:
            if (questions := self._stored_group(name)) is None:
                return False
            groups.append(self._group(job, checkout, name, questions))
        own = checkout.answer(candidate.own)
        if not agrees(job.observer.seen, own.local):
            return False
        name, outputs = _result_key(key, own.portable, groups), job.step.outputs
        result = self._read("results", name, lambda payload: entries.decode_result(payload, len(outputs)))
        if result is None:
            return False
        side_outputs.unpack(job, result.side_outputs)
        for path, content in zip(outputs, result.outputs, strict=True):
            job.write(path, content)
        job.observer.seen.update(own.local)
        job.shared += [group.record for group in groups]
        job.warnings += result.warnings
        return True

    def _save(self, job: AnyJob, checkout: Checkout, key: str, known: list[Candidate]) -> None:
        inputs = checkout.inputs_of(job)
        named = {entries.digest(questions): questions for questions in inputs.groups}
        groups = [self._group(job, checkout, name, questions) for name, questions in named.items()]
        own = checkout.answer(inputs.own)
        # If an input changed while the step ran, nobody knows which version the outputs came from.
        recorded = [job.observer.seen, *(job.services.store.shared(name) or {} for name in job.shared)]
        if not all(agrees(then, now) for then in recorded for now in [own.local, *(g.local for g in groups)]):
            return
        result = Result([read_bytes(job.path(path)) for path in job.step.outputs], job.warnings, side_outputs.pack(job))
        # What an object refers to is written before it.
        if not all(self._save_group(name, questions) for name, questions in named.items()):
            return
        self._write("results", _result_key(key, own.portable, groups), entries.encode_result(result))
        candidate = Candidate(inputs.own, list(named))
        if candidate not in known:
            # Two writers may race here. The loser's result is then missed once, and added again.
            latest = self._read("steps", key, entries.decode_candidates) or []
            others = [other for other in latest if other != candidate]
            self._write("steps", key, entries.encode([candidate, *others][:_MOST_CANDIDATES]))

    def _group(self, job: AnyJob, checkout: Checkout, name: str, questions: list[str]) -> Group:
        def answer() -> Group:
            checkout.read_large_files(questions)
            answers = checkout.answer(questions)
            return Group(entries.digest(answers.portable), answers.local, job.services.store.share(answers.local))

        return self._groups.get((job.step.target, name), answer)

    def _stored_group(self, name: str) -> list[str] | None:
        return self._stored_groups.get(
            name, lambda: self._read("groups", name, lambda payload: entries.decode_group(payload, name))
        )

    def _save_group(self, name: str, questions: list[str]) -> bool:
        return self._saved_groups.get(
            name, lambda: bool(self._stored_group(name)) or self._write("groups", name, entries.encode(questions))
        )

    def _read(self, kind: str, key: str, decode: Callable[[bytes], T]) -> T | None:
        name = entries.object_name(kind, key)
        stored = self.store.get(name)
        if stored is None:
            return None
        try:
            value = decode(entries.unseal(name, stored.content))
        except DamagedError:
            outcome = "rebuilt and replaced" if self.store.writable else "rebuilt"
            self._tell(f"the cache {redact(self.store.location)} has damaged entries, which are {outcome}")
            return None
        if time.time() - stored.written > _REFRESH_SECONDS:
            self.store.put(name, stored.content)
        return value

    def _write(self, kind: str, key: str, payload: bytes) -> bool:
        name = entries.object_name(kind, key)
        return len(payload) < entries.LARGEST_OBJECT and self.store.put(name, entries.seal(name, payload))


def _result_key(key: str, own: dict[str, str], groups: list[Group]) -> str:
    return entries.digest([key, own, [group.answers for group in groups]])
