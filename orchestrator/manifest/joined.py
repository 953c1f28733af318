"""The kernels of a target with several architectures, as callers see them: each once, with the variants of all."""

from collections.abc import Mapping

from ..model.kernel import Files, Variant
from .families.names import by_values, variants_place
from .kernels import ResolvedKernel, check_collisions
from .text.nodes import Node, Problems, plain

# They name or describe the kernel in the library, which has it once.
_SHARED_KEYS = "kernel_name entry_macro cmake_name defines wrappers templates check torch exports variant_order".split()


def join_kernels(by_arch: Mapping[str, list[ResolvedKernel]], problems: Problems) -> list[ResolvedKernel]:
    by_key: dict[str, dict[str, ResolvedKernel]] = {}
    for arch, kernels in by_arch.items():
        for kernel in kernels:
            by_key.setdefault(kernel.model.key, {})[arch] = kernel
    joined = [_join(by_key[key], problems) for key in sorted(by_key)]
    check_collisions(joined, problems)
    return joined


def _join(forms: dict[str, ResolvedKernel], problems: Problems) -> ResolvedKernel:
    (first_arch, first), *others = forms.items()
    first = first._replace(warnings=list(dict.fromkeys(each for form in forms.values() for each in form.warnings)))
    if not all(form.model.variants for form in forms.values()):  # unread, or an error has been told
        return first._replace(model=first.model._replace(variants=[]))
    for arch, other in others:
        _check_shared(first, other, f"'{first.model.key}' differs between {first_arch} and {arch}", problems)
    variants: dict[str, Variant] = {}
    for arch, form in forms.items():
        for variant in form.model.variants:
            known = variants.setdefault(variant.key, variant)
            if (known.params, known.stem) != (variant.params, variant.stem) and form.model.stem == first.model.stem:
                _report_clash(form, known, variant, arch, problems)
            variants[variant.key] = known._replace(archs={**known.archs, arch: Files()})
    listed = list(variants.values())
    if all(_is_sorted(form.model.variants) for form in forms.values()) and first.spec.variant_order != "listed":
        listed.sort(key=lambda variant: by_values(variant.params))
    if first.model.has_lookup and all(form.model.dispatch == first.model.dispatch for _, form in others):
        _check_lookup(first, listed, problems)
    return first._replace(model=first.model._replace(variants=listed))


def _is_sorted(variants: list[Variant]) -> bool:
    return variants == sorted(variants, key=lambda variant: by_values(variant.params))


def _place(kernel: ResolvedKernel) -> Node:
    return variants_place(kernel.node) if kernel.model.family else kernel.key_node


def _check_shared(first: ResolvedKernel, other: ResolvedKernel, differs: str, problems: Problems) -> None:
    def written(kernel: ResolvedKernel, key: str) -> object:
        return plain(node.data()) if (node := kernel.node.get(key)) else None

    for key in (key for key in _SHARED_KEYS if written(first, key) != written(other, key)):
        place = other.node.get(key) or first.place_of(key)
        problems.add(place, f"`{key}` of {differs}, but the library has it once; give it for the whole target")
    if first.model.family != other.model.family:
        family = first if first.model.family else other
        problems.add(_place(family), f"{differs}: only one has variants. Give them to both, or make two kernels")
    elif first.model.dispatch != other.model.dispatch:
        shown = [", ".join(" ".join(key) for key in each.model.dispatch) for each in (first, other)]
        fix = "give both one `dispatch`, and put what only one needs in its `codegen_args` or `flags`"
        problems.add(_place(other), f"the lookup of {differs}: ({shown[0]}) and ({shown[1]}); {fix}")


def _report_clash(kernel: ResolvedKernel, known: Variant, variant: Variant, arch: str, problems: Problems) -> None:
    key, first = kernel.model.key, next(iter(known.archs))
    if known.params != variant.params:
        both = f"{known.description} for {first} and {variant.description} for {arch}"
        message = f"'{key}' has the variant key {variant.key} as {both}; add the difference to its `variant_key`"
        problems.add(kernel.place_of("variant_key"), message)
    else:
        both = f"{known.symbol} for {first} and {variant.symbol} for {arch}"
        problems.add(
            kernel.place_of("symbol"), f"'{key}' has the symbol {both}; give all one `symbol`, without {{arch}}"
        )


def _check_lookup(kernel: ResolvedKernel, variants: list[Variant], problems: Problems) -> None:
    """The lookup does not ask which device is current."""
    found: dict[tuple[object, ...], Variant] = {}
    for variant in variants:
        other = found.setdefault(tuple(key.value_in(variant) for key in kernel.model.dispatch), variant)
        if other.archs.keys() != variant.archs.keys():
            both = " from ".join(f"{each.key} ({', '.join(each.archs)})" for each in (other, variant))
            fix = "give them the same parameters and key, and put what differs in each one's `codegen_args` or `flags`"
            problems.add(_place(kernel), f"the lookup of '{kernel.model.key}' cannot tell {both}; {fix}")
            return
