"""Matches the manifest's `arg_types`, constants, `grid` and `shapes` with a kernel's parameters."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from ...base.errors import KeyedError, suggest
from ...contract.sizes import Logic, Token, evaluate, parse
from ..protocol import AMONG_NUMBERS, AUTOTUNE_CONFIG, DATACLASS, Launch, Request
from .types import CONSTANT_KINDS, SCALARS, ArgumentType, parse_type, short_name

Expression = int | str
_NAME = re.compile(r"\b[^\W\d]\w*\b(?!\s*\()")
_WORDS = ("and", "or", "not", "if", "else", "True", "False")
_SIZE = ArgumentType("scalar", "i64", ("any",))


def names_in(expression: Expression) -> list[str]:
    return [name for name in _NAME.findall(str(expression)) if name not in _WORDS]


class Arguments:
    """`options` are the names that a launch takes beside the kernel's parameters, such as `num_warps`."""

    def __init__(self, jit: Any, request: Request, options: list[str]) -> None:
        assert request.launch
        self.launch, self.kernel = Launch(**request.launch), jit.__name__
        self.parameters: dict[str, Any] = {each.name: each for each in jit.params}
        self._options = options
        if len(request.arguments) > 0:
            raise KeyedError("a Triton kernel takes its constants by name, as in {BLOCK: 1024}", "codegen_args")
        self.types = {
            name: self._type_of(name, written)
            for name, written in request.arg_types.items()
            if written not in (*CONSTANT_KINDS, AMONG_NUMBERS) and not written.startswith(DATACLASS)
        }
        given = {name: each for name, each in request.keywords.items() if name != AUTOTUNE_CONFIG}
        self.given = {name: _constant(jit, name, each, request.arg_types.get(name)) for name, each in given.items()}
        self._check_names()
        # These are for `grid` and `shapes`, which may name any of the variant's parameters.
        self._further = self.launch.params | {k: v for k, v in self.given.items() if not self.is_taken(k)}
        self.given = {name: each for name, each in self.given.items() if self.is_taken(name)}

    def is_taken(self, name: str) -> bool:
        return name in self.parameters or name in self._options

    def _type_of(self, name: str, written: str) -> ArgumentType:
        try:
            return parse_type(written)
        except ValueError as why:
            raise KeyedError(f"the type of '{name}' is wrong: {why}", "arg_types", name) from None

    def _sizes(self) -> list[Expression]:
        of_tensors = (size for each in self.launch.shapes.values() for size in [*each["shape"], *each["strides"]])
        return [*of_tensors, *self.launch.grid, *(size for each in self.types.values() for size in each.block)]

    def _check_names(self) -> None:
        in_sizes, lacks = {name for each in self._sizes() for name in names_in(each)}, f"{self.kernel} has no parameter"
        for name, kind in self.types.items():
            if name not in self.parameters and not (name in in_sizes and kind.is_integer):
                raise KeyedError(f"{lacks} '{name}'; {suggest(name, self.parameters)}", "arg_types", name)
            if name in self.parameters and self.parameters[name].is_constexpr:
                fix = "give its value in `codegen_args`, `variants` or `tune`"
                raise KeyedError(f"'{name}' is a tl.constexpr, so it has no type; {fix}", "arg_types", name)
            if name in self.given:
                raise KeyedError(f"'{name}' has both a type and a value; remove one", "arg_types", name)
        for name in self.given:
            if not (self.is_taken(name) or name in in_sizes or name in self.launch.in_types):
                hint = suggest(name, [*self.parameters, *self._options])
                key = "variants" if name in self.launch.params else "codegen_args"
                raise KeyedError(f"{lacks} or launch option '{name}'; {hint}", key, name)
        tensors = [name for name, kind in self.types.items() if kind.kind != "scalar"]
        for name in (each for each in self.launch.shapes if each not in tensors):
            if name not in self.parameters or self.given.get(name, 0) is not None:
                raise KeyedError(f"'{name}' is no pointer in `arg_types`; {suggest(name, tensors)}", "shapes", name)
        for name in (each for each in tensors if self.types[each].kind == "descriptor"):
            if name not in self.launch.shapes:
                fix = f"give it one, as in `shapes: {{{name}: [M, K]}}`"
                raise KeyedError(f"'{name}' is a tensor descriptor, which needs a shape; {fix}", "arg_types", name)

    def complete(self, decided: set[str]) -> None:
        """Finds a type or a value for each parameter that no decorator has `decided`, and then the entry's sizes."""
        for name, parameter in self.parameters.items():
            if name in self.types or name in self.given or name in decided:
                continue
            if parameter.annotation_type and (parameter.annotation_type in SCALARS or not parameter.has_default):
                self.types[name] = self._type_of(name, parameter.annotation_type.replace("*k", "*"))
            elif parameter.has_default:
                self.given[name] = parameter.default
            elif parameter.is_constexpr:
                fix = "give it in `codegen_args`, `variants` or `tune`"
                raise KeyedError(f"{self.kernel} needs a value for its tl.constexpr '{name}'; {fix}", "codegen_args")
            else:
                fix = f'add one such as `{name}: "*fp16"` or `{name}: i32`'
                raise KeyedError(f"{self.kernel} needs a type for its argument '{name}'; {fix}", "arg_types")
        for name in decided & self.types.keys():
            raise KeyedError(f"the kernel's decorator sets '{name}', so it has no type; remove it", "arg_types", name)
        self._add_sizes([*self.parameters, *self.types, *self.given, *self._further, *decided])

    def _add_sizes(self, known: list[str]) -> None:
        """The entry also takes a size that only `shapes` names, if the grid or a descriptor needs it."""
        shapes, sizes = self.launch.shapes, dict[str, ArgumentType]()
        shown = [
            name for each in shapes.values() for size in each["shape"] + each["strides"] for name in names_in(size)
        ]
        descriptors = (shapes[name] for name, kind in self.types.items() if kind.kind == "descriptor")
        needed = [*self.launch.grid, *(size for each in descriptors for size in each["shape"] + each["strides"])]
        for place, size in enumerate(needed):
            for name in (each for each in names_in(size) if each not in known):
                if name not in shown:
                    hint = suggest(name, [*known, *shown])
                    fix = "A size that the kernel does not take can be named in `shapes` or `arg_types`"
                    raise KeyedError(f"`grid` has the unknown name '{name}'; {hint.rstrip('?')}? {fix}", "grid", place)
                sizes[name] = _SIZE
        order = [*self.parameters, *self.launch.sizes, *shown, *self.types]
        self.types = dict(sorted((self.types | sizes).items(), key=lambda item: order.index(item[0])))

    def filled(self, size: Expression, values: dict[str, Any], *key: str | int) -> Expression:
        """Returns the size with the constants' values in it. It is a number if it has no other name."""
        constants = {name: each for name, each in (self._further | values).items() if name not in self.types}

        def value_of(found: re.Match[str]) -> str:
            value: Any = getattr(constants.get(found[0]), "value", constants.get(found[0]))
            if found[0] in constants and type(value) in (int, bool):
                return f"({int(value)})" if value < 0 else str(int(value))
            if found[0] in constants or (found[0] in self.types and not self.is_whole(found[0])):
                raise KeyedError(f"'{found[0]}' is no whole number, so no size can use it", *key)
            return found[0]

        text = _NAME.sub(value_of, str(size))
        return text if names_in(text) else _number(text, lambda why: KeyedError(f"{size} {why}", *key))

    def is_whole(self, name: str) -> bool:
        return self.types[name].is_integer or self.types[name][:2] == ("scalar", "u1")

    def layout(self, name: str, values: dict[str, Any]) -> tuple[list[Expression], list[Expression]] | None:
        """Returns a tensor's sizes, and its strides if the manifest has them."""
        if not (written := self.launch.shapes.get(name)):
            return None
        shape, strides = (
            [self.filled(size, values, "shapes", name) for size in written[k]] for k in ("shape", "strides")
        )
        return shape, strides


def _number(text: str, error: Callable[[str], Exception]) -> int:
    try:
        number = evaluate(parse(text, lambda _: Token("name")), lambda _: None, Logic())
    except ValueError as why:
        raise error(f"is no size: {why}") from None
    if number is None:
        raise error("has no value, as after a division by 0")
    return int(number)


def _function_named(dotted: str, jit: Any, parameter: str) -> Any:
    """Looks the name up as the kernel's own code would."""
    first, *rest = dotted.split(".")
    known = jit.fn.__globals__
    found = functools.reduce(lambda owner, name: getattr(owner, name, None), rest, known.get(first))
    if not callable(found):
        hint = suggest(dotted, [name for name, each in known.items() if type(each) is type(jit)])
        raise KeyedError(f"the file of {jit.__name__} has no function '{dotted}'; {hint}", "arg_types", parameter)
    return found


def _constant(jit: Any, name: str, value: Any, kind: str | None) -> Any:
    """Triton hashes its constants, so a list becomes a tuple. A text such as `tl.float16` is that dtype."""
    import triton.language as tl

    if kind == "function" and value is not None:
        return _function_named(str(value), jit, name)
    if isinstance(value, list):
        return tuple(_constant(jit, name, each, None) for each in value)
    if isinstance(value, str) and (kind in ("dtype", "torch_dtype") or value.startswith("tl.")):
        if isinstance(found := getattr(tl, value.rpartition(".")[2], None), tl.dtype):
            return found
        try:
            return tl.str_to_ty(short_name(value), None)
        except ValueError as why:
            raise KeyedError(str(why), "codegen_args", name) from None
    return value
