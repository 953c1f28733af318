"""Checks one variant's candidates on the cases of its check, and times those that pass, in this process."""

from collections.abc import Callable, Collection
from typing import Any, Protocol, cast

import torch

from ...base.errors import OrchestratorError
from ...model.kernel import Check, Target
from ...model.results import Comparison
from ..device import Device
from ..kernel import KernelCall
from ..variants import Params
from .cases import Case, CheckedVariant, Out, SkipCheck
from .checking import CheckFailure, Trial, cases_of, describe_mismatch, users_traceback
from .comparison import compare
from .guarded_tensors import Guarded, unlike
from .stopwatch import Stopwatch, race


class Referee(Protocol):
    """Outlives this process, which a candidate may end."""

    def enter(self, candidate: int | None) -> None:
        """That candidate is about to run; with None, the check's own code."""

    def passed(self, candidate: int, case: int) -> None: ...

    def failed(self, candidate: int, why: str) -> None: ...


class _Current:
    """Stands for whichever candidate is being tried, so that a case need be made only once."""

    kernel: KernelCall

    def __getattr__(self, name: str) -> Any:
        return getattr(self.kernel, name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.kernel(*arguments, **keywords)


class _RepeatedTrial(Trial):
    """Keeps its inputs and references on the device, where a large case is compared a hundred times as fast."""

    def __init__(self, kernel: KernelCall, case: Case, number: int) -> None:
        super().__init__(kernel, case, number)
        memory = self.device.memory
        self._given = [Guarded(each, memory, 0).tensor if torch.is_tensor(each) else each for each in self._given]
        self._known = {place: Trial._expected(self, place, output) for place, output in self.outputs.items()}
        self._references.clear()

    def _expected(self, place: int, output: Out) -> Any:
        return self._known[place]

    def _compare(self, place: int, expected: Any) -> list[Comparison]:
        actual, output = self._arguments[place], self.outputs[place]
        if actual.shape != expected.shape or not actual.numel() or not self.device.has_float64:
            return super()._compare(place, expected)
        return [compare(self.name, self._name(place), actual, expected, output.rtol, output.atol)]

    def fault(self) -> str:
        try:
            worst = max(self.run(), key=lambda found: found.excess, default=None)
        except (CheckFailure, OrchestratorError) as error:
            self.device.synchronise()  # raises if the device is of no further use
            return f"{self.name}: {error}"
        return describe_mismatch(worst) if worst and worst.wrong else ""

    def launch_again(self) -> None:
        self.launch(*self._arguments)

    def restore(self) -> None:
        for place, output in self.outputs.items():
            if output.initial is not None:
                self._arguments[place].copy_(self._given[place])


def warm_up(device: Device) -> None:
    """Has the device load what checking and timing use, which takes a GPU seconds."""
    if device.memory != "cpu":
        expected = torch.ones(64, 64, dtype=torch.float16, device=device.memory)
        guarded = Guarded(unlike(expected, expected.dtype), device.memory, 0)
        guarded.overrun()
        Stopwatch(device).seconds(lambda: None)
        if device.has_float64:
            compare("", "", guarded.tensor, expected, 0, 0)


class Field:
    """`passed` has the candidates and cases that an earlier process got through."""

    def __init__(self, kernels: dict[int, KernelCall], referee: Referee, passed: Collection[tuple[int, int]]) -> None:
        self.kernels, self.referee, self.passed = kernels, referee, passed
        self.current = _Current()
        self.current.kernel = next(iter(kernels.values()))
        self._is_checks_turn = True

    def run(self, target: Target, check: Check, load: Callable[[str, Params], KernelCall]) -> dict[int, float] | str:
        """Returns the finalists' seconds, or what is wrong with the check. What a candidate raises is raised."""
        try:
            largest = self._check(CheckedVariant(target, cast(KernelCall, self.current), True, load), check)
        except (Exception, SystemExit) as error:
            if not self._is_checks_turn:
                raise
            is_ours = isinstance(error, (CheckFailure, OrchestratorError, SkipCheck))
            return f"its check {'skips it' if isinstance(error, SkipCheck) else 'failed'}: " + (
                str(error) if is_ours else users_traceback(error)
            )
        return self._time(largest) if largest else {}

    def _enter(self, candidate: int | None) -> None:
        self.referee.enter(candidate)
        self._is_checks_turn = candidate is None
        self.current.kernel = self.kernels[min(self.kernels) if candidate is None else candidate]

    def _passes(self, candidate: int, trial: _RepeatedTrial) -> bool:
        self._enter(candidate)
        if fault := trial.fault():
            self.referee.failed(candidate, fault)
            del self.kernels[candidate]
        return not fault

    def _check(self, variant: CheckedVariant, check: Check) -> _RepeatedTrial | None:
        largest, largest_size = None, -1
        self._enter(None)
        for number, case in enumerate(cases_of(variant, check, 0), 1):
            trial = _RepeatedTrial(variant.kernel, case, number)
            for candidate in list(self.kernels):
                is_known = (candidate, number) in self.passed and trial.size  # one has to run, to place the tensors
                if not is_known and self._passes(candidate, trial):
                    self.referee.passed(candidate, number)
            if not self.kernels:
                return None
            if trial.size >= largest_size:
                largest, largest_size = trial, trial.size
            self._enter(None)
        if largest is None:
            raise CheckFailure(f"{check.function} yields no case")
        return largest

    def _time(self, trial: _RepeatedTrial) -> dict[int, float]:
        stopwatch = Stopwatch(trial.device)

        def sample(candidate: int) -> float:
            self._enter(candidate)
            return stopwatch.seconds(trial.launch_again, trial.restore)

        while self.kernels:
            medians = race(list(self.kernels), sample, kept=0)
            # Once more, for one that is right only the first time.
            if self._passes(min(medians, key=medians.__getitem__), trial):
                return medians
        return {}
