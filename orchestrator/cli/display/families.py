"""Summing up by family, which is what a terminal gets."""

from __future__ import annotations

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ...base.errors import abridge

if TYPE_CHECKING:
    from ...model.kernel import Kernel

_MOST_VALUES = 6
_LINE_OR_NUMBER = re.compile(r'(", line \d+|\.py:\d+)|0x[0-9a-f]+|\d+(?:\.\d+)?')
_COMPILER_ERROR = re.compile(r"^.*\berror\b ?:.*", re.MULTILINE)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def by_family(parsed: argparse.Namespace) -> bool:
    """To name a kernel is to ask for its variants."""
    return bool(parsed.by == "family" if parsed.by else sys.stdout.isatty() and not parsed.kernels)


def tally(words: Iterable[str]) -> str:
    """Returns a count such as `3 codegen, 1 compile`."""
    return ", ".join(f"{number} {word}" for word, number in Counter(words).items())


def parameter_lines(kernel: Kernel) -> Iterator[str]:
    """Yields each parameter with the values that it takes."""
    for name in dict.fromkeys(name for variant in kernel.variants for name in variant.params):
        values = {v.params[name].text: v.params[name].value for v in kernel.variants if name in v.params}
        are_numbers = all(isinstance(value, (int, float)) for value in values.values())
        texts = sorted(values, key=values.__getitem__) if are_numbers else list(values)
        if len(texts) > _MOST_VALUES:
            texts = [*texts[:3], "...", f"{texts[-1]} ({len(texts)} values)"]
        yield f"{name}: {', '.join(texts)}"


def mistake_in(message: str, own_words: Iterable[object]) -> str:
    """Returns a failure less what is particular to its variant: its names and values, and the calls that led there."""
    _, frame, cause = message.rpartition('\n  File "')
    compiled = None if frame else _COMPILER_ERROR.search(message)
    text = compiled[0] if compiled else cause
    for word in sorted({each for each in own_words if isinstance(each, str) and each[:1].isalpha()}, key=len)[::-1]:
        text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(word)}(?![A-Za-z0-9])", "#", text)
    return _LINE_OR_NUMBER.sub(lambda match: match[1] or "#", text)


def the_same_for(others: list[tuple[str, str]]) -> str:
    """`others` are a family and a label each."""
    families: dict[str, list[str]] = {}
    for family, label in others:
        families.setdefault(family, []).append(label)
    parts = [labels[0] if len(labels) == 1 else f"{len(labels)} of {name}" for name, labels in families.items()]
    return f"{len(others)} more failed in the same way: {abridge(parts, 8)}"
