"""Does at build time what `triton.autotune` and `triton.heuristics` would do at each launch."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...base.errors import KeyedError, StepError
from ..configs import plain
from . import symbols
from .arguments import Arguments, names_in
from .symbols import Number, Opaque, Unknowable, condition_for, paths_through
from .types import NONE


class Need(NamedTuple):
    """A call must make this size expression true."""

    condition: str
    reason: str


class Case(NamedTuple):
    """This is one way in which the decorators may pass a launch on to the kernel."""

    values: dict[str, Any]  # It has every argument and option. A run-time argument has a symbol, or else None.
    needs: list[Need]


class Decorated:
    """A `@triton.jit` function with the decorators around it, of which the outermost comes first."""

    def __init__(self, function: Any, name: str) -> None:
        from triton.runtime import Autotuner, Heuristics, JITFunction

        self.layers, self.name = list[Any](), name
        self.tuner: Any = None
        while not isinstance(function, JITFunction):
            if isinstance(function, Autotuner) and self.tuner is None:
                self.tuner = function
            elif not isinstance(function, Heuristics):
                inner = f"{name}{'.fn' * (len(self.layers) + 1)}"
                fix = f"name what is inside it, as `{inner}`" if hasattr(function, "fn") else "name the kernel itself"
                cause = f"`grid` is for a @triton.jit function, and {name} has a {type(function).__name__} in its place"
                raise KeyedError(f"{cause}; {fix}", "function")
            self.layers.append(function)
            function = function.fn
        self.jit = function

    def configs(self, given: dict[str, Any]) -> list[Any]:
        """Returns the autotuner's, with what the manifest gives. If some agree with that already, only those count."""
        configs = self.tuner.configs if self.tuner else []
        agreeing = [each for each in configs if all(given.get(k, v) == v for k, v in each.all_kwargs().items())]
        return [_overridden(each, given) for each in agreeing or configs]

    def decided(self, config: Any) -> set[str]:
        """Returns the names that the decorators set."""
        of_heuristics = (name for each in self.layers if each is not self.tuner for name in each.values)
        return {*of_heuristics, *(config.all_kwargs() if config else ())}

    def cases(self, arguments: Arguments, config: Any) -> list[Case]:
        """Returns nothing if the autotuner would never take that config."""
        nullable = [name for name, kind in arguments.types.items() if NONE in kind.forms]
        cases = []
        for forms in itertools.product(*(arguments.types[name].forms[:2] for name in nullable)):
            absent = [name for name, form in zip(nullable, forms) if form == NONE]
            known = arguments.given | (config.all_kwargs() if config else {})
            values = {name: None if name in absent else _symbol(arguments, name, known) for name in arguments.types}
            cases.append(Case({k: v for k, v in values.items() if arguments.is_taken(k)} | arguments.given, []))
        for layer in self.layers:
            if layer is self.tuner:
                cases = [each for case in cases for each in self._tuned(case, config)]
                continue
            for name, rule in layer.values.items():
                cases = [each for case in cases for each in self._with_rule(case, name, rule, arguments.given)]
        return cases

    def _with_rule(self, case: Case, name: str, rule: Any, given: dict[str, Any]) -> Iterator[Case]:
        heuristic = f"the heuristic of {self.name} for '{name}'"
        fix = "Give the values to build in `codegen_args` or `variants`"
        try:
            paths = paths_through(lambda: rule(dict(case.values)))
            for each in (each.result for each in paths if type(each.result) is Opaque):
                each.refuse()
        except Unknowable as why:
            if name not in given:
                raise KeyedError(f"{heuristic} needs a launch, since {why}. {fix}", "codegen_args") from None
            yield case  # The manifest's value is then a constant like any other.
            return
        results = [each.result for each in paths]
        if name in given:
            values = [given[name]]
        elif any(type(each) is Number and not isinstance(each, bool) for each in results):
            raise KeyedError(f"{heuristic} depends on a run-time argument. {fix}, and each call checks", "codegen_args")
        else:
            values = [value for each in results for value in ([True, False] if type(each) is Number else [each])]
        for value in (each for at, each in enumerate(values) if each not in values[:at]):
            if (condition := condition_for(paths, value)) is not False:
                needs = (
                    [Need(condition, f"its heuristic does not give {name}={value}")] if condition is not True else []
                )
                yield Case(case.values | {name: value}, case.needs + needs)

    def _tuned(self, case: Case, config: Any) -> Iterator[Case]:
        values = case.values | config.all_kwargs()
        condition: str | bool = True
        if (prune := self.tuner.early_config_prune) and len(self.tuner.configs) > 1:
            # The rule may look for an argument among the positional ones or among the keywords.
            rule = functools.partial(prune, [config], dict(case.values), **case.values)
            condition = condition_for(self._following("`early_config_prune`", lambda: bool(list(rule()))), True)
        if condition is not False:
            if config.pre_hook:
                values = {name: copy.copy(each) if type(each) is Descriptor else each for name, each in values.items()}
                if len(self._following("`pre_hook`", lambda: config.pre_hook(dict(values)))) > 1:
                    raise StepError(f"the `pre_hook` of {self.name} branches on a run-time argument")
            needs = [] if condition is True else [Need(str(condition), "its autotuner rules this config out")]
            yield Case(values, case.needs + needs)

    def _following(self, what: str, function: Any) -> list[symbols.Path]:
        try:
            return paths_through(function)
        except Unknowable as why:
            inner = self.name + ".fn" * (self.layers.index(self.tuner) + 1)
            fix = f"To do its work yourself, write `function: {inner}` and give a config's values"
            raise KeyedError(f"the {what} of {self.name} needs a launch, since {why}. {fix}", "function") from None


class Descriptor:
    """Stands for a host tensor descriptor. A config's hook may set its block."""

    __slots__ = ("base", "block_shape", "padding", "shape")

    def __init__(self, base: Opaque, block_shape: list[Any], padding: str) -> None:
        self.base, self.shape, self.block_shape, self.padding = base, base.shape, block_shape, padding

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        from triton.tools.tensor_descriptor import TensorDescriptor

        return TensorDescriptor  # type: ignore[no-any-return]

    def __copy__(self) -> Descriptor:
        return Descriptor(self.base, self.block_shape, self.padding)


def _symbol(arguments: Arguments, name: str, known: dict[str, Any]) -> Any:
    kind = arguments.types[name]
    if kind.kind == "scalar":
        return Number(name, int if kind.is_integer else bool) if arguments.is_whole(name) else Opaque(name, float)

    def size_of(size: int | str) -> Any:
        is_passed = isinstance(size, str) and all(each in arguments.types for each in names_in(size))
        return size if isinstance(size, int) else Number(f"({size})") if is_passed else Opaque(size, int)

    layout = arguments.layout(name, known)
    tensor = symbols.tensor(name, kind.dtype, list(map(size_of, layout[0])) if layout else None)
    return Descriptor(tensor, list(kind.block), kind.padding) if kind.kind == "descriptor" else tensor


def _overridden(config: Any, given: dict[str, Any]) -> Any:
    config = copy.copy(config)
    vars(config).update({k: given[k] for k in config.all_kwargs() if k in given and k not in config.kwargs})
    config.kwargs = {name: given.get(name, each) for name, each in config.kwargs.items()}
    return config


def settings_of(config: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Returns what the config leaves to `tune`, in plain values."""
    return {name: plain(each) for name, each in config.all_kwargs().items() if name not in given}
