"""The part of `tune` that has the project: what needs tuning, building it, and taking in results."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

from ...base.errors import UsageError
from ...base.files import is_within, state_path, text_if_there
from ...base.locks import Lock
from ...base.roots import Roots
from ...model.selector import Selector, check_selectors, narrowed
from ...model.tuning import Contest, Result, Verdict, identity
from ...runtime.variants import Params
from ...tracking.records import RecordStore
from ..build.builder import Builder, Options, Reporter
from ..catalogs import Planned, project_catalogs
from ..verify import probe_device
from ..workspace import Workspace
from .candidates import CandidateBuilder, Wanted, tuned_in
from .measuring import Measurer, Venue
from .prepared import prepared_folder, write_prepared
from .results_file import ResultsFile


class TargetTuner:
    """For one target, or for one `arch` of a target that has several."""

    def __init__(self, catalog: Planned, arch: str, selectors: Sequence[Selector]) -> None:
        self.catalog, self.workspace = catalog, catalog.workspace
        self.name = "/".join(filter(None, [catalog.target.name, arch]))
        self._target = catalog.target._replace(arch=arch, archs=()) if arch else catalog.target
        self._narrowing = [f"{catalog.target.name}.arch={arch}"] * bool(arch)
        self._folder = state_path(self.workspace.build, "tuning", self.name.replace("/", "."))
        self._roots, tuned = Roots(catalog.plan.roots), tuned_in(catalog.plan, arch)
        self._files = {kernel: self._roots.expand(each.results_file) for kernel, each in tuned.items()}
        kernels = narrowed((kernel for kernel in catalog.plan.kernels if not kernel.device_only), selectors)
        chosen = {(kernel.key, variant.key) for kernel in kernels for variant in kernel.variants}
        self.wanted = [Wanted(k, each, c) for k, each in tuned.items() for c in each.choices if (k, c.key) in chosen]
        self._hardware = ""
        self._checkout = catalog.plan.roots.get("repository", self.workspace.project)

    def obstacle(self, measures: bool) -> str | None:
        """Returns why this machine cannot do its part."""
        if self.catalog.missing or not measures:
            return self.catalog.missing
        absence, hardware = probe_device(self._target, self._target.arch)
        self._hardware = hardware or ""
        return absence

    def check_references(self) -> None:
        for kernel in sorted({each.kernel for each in self.wanted} - self.catalog.checks().keys()):
            place = self.catalog.kernels[kernel].place
            raise UsageError(f"{place}: '{kernel}' has no `check`, so nothing would notice a wrong candidate; add one")

    def drop_current(self, options: Options, reporter: Reporter) -> int:
        """Leaves out the variants whose results hold, and says how many those are."""
        measured = [each for each in self.wanted if each.choice.is_measured]
        generated = [each for each in measured if not each.choice.source]
        digests = self._digests_now({each.kernel for each in generated}, options, reporter) if generated else {}
        current = {
            (kernel, choice.key)
            for kernel, _, choice in measured
            if choice.checked == (choice.source or digests.get((kernel, choice.key)))
        }
        self.wanted = [each for each in self.wanted if (each.kernel, each.choice.key) not in current]
        return len(current)

    def _digests_now(self, kernels: set[str], options: Options, reporter: Reporter) -> dict[tuple[str, str], str]:
        """Runs these kernels' generators. Returns the digest of each winner's code, by kernel and variant."""
        selectors = tuple(map(Selector, sorted(kernels)))
        options = options._replace(kernels=selectors, until="codegen", aside=True, keep_going=True)
        with Builder(self.workspace, options, reporter) as builder:
            outcome = builder.build()
        failed = {event.id for event in outcome.failures}
        steps = (step for step in outcome.steps.values() if step.kind == "codegen" and step.id not in failed)
        return {
            (step.kernel, step.variants[0]): text_if_there(self.workspace.build, step.outputs[-1])
            for step in steps
            if not self._narrowing or step.name.endswith(f".{self._target.arch}")
        }

    @contextlib.contextmanager
    def _builder(self, options: Options, reporter: Reporter, libraries: str) -> Iterator[CandidateBuilder]:
        folder, overrides = self._folder, (*self.workspace.overrides, *self._narrowing)
        workspace = self.workspace._replace(build=f"{folder}/build", overrides=overrides)
        with Lock(f"{folder}/lock").held(lambda: reporter.waiting(folder)):
            shutil.rmtree(libraries, ignore_errors=True)
            os.makedirs(libraries)
            with contextlib.closing(CandidateBuilder(workspace, options, reporter, libraries)) as made:
                yield made

    def prepare(self, prefix: str, options: Options, reporter: Reporter) -> list[Contest]:
        folder = prepared_folder(prefix, self.name)
        with self._builder(options, reporter, folder) as builder:
            contests = [contest for chunk in builder.chunks(self.wanted) for contest in chunk]
        write_prepared(folder, self.name, self.catalog.plan._replace(target=self._target), contests)
        return contests

    def tune(self, options: Options, reporter: Reporter, timeout: float) -> Iterator[tuple[Contest, Verdict]]:
        """Each winner is in its file by the time that it is yielded."""
        catalog, libraries = self.catalog, f"{self._folder}/libraries"
        venue = Venue(self._target, self._hardware, libraries, catalog.checks(), catalog.load, timeout, self._checkout)
        venue = venue._replace(build=self.workspace.build, files_of=self._files_of)
        if not find_spec("torch"):
            raise UsageError("measuring candidates needs PyTorch; run `pip install torch`")
        with contextlib.closing(Measurer(venue)) as measurer:
            measurer.start()  # before there is a lock or a pipe for it to inherit
            with self._builder(options, reporter, libraries) as builder:
                for chunk in builder.chunks(self.wanted):
                    for contest in chunk:
                        verdict = measurer.measure(contest)
                        if verdict.result:
                            ResultsFile(self._files[contest.kernel]).add([verdict.result], contest.names)
                        yield contest, verdict
                    measurer.close()  # a process never unloads a library
                shutil.rmtree(libraries)

    def _files_of(self, kernel: str, params: Params) -> list[str]:
        """Returns the files in the checkout from which a kernel that has been loaded was made."""
        store = RecordStore(build := self.workspace.build)
        records = filter(None, map(store.read, self.catalog.steps(kernel, self.catalog.variant(kernel, params))))
        paths = (question[5:] for record in records for question in record.inputs if question.startswith("file:"))
        return [path for path in paths if is_within(path, self._checkout) and not is_within(path, build)]

    def accept(self, results: Sequence[Result]) -> dict[str, list[Result]]:
        """Takes those that are of its variants. Returns them by the file that now has them."""
        subjects = {(kernel, tuned.arch, identity(choice.params)) for kernel, tuned, choice in self.wanted}
        taken: dict[str, list[Result]] = {}
        for result in (result for result in results if result.subject in subjects):
            taken.setdefault(self._files[result.kernel], []).append(result)
        names = {digest: listed for each in self.wanted for digest, listed in each.tuned.candidates.items()}
        for path, own in taken.items():
            ResultsFile(path).add(own, names)
        return taken


def tuners_of(workspace: Workspace, selectors: Sequence[Selector]) -> list[TargetTuner]:
    """Returns a tuner for each target that has something to tune."""
    catalogs = project_catalogs(workspace)
    check_selectors([kernel for catalog in catalogs for kernel in catalog.plan.kernels], selectors)
    tuners = [TargetTuner(each, arch, selectors) for each in catalogs for arch in each.target.archs or [""]]
    having = {each.kernel for tuner in tuners for each in tuner.wanted}
    if (lacking := sorted({each.kernel for each in selectors} - having)) or not having:
        why = "".join(f"\n  {each.target.name}: {each.missing}" for each in catalogs if each.missing)
        subject = f"'{lacking[0]}' has no" if selectors else "no kernel has"
        raise UsageError(f"{subject} candidates; list some, as in `tune: {{block: [64, 128]}}`{why}")
    return [tuner for tuner in tuners if tuner.wanted]
