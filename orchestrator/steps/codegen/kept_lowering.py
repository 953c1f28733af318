"""A variant's last lowering, kept beside its record and offered to its generator while what it read is unchanged.

generator/tilelang/reuse/last_lowering.py then decides by the function.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ...base.files import digest_of, remove
from ...base.typed_json import dumps
from ...generator.protocol import Kept, Result
from ...model.steps import CodegenArgs
from ...tracking.records import kept_lowering_path, read_sealed, seal
from ..job import Job


class _Stored(NamedTuple):
    context: str
    import_record: str
    inputs: dict[str, str]
    kept: Kept


class KeptLowering:
    def __init__(self, job: Job[CodegenArgs]) -> None:
        self._job, self._path = job, kept_lowering_path(job.step)
        self._context = self._import_record = ""
        self._offered: _Stored | None = None

    def offer(self, import_record: str, env: dict[str, str]) -> str:
        """Returns the file, if the generator may use it."""
        job, step = self._job, self._job.step
        # A script and its arguments reach the lowering through the function alone.
        script = job.roots.expand(job.args.script or "")
        declared = [f"file:{path}" for path in job.roots.expand_all(step.depends) if path != script]
        unseen = [f"envs:{name[:-1]}" if name.endswith("*") else f"env:{name}" for name in step.variables]
        answers = {question: job.observer.note(question) for question in [*declared, *unseen]}
        args = job.args._replace(arguments=[], keywords={}, arg_types={}, timeout=None)
        # The private folder, which may hold tilelang's unused cache, is new in each build.
        variables = {name: text for name, text in env.items() if not text.startswith(job.services.private_folder)}
        python = job.roots.expand(job.args.python)
        self._context = digest_of(dumps([args, step.code, python, variables, answers]))
        self._import_record = import_record
        stored = read_sealed(_Stored, job.path(self._path))
        if stored is None or stored.context != self._context:
            return ""
        inputs = [*stored.inputs.items(), *self._not_in_this_import(stored.import_record)]
        if any(job.services.prober.answer(question) != then for question, then in inputs):
            return ""
        self._offered = stored
        return job.path(self._path)

    def _not_in_this_import(self, earlier: str) -> Iterable[tuple[str, str]]:
        """An import may ask more than the first one did, which made its cache folders."""
        if earlier == self._import_record:
            return ()
        then, now = map(self._job.services.store.shared_or_lost, (earlier, self._import_record))
        return then.items() - now.items()

    def forget(self) -> None:
        remove(self._job.path(self._path))

    def settle(self, result: Result) -> None:
        """Keeps or confirms the lowering, after a run that succeeded."""
        job, seen = self._job, self._job.observer.seen
        if result.reused_lowering and self._offered:
            job.commands.append("# the function is unchanged, so its last lowering was reused")
            for question, answer in self._offered.inputs.items():
                seen.setdefault(question, answer)
            if self._offered.import_record != self._import_record:  # the older one is about to go
                job.write(self._path, seal(self._offered._replace(import_record=self._import_record)))
        elif result.kept and self._context and not result.used_device:
            kept = Kept(**result.kept)
            inputs = {question: seen[question] for question in kept.questions if question in seen}
            # The step's own settings answer for variables. Any other that is missing, the generator itself wrote.
            if not all(question in inputs or question.startswith("env:") for question in kept.questions):
                return
            job.write(
                self._path, seal(_Stored(self._context, self._import_record, inputs, kept._replace(questions=[])))
            )
        elif result.not_kept:
            job.commands.append(f"# this generator is lowered after every edit, since {result.not_kept}")
