"""Where kernels come from: one target of a project, or one library of an installed prefix."""

from __future__ import annotations

import contextlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from ..driver.folder import locked
from ..driver.plans import Summary, current_summaries, read_plan
from ..driver.request import MANIFEST_NAME, Request, make_request
from ..errors import MissingToolchainError, StepError, UsageError, suggest
from ..plan.selection import select_steps
from ..steps.files import read_json
from ..steps.records import RecordStore, Survey
from ..steps.schema import Json, Step
from ..steps.state import load_prober, save_prober
from .building import build_steps
from .environment import build_environment
from .errors import LoadError
from .kernel import Kernel
from .shipping import planned_checks, shipped_checks
from .variants import Params, choose_variant, label_of

PathLike = str | os.PathLike[str]
_REGISTRY_FORMAT = 1
_MOST_BUILDS = 4  # the sources may change again between a build and the load


class Catalog(ABC):
    def __init__(self, target: str, described: Json, kernels: dict[str, Json], missing: str | None = None) -> None:
        self.target = target
        self.toolchain: str = described["toolchain"]
        self.arch: str | None = described["arch"]
        self.device: str = described["device"]
        self.kernels = kernels
        self.missing = missing  # why nothing of it can be built here

    @abstractmethod
    def checks(self) -> dict[str, Json]: ...

    def prepare(self, wanted: Sequence[tuple[str, Json]]) -> dict[tuple[str, str], str]:
        """Builds many variants at once. Returns, by kernel and variant key, why one could not be built."""
        return {}

    @abstractmethod
    def opened(self, key: str, params: Params) -> contextlib.AbstractContextManager[tuple[Json, str]]:
        """The variant as the registry has it, and its library or device binary. No build changes them meanwhile."""

    def variant(self, key: str, params: Params) -> Json:
        if key not in self.kernels:
            raise UsageError(f"the target {self.target} has no kernel '{key}'; {suggest(key, self.kernels)}")
        return choose_variant(key, self.kernels[key], params)

    def load(self, key: str, params: Params = None) -> Kernel:
        if is_device_only(self.variant(key, params)):
            raise LoadError(
                f"'{key}' is device-only, so only a runtime can launch it; KernelTable hands over its binary"
            )
        with self.opened(key, params) as (variant, library):
            return Kernel(label_of(key, variant), library, variant, self.device, self.arch)


def is_device_only(variant: Json) -> bool:
    return "binary" in variant.get("files", ())


class Installed(Catalog):
    def __init__(self, share_folder: str) -> None:
        path = os.path.join(share_folder, "registry.json")
        registry = read_json(path)
        if not isinstance(registry, dict) or registry.get("format") != _REGISTRY_FORMAT:
            raise UsageError(f"{path} is damaged or from another release; run `orchestrate install` again")
        super().__init__(registry["target"], registry, registry["kernels"])
        self.folder = share_folder
        self.library = os.path.normpath(f"{share_folder}/../../lib/lib{registry['library']}.so")

    def checks(self) -> dict[str, Json]:
        return shipped_checks(self.folder)

    @contextlib.contextmanager
    def opened(self, key: str, params: Params) -> Iterator[tuple[Json, str]]:
        variant = self.variant(key, params)
        yield (
            variant,
            os.path.join(self.folder, variant["files"]["binary"]) if is_device_only(variant) else self.library,
        )


class Planned(Catalog):
    """Made while the build folder is locked."""

    def __init__(self, request: Request, summary: Summary) -> None:
        self.request = request._replace(targets=(summary.name,))
        self._read(summary)

    def _read(self, summary: Summary) -> None:
        self.summary = summary
        self.plan = read_plan(self.request.build, summary.name)
        kernels = {kernel["key"]: kernel for kernel in self.plan["kernels"]}
        super().__init__(summary.name, self.plan["target"], kernels, summary.missing(None))
        self._links = {
            (step["kernel"], key): step
            for step in self.plan["steps"]
            if step["kind"] == "link"
            for key in step["variants"]
        }

    def checks(self) -> dict[str, Json]:
        return planned_checks(self.plan)

    def _goals(self, wanted: Sequence[tuple[str, Json]]) -> tuple[list[str], list[str]]:
        """Selectors and optional steps."""
        if self.missing:
            raise MissingToolchainError(f"cannot build the target {self.target}: {self.missing}")
        links = {self._links[key, variant["key"]]["id"] for key, variant in wanted if not is_device_only(variant)}
        return [f"{key}:{variant['key']}" for key, variant in wanted], sorted(links)

    def steps(self, key: str, variant: Json) -> list[Step]:
        selectors, links = self._goals([(key, variant)])
        return select_steps(self.plan, selectors, also=links)

    def prepare(self, wanted: Sequence[tuple[str, Json]]) -> dict[tuple[str, str], str]:
        failures = build_steps(self.request, *self._goals(wanted)) if wanted else []
        reports = {failure["id"]: failure["report"] for failure in failures}
        return {
            (key, variant["key"]): reports[step["id"]]
            for key, variant in wanted
            if any(failure["kernel"] == key for failure in failures)
            for step in self.steps(key, variant)
            if step["id"] in reports
        }

    @contextlib.contextmanager
    def opened(self, key: str, params: Params) -> Iterator[tuple[Json, str]]:
        for _ in range(_MOST_BUILDS):
            with _surveyed(self.request) as survey:
                (summary,) = current_summaries(self.request, survey)
                if summary != self.summary:
                    self._read(summary)
                variant = self.variant(key, params)
                if all(survey.holds(step, survey.store.read(step)) for step in self.steps(key, variant)):
                    yield self._as_built(key, variant)
                    return
            for report in self.prepare([(key, variant)]).values():
                raise StepError(report)
        raise StepError(f"{label_of(key, variant)} is out of date again after each build; see `orchestrate explain`")

    def _as_built(self, key: str, variant: Json) -> tuple[Json, str]:
        build = self.request.build
        interface = read_json(os.path.join(build, variant["interface"]))
        file = variant["files"]["binary"] if is_device_only(variant) else self._links[key, variant["key"]]["outputs"][0]
        return variant | entry_of(variant["stem"], interface), os.path.join(build, file)


def entry_of(stem: str, interface: Json) -> Json:
    """What the rename step found, under the registry's keys."""
    return {
        "symbol": f"{stem}_call",
        "last_error_symbol": f"{stem}_last_error" if interface["has_last_error"] else None,
        "signature": interface["signature"],
    }


@contextlib.contextmanager
def _surveyed(request: Request) -> Iterator[Survey]:
    with locked(request, on_wait=lambda: None):
        prober = load_prober(request.build)
        prober.environ = build_environment()
        yield Survey(RecordStore(request.build), prober)
        save_prober(prober)


def project_catalogs(request: Request) -> list[Planned]:
    with _surveyed(request) as survey:
        return [Planned(request, summary) for summary in current_summaries(request, survey)]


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
        return project_catalogs(make_request(path, None if build is None else os.fspath(build), targets, overrides))
    installed = [Installed(folder) for folder in folders]
    names = {catalog.target for catalog in installed}
    for name in set(targets) - names:
        raise UsageError(f"{path} does not hold the target '{name}'; {suggest(name, names)}")
    return [catalog for catalog in installed if not targets or catalog.target in targets]


def _share_folders(path: str) -> list[str]:
    if os.path.basename(path) == "registry.json":
        return [os.path.dirname(path)]
    names = sorted(os.listdir(f"{path}/share")) if os.path.isdir(f"{path}/share") else []
    registries = (f"{path}/share/{name}/registry.json" for name in names)
    return [os.path.dirname(registry) for registry in registries if os.path.isfile(registry)]
