"""What one variant passes to its generator and its compiler."""

import json
from typing import Any

from ...model.kernel import Variant
from ...model.values import Scalar, parameter_name
from ..keys import KernelSpec
from ..text.nodes import plain
from .names import PLACEHOLDER
from .variants import Assignment


class Filler:
    """Fills in `{name}`. Braces around anything but a known name are text."""

    def __init__(self, params: Assignment, context: Assignment) -> None:
        self.params = params
        self.values = context | params
        self.placed: set[str] = set()

    def text(self, template: str) -> str:
        return PLACEHOLDER.sub(lambda match: self._value(match[1], Scalar(None, match[0])).text, template)

    def data(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self.data(item) for item in data]
        if isinstance(data, dict):
            return {key: self.data(item) for key, item in data.items()}
        if not isinstance(data.value, str):
            return data
        if whole := PLACEHOLDER.fullmatch(data.text):
            return self._value(whole[1], data)  # a number stays a number
        return Scalar(*[self.text(data.text)] * 2)

    def unplaced(self) -> Assignment:
        return {name: value for name, value in self.params.items() if name not in self.placed}

    def _value(self, written: str, otherwise: Scalar) -> Scalar:
        self.placed.add(parameter_name(written))
        return self.values.get(parameter_name(written), otherwise)


def placed_parameters(spec: KernelSpec, variants: list[Variant]) -> dict[str, str]:
    """Returns each parameter that `codegen_args` passes whole, by the name or position under which it does."""
    written = spec.codegen_args or {}
    if isinstance(written, dict):
        names = list(map(parameter_name, written))
    elif spec.function:
        names = list(map(str, range(len(written))))
    else:  # A script's option is the word before the value.
        names = ["", *(parameter_name(_word(each).lstrip("-")) for each in written)]
    items = written.values() if isinstance(written, dict) else written
    found = (PLACEHOLDER.fullmatch(each.text) if isinstance(each, Scalar) else None for each in items)
    placed = {name: parameter_name(match[1]) for name, match in zip(names, found, strict=False) if match}
    return {name: parameter for name, parameter in placed.items() if parameter in variants[0].params}


def function_arguments(codegen_args: Any, filler: Filler) -> tuple[list[Any], dict[str, object]]:
    positional, named = _filled(codegen_args, filler)
    return plain(positional), plain(named)


def command_line(codegen_args: Any, filler: Filler) -> list[str]:
    positional, named = _filled(codegen_args, filler)
    words = [_word(item) for item in positional]
    for name, data in named.items():
        option, value = "--" + name.replace("_", "-").lstrip("-"), plain(data)
        if isinstance(value, list):
            words += [option, *map(_word, data if isinstance(data, list) else value)]
        elif value is True:
            words.append(option)
        elif value is not False and value is not None:
            word = _word(data)
            # argparse takes `-1e-6` or `-O2` after an option for another option; `-1` it accepts.
            looks_like_option = word.startswith("-") and not word[1:].replace(".", "", 1).isdigit()
            words += [f"{option}={word}"] if looks_like_option else [option, word]
    return words


def _filled(codegen_args: Any, filler: Filler) -> tuple[list[Any], dict[str, object]]:
    filled = filler.data(codegen_args or {})
    if isinstance(filled, list):
        return filled, dict(filler.unplaced())
    return [], {parameter_name(name): value for name, value in filled.items()} | filler.unplaced()


def _word(data: Any) -> str:
    if isinstance(data, Scalar):
        return data.text
    return data if isinstance(data, str) else json.dumps(plain(data))
