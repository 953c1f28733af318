"""A call of a whole family: what it asks for, which variant serves that, and why none does.

A parameter that is left out is read from the tensors if it truly is a size or a dtype of theirs. Else it takes the
function's default. With no default, it may be left out only while a single value is built.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .checks import Call, Form, Parameter, Refusal, View, listed
from .choice import Nodes, Tree, choose, nearest_first, serves
from .sizes import Logic, Size, evaluate


class Reading(NamedTuple):
    """Where the tensors show a parameter. For a dtype, only the one tensor counts."""

    size: Size  # Its slots are places in `axes`.
    axes: tuple[tuple[int, int], ...]  # each a parameter of the entry, and an axis that may count from the end


class Key(NamedTuple):
    """A parameter that was compiled in."""

    name: str
    kind: str  # integer, real, boolean, text or dtype
    mode: str
    chooses: bool  # If it does not, a value that is given must be that of the variant which the others chose.
    readings: tuple[Reading, ...] = ()
    is_declared: bool = False  # Its reading is the manifest's, so no check of a tensor holds a variant to it.
    fallback: tuple[Any, ...] = ()  # It has the value that a call gets by leaving this out, if there is one.


class Variant(NamedTuple):
    description: str
    form: int
    values: tuple[Any, ...]  # for each key
    arch: str  # in a library for several, those that it is built for


class Family(NamedTuple):
    parameters: tuple[Parameter, ...]
    forms: tuple[Form, ...]
    keys: tuple[Key, ...]  # Those that choose come first.
    tree: Tree
    variants: tuple[Variant, ...]
    origin: str  # where to add a variant


def spelt(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return str(value).lower() if value is not None else "None"
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def read(key: Key, reading: Reading, given: Mapping[int, Any], logic: Logic) -> Any:
    """Returns what the tensors show, or None if one is missing or lacks the axis."""

    def size_at(slot: int) -> Any:
        view, axis = given.get(reading.axes[slot][0]), reading.axes[slot][1]
        return view.shape[axis] if isinstance(view, View) and -len(view.shape) <= axis < len(view.shape) else None

    if key.kind == "dtype":
        return getattr(given.get(reading.axes[0][0]), "dtype", None)
    return evaluate(reading.size, size_at, logic)


def check_served(key: Key, built: Any, given: Mapping[int, Any], logic: Logic) -> None:
    """Raises Refusal if a variant that the caller picked is not for what `read_from` finds in the tensors."""
    for reading in key.readings:
        if (shown := read(key, reading, given, logic)) is not None and not serves(key.mode, built, shown):
            raise Refusal(f"{reading.size.text} is {shown}, which a variant with {key.name}={built} does not serve")


class Request:
    """`given` is as for a Call. `passed` has, by their places, the keys that the caller did not leave out."""

    def __init__(
        self, family: Family, given: Mapping[int, Any], passed: Mapping[int, Any], device: str, logic: Logic
    ) -> None:
        self.family, self.given, self.passed, self.device, self.logic = family, given, passed, device, logic
        self.wanted = dict(passed)
        self.variant: Variant | None = None

    def call_of(self, form: Form) -> Call:
        return Call(self.family.parameters, form, self.given, self.device, self.logic)

    def choose(self, to_try: Nodes = nearest_first) -> Variant | None:
        """Raises Refusal if it cannot be told what the call asks for."""
        for at, key in enumerate(self.family.keys):
            if key.chooses and at not in self.passed:
                self.wanted[at] = self._left_out(at)
        found = choose(self.family.tree, [self.wanted.get(at) for at in range(len(self.family.keys))], to_try)
        self.variant = self.family.variants[found[0]] if found else None
        return self.variant

    def settle(self, variant: Variant) -> Call:
        """Raises Refusal unless the call fits that variant."""
        call = self.call_of(self.family.forms[variant.form])
        call.settle()
        for at, (key, built) in enumerate(zip(self.family.keys, variant.values, strict=True)):
            if at in self.wanted and not key.chooses and not serves("exact", built, self.wanted[at]):
                raise Refusal(f"'{key.name}' is {spelt(self.wanted[at])}, but this was built for {spelt(built)}")
            if key.is_declared and at in self.passed:
                check_served(key, built, self.given, self.logic)
        return call

    def _left_out(self, at: int) -> Any:
        key = self.family.keys[at]
        for reading in key.readings:
            if (shown := read(key, reading, self.given, self.logic)) is not None:
                return shown
        for parameter, axis in (place for reading in key.readings for place in reading.axes):
            view = self.given.get(parameter)
            if isinstance(view, View) and not -len(view.shape) <= axis < len(view.shape):
                self.call_of(self.family.forms[0]).check_rank(parameter)
                name = self.family.parameters[parameter].name
                raise Refusal(f"'{name}' has shape {listed(view.shape)}: its rank is too low to show '{key.name}'")
        if not key.fallback:
            raise Refusal(f"'{key.name}' must be given: it has no default, and no tensor shows it")
        return key.fallback[0]

    def is_clear(self) -> bool:
        """Returns whether all that the call says agrees, so that a variant could be built for it."""
        layouts = self.family.forms[self.variant.form if self.variant else 0].layouts
        for at, key in enumerate(self.family.keys):
            if not key.chooses and at in self.wanted:
                built = [self.variant] if self.variant else self.family.variants
                if not any(serves("exact", each.values[at], self.wanted[at]) for each in built):
                    return False
            for reading in key.readings if key.chooses and not key.is_declared else ():
                if isinstance(view := self.given.get(reading.axes[0][0]), View):
                    layout = layouts[reading.axes[0][0]]
                    has_rank = not layout.has_shape or len(view.shape) == len(layout.shape)
                    if not has_rank or not serves("exact", read(key, reading, self.given, self.logic), self.wanted[at]):
                        return False
        return True

    def text(self) -> str:
        """Returns what was asked for; or, if that is not clear, what was passed."""
        keys, is_clear = self.family.keys, self.is_clear()
        views = sorted((at, each) for at, each in self.given.items() if isinstance(each, View) and not is_clear)
        words = [f"{self.family.parameters[at].name}={view.dtype}{listed(view.shape)}" for at, view in views]
        shown = (at for at in sorted(self.wanted) if (keys[at].chooses if is_clear else at in self.passed))
        return " ".join([*words, *(f"{keys[at].name}={spelt(self.wanted[at])}" for at in shown)])

    def why_none(self) -> str:
        lines = [f"no variant fits {self.text()}. The nearest:"]
        for variant in sorted(self.family.variants, key=self._distance)[:3]:
            try:
                self.call_of(self.family.forms[variant.form]).settle()
                at = self._unserved(variant)[0]
                lines.append(f"  [{variant.description}]: '{self.family.keys[at].name}' is {spelt(self.wanted[at])}")
            except Refusal as why:
                lines.append(f"  [{variant.description}]: {why}")
        return "\n".join([*lines, f"Add one to {self.family.origin}, or ask supports() first and fall back"])

    def _unserved(self, variant: Variant) -> Sequence[int]:
        keys = enumerate(self.family.keys)
        return [at for at, key in keys if key.chooses and not serves(key.mode, variant.values[at], self.wanted[at])]

    def _distance(self, variant: Variant) -> tuple[int, float]:
        pairs = [(variant.values[at], self.wanted[at]) for at in self._unserved(variant)]
        numbers = [pair for pair in pairs if all(type(each) is int for each in pair)]
        return len(pairs), sum(abs(float(built) - float(wanted)) for built, wanted in numbers)
