"""The Python package around the operators: a function for each, and type stubs."""

from collections.abc import Sequence

from .description import Key, Operator
from .schema import has_default
from .source import OLDEST_TORCH

LIBRARY = "_operators.so"
NAMES = ("__init__.py", "__init__.pyi", "_runtime.py", "py.typed")
_NOTICE = '"""PyTorch operators. Made by `orchestrate build`; do not edit."""\n'
_ANNOTATIONS = {"tensor": "_torch.Tensor", "integer": "int", "boolean": "bool", "text": "str", "dtype": "_torch.dtype"}
_OPENING = """
import torch as _torch
{imports}
from . import _runtime

__all__ = {names}
_package = _runtime.Package({namespace!r}, {device!r}, {alignment}, {oldest})
_is_compiling, _is_grad_enabled = _torch.compiler.is_dynamo_compiling, _torch.is_grad_enabled
_is_overridden = _torch.overrides.has_torch_function_variadic
"""
# A call that needs no gradient, and that nothing traces or overrides, skips the Python that refuses a backward pass.
_FUNCTION = """

_op_{name}, _run_{name}, _ask_{name} = _package.register({name!r}, {written})


def {name}({parameters}):
    {doc!r}
    try:
        _is_plain = not (_is_compiling() or {is_special})
    except AttributeError:  # no tensor, as PyTorch will say
        _is_plain = False
    if not _is_plain:
        return _op_{name}({by_name})
{versions}    return _run_{name}({in_order})


def _supports_{name}({parameters}):
    \"""Whether a variant fits these arguments.\"""
    return _ask_{name}({in_order}).shape[0] == 1


{name}.supports = _supports_{name}
"""
_STUB = """
class _{name}_operator:
    def __call__({parameters}) -> {returns}: ...
    def supports({parameters}) -> bool: ...

{name}: _{name}_operator
"""


def python_files(
    namespace: str, device: str, alignment: int, imports: Sequence[str], operators: list[Operator], runtime: str
) -> dict[str, str]:
    names = [each.name for each in operators]
    lines = "".join(f"import {name} as _{name}\n" for name in imports)
    opening = _OPENING.format(
        namespace=namespace, device=device, alignment=alignment, imports=lines, names=names, oldest=OLDEST_TORCH
    )
    module = "".join([_NOTICE, opening, *map(_function, operators)])
    stub = "".join([_NOTICE, f"\nimport torch as _torch\n\n__all__ = {names}\n", *map(_stub, operators)])
    return dict(zip(NAMES, [module, stub, runtime, ""], strict=True))


def _default(key: Key) -> str:
    value = key.values[0]
    if key.kind == "real" and abs(value) == float("inf"):
        return "1e999" if value > 0 else "-1e999"
    return f"_torch.{value}" if key.kind == "dtype" else repr(bool(value) if key.kind == "boolean" else value)


def _function(operator: Operator) -> str:
    names, keywords = [each.name for each in operator.arguments], operator.keywords
    declared = [key.keyword + (f"={_default(key)}" if has_default(key) else "") for key in keywords]
    tensors = [each for each in operator.arguments if each.kind == "tensor"]
    written = [each for each in tensors if each.is_written]
    tests = " or ".join(f"{each.name}.requires_grad" for each in tensors)
    listed = ", ".join(each.name for each in tensors)
    bump = f"    _runtime.mark_changed(({', '.join(each.name for each in written)},))\n"
    shown = [f"[{variant.description}]" for variant in operator.variants[:12] if variant.description]
    more = f"\nand {len(operator.variants) - 12} more" * (len(operator.variants) > 12)
    return _FUNCTION.format(
        name=operator.name,
        written=[each.argument for each in written],
        parameters=", ".join([*names, *["*"] * bool(declared), *declared]),
        doc="\n".join([f"The kernel {operator.kernel}" + (", built for:" if shown else "."), *shown]) + more,
        is_special=f"_is_overridden({listed}) or (({tests}) and _is_grad_enabled())" if tensors else "True",
        by_name=", ".join([*names, *(f"{key.spelling}={key.keyword}" for key in keywords)]),
        versions=bump if written else "",
        in_order=", ".join([*names, *(key.keyword for key in keywords)]),
    )


def _stub(operator: Operator) -> str:
    arguments = [f"{each.name}: {_ANNOTATIONS.get(each.kind, 'float')}" for each in operator.arguments]
    keywords = [
        f"{key.keyword}: {_ANNOTATIONS.get(key.kind, 'float')}{' = ...' * has_default(key)}"
        for key in operator.keywords
    ]
    tensors = ", ".join(["_torch.Tensor"] * operator.results)
    returns = f"tuple[{tensors}]" if operator.results > 1 else tensors or "None"
    parameters = ", ".join(["self", *arguments, *["*"] * bool(keywords), *keywords])
    return _STUB.format(name=operator.name, parameters=parameters, returns=returns)
