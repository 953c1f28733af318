"""A family's variant keys, and the arguments of its lookup."""

import re
from typing import Any

from ...base.errors import suggest
from ...base.files import digest_of
from ...model.kernel import DispatchKey, Variant
from ...model.values import Scalar, parameter_name
from ..keys import DISPATCH_MODES
from ..text.nodes import Node, Problems
from ..validation import describe
from .saved import SAVED
from .variants import Assignment, Matrices, identity_of_row

_LONGEST_KEY = 40
PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w-]*)\}")


def _spelling(variant: Variant) -> str:
    """Returns a text like the variant's description, in which 1 and "1" differ."""
    return " ".join(f"{name}={value!r}" for name, value in variant.values.items())


def key_text(value: Any) -> str:
    """Returns a value as part of a symbol: -1.5 is m1p5."""
    if isinstance(value, (list, dict)):
        return "x".join(map(key_text, value.values() if isinstance(value, dict) else value))
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (int, float)):
        return repr(value).replace("-", "m").replace(".", "p").replace("+", "")
    return re.sub(r"[^A-Za-z0-9_]", lambda match: "_" if match[0].isascii() else f"u{ord(match[0]):04x}", value)


def _short_key(key: str, params: Assignment) -> str:
    """A recorded row may have dozens of parameters, and values that differ only in their type."""
    if len(key) <= _LONGEST_KEY and (all(type(each.value) is int for each in params.values()) or [*params] == [SAVED]):
        return key
    return f"{key[:_LONGEST_KEY]}_{digest_of(repr(sorted((name, each.value) for name, each in params.items())))[:8]}"


def name_variants(
    assignments: list[Assignment], kernel: Node, context: Assignment, matrices: Matrices
) -> list[Variant]:
    problems = matrices.problems
    template = kernel.get("variant_key")
    place = template or variants_place(kernel)
    variants: dict[str, Variant] = {}
    for params in assignments:
        own = matrices.own_keys.get(identity_of_row(params)) if matrices.own_keys else None
        if own:
            key = own.value.text
        elif template is None or not isinstance(template.value, Scalar):
            key = "_".join(f"{name}{key_text(value.value)}" for name, value in params.items())
            key = key if has_lookup(kernel) else _short_key(key, params)
        elif (filled := _fill("variant_key", template, context | params, problems)) is None:
            return []
        else:
            key = filled
        variant = Variant(key, params)
        if (other := variants.setdefault(key, variant)) is not variant:
            fix = "add a parameter to `variant_key`" if template else "change a value, or set `variant_key`"
            clash = f"the variants ({_spelling(other)}) and ({_spelling(variant)}) both get the key '{key}'"
            problems.add(own or place, f"{clash}; {'give this row another' if own else fix}")
            return []
    return list(variants.values())


def with_symbols(
    variants: list[Variant], template: Node, context: Assignment, prefix: str, problems: Problems
) -> list[Variant]:
    """Names the variants by the kernel's `symbol`."""
    named: dict[str, Variant] = {}
    for variant in variants:
        values = variant.params | context | {"variant_key": Scalar(variant.key, variant.key)}
        if (symbol := _fill("symbol", template, values, problems)) is None:
            return variants
        if (prefix + symbol)[0].isdigit() or not symbol.endswith("_call"):
            problems.add(template, f"`symbol` gives '{symbol}'; it must start with a letter, and end with _call")
            return variants
        if symbol in named:
            both = f"({_spelling(named[symbol])}) and ({_spelling(variant)})"
            problems.add(template, f"the variants {both} both get the symbol {symbol}; put {{variant_key}} in it")
            return variants
        named[symbol] = variant._replace(stem=prefix + symbol.removesuffix("_call"))
    return list(named.values())


def variants_place(kernel: Node) -> Node:
    return kernel.key(next(filter(kernel.get, ("variants", "saved")), "variants_from"))


def has_lookup(kernel: Node) -> bool:
    dispatch = kernel.get("dispatch")
    return not kernel.get("saved") and not (dispatch and getattr(dispatch.value, "value", None) is False)


def looked_up_names(kernel: Node) -> set[str] | None:
    """Returns None if the lookup takes every parameter."""
    if not has_lookup(kernel):
        return set()
    if (node := kernel.get("dispatch")) is None:
        return None
    items = node.value if isinstance(node.value, list) else [node]
    names = (name for item in items for name in (item.keys or [getattr(item.value, "text", "")]))
    return set(map(parameter_name, names)) or None


def by_values(params: Assignment) -> list[tuple[str, bool, Any]]:
    """Returns an order in which that of the manifest makes no difference."""
    is_number = {name: isinstance(scalar.value, (int, float)) for name, scalar in params.items()}
    return [(name, not is_number[name], s.value if is_number[name] else s.text) for name, s in params.items()]


def _fill(what: str, template: Node, values: Assignment, problems: Problems) -> str | None:
    text = template.value.text
    for name in PLACEHOLDER.findall(text):
        if parameter_name(name) not in values:
            problems.add(template, f"`{what}` names no parameter '{name}' of every variant; {suggest(name, values)}")
            return None
    key = PLACEHOLDER.sub(lambda match: key_text(values[parameter_name(match[1])].value), text)
    if not re.fullmatch(r"[A-Za-z0-9_]+", key):
        problems.add(template, f"`{what}` gives '{key}', which cannot be part of a symbol; use letters, digits and _")
        return None
    return key


def read_dispatch(
    variants: list[Variant], kernel: Node, declared: Node | None, problems: Problems
) -> list[DispatchKey]:
    parameters = list(dict.fromkeys(name for variant in variants for name in variant.params))
    node = declared or kernel.get("dispatch")
    place = node or variants_place(kernel)
    modes = _written_modes(node, parameters, problems) if node else dict.fromkeys(parameters, "exact")
    if modes is None:
        return []
    keys = []
    for name, mode in modes.items():
        if lacking := next((variant for variant in variants if name not in variant.params), None):
            problems.add(
                place,
                f"the lookup takes '{name}', but the variant ({_spelling(lacking)}) has none; "
                "give it one, or leave the parameter out of `dispatch`",
            )
            return []
        kinds = {type(variant.params[name].value) for variant in variants}
        c_type = "int64_t" if kinds <= {int, bool} else "double" if kinds <= {int, bool, float} else "const char *"
        if mode != "exact" and c_type == "const char *" and kinds & {int, float}:
            text = next(v.params[name].text for v in variants if not isinstance(v.params[name].value, (int, float)))
            problems.add(place, f"'{name}' mixes numbers with the text '{text[:60]}', which `{mode}` cannot order")
        keys.append(DispatchKey(name, mode, c_type))
    seen: dict[tuple[object, ...], Variant] = {}
    for variant in variants:
        if (other := seen.setdefault(tuple(key.value_in(variant) for key in keys), variant)) is not variant:
            problems.add(
                place,
                f"the lookup cannot tell the variants ({_spelling(other)}) and ({_spelling(variant)}) apart; "
                "add a parameter to `dispatch`, or exclude one",
            )
            break
    return keys


def _written_modes(node: Node, parameters: list[str], problems: Problems) -> dict[str, str] | None:
    before = len(problems.found)
    pairs: list[tuple[Node, Node | None]] = []
    for item in node.value if isinstance(node.value, list) else [node]:
        pairs += (
            [(item.key(key), item.get(key)) for key in item.value] if isinstance(item.value, dict) else [(item, None)]
        )
    modes: dict[str, str] = {}
    for key, mode in pairs:
        name = parameter_name(key.value.text) if isinstance(key.value, Scalar) else ""
        written = "exact" if mode is None else mode.value.text if isinstance(mode.value, Scalar) else ""
        if name not in parameters:
            problems.add(key, f"`dispatch` names no parameter {describe(key)}; {suggest(name, parameters)}")
        elif name in modes:
            problems.add(key, f"`dispatch` names '{name}' twice")
        elif mode and written not in DISPATCH_MODES:
            problems.add(mode, f"{describe(mode)} is not a dispatch mode; {suggest(written, DISPATCH_MODES)}")
        else:
            modes[name] = written
    return modes if len(modes) == len(pairs) and len(problems.found) == before else None
