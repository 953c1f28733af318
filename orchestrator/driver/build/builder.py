"""One build, from the lock to the summary."""

from __future__ import annotations

import json
import os
import time
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from ...base.errors import StepError, UsageError
from ...base.files import STATE_FOLDER, read_marshalled, remove, remove_made, state_path, write_file, write_marshalled
from ...model.sharing import SharingSettings, cache_settings
from ...plan.stored import Summary, read_plan
from ...tracking.records import DUE_FILE, RecordStore, Survey, depfile_path, plan_path, record_path, survey_of
from ...tracking.saved_digests import merge_saved_digests, save_prober
from ..workspace import Workspace
from .folder import Ledger, locked
from .plans import choose_targets, current_summaries, files_of, write_top_files

if TYPE_CHECKING:
    from ...broker.process import BrokerProcess
    from ...model.selector import Selector
    from ...model.steps import Event, Plan, Step
    from ...plan.declarations import Asker
    from .manifest_lines import ManifestLines

# An input may change while its step runs, so the records are checked again after ninja.
_MOST_PASSES = 4


class Options(NamedTuple):
    kernels: tuple[Selector, ...] = ()
    until: str | None = None
    also: tuple[str, ...] = ()  # optional steps, by id
    aside: bool = False  # on the way to something else, so build.ninja stays as the last `build` left it
    jobs: int | None = None
    keep_going: bool = False
    sharing: SharingSettings = SharingSettings()

    @property
    def is_partial(self) -> bool:
        return bool(self.kernels or self.until)


class Reporter:
    """Hears of a build as it goes. This one says nothing."""

    def waiting(self, build: str) -> None: ...

    def starting(self, steps: list[Step], stale: list[Step], store: RecordStore, targets: list[Summary]) -> None:
        """Of `steps`, those that are stale will run, and those after them may."""

    def step_ended(self, event: Event, step: Step, finished: int, total: int) -> None: ...


class Outcome:
    def __init__(self) -> None:
        self.started = time.time()
        self.built: list[Summary] = []
        self.skipped: dict[str, str] = {}
        self.events: list[Event] = []  # of steps that did something
        self.steps: dict[str, Step] = {}  # those that were selected, in targets that had to be looked at closely
        self.removed: list[str] = []  # by a partial build, since they held older code
        self.warnings: list[str] = []  # also of steps that had nothing to do

    @property
    def failures(self) -> list[Event]:
        return [event for event in self.events if event.status == "failed"]


class Builder:
    """Builds any number of times, and keeps tilelang warm in between. Close it to end what it started."""

    def __init__(self, workspace: Workspace, options: Options, reporter: Reporter | None = None) -> None:
        self.workspace = workspace
        self.options = options
        self.reporter = reporter or Reporter()
        self.survey = survey_of(workspace.build)  # the latest
        self.prober = self.survey.prober
        self.completed = False  # whether the latest build got to its end
        self.failed_inputs: dict[str, str] = {}  # what was read by whatever stopped it
        self._selected: dict[str, list[Step]] = {}
        self._broker: BrokerProcess | None = None

    def __enter__(self) -> Builder:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._broker is not None:
            self._broker.close()
            self._broker = None

    def build(self) -> Outcome:
        """A step that fails is in the outcome. Anything else that is wrong is raised."""
        outcome = Outcome()
        self.completed, self.failed_inputs = False, {}
        with locked(self.workspace, lambda: self.reporter.waiting(self.workspace.build)):
            self.prober.build_began_ns = time.time_ns()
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
            self.survey = Survey(RecordStore(self.workspace.build), self.prober)
            summaries = current_summaries(self.workspace, self.survey, self._asker)
            outcome.built, outcome.skipped = choose_targets(self.workspace, summaries, self.options.until)
            if not self.options.aside:
                write_top_files(self.workspace, summaries, self.survey)
            outcome.warnings = [warning for summary in outcome.built for warning in summary.warnings]
            stale = self._stale_steps(outcome)
            if not stale:
                if self.options.is_partial and not self.options.aside:
                    self._remove_outdated(outcome)
                self.completed = True
                return
            if attempt == _MOST_PASSES:
                raise StepError(self._describe_unsettled(stale[0]))
            self._run(outcome, stale)
            if outcome.failures:
                return

    def _asker(self) -> Asker:
        """Asks through the broker, so that one import of tilelang serves the plan and the generators."""
        if self._broker is None:
            self._live_broker()  # a new plan nearly always has work for it, and it starts meanwhile
        from ...plan.declarations import Asker

        sharing = self.options.sharing
        is_alone = not (sharing.cluster or (sharing.cache or cache_settings(os.environ, "/")).location)
        return Asker(lambda: self._live_broker().ask, self.options.jobs, is_alone and not self.options.is_partial)

    def _stale_steps(self, outcome: Outcome) -> list[Step]:
        options, survey = self.options, self.survey
        doubtful = [summary.name for summary in outcome.built if not self._merged_record_holds(summary.name, outcome)]
        if not doubtful:
            return []
        from ...model.selector import check_selectors
        from ...plan.selection import select_steps
        from .conflicting_outputs import check_conflicts

        plans = [read_plan(self.workspace.build, name) for name in doubtful]
        check_selectors([kernel for plan in plans for kernel in plan.kernels], options.kernels)
        stale: list[Step] = []
        self._selected = {p.target.name: select_steps(p, options.kernels, options.until, options.also) for p in plans}
        steps = {step.id: step for selected in self._selected.values() for step in selected}
        outcome.steps |= steps
        stored = {step.id: record for step in steps.values() if (record := survey.store.read(step))}
        clashes = check_conflicts([(steps[id], stored[id]) for id in stored], survey, self.workspace.project)
        for plan in plans:
            own, selected = Survey(survey.store, survey.prober), self._selected[plan.target.name]
            records = [stored[step.id] for step in selected if step.id in stored]
            found = [step for step in selected if not own.holds(step, stored.get(step.id))]
            due = {step.id for step in found}
            standing = (stored[step.id] for step in selected if step.id not in due)
            warnings = [*(warning for record in standing for warning in record.warnings), *clashes]
            if not found and not options.is_partial:
                self._settle(
                    plan, own, warnings, {path for each in records for path in each.made_in(survey.store.build)}
                )
            survey.answers.update(own.answers)
            outcome.warnings += warnings
            stale += found
        return stale

    def _remove_outdated(self, outcome: Outcome) -> None:
        from .outdated import remove_outdated

        for summary in outcome.built:
            plan = read_plan(self.workspace.build, summary.name)
            outcome.removed += remove_outdated(plan, self._selected[summary.name], self.survey)

    def _merged_record_path(self, target: str) -> str:
        return state_path(self.workspace.build, "plans", target, "merged-record")

    def _merged_record_holds(self, target: str, outcome: Outcome) -> bool:
        """A finished target's records are merged into one, which spares reading the plan and each record."""
        if self.options.is_partial or self.options.also:
            return False
        merged = read_marshalled(self._merged_record_path(target))
        # In a copied build folder it is still true, but of the original.
        is_ours = merged and f"file:{plan_path(self.workspace.build, target)}" in merged["answers"]
        if not is_ours or any(self.survey.changed(merged["answers"])):
            return False
        outcome.warnings += merged["warnings"]
        return True

    def _settle(self, plan: Plan, survey: Survey, warnings: list[str], side_outputs: set[str]) -> None:
        """The target is complete: remove what a clean build would not have, and merge its records."""
        build, target = self.workspace.build, plan.target.name
        survey.answer(f"file:{plan_path(build, target)}")
        merged = {"answers": dict(survey.answers), "warnings": warnings}
        for step in plan.steps:
            if step.optional and (record := survey.store.read(step)) and not survey.holds(step, record):
                remove_made(build, [*step.outputs, *record.made_in(build), record_path(step)])
        Ledger(build, target).keep_only(files_of(plan), side_outputs)
        write_marshalled(self._merged_record_path(target), merged)

    def _run(self, outcome: Outcome, stale: list[Step]) -> None:
        from ...plan.ninja import run_text
        from ...plan.selection import following_from
        from .ninja_run import run_ninja

        build = self.workspace.build
        targets = {step.target for step in stale}
        for target in targets:
            remove(self._merged_record_path(target))
        for step in stale:
            remove(os.path.join(build, depfile_path(step)))
        names = [summary.name for summary in outcome.built if summary.name in targets]
        goals = [step for name in names for step in self._selected[name]]
        write_file(state_path(build, "run.ninja"), run_text(names, goals))
        save_prober(self.prober)

        @cache
        def manifest_lines() -> ManifestLines:
            from .manifest_lines import ManifestLines

            return ManifestLines(self.workspace)

        def on_event(event: Event, finished: int, total: int) -> None:
            self.failed_inputs |= event.inputs
            if event.key:
                event = manifest_lines().added_to(event, outcome.steps[event.id])
            if event.status != "fresh":
                outcome.events.append(event)
            self.reporter.step_ended(event, outcome.steps[event.id], finished, total)

        self.reporter.starting(goals, stale, self.survey.store, outcome.built)
        broker = self._live_broker()
        arguments = ["-f", f"{STATE_FOLDER}/run.ninja", "-k", "0" if self.options.keep_going else "1"]
        arguments += self._jobs(outcome, broker)
        if not self.options.sharing.cluster and any(getattr(step.args, "launcher_compiler", ()) for step in goals):
            write_file(state_path(build, DUE_FILE), json.dumps({s.id: s.local for s in following_from(stale, goals)}))
            broker.tell("due")
        status, other = run_ninja(build, arguments, broker.address, on_event)
        broker.tell("end")
        merge_saved_digests(self.prober)
        if status and not outcome.failures:
            if any("interrupted by user" in line for line in other):
                raise KeyboardInterrupt
            raise StepError(
                "\n".join([*dict.fromkeys(other), broker.log()]).strip() or f"ninja ended with status {status}"
            )

    def _jobs(self, outcome: Outcome, broker: BrokerProcess) -> list[str]:
        from .jobs import default_jobs
        from .outer_build import jobserver_path, outer_jobs

        asked = self.options.jobs
        local = outer_jobs() or default_jobs(max(summary.compile_megabytes for summary in outcome.built))
        remote = broker.remote_jobs(local) if self.options.sharing.cluster else 0
        if asked is None and not remote and jobserver_path():
            return []  # an outer make hands out job slots, and ninja takes part as long as it gets no -j
        if not self.options.sharing.cluster:
            broker.tell(f"slots={asked or local}")
        return ["-j", str(asked or local + remote)]

    def _live_broker(self) -> BrokerProcess:
        from ...broker.process import BrokerProcess

        if self._broker is not None and not self._broker.is_alive():
            self.close()
        if self._broker is None:
            self._broker = BrokerProcess(self.workspace.build, self.options.sharing)
        else:
            self._broker.tell(f"begin={self.prober.build_began_ns}")
        return self._broker

    def _describe_unsettled(self, step: Step) -> str:
        from ..explain import causes_of

        causes = causes_of(step, self.survey, self.workspace.project)
        return f"{step.label} is out of date again after each run: {'; '.join(causes[:3])}. Stop what changes it"
