"""Reads a run-time argument's type as `arg_types` spells it. The manifest's reader uses this too."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...base.errors import suggest
from ...contract.values import SHORT_DTYPES, dtype_name

# These are the forms for which the JIT compiles a kernel apart, in the order in which it prefers them.
NONE, ONE, MULTIPLE, ANY = FORMS = ("none", "1", "16", "any")
SCALARS = {"u1": "bool", "fp16": "double", "bf16": "double", "fp32": "float", "fp64": "double"}
SCALARS |= {f"{sign}{bits}": f"{'u' * (sign == 'u')}int{bits}_t" for sign in "iu" for bits in (8, 16, 32, 64)}
# These say how a constant is passed, and all but the last mean what they mean for any other function.
CONSTANT_KINDS = ("dtype", "torch_dtype", "tuple", "any", "function")
_SHORT = {long: short for short, long in SHORT_DTYPES.items()} | {"i1": "u1", "int1": "u1", "float8e5": "fp8e5"}
_SHORT |= {"float8e4nv": "fp8e4nv", "f32": "fp32"}
_DESCRIPTOR = re.compile(r"tensordesc<\s*([\w.]+)\s*(?:\[([^\]]+)\])?\s*>(?::(zero|nan))?")
_EXAMPLES = 'write one such as "*fp16", i32, "i32:16", "*fp16|none" or "tensordesc<fp16[BLOCK_M, 64]>"'


class ArgumentType(NamedTuple):
    kind: str  # It is `pointer`, `descriptor` or `scalar`.
    element: str  # This is Triton's short name. It is empty for a pointer that is always None.
    forms: tuple[str, ...]
    block: Sequence[str] = ()  # A descriptor has a size expression for each axis, unless a config's hook sets them.
    padding: str = "zero"

    @property
    def is_integer(self) -> bool:
        return self.kind == "scalar" and "int" in SCALARS[self.element]

    @property
    def dtype(self) -> str:
        """Returns torch's name for its elements."""
        return SHORT_DTYPES.get(self.element, "")


def short_name(written: str) -> str:
    """Takes a dtype as Triton or torch spells it. Raises ValueError."""
    name = written.rpartition(".")[2]
    if (name := _SHORT.get(name) or _SHORT.get(dtype_name(name), name)) not in SHORT_DTYPES:
        raise ValueError(f"Triton has no type '{written[:40]}' for an argument; {suggest(written, SHORT_DTYPES)}")
    return name


def parse_type(written: str) -> ArgumentType:
    """Raises ValueError, with the cause and a fix."""
    if found := _DESCRIPTOR.fullmatch(written.strip()):
        block = [each.strip() for each in found[2].split(",")] if found[2] else []
        return ArgumentType("descriptor", short_name(found[1]), (MULTIPLE,), block, found[3] or "zero")
    choices = [_one_form(each.strip()) for each in written.split("|")]
    typed = {each[:2] for each in choices if each.element} or {("pointer", "")}
    (kind, element), forms = min(typed), {each.forms[0] for each in choices}
    if len(typed) > 1:
        raise ValueError("its forms have different types, and a C entry has one; make the type a variant's parameter")
    if NONE in forms and kind != "pointer":
        raise ValueError("only a pointer can be `none` at run time; to fix it at None, give it null in `codegen_args`")
    return ArgumentType(kind, element, tuple(each for each in FORMS if each in forms))


def _one_form(written: str) -> ArgumentType:
    if written.lower() in (NONE, "null"):
        return ArgumentType("pointer", "", (NONE,))
    if not (found := re.fullmatch(r"(\*?)\s*([\w.]+)\s*(?::\s*(\w+))?", written)):
        raise ValueError(f"'{written[:80]}' is no type; {_EXAMPLES}")
    is_pointer, element, promise = found[1], short_name(found[2]), found[3]
    if not is_pointer and element not in SCALARS:
        raise ValueError(f'no scalar can be {element}; for a tensor, write "*{element}"')
    result = ArgumentType(
        "pointer" if is_pointer else "scalar", element, (promise or (MULTIPLE if is_pointer else ANY),)
    )
    allowed = [MULTIPLE, ANY] if is_pointer else [ONE, MULTIPLE, ANY] if result.is_integer else [ANY]
    if result.forms[0] not in allowed:
        choices = " or ".join(f":{each}" for each in allowed)
        raise ValueError(f"the JIT has no form :{promise} for {is_pointer}{element}; write {choices}")
    return result
