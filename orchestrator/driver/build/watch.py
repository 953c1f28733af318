"""`build --watch`: waits until anything that the last build depended on has changed."""

import time
from collections.abc import Callable

from ...base.typed_json import read_as
from ...model.steps import Plan
from ...tracking.inputs import is_installed
from ...tracking.records import RecordStore, Survey, plan_path
from .builder import Builder
from .folder import planned_targets

_SHORTEST_PAUSE = 0.05


class Watcher:
    """It asks the records' own questions again and again, which works on network and container mounts too."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.store = RecordStore(builder.workspace.build)

    def wait_for_change(self, on_ready: Callable[[], None]) -> None:
        own, common = self._inputs()
        on_ready()
        rounds = 0
        while True:
            started = time.monotonic()
            survey = Survey(self.store, self.builder.prober)
            # Installed packages and outputs are many and change rarely.
            if any(survey.changed(own)) or (rounds % 20 == 19 and any(survey.changed(common))):
                break
            rounds += 1
            time.sleep(max(_SHORTEST_PAUSE, 4 * (time.monotonic() - started)))
        time.sleep(0.02)  # an editor may save in more than one step

    def _inputs(self) -> tuple[dict[str, str], dict[str, str]]:
        builder = self.builder
        answers = dict(builder.survey.answers)
        if not builder.completed:
            answers |= self._inputs_after_failure()
        own: dict[str, str] = {}
        common: dict[str, str] = {}
        for question, answer in answers.items():
            subject = question.partition(":")[2]
            (common if is_installed(subject) or builder.prober.is_ours(subject) else own)[question] = answer
        return own, common

    def _inputs_after_failure(self) -> dict[str, str]:
        """The build stopped early, so its last survey is incomplete, and older than the outputs it made."""
        builder = self.builder
        build = builder.workspace.build
        answers: dict[str, str] = {}
        for target in planned_targets(build):
            if plan := read_as(Plan, plan_path(build, target)):
                for step in plan.steps:
                    if record := self.store.read(step):
                        answers |= self.store.all_inputs(record)
        now = Survey(self.store, builder.prober)
        before = builder.survey.answers
        fresh = {question: now.answer(question) for question in [*answers, *before]}
        # What was seen before the build stands, so that an edit made during it is noticed.
        kept = {q: answer for q, answer in before.items() if not builder.prober.is_ours(q.partition(":")[2])}
        return fresh | builder.failed_inputs | kept
