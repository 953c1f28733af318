"""Turns a manifest's value into what the kernel's function takes: a dtype, a tuple or a dataclass."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import re
import sys
import typing
from enum import EnumMeta
from typing import Any

from ...base.errors import StepError
from ...contract.values import CLASS
from ..protocol import AMONG_NUMBERS, DATACLASS


def check_arguments(bind: Any, name: str, signature: Any, arguments: list[Any], keywords: dict[str, Any]) -> None:
    try:
        bind(*arguments, **keywords)
    except TypeError as error:
        raise StepError(f"cannot call {name}{signature}: {error}. Check its `codegen_args` and `variants`") from None


class Converter:
    """`owner` is the function or class whose parameters get the values. With `must_hash`, no list may be passed."""

    def __init__(self, owner: Any, must_hash: bool) -> None:
        self._owner, self._must_hash = owner, must_hash

    def convert(self, value: Any, parameter: inspect.Parameter | None, kind: str = "") -> Any:
        """`kind` is as in `arg_types`. Without one, the parameter's annotation or its default says what is wanted."""
        if kind == AMONG_NUMBERS:
            if value is None and parameter and parameter.annotation in (int, "int") and parameter.default is not None:
                raise StepError(
                    f"'{parameter.name}' is null in this row, but the function takes an int. Give it a number, remove "
                    f"the row, or write `arg_types: {{{parameter.name}: any}}`"
                )
            return value
        kind = "" if kind == "any" else kind
        wanted = kind or (f"{parameter.annotation} {type(parameter.default)}" if parameter else "")
        if isinstance(value, dict) and CLASS in value:
            kind, value = f"{DATACLASS}{value[CLASS]}", {key: each for key, each in value.items() if key != CLASS}
        if isinstance(value, list) and any(isinstance(each, (dict, list)) for each in value):
            value = [self.convert(each, None) if _holds_an_object(each) else each for each in value]
        if isinstance(value, dict) and (dataclass := self._dataclass_for(parameter, kind)):
            if isinstance(dataclass, EnumMeta):
                return dataclass(value.get("value"))
            signature, inner = inspect.signature(dataclass), Converter(dataclass, self._must_hash)
            check_arguments(signature.bind, dataclass.__name__, signature, [], value)
            return dataclass(**{key: inner.convert(each, signature.parameters.get(key)) for key, each in value.items()})
        if isinstance(value, list) and (self._must_hash or re.search(r"(^|[ '|.]|Optional\[)[tT]uple\b", wanted)):
            return _as_tuple(value, wanted) if self._must_hash or not re.match(r"\S*\b[lL]ist\b", wanted) else value
        return _as_dtype(value, wanted) if isinstance(value, str) else value

    def _dataclass_for(self, parameter: inspect.Parameter | None, kind: str) -> Any:
        if kind.startswith(DATACLASS):
            module, _, name = kind.removeprefix(DATACLASS).partition(":")
            found: Any = importlib.import_module(module)
            for part in name.split("."):
                found = getattr(found, part)
            return found
        if parameter is None:
            return None
        annotation = parameter.annotation
        if isinstance(annotation, str):  # as under `from __future__ import annotations`
            module_of_owner = sys.modules.get(getattr(self._owner, "__module__", ""))
            names = getattr(self._owner, "__globals__", None) or getattr(module_of_owner, "__dict__", {})
            with contextlib.suppress(Exception):
                annotation = eval(annotation, names)
        choices = [annotation, *typing.get_args(annotation), type(parameter.default)]
        return next(
            (each for each in choices if isinstance(each, type) and hasattr(each, "__dataclass_fields__")), None
        )


def _holds_an_object(value: Any) -> bool:
    return CLASS in value if isinstance(value, dict) else isinstance(value, list) and any(map(_holds_an_object, value))


def _as_tuple(value: Any, wanted: str) -> Any:
    if not isinstance(value, list):
        return _as_dtype(value, wanted) if isinstance(value, str) and "str" not in wanted else value
    return tuple(value) if re.search(r"\b[lL]ist\b", wanted) else tuple(_as_tuple(each, wanted) for each in value)


def _as_dtype(text: str, wanted: str) -> Any:
    """Where the function does not say, a text such as `torch.float16` or `T.float16` names its own library."""
    library, _, name = text.rpartition(".")
    takes_text = bool(re.search(r"\bstr\b", wanted))
    takes_dtype = bool(re.search(r"\b(dtype|DataType)\b", wanted))
    if re.search(r"torch[._]dtype", wanted) or (library == "torch" and not takes_text and not takes_dtype):
        import torch

        if isinstance(dtype := getattr(torch, name, None), torch.dtype):
            return dtype
        if re.search(r"torch[._]dtype", wanted):
            raise StepError(f"torch has no dtype '{text}'")
    language: Any = getattr(sys.modules.get("tilelang"), "language", None)
    if not hasattr(language, "dtype"):
        return text
    if takes_dtype:
        return language.dtype(name if library in ("T", "torch", "np", "numpy") else text)
    found = getattr(language, name, None) if library == "T" and not takes_text else None
    return found if isinstance(found, language.dtype) else text
