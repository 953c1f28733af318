"""From a caller's parameters to one variant of a kernel."""

import json
from collections.abc import Mapping
from typing import Any

from ..base.errors import UsageError, abridge, suggest
from ..contract.choice import choose, tree_of
from ..contract.values import is_same, plain, text_of
from ..model.kernel import Kernel, Variant
from ..model.values import parameter_name

Params = Mapping[str, Any] | str | None


def choose_variant(kernel: Kernel, params: Params) -> Variant:
    found = fitting_variants(kernel, params)
    if len(found) > 1:
        raise UsageError(f"{len(found)} variants of '{kernel.key}' fit; give the parameters of one: {_listed(found)}")
    return found[0]


def fitting_variants(kernel: Kernel, params: Params) -> list[Variant]:
    """`params` is a variant's key, or some of its parameters. Those that `dispatch` rounds are rounded."""
    key, variants = kernel.key, kernel.variants
    if isinstance(params, str):
        found = [variant for variant in variants if variant.key == params]
        wanted = f"'{params}'"
    elif params is None or isinstance(params, Mapping):
        given = {parameter_name(str(name)): value for name, value in (params or {}).items()}
        names = {name for variant in variants for name in variant.params}
        for name in given.keys() - names:
            raise UsageError(f"the kernel '{key}' has no parameter '{name}'; {suggest(name, names)}")
        wanted = " ".join(f"{name}={value}" for name, value in plain_params(given).items())
        found = _nearest(kernel, given)
    else:
        raise UsageError(f"`params` must be a mapping or a variant's key, but is {type(params).__name__}")
    if not found:
        fix = f"add it to the manifest, or take one of {_listed(variants)}"
        raise UsageError(f"the kernel '{key}' has no variant {wanted}; {fix}")
    return found


def defaults_left_out(kernel: Kernel, variant: Variant, params: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the function's defaults for what `params` leaves out. The variant must have its interface."""
    left_out = {key.name for key in kernel.dispatch} - set(map(parameter_name, params)) - kernel.read_from.keys()
    of_function = kernel.function_parameters(variant).items()
    # What the tensors show is checked when they are passed, so it does not take its default.
    return {name: json.loads(p.default) for name, p in of_function if name in left_out and p.default and not p.shown}


def plain_params(params: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return {parameter_name(str(name)): plain(value) for name, value in params.items()}
    except TypeError as error:
        raise UsageError(f"`params` is wrong: {error}") from None


def _listed(variants: list[Variant]) -> str:
    return abridge([f"[{variant.description}]" for variant in variants], 8)


def _nearest(kernel: Kernel, given: Mapping[str, Any]) -> list[Variant]:
    rounded = [key for key in kernel.dispatch if key.mode != "exact" and key.name in given]
    exact = {name: value for name, value in given.items() if name not in (key.name for key in rounded)}
    having = [each for each in kernel.variants if exact.keys() <= each.params.keys()]
    having = [each for each in having if all(is_same(value, each.params[n].value) for n, value in exact.items())]
    wanted = [(text_of if key.type == "const char *" else plain)(given[key.name]) for key in rounded]
    if not all(
        isinstance(value, str if key.type == "const char *" else (int, float))
        for key, value in zip(rounded, wanted, strict=True)
    ):
        return []
    tree = tree_of([[key.value_in(each) for key in rounded] for each in having], [key.mode for key in rounded])
    return [having[row] for row in choose(tree, wanted)]
