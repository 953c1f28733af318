"""One build, from the lock to the summary."""

from __future__ import annotations

import marshal
import os
import time
from typing import TYPE_CHECKING, NamedTuple

from ..errors import StepError, UsageError
from ..steps.files import STATE_FOLDER, remove, write_file
from ..steps.records import RecordStore, Survey, depfile_path, plan_path, record_path
from ..steps.schema import Json, Plan, Step
from ..steps.state import load_prober, merge_saved_digests, read_marshalled, save_prober
from .folder import Ledger, locked, remove_made, state_path
from .plans import Summary, choose_targets, current_summaries, files_of, read_plan, write_top_files
from .request import Request

if TYPE_CHECKING:
    from ..steps.session import Session

# An input may change while its step runs, so the records are checked again after ninja.
_MOST_PASSES = 4


class Options(NamedTuple):
    kernels: tuple[str, ...] = ()  # selectors: see plan/selection.py
    until: str | None = None
    also: tuple[str, ...] = ()  # optional steps, by id
    aside: bool = False  # on the way to something else, so build.ninja stays as the last `build` left it
    jobs: int | None = None
    keep_going: bool = False
    broker: Json | None = None  # settings for steps/broker.py; they never change what a step makes

    @property
    def is_partial(self) -> bool:
        return bool(self.kernels or self.until)


class Reporter:
    """Hears of a build as it goes. This one says nothing."""

    def waiting(self, build: str) -> None: ...

    def step_ended(self, event: Json, step: Step) -> None: ...


class Outcome:
    def __init__(self) -> None:
        self.started = time.time()
        self.built: list[Summary] = []
        self.skipped: dict[str, str] = {}
        self.events: list[Json] = []  # of steps that did something
        self.steps: dict[str, Step] = {}  # those that were selected, in targets that had to be looked at closely
        self.warnings: list[str] = []  # of steps that had nothing to do

    @property
    def failures(self) -> list[Json]:
        return [event for event in self.events if event["status"] == "failed"]


class Builder:
    """Builds any number of times, and keeps tilelang warm in between. Close it to end what it started."""

    def __init__(self, request: Request, options: Options, reporter: Reporter | None = None) -> None:
        self.request = request
        self.options = options
        self.reporter = reporter or Reporter()
        self.prober = load_prober(request.build)
        self.survey = Survey(RecordStore(request.build), self.prober)  # the latest
        self.completed = False  # whether the latest build got to its end
        self.failed_inputs: dict[str, str] = {}  # what was read by whatever stopped it
        self._selected: dict[str, list[Step]] = {}
        self._session: Session | None = None

    def __enter__(self) -> Builder:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._session is not None:
            self._session.close()
            self._session = None

    def build(self) -> Outcome:
        """A step that fails is in the outcome. Anything else that is wrong is raised."""
        outcome = Outcome()
        self.completed, self.failed_inputs = False, {}
        with locked(self.request, lambda: self.reporter.waiting(self.request.build)):
            try:
                self._build(outcome)
            except UsageError:
                raise
            except BaseException:
                self.close()  # nothing of ours may write here once the lock is gone
                raise
            save_prober(self.prober)
        return outcome

    def _build(self, outcome: Outcome) -> None:
        for attempt in range(_MOST_PASSES + 1):
            self.survey = Survey(RecordStore(self.request.build), self.prober)
            summaries = current_summaries(self.request, self.survey)
            outcome.built, outcome.skipped = choose_targets(self.request, summaries, self.options.until)
            if not self.options.aside:
                write_top_files(self.request, summaries, self.survey)
            outcome.warnings = []
            stale = self._stale_steps(outcome)
            if not stale:
                self.completed = True
                return
            if attempt == _MOST_PASSES:
                raise StepError(self._describe_unsettled(stale[0]))
            self._run(outcome, stale)
            if outcome.failures:
                return

    def _stale_steps(self, outcome: Outcome) -> list[Step]:
        options, survey = self.options, self.survey
        doubtful = [summary.name for summary in outcome.built if not self._snapshot_holds(summary.name, outcome)]
        if not doubtful:
            return []
        from ..plan.selection import check_selectors, select_steps

        plans = [read_plan(self.request.build, name) for name in doubtful]
        check_selectors(plans, options.kernels)
        stale: list[Step] = []
        self._selected = {}
        for plan in plans:
            own = Survey(survey.store, survey.prober)
            selected = select_steps(plan, options.kernels, options.until, options.also)
            self._selected[plan["target"]["name"]] = selected
            outcome.steps.update((step["id"], step) for step in selected)
            records = [survey.store.read(step) for step in selected]
            found = [step for step, record in zip(selected, records, strict=True) if not own.holds(step, record)]
            warnings = [warning for record in records if record for warning in record["warnings"]]
            if not found and not options.is_partial:
                self._settle(plan, own, warnings)
            survey.answers.update(own.answers)
            outcome.warnings += warnings
            stale += found
        return stale

    def _snapshot_path(self, target: str) -> str:
        return state_path(self.request.build, "plans", target, "snapshot")

    def _snapshot_holds(self, target: str, outcome: Outcome) -> bool:
        """A snapshot is a finished target's records in one file, which spares reading the plan and each record."""
        if self.options.is_partial or self.options.also:
            return False
        snapshot = read_marshalled(self._snapshot_path(target))
        # In a copied build folder it is still true, but of the original.
        is_ours = snapshot and f"file:{plan_path(self.request.build, target)}" in snapshot["answers"]
        if not is_ours or any(self.survey.changed(snapshot["answers"])):
            return False
        outcome.warnings += snapshot["warnings"]
        return True

    def _settle(self, plan: Plan, survey: Survey, warnings: list[str]) -> None:
        """The target is complete: remove what a clean build would not have, and take the snapshot."""
        build, target = self.request.build, plan["target"]["name"]
        survey.answer(f"file:{plan_path(build, target)}")
        snapshot = marshal.dumps({"answers": survey.answers, "warnings": warnings})
        for step in plan["steps"]:
            if step["optional"] and (record := survey.store.read(step)) and not survey.holds(step, record):
                remove_made(build, [*step["outputs"], record_path(step)])
        Ledger(build, target).keep_only(files_of(plan))
        write_file(self._snapshot_path(target), snapshot)

    def _run(self, outcome: Outcome, stale: list[Step]) -> None:
        from ..plan.ninja import run_text
        from .ninja_run import run_ninja

        build = self.request.build
        targets = {step["id"].partition("/")[0] for step in stale}
        for target in targets:
            remove(self._snapshot_path(target))
        for step in stale:
            remove(os.path.join(build, depfile_path(step)))
        names = [summary.name for summary in outcome.built if summary.name in targets]
        goals = [step for name in names for step in self._selected[name]]
        write_file(state_path(build, "run.ninja"), run_text(names, goals))
        save_prober(self.prober)

        def on_event(event: Json) -> None:
            self.failed_inputs |= event["inputs"]
            if event["status"] != "fresh":
                outcome.events.append(event)
            self.reporter.step_ended(event, outcome.steps[event["id"]])

        session = self._live_session()
        arguments = [
            "-f",
            f"{STATE_FOLDER}/run.ninja",
            "-k",
            "0" if self.options.keep_going else "1",
            *self._jobs(outcome, session),
        ]
        status, other = run_ninja(build, arguments, session.address, on_event)
        session.tell("end")
        merge_saved_digests(self.prober)
        if status and not outcome.failures:
            if any("interrupted by user" in line for line in other):
                raise KeyboardInterrupt
            raise StepError(
                "\n".join([*dict.fromkeys(other), session.log()]).strip() or f"ninja ended with status {status}"
            )

    def _jobs(self, outcome: Outcome, session: Session) -> list[str]:
        from .jobs import default_jobs
        from .ninja_run import has_jobserver
        from .outer_build import outer_jobs

        asked = self.options.jobs
        local = outer_jobs() or default_jobs(max(summary.compile_megabytes for summary in outcome.built))
        uses_cluster = (self.options.broker or {}).get("scheduler")
        remote = session.remote_jobs(local) if uses_cluster else 0
        if asked is None and not remote and has_jobserver():
            return []
        return ["-j", str(asked or local + remote)]

    def _live_session(self) -> Session:
        from ..steps.session import Session

        if self._session is not None and not self._session.is_alive():
            self.close()
        if self._session is None:
            self._session = Session(self.request.build, self.options.broker or {})
        else:
            self._session.tell("begin")
        return self._session

    def _describe_unsettled(self, step: Step) -> str:
        from .explain import causes_of

        causes = causes_of(step, self.survey, os.path.dirname(self.request.manifest))
        return f"{step['label']} is out of date again after each run: {'; '.join(causes[:3])}. Stop what changes it"
