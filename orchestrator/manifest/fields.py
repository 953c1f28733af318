"""The kinds of value that the manifest's models are made of."""

import keyword
import re
import shlex
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, Strict, WithJsonSchema

from ..base.typed_json import Json
from ..contract.sizes import Token, parse
from ..model.values import Scalar, parameter_name, scalar_of
from .architectures import MOST_ARCHS
from .text.nodes import plain

_ANY_SCALAR = {"type": ["string", "number", "boolean"]}


def _as_text(data: Any) -> Any:
    return data.text if isinstance(data, Scalar) else data


def _as_list(data: Any) -> Any:
    return [data] if isinstance(data, Scalar) else data


def _as_archs(data: Any) -> Any:
    """Several are one text, with commas."""
    if not isinstance(data, list):
        return data
    names = [item.text for item in data if isinstance(item, Scalar) and item.text]
    if not 0 < len(names) == len(data) <= MOST_ARCHS:
        raise ValueError(f"must be an architecture, or a list of 1 to {MOST_ARCHS}, as in [sm_80, sm_90a]")
    for name in (name for name in names if names.count(name) > 1):
        raise ValueError(f"has {name[:80]} twice; remove one")
    return ",".join(names)


def _name_or_position(data: Any) -> Any:
    value = plain(data)
    if type(value) not in (int, str):
        raise ValueError("give a tensor's name or its position")
    return value


def as_shape(data: Any) -> Any:
    return data if isinstance(data, dict) else {"shape": _as_list(data)}


def _size_expression(data: Any) -> Any:
    """`{n}`, as other keys write a parameter, is the same as `n`."""
    value = plain(data)
    if type(value) not in (int, str) or (isinstance(value, int) and value < 0):
        raise ValueError("give a whole number, a name, or an expression such as n * 2 + 1")
    if isinstance(value, str):
        value = re.sub(r"\{([\w-]+)\}", lambda found: parameter_name(found[1]), value).strip()
        _parse(value, r"[^.]+", "a size of another tensor needs a name of its own, as in [n]")
    return value


def _reading(text: str) -> str:
    if not re.fullmatch(r"[^\W\d]\w*\.dtype", text):
        _parse(text, r"\w+\.shape\[-?\d+\]", 'write it as in "x.shape[0]", "x.shape[0] * x.shape[1]" or x.dtype')
    return text


def _parse(text: str, names: str, rule: str) -> None:
    def token_for(name: str) -> Token:
        if not re.fullmatch(names, name):
            raise ValueError(rule)
        return Token("name")

    try:
        parse(text[:2000], token_for)
    except ValueError as why:
        raise ValueError(f"cannot be '{text[:80]}': {why}{_fix_for_a_size(text)}") from None


def _fix_for_a_size(text: str) -> str:
    if text.count("(") != text.count(")"):
        return ". In a list, a size that has a comma needs quotes"
    if re.search(r"(?<!/)/(?!/)|\.cdiv\(", text):
        return ". Divide with `a // b`, or with `cdiv(a, b)` to round up"
    return ""


def split_words(data: Any) -> Any:
    """One string stands for the words that a shell would make of it."""
    if not isinstance(data, Scalar):
        return data
    if len(data.text) > 100_000:
        raise ValueError("is too long for one string; write it as a list")
    try:
        return [scalar_of(word) for word in shlex.split(data.text)]
    except ValueError:
        raise ValueError("has an unclosed quote; write it as a list, such as [--head-dim, 576]") from None


def _matching(pattern: str, rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"cannot be '{text[:80]}': {rule}")
        return text

    return AfterValidator(check)


def _one_or_list(item: Json) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [{"type": "array", "items": item}, {"type": "string"}]})


Text = Annotated[str, BeforeValidator(_as_text)]
Word = Annotated[Text, WithJsonSchema(_ANY_SCALAR)]
Line = Annotated[Word, _matching(r"[^\n\r]*", "it must fit on one line")]
PATH_PATTERN = r"[^\n\r]+"
PathText = Annotated[Text, _matching(PATH_PATTERN, "a path must be one line, and not empty")]
Identifier = Annotated[
    Text, _matching(r"[A-Za-z_][A-Za-z0-9_]{0,199}", "use letters, digits and _, and do not start with a digit")
]
Namespace = Annotated[
    Text,
    _matching(r"[A-Za-z][A-Za-z0-9_]{0,79}", "use letters, digits and _, and start with a letter"),
    _matching(
        f"(?!({'|'.join([*keyword.kwlist, 'torch', 'aten', 'prim', 'prims'])})$).*",
        "Python or PyTorch has another use for that name",
    ),
]
Prefix = Annotated[Text, _matching(r"([A-Za-z_][A-Za-z0-9_]{0,99})?", "use letters, digits and _, as in `tl_`")]
NAME_PATTERN = r"[A-Za-z_][A-Za-z0-9_-]{0,79}"
NAME_RULE = "use at most 80 letters, digits, _ and -, and start with a letter"
Name = Annotated[Text, _matching(NAME_PATTERN, NAME_RULE)]
DottedName = Annotated[
    Text, _matching(r"[^\W\d]\w*(\.[^\W\d]\w*)*", "write a Python name, as in `name` or `outer.name`")
]
CheckName = Annotated[Text, _matching(r"[^\n]+:[^\W\d][\w.]*", "write `file.py:function`")]
PythonName = Annotated[Text, _matching(r"[^\n]+:[^\n:/]+", "write `file.py:NAME` or `module:NAME`")]
OutputName = Annotated[
    Text,
    _matching(r"(?=.{1,200}$)(?a:\w[\w.-]*(/\w[\w.-]*)*)", "use letters, digits and _.- with / between folders"),
]
VariableName = Annotated[Text, _matching(r"[^=\n]+", "a variable's name has no `=`")]

Words = Annotated[list[Word], BeforeValidator(split_words), _one_or_list(_ANY_SCALAR)]
Archs = Annotated[Text, BeforeValidator(_as_archs), _one_or_list({"type": "string"})]
Paths = Annotated[list[PathText], BeforeValidator(_as_list), _one_or_list({"type": "string"})]
SomePaths = Annotated[list[PathText], Field(min_length=1), BeforeValidator(_as_list), _one_or_list({"type": "string"})]
FunctionName = Annotated[
    Text,
    _matching(
        r"(::)?([A-Za-z_][A-Za-z0-9_]{0,199}::){0,16}[A-Za-z_][A-Za-z0-9_]{0,199}",
        "use letters, digits and _, and do not start with a digit; write :: after a namespace",
    ),
]
FunctionNames = Annotated[list[FunctionName], BeforeValidator(_as_list), _one_or_list({"type": "string"})]
_NAME_OR_POSITION = {"type": ["string", "integer"]}
NamesOrPositions = Annotated[
    list[Annotated[int | str, BeforeValidator(_name_or_position)]],
    BeforeValidator(_as_list),
    _one_or_list(_NAME_OR_POSITION),
]
Names = Annotated[list[Text], BeforeValidator(_as_list), _one_or_list({"type": "string"})]
SizeExpression = Annotated[int | str, BeforeValidator(_size_expression)]
_SIZES = {"type": "array", "items": _NAME_OR_POSITION}
Grid = Annotated[
    list[SizeExpression], Field(min_length=1, max_length=3), BeforeValidator(_as_list), _one_or_list(_NAME_OR_POSITION)
]
ArgumentType = Annotated[
    Text,
    BeforeValidator(lambda data: "none" if plain(data) is None else data),
    WithJsonSchema({"type": ["string", "null"], "examples": ["dynamic", "dtype", "*fp16", "i32:16"]}),
]
_SHAPE = {"properties": {"shape": _SIZES, "strides": _SIZES, "dtype": {"type": "string"}}, "required": ["shape"]}
SHAPE_SCHEMA = WithJsonSchema({"anyOf": [_SIZES, _NAME_OR_POSITION, {"type": "object", **_SHAPE}]})
Reading = Annotated[Text, AfterValidator(_reading)]
Flag = Annotated[bool, Strict(), BeforeValidator(plain)]
Integer = Annotated[int, Strict(), BeforeValidator(plain)]
Count = Annotated[int, Strict(), Field(ge=1), BeforeValidator(plain)]
Number = Annotated[float, Strict(), Field(allow_inf_nan=False), BeforeValidator(plain)]
Seconds = Annotated[float, Strict(), Field(gt=0, le=1e6), BeforeValidator(plain)]
Data = Annotated[Any, BeforeValidator(plain)]
