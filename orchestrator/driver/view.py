"""A read-only look at a project, for the commands that build nothing."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ..errors import UsageError, abridge
from ..export.prototypes import common_signature
from ..export.registry import registry_of
from ..plan.selection import check_selectors, matching_variants, select_steps
from ..steps.files import read_json
from ..steps.records import RecordStore, Survey
from ..steps.schema import Json, Step
from ..steps.state import load_prober
from .plans import plan_in_memory
from .request import Request


class View:
    def __init__(self, request: Request, selectors: Sequence[str] = ()) -> None:
        self.request = request
        self.selectors = selectors
        self.project = os.path.dirname(request.manifest)
        self.survey = Survey(RecordStore(request.build), load_prober(request.build))
        self.targets = plan_in_memory(request, self.survey)
        check_selectors((target.plan for target in self.targets.values()), selectors)

    def steps(self, target: str) -> list[Step]:
        return select_steps(self.targets[target].plan, self.selectors)

    def kernels(self, target: str) -> list[Json]:
        """The selected kernels, each with only its selected variants."""
        narrowed = []
        for kernel in self.targets[target].plan["kernels"]:
            keys = {variant["key"] for selector in self.selectors for variant in matching_variants(kernel, selector)}
            if variants := [v for v in kernel["variants"] if not self.selectors or v["key"] in keys]:
                narrowed.append(kernel | {"variants": variants})
        return narrowed

    def registry(self, target: str) -> Json:
        """As registry.json, but for today's manifest: what has not been built has no signature."""
        kernels = []
        for kernel in self.kernels(target):
            unbuilt = {"signature": None, "has_last_error": False}
            variants = [
                v | (read_json(os.path.join(self.request.build, v["interface"])) or unbuilt) for v in kernel["variants"]
            ]
            is_built = all(variant["signature"] for variant in variants)
            signature = common_signature(kernel["key"], variants) if is_built else None
            kernels.append(kernel | {"variants": variants, "signature": signature})
        return registry_of(self.targets[target].plan["target"], kernels)

    def one_variant(self) -> tuple[str, Json, Json]:
        """(target, kernel, variant). Of several targets, the first that can be generated here."""
        having = [name for name in self.targets if self.kernels(name)]
        target = next((name for name in having if not self.targets[name].missing_generator), having[0])
        kernel = self.kernels(target)[0]
        if len(kernel["variants"]) > 1:
            names = [f"{kernel['key']}:{variant['key']}" for variant in kernel["variants"]]
            raise UsageError(f"'{self.selectors[0]}' has {len(names)} variants; name one: {abridge(names, 8)}")
        return target, kernel, kernel["variants"][0]
