"""The Python package around the operators: a function for each, their tables, and type stubs."""

import re
from collections.abc import Callable, Sequence

from ...base.files import digest_of
from .package.table import Argument, Operator
from .schema import aliased_schema, jit_schemas, with_keywords
from .source import OLDEST_TORCH

LIBRARY = "_operators.so"
_OF_THE_PACKAGE = ("__init__", "aliasing", "gradients", "loading", "shortcut", "table", "tracing")
_OF_THE_CONTRACT = ("__init__", "binding", "checks", "choice", "request", "sizes", "values")
# By their places in the package, the files of ours that it carries.
_CARRIED = {f"_runtime/{name}.py": f"export/pytorch/package/{name}.py" for name in _OF_THE_PACKAGE}
_CARRIED |= {f"_runtime/contract/{name}.py": f"contract/{name}.py" for name in _OF_THE_CONTRACT}
NAMES = ("__init__.py", "__init__.pyi", "_tables.py", "py.typed", *_CARRIED)
_NOTICE = '"""PyTorch operators. Made by `orchestrate build`; do not edit."""\n'
_ANNOTATIONS = {"tensor": "_torch.Tensor", "integer": "int", "boolean": "bool", "text": "object"}
_ANNOTATIONS |= {"dtype": "_torch.dtype | str | type"}
_OPENING = """
from builtins import str as _str, type as _type

import torch as _torch
from torch.autograd import forward_ad as _forward_ad, profiler as _profiler
{imports}
from ._runtime import gradients as _gradients, loading as _loading
from ._runtime.contract.values import text_of as _text_of
from ._runtime.shortcut import call_boxed as _call_boxed, has_none_of as _has_none_of

__all__ = {names}
_package = _loading.Package(__name__, {namespace!r}, {target!r}, {device!r}, {digest!r}, {oldest})
_is_compiling, _is_grad_enabled = _torch.compiler.is_dynamo_compiling, _torch.is_grad_enabled
_is_overridden, _dtype = _torch.overrides.has_torch_function_variadic, _torch.dtype
"""
_TABLES = """
from math import inf, nan

from ._runtime.contract.checks import Form, Layout, Parameter, SizeBinding
from ._runtime.contract.choice import Level, Tree
from ._runtime.contract.request import Family, Key, Reading, Variant
from ._runtime.contract.sizes import Size, Token
from ._runtime.table import Argument, Operator

OPERATORS = {{
{}}}
"""
# _runtime/shortcut.py says when a call may take the quick way. Its test is written out here, which saves a call.
_FUNCTION = """

_op_{name}, _shortcut, _ask_{name} = _package.register({name!r}, {written}, {aliased!r})
_twin_{name}, _keys_{name} = _shortcut.twin, _shortcut.keys


def {name}({parameters}):
    {doc!r}
{conversions}    try:
        _is_plain = not (_is_compiling() or _forward_ad._current_level >= 0 or {is_special})
    except AttributeError:  # It is no tensor, as PyTorch will say.
        _is_plain = False
    if _is_plain and _has_none_of(_keys_{name}) and not _profiler._is_profiler_enabled:
{versions}        return _call_boxed({for_the_twin})
    return _op_{name}({by_name})


def _supports_{name}({parameters}):
    \"""Whether a variant fits these arguments.\"""
{conversions}    return _ask_{name}({in_order}).shape[0] == 1

{orders}
{name}.supports = _supports_{name}
"""
_ORDERS = """
from ._runtime.contract.binding import in_either_order as _in_either_order

_package.add_order({name!r}, {schemas!r})
{name}, _supports_{name} = (_in_either_order(each, {order}, {moved}) for each in ({name}, _supports_{name}))"""


def python_files(
    namespace: str,
    target: str,
    device: str,
    imports: Sequence[str],
    operators: list[Operator],
    read: Callable[[str], str],
) -> dict[str, str]:
    """`read` gives a file of this package."""
    files = {name: read(own).replace("from ....contract.", "from .contract.") for name, own in _CARRIED.items()}
    files["_tables.py"] = _NOTICE + _TABLES.format("".join(f"    {each.name!r}: {each!r},\n" for each in operators))
    digest, names = digest_of("\0".join(files.values()))[:16], [each.name for each in operators]
    lines = "".join(f"import {name} as _{name}\n" for name in imports)
    opening = _OPENING.format(
        namespace=namespace,
        target=identifier_of(target),
        device=device,
        digest=digest,
        imports=lines,
        names=names,
        oldest=OLDEST_TORCH,
    )
    files["__init__.py"] = "".join([_NOTICE, opening, *map(_function, operators)])
    start = f"\nimport typing as _typing\n\nimport torch as _torch\n\n__all__ = {names}\n"
    return files | {"__init__.pyi": "".join([_NOTICE, start, *map(_stub, operators)]), "py.typed": ""}


def identifier_of(target: str) -> str:
    return re.sub(r"\W", "_", target)


def _default(argument: Argument) -> str:
    (value,) = argument.default
    return f"_torch.{value}" if argument.kind == "dtype" and value else repr(value)


def _conversions(operator: Operator) -> str:
    lines = [f"if {own} is not ...:\n        {name} = {own}" for own, name in operator.aliases.items()]
    for name, kind in ((each.keyword, each.kind) for each in operator.arguments):
        if kind == "dtype":
            lines.append(
                f"if {name} is not None and _type({name}) is not _dtype:\n        {name} = _loading.as_dtype({name})"
            )
        elif kind == "text":
            lines.append(f"if _type({name}) is not _str:\n        {name} = _text_of({name})")
    return "".join(f"    {line}\n" for line in lines)


def _function(operator: Operator) -> str:
    arguments, variants = operator.arguments, operator.family.variants
    declared = [each.keyword + (f"={_default(each)}" if each.default else "") for each in arguments]
    tensors = [each for each in arguments if each.kind == "tensor"]
    written = [each for each in tensors if each.is_written]
    tests = " or ".join(f"{f'{e.keyword} is not None and ' * e.is_optional}{e.keyword}.requires_grad" for e in tensors)
    listed = ", ".join(each.keyword for each in tensors)
    special = f"_is_overridden({listed}) or (({tests}) and _is_grad_enabled())" if tensors else "True"
    changed = (f"{each.keyword} != {_default(each)}" for each in arguments[len(operator.of_the_twin) :])
    mark = "mark_given" if any(each.is_optional for each in written) else "mark_changed"
    shown = [f"[{variant.description}]" for variant in variants[:12] if variant.description]
    more = f"\nand {len(variants) - 12} more" * (len(variants) > 12)
    order = tuple(arguments[at].keyword for at in operator.jit_order)
    required = [at for at, each in enumerate(arguments[: operator.positional]) if not each.default]
    moved = tuple(place for place, at in enumerate(operator.jit_order) if at != place and at in required)
    by_name = [
        each.keyword if at < operator.positional else f"{each.name}={each.keyword}" for at, each in enumerate(arguments)
    ]
    return _FUNCTION.format(
        name=operator.name,
        written=operator.written,
        aliased=aliased_schema(operator),
        parameters=", ".join(with_keywords(declared, operator.positional, [f"{own}=..." for own in operator.aliases])),
        doc="\n".join([f"The kernel {operator.kernel}" + (", built for:" if shown else "."), *shown]) + more,
        conversions=_conversions(operator),
        is_special=" or ".join([special, *changed]),
        by_name=", ".join(by_name),
        versions=f"        _gradients.{mark}(({', '.join(each.keyword for each in written)},))\n" if written else "",
        for_the_twin=", ".join([f"_twin_{operator.name}", *(each.keyword for each in operator.of_the_twin), "False"]),
        in_order=", ".join(each.keyword for each in arguments),
        orders=_ORDERS.format(name=operator.name, schemas=jit_schemas(operator), order=order, moved=moved)
        if order
        else "",
    )


def _stub(operator: Operator) -> str:
    def typed(argument: Argument, has_default: bool = True) -> str:
        if argument.key >= 0 and argument in operator.arguments[operator.positional :]:
            key = operator.family.keys[argument.key]
            has_default = has_default and bool(key.fallback or key.readings or not key.chooses)
        annotation = _ANNOTATIONS.get(argument.kind, "float") + " | None" * argument.is_optional
        return f"{argument.keyword}: {annotation}{' = ...' * (has_default and bool(argument.default))}"

    arguments, aliases = operator.arguments, [f"{own}: object = ..." for own in operator.aliases]
    forms = [with_keywords(list(map(typed, arguments)), operator.positional, aliases)]
    if order := operator.jit_order:
        last = max((place for place, at in enumerate(order) if not typed(arguments[at]).endswith("...")), default=-1)
        ordered = [typed(arguments[at], place > last) for place, at in enumerate(order)]
        forms.append(
            with_keywords(
                [*ordered, *(typed(e) for at, e in enumerate(arguments) if at not in order)], len(order), aliases
            )
        )
    tensors = ", ".join(["_torch.Tensor"] * operator.results)
    returns = f"tuple[{tensors}]" if operator.results > 1 else tensors or "None"
    overload = "    @_typing.overload\n" * (len(forms) > 1)
    methods = (
        f"{overload}    def {method}({', '.join(['self', *form])}) -> {result}: ...\n"
        for method, result in (("__call__", returns), ("supports", "bool"))
        for form in forms
    )
    return f"\nclass _{operator.name}_operator:\n{''.join(methods)}\n{operator.name}: _{operator.name}_operator\n"
