"""A kernel or some of its variants, as a command line names them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..base.errors import UsageError, suggest
from .kernel import Kernel, Variant
from .values import Scalar, parameter_name, scalar_of

# A comma may also stand inside a value, as in `shape=[2, 3],n=4`.
_BETWEEN_PARAMETERS = re.compile(r",(?=[A-Za-z_][\w-]*=)")


class Selector(NamedTuple):
    kernel: str
    variant: str | None = None  # what follows the colon: a key, or the parameters below
    params: Mapping[str, Scalar] = {}

    def matching(self, kernel: Kernel) -> list[Variant]:
        """`eps=1e-6` also finds 0.000001, unless some variant has it as typed."""
        if kernel.key != self.kernel:
            return []
        if not self.params:
            return [variant for variant in kernel.variants if not self.variant or self.variant == variant.key]
        found = kernel.variants
        for name, wanted in self.params.items():
            having = [variant for variant in found if name in variant.params]
            as_typed = [variant for variant in having if variant.params[name].text == wanted.text]
            found = as_typed or [variant for variant in having if _is_same(variant.params[name].value, wanted.value)]
        return found


def _is_same(one: object, other: object) -> bool:
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def parse_selector(text: str) -> Selector:
    """`kernel`, `kernel:variant_key`, or `kernel:name=value,name=value`."""
    kernel, colon, variant = text.partition(":")
    pairs = [part.partition("=") for part in _BETWEEN_PARAMETERS.split(variant) if "=" in variant]
    params = {parameter_name(name): scalar_of(value) for name, _, value in pairs}
    return Selector(kernel, variant if colon else None, params)


def check_selectors(kernels: Sequence[Kernel], selectors: Iterable[Selector]) -> None:
    for selector in selectors:
        key, wanted = selector.kernel, selector.variant or ""
        named = [kernel for kernel in kernels if kernel.key == key]
        if not named:
            raise UsageError(f"the targets in use have no kernel '{key}'; {suggest(key, {k.key for k in kernels})}")
        if not any(map(selector.matching, named)):
            choices = {variant.key for kernel in named for variant in kernel.variants if variant.key}
            raise UsageError(f"the kernel '{key}' has no variant '{wanted}'; {suggest(wanted, choices)}")


def narrowed(kernels: Iterable[Kernel], selectors: Sequence[Selector]) -> Iterator[Kernel]:
    """Yields the selected kernels, each with only its selected variants. No selector selects all."""
    for kernel in kernels:
        keys = {variant.key for selector in selectors for variant in selector.matching(kernel)}
        if variants := [variant for variant in kernel.variants if not selectors or variant.key in keys]:
            yield kernel._replace(variants=variants)
