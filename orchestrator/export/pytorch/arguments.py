"""An operator's arguments: their names, their order and their defaults, all from the kernel's function."""

import keyword
import math
import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import Any

from ...base.c_text import ascii_name
from ...contract.description import Position, defaults_of, jit_order, shown_slots
from ...contract.request import Family, Key
from ...model.kernel import Kernel
from ...model.signature import Signature
from .package.table import Argument, Operator

# torch.compile passes a mutating operator's arguments by name, beside arguments of its own.
_TORCH_USES = ("mode", "ctx")


class _Names:
    """Gives each argument a name that Python, the schema and torch.compile all accept."""

    def __init__(self) -> None:
        self.taken = {"self", "AttributeError"}

    def both(self, written: str) -> tuple[str, str]:
        """Returns its name in the schema, and in the package's function."""
        name = ascii_name(written).lstrip("_")
        name = name if name[:1].isalpha() else f"x{name}"
        while keyword.iskeyword(name) or name in self.taken or (name in _TORCH_USES and f"{name}_" in self.taken):
            name += "_"
        names = name + "_" * (name in _TORCH_USES), name
        self.taken.update(names)
        return names


def operator_of(kernel: Kernel, family: Family, signature: Signature, given: list[int]) -> Operator:
    """`given` are the places of the tensors that a caller passes."""
    names, defaults = _Names(), defaults_of(signature)
    shown = set.intersection(*(shown_slots(form, given) for form in family.forms))
    of_function = kernel.function_parameters(kernel.variants[0])
    positions = jit_order(signature, list(of_function))
    # A size that the tensors show is an argument only if the function has it as a parameter.
    run_time = {
        at: _run_time(family, at, at in shown, defaults, names)
        for at, each in enumerate(family.parameters)
        if each.kind not in ("stream", "tensor") or at in given
        if at not in shown or each.name in of_function or any(position.slot == at for position in positions)
    }
    compiled_in = {key.name: _compiled_in(family, at, key, names) for at, key in enumerate(family.keys)}
    needed = [each for at, each in run_time.items() if at not in shown]
    positional, second = _orders(positions, needed, run_time, compiled_in)
    keywords = [each for each in [*run_time.values(), *compiled_in.values()] if each not in positional]
    own_names = {each.name: name for name, each in of_function.items() if name in compiled_in and each.name != name}
    aliases = {own: compiled_in[name].keyword for own, name in own_names.items() if names.both(own) == (own, own)}
    arguments, places = (*without_gaps(positional), *keywords), tuple(map([*positional, *keywords].index, second))
    return Operator(kernel.kernel_name, kernel.key, family, kernel.family, arguments, len(positional), places, aliases)


def _orders(
    positions: list[Position], needed: list[Argument], run_time: dict[int, Argument], compiled_in: dict[str, Argument]
) -> tuple[list[Argument], list[Argument]]:
    """Returns the schema's positional arguments, and the JIT's order if that is a second one."""
    as_the_jit: list[Argument] = []
    for position in positions:
        if position.slot < 0 and position.name not in compiled_in:
            # No call can pass this one, so no later argument that may be left out can have its place.
            needed = [each for each in needed if each in as_the_jit or not each.default]
            break
        as_the_jit.append(run_time[position.slot] if position.slot >= 0 else compiled_in[position.name])
    as_the_jit += [each for each in needed if each not in as_the_jit]
    # Two orders cannot be mistaken for each other while all that moves must be given.
    moved = [each for place, each in enumerate(needed) if as_the_jit[place] != each]
    if moved and not any(each.default for each in moved):
        return needed, as_the_jit
    # A parameter for which None is a value cannot fill a gap, since None would then mean that it was left out.
    if any(each.key >= 0 and not each.default for each in dropwhile(lambda each: not each.default, as_the_jit)):
        return [each for each in needed if each.kind == "tensor" or not each.default], as_the_jit
    return as_the_jit, []


def without_gaps(positional: Sequence[Argument]) -> list[Argument]:
    """Neither Python nor a schema lets an argument without a default follow one with a default."""
    first = next((place for place, each in enumerate(positional) if each.default), len(positional))
    later = [
        each
        if each.default
        else each._replace(is_optional=True, none_is_left_out=each.kind != "tensor", default=(None,))
        for each in positional[first:]
    ]
    return [*positional[:first], *later]


def _run_time(family: Family, at: int, is_shown: bool, defaults: dict[int, Any], names: _Names) -> Argument:
    parameter, layouts = family.parameters[at], [form.layouts[at] for form in family.forms]
    argument = Argument(*names.both(parameter.name), parameter.kind, slot=at)
    if parameter.kind == "tensor":
        is_optional = at in defaults or any(each.is_optional for each in layouts)
        default = (None,) * (at in defaults)
        return argument._replace(
            is_written=any(e.is_written for e in layouts), is_optional=is_optional, default=default
        )
    if at not in defaults and not is_shown:
        return argument
    value = {"integer": int, "boolean": bool}.get(parameter.kind, float)(defaults.get(at, 0))
    if not is_shown and _can_be_spelt(value):
        return argument._replace(default=(value,))
    return argument._replace(
        is_optional=True, none_is_left_out=True, default=(None,), fallback=(value,) * (not is_shown)
    )


def _compiled_in(family: Family, at: int, key: Key, names: _Names) -> Argument:
    """The schema has the default itself wherever it can, so that a None which is passed stays a value."""
    argument = Argument(*names.both(key.name), key.kind, key=at, is_optional=True)
    if key.fallback and not key.readings and _can_be_spelt(key.fallback[0]):
        return argument._replace(default=key.fallback)
    if key.chooses and any(each.values[at] is None for each in family.variants):
        return argument
    return argument._replace(none_is_left_out=True, default=(None,))


def _can_be_spelt(value: Any) -> bool:
    """Returns whether a schema can have it as a default."""
    if isinstance(value, str):
        return bool(re.fullmatch(r"[ -~]*", value))
    return value is None or (math.isfinite(value) and (isinstance(value, float) or abs(value) < 2**63))
