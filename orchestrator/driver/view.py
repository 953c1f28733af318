"""A read-only look at a project, for the commands that build nothing."""

from collections.abc import Sequence

from ..base.errors import MissingToolchainError, UsageError, abridge
from ..export.c.prototypes import with_latest_interfaces
from ..model.kernel import Kernel, Variant
from ..model.registry import Registry, registry_of
from ..model.selector import Selector, check_selectors, narrowed
from ..model.steps import Step
from ..plan.selection import select_steps
from ..tracking.records import survey_of
from .build.plans import plan_in_memory
from .workspace import Workspace


class View:
    def __init__(self, workspace: Workspace, selectors: Sequence[Selector] = ()) -> None:
        self.workspace, self.project = workspace, workspace.project
        self.selectors = selectors
        self.survey = survey_of(workspace.build)
        self.targets = plan_in_memory(workspace, self.survey)
        # Why a target's families that are declared in Python have no variants here.
        self.unread = {
            name: each.missing_generator
            for name, each in self.targets.items()
            if not all(kernel.variants for kernel in each.plan.kernels)
        }
        known = {kernel.key for target in self.targets.values() for kernel in target.plan.kernels if kernel.variants}
        for name, reason in self.unread.items():
            for key in {kernel.key for kernel in self.targets[name].plan.kernels} & {
                s.kernel for s in selectors
            } - known:
                raise MissingToolchainError(f"the variants of '{key}' for {name} cannot be read here: {reason}")
        check_selectors([kernel for target in self.targets.values() for kernel in target.plan.kernels], selectors)

    def steps(self, target: str, until: str | None = None) -> list[Step]:
        return select_steps(self.targets[target].plan, self.selectors, until)

    def kernels(self, target: str) -> list[Kernel]:
        return list(narrowed(self.targets[target].plan.kernels, self.selectors))

    def registry(self, target: str) -> Registry:
        """Returns registry.json as it would be for today's manifest: what has not been built has no signature."""
        kernels = [with_latest_interfaces(kernel, self.workspace.build) for kernel in self.kernels(target)]
        return registry_of(self.targets[target].plan.target, kernels)

    def one_variant(self) -> tuple[str, Kernel, Variant]:
        """Returns the variant with its target, which is the first that can be generated here."""
        having = [name for name in self.targets if self.kernels(name)]
        target = next((name for name in having if not self.targets[name].missing_generator), having[0])
        kernel = self.kernels(target)[0]
        if len(kernel.variants) > 1:
            names = [f"{kernel.key}:{variant.key}" for variant in kernel.variants]
            typed = ":".join(part for part in self.selectors[0][:2] if part is not None)
            raise UsageError(f"'{typed}' has {len(names)} variants; name one: {abridge(names, 8)}")
        return target, kernel, kernel.variants[0]
