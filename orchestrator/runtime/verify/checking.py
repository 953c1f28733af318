"""Runs one variant on the cases of its check, in this process."""

import importlib.util
import inspect
import math
import os
import random
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import torch

from ...base.code import PACKAGE
from ...base.errors import OrchestratorError, suggest
from ...model.kernel import Check
from ...model.results import CheckOutcome, Comparison, Timing
from ..kernel import KernelCall
from .cases import Case, CheckedVariant, Out, SkipCheck
from .comparison import compare
from .guarded_tensors import Guarded, as_tensor, unlike
from .timing import seconds_per_call


class CheckFailure(Exception):
    pass


def check_variant(
    variant: CheckedVariant, check: Check, seed: int, on_case: Callable[[str], None], misjudged: Sequence[str] = ()
) -> CheckOutcome:
    cases, worst = 0, None
    trial = largest = None
    try:
        for cases, case in enumerate(cases_of(variant, check, seed), 1):
            trial = Trial(variant.kernel, case, cases)
            on_case(trial.name)
            worst = max(filter(None, [worst, *trial.run(misjudged)]), key=lambda found: found.excess, default=None)
            if variant.bench and (largest is None or trial.size >= largest.size):
                largest = trial
            trial = None
        if not cases:
            raise CheckFailure(f"{check.function} yields no case")
        if worst and worst.wrong:
            raise CheckFailure(describe_mismatch(worst))
        return CheckOutcome("passed", "", cases, worst, largest.time() if largest else None)
    except SkipCheck as reason:
        if not (worst and worst.wrong):
            return CheckOutcome("skipped", str(reason))
        message = describe_mismatch(worst)
    except (CheckFailure, OrchestratorError) as error:
        message = f"{trial.name}: {error}" if trial else str(error)
    except (Exception, SystemExit) as error:
        message = (f"{trial.name}: " if trial else "") + users_traceback(error)
    return CheckOutcome("failed", message, cases, worst)


def cases_of(variant: CheckedVariant, check: Check, seed: int) -> Iterator[Case]:
    function = _check_function(check.file, check.function, tuple(check.path))
    _seed(seed)
    return (case if isinstance(case, Case) else _case_from(case) for case in _cases(function, variant))


def describe_mismatch(worst: Comparison) -> str:
    return (
        f"{worst.case}: {worst.argument}{worst.index} is {worst.actual:.9g}, but must be "
        f"{worst.expected:.9g} (off by {worst.error:.3g}, allowed {worst.allowed:.3g}); "
        f"{worst.wrong} of {worst.elements} elements wrong"
    )


def users_traceback(error: BaseException) -> str:
    ours = PACKAGE + "/"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith((ours, "<frozen"))]
    return "".join([*traceback.format_exception_only(error), *traceback.format_list(frames)]).rstrip()


def _seed(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if importlib.util.find_spec("numpy"):
        importlib.import_module("numpy.random").seed(seed % 2**32)


@cache
def _check_module(file: str, path: tuple[str, ...]) -> Any:
    sys.path[:0] = path
    spec = importlib.util.spec_from_file_location(f"_check_{len(sys.modules)}", file)
    if not spec or not os.path.isfile(file):
        raise CheckFailure(f"its check {file} is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Not from a .pyc, which misses an edit that keeps the file's size within one second.
    with open(file, "rb") as source:
        exec(compile(source.read(), file, "exec", dont_inherit=True), vars(module))
    return module


def _check_function(file: str, name: str, path: tuple[str, ...]) -> Any:
    module = _check_module(file, path)
    if not callable(getattr(module, name, None)):
        functions = [each for each, value in vars(module).items() if inspect.isfunction(value)]
        raise CheckFailure(f"{file} has no function '{name}'; {suggest(name, functions)}")
    return getattr(module, name)


def _cases(function: Any, variant: CheckedVariant) -> Iterable[Any]:
    offered = {"variant": variant, "params": variant.params, **variant.params}
    keywords: dict[str, object] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            keywords |= variant.params
        elif name in offered:
            keywords[name] = offered[name]
        elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
            raise CheckFailure(f"{function.__name__} takes '{name}', which the variant lacks; {suggest(name, offered)}")
    return function(**keywords) or ()


def _case_from(yielded: Any) -> Case:
    if isinstance(yielded, Out):
        return Case(yielded)
    if not isinstance(yielded, (tuple, list)):
        raise CheckFailure(f"a check yields the kernel's arguments or a Case, not {type(yielded).__name__}")
    return Case(*yielded)


class Trial:
    """One case, on the kernel's device."""

    def __init__(self, kernel: KernelCall, case: Case, number: int) -> None:
        self.kernel, self.device = kernel, kernel.runs_on
        self.case = case
        self.launch = case.run or kernel
        self.outputs = {place: each for place, each in enumerate(case.arguments) if isinstance(each, Out)}
        self._given = [as_tensor(each.initial if isinstance(each, Out) else each) for each in case.arguments]
        shown = (
            ("x".join(map(str, each.shape)) or "scalar") if isinstance(each, torch.Tensor) else repr(each)
            for each in self._given
            if each is not None
        )
        self.name = case.name or f"case {number} ({', '.join(shown)})"
        self.size = 0
        self._arguments: list[Any] = []
        self._references: dict[int, list[Any]] = {}

    def _parameter(self, place: int) -> Any:
        signature = self.kernel.signature
        parameters = signature.full if len(self._given) > len(signature.short) else signature.short
        return parameters[place] if place < len(parameters) and not self.case.run else None

    def _name(self, place: int) -> str:
        return getattr(self._parameter(place), "name", f"argument {place + 1}")

    def _expected(self, place: int, output: Out) -> Any:
        expected = output.reference
        if callable(expected):
            self._references[place] = [self._copy(each) for each in output.arguments]
            expected = expected(*self._references[place])
        if is_plain := isinstance(expected, (int, float, list, tuple)):
            expected = torch.tensor(expected, dtype=torch.float64)
        if not is_plain and not hasattr(expected, "shape"):
            raise CheckFailure(f"the reference of '{self._name(place)}' gives {type(expected).__name__}, not a tensor")
        return torch.as_tensor(as_tensor(expected)).to(self.device.memory)

    def _copy(self, value: Any) -> Any:
        """A reference gets torch tensors on the device, and NumPy arrays as they are. It may change them."""
        if isinstance(value, torch.Tensor):
            return value.detach().to(self.device.memory, copy=True)
        return value.copy() if hasattr(value, "__array_interface__") else value

    def _stage(self, expected: dict[int, Any]) -> dict[int, Guarded]:
        by_identity: dict[int, Guarded] = {}  # a tensor that is given twice stays one tensor
        staged = {}
        for place, value in enumerate(self._given):
            written = self.case.arguments[place]
            identity = id(written.initial if isinstance(written, Out) and value is not None else written)
            if value is None and place in expected:
                dtype = getattr(torch, getattr(self._parameter(place), "dtype", None) or "", expected[place].dtype)
                value, identity = unlike(expected[place], dtype), -place
            if isinstance(value, torch.Tensor):
                if identity not in by_identity:
                    by_identity[identity] = Guarded(value, self.device.memory, place)
                staged[place] = by_identity[identity]
        return staged

    def run(self, misjudged: Sequence[str] = ()) -> list[Comparison]:
        """Returns a comparison for each output. Any other fault is raised."""
        if not self.outputs and self.case.returns is None:
            raise CheckFailure("it expects nothing; mark each output with Out(...) or InOut(...)")
        expected = {place: self._expected(place, output) for place, output in self.outputs.items()}
        dtypes = {each.dtype for each in (*self._given, *expected.values()) if isinstance(each, torch.Tensor)}
        for dtype in (name for name in misjudged if getattr(torch, name) in dtypes):
            raise SkipCheck(f"not checked: {self.name} has a {dtype} tensor, which the simulator computes wrongly")
        staged = self._stage(expected)
        self._arguments = [staged[place].tensor if place in staged else v for place, v in enumerate(self._given)]
        self.size = sum(each.tensor.numel() for each in staged.values())
        returned = self.launch(*self._arguments)
        self.device.synchronise()
        written = [staged[place] for place in self.outputs if place in staged]
        for place, each in staged.items():
            if side := each.overrun():
                raise CheckFailure(f"the kernel wrote outside '{self._name(place)}', {side}")
            if each not in written and each.is_changed():
                raise CheckFailure(f"the kernel changed its input '{self._name(place)}'; if it may, use InOut(...)")
        wanted = self.case.returns
        if wanted is not None and not _is_same_result(returned, wanted):
            raise CheckFailure(f"the kernel returned {returned}, but must return {wanted}")
        return [found for place in self.outputs for found in self._compare(place, expected[place])]

    def _compare(self, place: int, expected: Any) -> list[Comparison]:
        actual, output, name = self._arguments[place], self.outputs[place], self._name(place)
        if actual.shape != expected.shape:
            raise CheckFailure(f"'{name}' has shape {list(actual.shape)}, and its reference {list(expected.shape)}")
        if not actual.numel():
            return []
        return [compare(self.name, name, actual.cpu(), expected.cpu(), output.rtol, output.atol)]

    def time(self) -> Timing:
        references = [(self.outputs[place].reference, arguments) for place, arguments in self._references.items()]

        def run_references() -> None:
            for function, arguments in references:
                function(*arguments)

        seconds = seconds_per_call(lambda: self.launch(*self._arguments), self.device.synchronise)
        return Timing(
            self.name, seconds, seconds_per_call(run_references, self.device.synchronise) if references else None
        )


def _is_same_result(returned: Any, wanted: Any) -> bool:
    if isinstance(returned, float):
        return math.isclose(returned, float(wanted), rel_tol=1e-4, abs_tol=1e-4)
    return bool((returned or 0) == wanted)
