"""From a caller's parameters to one variant of a kernel."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..base.errors import UsageError, abridge, suggest
from ..model.kernel import DispatchKey, Kernel, Variant

Params = Mapping[str, Any] | str | None


def choose_variant(kernel: Kernel, params: Params) -> Variant:
    """`params` is a variant's key, or enough of its parameters. Those that `dispatch` rounds are rounded."""
    key, variants = kernel.key, kernel.variants
    if isinstance(params, str):
        found = [variant for variant in variants if variant.key == params]
        wanted = f"'{params}'"
    elif params is None or isinstance(params, Mapping):
        given = plain_params(params or {})
        names = {name for variant in variants for name in variant.params}
        for name in given.keys() - names:
            raise UsageError(f"the kernel '{key}' has no parameter '{name}'; {suggest(name, names)}")
        found = _nearest(variants, given, kernel.dispatch)
        wanted = " ".join(f"{name}={value}" for name, value in given.items())
    else:
        raise UsageError(f"`params` must be a mapping or a variant's key, but is {type(params).__name__}")
    if len(found) == 1:
        return found[0]
    choices = abridge([f"[{variant.description}]" for variant in found or variants], 8)
    if found:
        raise UsageError(f"{len(found)} variants of '{key}' fit; give the parameters of one: {choices}")
    raise UsageError(f"the kernel '{key}' has no variant {wanted}; add it to the manifest, or take one of {choices}")


def plain_params(params: Mapping[str, Any]) -> dict[str, Any]:
    return {str(name).replace("-", "_"): _plain(value) for name, value in params.items()}


def _plain(value: Any) -> Any:
    """A dtype stands for its name."""
    if hasattr(value, "item") and not isinstance(value, type):
        return value.item()
    if value is None or isinstance(value, (str, int, float, dict)):
        return value
    if isinstance(value, (list, tuple)):
        return list(value)
    return value.__name__ if isinstance(value, type) else str(value).removeprefix("torch.")


def _nearest(variants: list[Variant], given: Mapping[str, Any], dispatch: Sequence[DispatchKey]) -> list[Variant]:
    modes = {key.name: key.mode for key in dispatch if key.mode != "exact" and key.name in given}
    exact = [(name, value) for name, value in given.items() if name not in modes]
    return _rounded([v for v in variants if all(pair in v.values.items() for pair in exact)], given, [*modes.items()])


def _rounded(variants: list[Variant], given: Mapping[str, Any], modes: list[tuple[str, str]]) -> list[Variant]:
    """As the lookup: if the later parameters find nothing at the nearest value, the next nearest is tried."""
    if not modes:
        return variants
    (name, mode), *later = modes
    wanted = given[name]
    kinds = str if isinstance(wanted, str) else (int, float) if isinstance(wanted, (int, float)) else ()
    values = sorted({value for variant in variants if isinstance(value := variant.values.get(name), kinds)})
    upwards = [value for value in values if value >= wanted and mode != "at_most"]
    downwards = [value for value in reversed(values) if value <= wanted and mode != "at_least"]
    for value in upwards + downwards:
        if found := _rounded([variant for variant in variants if variant.values.get(name) == value], given, later):
            return found
    return []
