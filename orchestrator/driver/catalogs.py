"""Where kernels come from: one target of a project, or one library of an installed prefix."""

import contextlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..base.errors import LoadError, MissingToolchainError, StepError, UsageError, suggest
from ..base.files import read_json
from ..export.c.prototypes import with_interfaces
from ..export.packaging.checks import installed_checks
from ..model.kernel import Check, Kernel, Target, Variant
from ..model.registry import parse_registry
from ..model.selector import Selector
from ..model.steps import Step
from ..plan.selection import select_steps
from ..plan.stored import Summary, read_plan
from ..runtime.variants import Params, choose_variant
from ..steps.report import describe_failure
from . import loaded
from .build.child_process import Order, build_apart
from .build.folder import surveyed
from .build.plans import current_summaries
from .caller_environment import build_environment
from .workspace import MANIFEST_NAME, Workspace, open_workspace

PathLike = str | os.PathLike[str]
_MOST_BUILDS = 4  # the sources may change again between a build and the load


class Failure(NamedTuple):
    message: str
    report: str  # the message with its step, its log, and how to repeat it
    is_unjudgeable: bool = False  # a simulator refused it, which says nothing of the kernel


class Catalog(ABC):
    def __init__(self, target: Target, kernels: list[Kernel], missing: str | None = None) -> None:
        self.target = target
        self.kernels = {kernel.key: kernel for kernel in kernels}
        self.missing = missing  # why nothing of it can be built here

    @abstractmethod
    def checks(self) -> dict[str, Check]: ...

    def prepare(self, wanted: Sequence[tuple[str, Variant]], jobs: int | None = None) -> dict[tuple[str, str], Failure]:
        """Builds many variants at once. Returns, by kernel and variant key, why one could not be built."""
        return {}

    @abstractmethod
    def opened(self, key: str, params: Params) -> contextlib.AbstractContextManager[tuple[Variant, str]]:
        """Returns the variant with its interface, and its library. No build changes them meanwhile."""

    def variant(self, key: str, params: Params) -> Variant:
        if key not in self.kernels:
            raise UsageError(f"the target {self.target.name} has no kernel '{key}'; {suggest(key, self.kernels)}")
        return choose_variant(self.kernels[key], params)

    def load(self, key: str, params: Params = None) -> loaded.Kernel:
        if self.variant(key, params).files.binary:
            raise LoadError(
                f"'{key}' is device-only, so only a runtime can launch it; KernelTable hands over its binary"
            )
        with self.opened(key, params) as (variant, library):
            arch = variant.arch_in(self.target)
            return loaded.Kernel(variant.label(key), library, variant.entry, self.target.device, arch)


class Installed(Catalog):
    def __init__(self, share_folder: str) -> None:
        path = os.path.join(share_folder, "registry.json")
        registry = parse_registry(read_json(path))
        if registry is None:
            raise UsageError(f"{path} is damaged or from another release; run `orchestrate install` again")
        super().__init__(registry.target, registry.kernels)
        self.folder = share_folder

    def checks(self) -> dict[str, Check]:
        return installed_checks(self.folder)

    @contextlib.contextmanager
    def opened(self, key: str, params: Params) -> Iterator[tuple[Variant, str]]:
        yield self.variant(key, params), os.path.normpath(f"{self.folder}/../../lib/lib{self.target.library}.so")


class Planned(Catalog):
    """Made while the build folder is locked."""

    def __init__(self, workspace: Workspace, summary: Summary, began_ns: int) -> None:
        """All that is loaded from it counts as one build, which began then."""
        self.workspace, self._began_ns = workspace._replace(targets=(summary.name,)), began_ns
        self._read(summary)

    def _read(self, summary: Summary) -> None:
        self.summary = summary
        self.plan = read_plan(self.workspace.build, summary.name)
        super().__init__(self.plan.target, self.plan.kernels, summary.missing(None))
        self._links = {(s.kernel, key): s for s in self.plan.steps if s.kind == "link" for key in s.variants}

    def checks(self) -> dict[str, Check]:
        return {key: kernel.check for key, kernel in self.kernels.items() if kernel.check}

    def _order(self, wanted: Sequence[tuple[str, Variant]]) -> Order:
        if self.missing:
            raise MissingToolchainError(f"cannot build the target {self.target.name}: {self.missing}")
        links = {self._links[key, variant.key].id for key, variant in wanted if not variant.files.binary}
        return Order(self.workspace, tuple(Selector(key, variant.key) for key, variant in wanted), tuple(sorted(links)))

    def steps(self, key: str, variant: Variant) -> list[Step]:
        order = self._order([(key, variant)])
        return select_steps(self.plan, order.selectors, also=order.optional)

    def prepare(self, wanted: Sequence[tuple[str, Variant]], jobs: int | None = None) -> dict[tuple[str, str], Failure]:
        events = {e.id: e for e in (build_apart(self._order(wanted)._replace(jobs=jobs)) if wanted else [])}
        failed = {step.kernel for step in self.plan.steps if step.id in events}
        failures, is_held_up = {}, False
        for key, variant in (each for each in wanted if each[0] in failed):
            stopping = [step for step in self.steps(key, variant) if step.id in events]
            # The others are of its group.
            own = [step for step in stopping if variant.key in step.variants]
            for step in (own or stopping)[-1:]:
                event = events[step.id]
                is_held_up |= not own and any(events[each.id].is_unjudgeable for each in stopping)
                report = describe_failure(event, self.workspace.build, step)
                failures[key, variant.key] = Failure(event.message, report, event.is_unjudgeable and bool(own))
        alone = f"{self.target.name}.batch=1"
        if is_held_up and self.workspace.overrides[-1:] != (alone,):
            self.workspace = self.workspace._replace(overrides=(*self.workspace.overrides, alone))
            self._read(project_catalogs(self.workspace)[0].summary)
            return self.prepare(wanted, jobs)
        return failures

    @contextlib.contextmanager
    def opened(self, key: str, params: Params) -> Iterator[tuple[Variant, str]]:
        build = self.workspace.build
        for _ in range(_MOST_BUILDS):
            with surveyed(self.workspace, environ=build_environment()) as survey:
                survey.prober.build_began_ns = self._began_ns
                (summary,) = current_summaries(self.workspace, survey)
                if summary != self.summary:
                    self._read(summary)
                variant = self.variant(key, params)
                if all(survey.holds(step, survey.store.read(step)) for step in self.steps(key, variant)):
                    (variant,) = with_interfaces(self.kernels[key]._replace(variants=[variant]), build).variants
                    library = os.path.join(build, self._links[key, variant.key].outputs[0])
                    yield variant, library
                    return
            for failure in self.prepare([(key, variant)]).values():
                raise StepError(failure.report)
        raise StepError(f"{variant.label(key)} is out of date again after each build; see `orchestrate explain`")


def project_catalogs(workspace: Workspace) -> list[Planned]:
    with surveyed(workspace, environ=build_environment()) as survey:
        began_ns = survey.prober.build_began_ns
        return [Planned(workspace, each, began_ns) for each in current_summaries(workspace, survey)]


def open_catalogs(
    manifest: PathLike | None = None,
    prefix: PathLike | None = None,
    build: PathLike | None = None,
    targets: Sequence[str] = (),
    overrides: Sequence[str] = (),
) -> Sequence[Catalog]:
    """`manifest` may also be a prefix, or its registry.json."""
    if prefix is not None and manifest is not None:
        raise UsageError("give a manifest or a prefix, not both")
    given = prefix if prefix is not None else manifest
    path = None if given is None else os.path.abspath(given)
    folders = _share_folders(path) if path and (prefix or not os.path.exists(f"{path}/{MANIFEST_NAME}")) else []
    if prefix is not None and not folders:
        raise UsageError(f"{path} has no share/*/registry.json; make a prefix with `orchestrate install --prefix`")
    if not folders:
        return project_catalogs(open_workspace(path, None if build is None else os.fspath(build), targets, overrides))
    installed = [Installed(folder) for folder in folders]
    names = {catalog.target.name for catalog in installed}
    for name in set(targets) - names:
        raise UsageError(f"{path} does not hold the target '{name}'; {suggest(name, names)}")
    return [catalog for catalog in installed if not targets or catalog.target.name in targets]


def _share_folders(path: str) -> list[str]:
    if os.path.basename(path) == "registry.json":
        return [os.path.dirname(path)]
    names = sorted(os.listdir(f"{path}/share")) if os.path.isdir(f"{path}/share") else []
    registries = (f"{path}/share/{name}/registry.json" for name in names)
    return [os.path.dirname(registry) for registry in registries if os.path.isfile(registry)]
