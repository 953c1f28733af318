"""Renders a user's Jinja2 file over the registry."""

import math
import os
import traceback
from collections.abc import Callable, MutableMapping
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from ..base.c_text import ascii_name, c_string
from ..base.errors import StepError, suggest
from ..base.files import display, read_text
from ..base.typed_json import Json
from ..model.values import pascal_case
from ..tracking.inputs import ABSENT, Observer
from .c.text import c_name, c_value


def _text(value: object) -> str:
    return str(_printable(value))


def _printable(value: object) -> object:
    """Python's `None` and `True` would be names to C."""
    if value is None:
        raise ValueError("this prints a value that is null; test it with `is none` first")
    return str(value).lower() if isinstance(value, bool) else value


def _c_identifier(value: object) -> str:
    name = ascii_name(_text(value))
    return c_name(name if name and not name[0].isdigit() else f"_{name}")


def _c_literal(value: object) -> str:
    if isinstance(value, str):
        return c_string(value)
    if isinstance(value, int):
        return c_value(value, "int64_t") if abs(value) >= 2**31 else _text(value)
    if isinstance(value, float) and math.isfinite(value):
        return repr(value)
    raise ValueError(f"c_literal takes text, a number or a boolean, but this is {_text(value)[:60]}")


def _error(message: object) -> NoReturn:
    raise ValueError(str(message))


class _Undefined(jinja2.StrictUndefined):
    @property
    def _undefined_message(self) -> str:
        owner, name = self._undefined_obj, self._undefined_name
        if isinstance(owner, dict) and isinstance(name, str) and not self._undefined_hint:
            return f"there is no '{name}' here; {suggest(name, map(str, owner))}"
        return super()._undefined_message

    def __repr__(self) -> str:  # as an item of a list that is printed
        self._fail_with_undefined_error()


class _Files(jinja2.BaseLoader):
    """Templates by their absolute paths."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self.read: dict[str, str] = {}

    def get_source(self, environment: jinja2.Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        if self._observer.note(f"file:{template}") in (ABSENT, "special"):
            raise jinja2.TemplateNotFound(template, f"there is no file {template}; paths start at this file's folder")
        self.read[template] = read_text(template)
        return self.read[template], template, lambda: True


class _Environment(SandboxedEnvironment):
    """In the sandbox, a template can reach nothing that is not recorded as its input."""

    def join_path(self, template: str, parent: str) -> str:
        return os.path.normpath(os.path.join(os.path.dirname(parent), template))

    def getattr(self, obj: Any, attribute: str) -> Any:
        """A parameter may be called `items` or `values`."""
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)


def render(path: str, names: Json, observer: Observer, project: str) -> str:
    observer.note(f"file:{jinja2.__file__}")  # it has the version
    files = _Files(observer)
    layout: MutableMapping[str, Any] = dict.fromkeys(["trim_blocks", "lstrip_blocks", "keep_trailing_newline"], True)
    extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols"]
    environment = _Environment(loader=files, undefined=_Undefined, finalize=_printable, extensions=extensions, **layout)
    del environment.filters["random"], environment.globals["lipsum"]  # the same inputs give the same output
    environment.filters.update(c_identifier=_c_identifier, c_literal=_c_literal)
    environment.filters.update(c_string=lambda v: c_string(_text(v)), pascal_case=lambda v: pascal_case(_text(v)))
    environment.globals.update(names, error=_error)  # so that imported macros see them too
    try:
        return environment.get_template(path).render()
    except Exception as error:
        frames = [(frame.filename, frame.lineno or 1) for frame in traceback.extract_tb(error.__traceback__)]
        file, line = next((frame for frame in reversed(frames) if frame[0] in files.read), (path, 1))
        cause = error.message if isinstance(error, jinja2.TemplateError) else str(error)
        quoted = "".join(files.read.get(file, "").splitlines()[line - 1 : line]).strip()
        raise StepError(f"{display(file, project)}:{line}: {cause}\n{line:>5} | {quoted}") from None
