"""Counts a large manifest's variants from its sketch, so that too many are refused before any is read.

It may count too few, never too many. What is malformed it passes over, for the reader to report.
"""

from __future__ import annotations

import contextlib
import json
import os
from decimal import Decimal
from typing import Any

import yaml

from ..errors import ManifestError
from ..steps.inputs import Observer
from ..steps.roots import UnsetVariableError
from .decoding import note_version, read_source
from .limits import MOST_VALUES, MOST_VARIANTS, Budget, Sketch, collector_paused, measure
from .nodes import Node, Scalar, SourceFile, fatal
from .paths import matches_at, path_at
from .reader import NULL_WORDS

# A smaller manifest is read in no time, and the reader's error says more.
_LARGE = 20_000
_UNREADABLE = (OSError, ValueError, yaml.YAMLError, UnsetVariableError)


class Census:
    def __init__(self, manifest: str, observer: Observer) -> None:
        self.variants = 0
        self._manifest, self._caller = manifest, observer
        # It looks at every target's files, and those of a target that is not in use must not become inputs.
        self._observer = Observer(observer.prober)
        self._budget = Budget()
        self._rows: dict[tuple[str, str], int] = {}  # of `variants_from` files, by where and how they are named

    def take(self) -> None:
        """Raises if the manifest is large and over a limit."""
        try:
            with collector_paused():
                self._count_files()
        except ManifestError:
            for question in self._observer.seen:
                self._caller.note(question)  # so that `--watch` knows what might mend it
            raise

    def _count_files(self) -> None:
        targets: set[object] | None = None
        pending, seen = [self._manifest], set[str]()
        while pending:
            path = pending.pop()
            if not os.path.isfile(path) or os.path.realpath(path) in seen:
                continue
            seen.add(os.path.realpath(path))
            with contextlib.suppress(*_UNREADABLE):
                file = self._read(path, self._budget)
                sketch = measure(file, self._budget)
                top = _mapping(_document(sketch))
                targets = set(_mapping(top.get("targets"))) if targets is None else targets
                self._count_kernels(file, sketch, _mapping(top.get("kernels")), targets)
                for text in reversed(_texts(top.get("include"))):
                    pending += reversed(matches_at(_node(text, file), self._observer))

    def _read(self, path: str, budget: Budget) -> SourceFile:
        note_version(path, self._observer)
        return read_source(path, os.path.relpath(path, os.path.dirname(self._manifest)), budget)

    def _count_kernels(self, file: SourceFile, sketch: Sketch, kernels: dict[Any, Any], targets: set[object]) -> None:
        for name, written in kernels.items():
            kernel = _mapping(written)
            size, chosen = self._size(kernel, file), kernel.get("targets", "")
            if type(chosen) is tuple:
                overrides = (_mapping(keys) for target, keys in _mapping(chosen).items() if target in targets)
                self.variants += sum(
                    self._size(kernel | keys, file) if "variants" in keys or "variants_from" in keys else size
                    for keys in overrides
                )
            else:
                is_all = type(chosen) is str and chosen in NULL_WORDS and chosen not in targets
                self.variants += size * len(targets if is_all else targets.intersection(_texts(chosen)))
            if self.variants > MOST_VARIANTS and self._is_large():
                mark = sketch.starts.get(id(written))
                raise fatal(
                    Node(None, file, mark.line, mark.column) if mark else Node(None, file, 0, 0),
                    f"'{name[:80]}' brings all targets together over the limit of {MOST_VARIANTS:,} variants",
                )

    def _is_large(self) -> bool:
        return MOST_VALUES - self._budget.values + sum(self._rows.values()) > _LARGE

    def _size(self, kernel: dict[Any, Any], file: SourceFile) -> int:
        if "variants" not in kernel and "variants_from" not in kernel:
            return 1
        written, table = kernel.get("variants"), kernel.get("variants_from")
        size = sum(map(_product, written if type(written) is list else [written]))
        if type(table) is str and table not in NULL_WORDS:
            if (file.path, table) not in self._rows:
                self._rows[file.path, table] = self._count_rows(_node(table, file))
            size += self._rows[file.path, table]
        return size or 1

    def _count_rows(self, place: Node) -> int:
        with contextlib.suppress(*_UNREADABLE, RecursionError):
            if os.path.isfile(path := path_at(place, self._observer)):
                file = self._read(path, Budget())
                # json is ten times as fast, but has no limits; so it gets only what cannot fill the memory.
                is_safe = file.is_json and sum(map(file.text.count, ",[{")) <= MOST_VALUES
                rows = json.loads(file.text) if is_safe else _document(measure(file, Budget()))
                return len(rows) if type(rows) is list else 0
        return 0


def _node(text: str, file: SourceFile) -> Node:
    return Node(Scalar(text, text), file, 0, 0)


def _document(sketch: Sketch) -> Any:
    return next((document for document in sketch.documents if type(document) is not str), None)


def _texts(written: Any) -> list[str]:
    return [item for item in (written if type(written) is list else [written]) if type(item) is str and item]


def _mapping(written: Any) -> dict[Any, Any]:
    if type(written) is not tuple:
        return {}
    try:
        own = dict(zip(written[::2], written[1::2], strict=True))
    except TypeError:  # a list is among its keys
        return {}
    if "<<" in own:
        merged = own.pop("<<")
        for other in merged if type(merged) is list else [merged]:
            own = _mapping(other) | own
    return own


def _product(matrix: Any) -> int:
    if type(matrix) is not tuple:
        return 0
    size = 1
    for values in _mapping(matrix).values() if "<<" in matrix else matrix[1::2]:
        if type(values) is not str:
            size = min(size * (len(values) if type(values) is list else _range_size(values)), MOST_VARIANTS + 1)
    return size


def _range_size(written: Any) -> int:
    span = _mapping(written)
    try:
        steps = (Decimal(span["to"]) - Decimal(span["from"])) / Decimal(span.get("step", 1))
        return int(min(steps, Decimal(MOST_VARIANTS))) + 1 if steps > 0 else 1
    except (KeyError, TypeError, ValueError, ArithmeticError):
        return 1
