"""Turns a call of one of the manifest's own functions into a row that builds the same function."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...base.spool import UNCLEAR
from ...base.typed_json import Json
from ...contract.values import CLASS, is_same
from ...generator.tilelang.jit.identity import Identity
from ...generator.tilelang.jit.seen import Call
from ...manifest.families.arguments import Filler
from ...manifest.families.names import PLACEHOLDER, has_lookup
from ...manifest.kernels import placeholders
from ...manifest.paths import path_at
from ...manifest.project import KernelEntry, Project, TargetEntry
from ...manifest.text.nodes import Node, plain
from ...model.values import Scalar, parameter_name
from .rows import RecordedRows
from .sightings import Sighting
from .trials import Trial, Try

_LIBRARY_OF_A_DTYPE = re.compile(r"\A(torch|T)\.(?=\w+\Z)")


class Row(NamedTuple):
    values: Json  # It has only UNCLEAR, if the call gives no row.
    defaults: Json
    answers_the_jit: bool = False  # Its variant has the JIT's options too.


class ListedKernel:
    """This is a kernel of the manifest that has a `function` and a lookup, as one target sees it."""

    def __init__(self, project: Project, target: TargetEntry, entry: KernelEntry) -> None:
        self.project, self.target, self.entry = project, target, entry
        script = entry.node.get("script")
        self._script = os.path.realpath(path_at(script, project.observer)) if script else None
        # What one target tunes is no parameter for another, since they share the rows.
        everywhere = (each for each in project.all_kernels if each.key == entry.key)
        self._tuned = {name for each in everywhere for name in names_in(each.node.get("tune"))}

    @staticmethod
    def is_one(entry: KernelEntry) -> bool:
        return bool(entry.spec.function) and has_lookup(entry.node)

    def is_called_by(self, call: Call) -> bool:
        spec = self.entry.spec
        is_here = call.file == self._script if self._script else f"{call.module}.".startswith(f"{spec.module}.")
        return is_here and call.function == spec.function

    def row_for(self, sighting: Sighting, call: Call, table: RecordedRows, attempt: Try) -> Row:
        """Tries the manifest's own spelling of the values first, and then one that shows their types."""
        values, wanted = {**call.defaults, **call.arguments}, sighting.identity
        order = [*call.order, *values]
        values = dict(sorted(values.items(), key=lambda item: order.index(item[0])))
        shown = f"{call.function}({', '.join(f'{name}={_untyped(each)!r:.40}' for name, each in values.items())})"
        if call.unwritten or wanted is None:
            why = f"{call.unwritten}, which no manifest can say" if wanted else f"{shown}: {sighting.seen.refusal}"
            return Row({UNCLEAR: why}, {})
        fixed, keys = self._fixed(call), dict(self._keys(call, values))
        if not all(
            is_same(_untyped(values[name]), fixed[name]) for name in values if name in fixed and name not in keys
        ):
            return Row({UNCLEAR: f"{shown}, against its `codegen_args`"}, {})
        left_out = {
            *call.tuned,
            *self._tuned,
            *(n for n, kind in self.entry.spec.arg_types.items() if kind == "dynamic"),
        }
        usual = {name: table.respelt(keys.get(name, name), _untyped(each)) for name, each in values.items()}
        found: Identity | str = ""
        for spelt in (usual, values):
            given = {name: each if name in keys else fixed[name] for name, each in spelt.items()}
            found = attempt(self.project, self.target, self._trial(given))
            if isinstance(found, Identity) and found.function == wanted.function:
                row = {key: spelt[name] for name, key in keys.items() if key not in left_out}
                defaults = {n: spelt[n] for n in call.defaults if n not in fixed and values[n] == call.defaults[n]}
                return Row(row, defaults, found.key == wanted.key and not left_out & {*keys.values()})
        why = "makes another function in a build" if isinstance(found, Identity) else f"fails in a build: {found}"
        return Row({UNCLEAR: f"{shown}, which {why}"[:400]}, {})

    def _fixed(self, call: Call) -> Json:
        written = plain(Filler({}, placeholders(self.target)).data(self.entry.spec.codegen_args or {}))
        if isinstance(written, dict):
            return {parameter_name(name): value for name, value in written.items()}
        return dict(zip(call.order, written, strict=False))

    def _keys(self, call: Call, values: Json) -> Iterator[tuple[str, str]]:
        """Yields each argument that a row gives, with the name that it has there."""
        fixed = self._fixed(call)
        for name in values:
            placed = PLACEHOLDER.fullmatch(fixed[name]) if isinstance(fixed.get(name), str) else None
            if placed or name not in fixed:
                yield name, parameter_name(placed[1]) if placed else name

    def _trial(self, keywords: Json) -> Trial:
        origin = self.entry.node.get("script") or self.entry.node.at("module")
        return Trial(self.entry.spec, self._script, os.path.dirname(origin.file.path), keywords, [])


def _untyped(value: Any) -> Any:
    """Returns a value as a person would write it, who leaves its type to the function's annotation."""
    if isinstance(value, dict):
        return {name: _untyped(each) for name, each in value.items() if name != CLASS}
    if isinstance(value, list):
        return list(map(_untyped, value))
    return _LIBRARY_OF_A_DTYPE.sub("", value) if isinstance(value, str) else value


def names_in(node: Node | None) -> list[str]:
    """Returns the keys of a mapping, and of the mappings in it."""
    if node is None or isinstance(node.value, Scalar):
        return []
    inner = node.value if isinstance(node.value, list) else [i for i in node.value.values() if i.keys is None]
    return [*map(parameter_name, node.keys or ()), *(name for item in inner for name in names_in(item))]
