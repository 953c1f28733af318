"""One kernel's recorded rows: those of earlier runs and the new ones, spelt as its manifest spells them."""

import contextlib
import json
import math
import os
import struct
from collections import Counter
from types import NoneType
from typing import Any

from ...base.errors import UsageError
from ...base.spool import UNCLEAR
from ...base.typed_json import Json
from ...base.users_files import exclusively, rewrite
from ...contract.values import is_same
from ...manifest.families.recorded import COUNT, FORMAT, rows_in
from ...manifest.text.decoding import read_source
from ...manifest.text.nodes import Node, Problems, plain
from ...manifest.text.reader import parse
from ...manifest.text.rewritten import Item, file_text
from ...model.elements import torch_dtype
from ...model.values import scalar_for


class RecordedRows:
    def __init__(self, path: str, known: list[Json], looked_up: set[str] | None) -> None:
        """`known` are the manifest's variants. `looked_up` are the names that its lookup takes, unless it takes all."""
        self.path, self._variants, self._looked_up = path, known, looked_up
        self._calls: list[tuple[Json, Json, int, bool]] = []
        self._load()

    def _load(self) -> None:
        self._document: Node | None = None
        self._rows: list[Item] = []  # each with its count, and whatever `x-` keys a person has added
        self._unclear: list[Item] = []
        if os.path.exists(self.path):
            self._read()
        self.unclear: Counter[str] = Counter()
        for entry, _ in self._unclear:
            self.unclear[str(entry.get("call"))] += entry[COUNT]
        self._before = len(self.rows), self.unclear.copy()
        self._by_values = {_identity(row): row for row in self.rows}
        self._earlier = {*self._by_values, *map(_identity, self._variants)}
        has_lookup = self._looked_up != set()  # Without one, the rows need not be alike.
        self._known = [*self._variants, *map(_parameters, self.rows)] if has_lookup else []
        self._columns: dict[str, dict[str, Any]] = {}  # each value by its JSON
        for row in self._known:
            for name, value in row.items():
                self._columns.setdefault(name, {})[json.dumps(value)] = value
        self._needed = sorted(self._looked_up or ()) or list(self._columns)
        self._are_columns_settled = bool(self._columns)

    def _read(self) -> None:
        problems = Problems()
        document = self._document = parse(read_source(self.path, self.path), problems)
        rows = rows_in(document, problems)
        problems.raise_if_any()
        self._rows, self._unclear = _counted(rows), _counted(document.get("unclear"))

    @property
    def rows(self) -> list[Json]:
        return [row for row, _ in self._rows]

    @property
    def added(self) -> int:
        return len(self.rows) - self._before[0]

    @property
    def newly_unclear(self) -> list[str]:
        return sorted(self.unclear - self._before[1])

    def is_new(self, row: Json) -> bool:
        return _identity(row) in self._by_values and _identity(row) not in self._earlier

    def add(self, asked: Json, defaults: Json, count: int, is_exact: bool = False) -> Json | None:
        """Returns the row that counts the call, if it has one. Values that are exact keep their spelling."""
        self._calls.append((asked, defaults, count, is_exact))
        return self._count(asked, defaults, count, is_exact)

    def save(self) -> None:
        """Adds the calls to the file as it is now, since another `record` may share it through a link."""
        with exclusively(self.path):
            self._load()
            for call in self._calls:
                self._count(*call)
            rewrite(self.path, self.text())
        self._calls = []

    def _count(self, asked: Json, defaults: Json, count: int, is_exact: bool) -> Json | None:
        row = {name: value if is_exact else self.respelt(name, value) for name, value in asked.items()}
        if self._are_columns_settled:  # a default that the manifest leaves alone is no parameter
            row = {n: v for n, v in row.items() if n in self._columns or n not in defaults or v != defaults[n]}
        if not row:
            return None
        row = self._completed(row)
        lacking = [name for name in self._needed if name not in row]
        further = [
            name for name in row if self._are_columns_settled and not self._looked_up and name not in self._columns
        ]
        if UNCLEAR in asked or lacking or further or not all(map(_can_be_looked_up, row.values())):
            words = " ".join(f"{name}={scalar_for(value).text}" for name, value in row.items())
            words += f", with no {' or '.join(lacking)}" * bool(lacking)
            words += f", though its other variants have no {' or '.join(further)}" * bool(further)
            self.unclear[asked.get(UNCLEAR) or words] += count
            return None
        if _identity(row) not in self._by_values:
            self._rows.append(Item(self._by_values.setdefault(_identity(row), row | {COUNT: 0})))
        self._by_values[_identity(row)][COUNT] += count
        return row

    def respelt(self, name: str, value: Any) -> Any:
        """C has only numbers and text, and torch its own names for dtypes."""
        if isinstance(value, dict) and list(value) == ["bits"]:
            (value,) = struct.unpack("d", struct.pack("q", value["bits"]))
        column = self._columns.get(name, {})
        if json.dumps(value) in column:
            return value
        kinds = set(map(type, column.values()))
        if column and kinds <= {list, dict, NoneType} and isinstance(value, str) and value.startswith(("[", "{")):
            with contextlib.suppress(ValueError):
                value = json.loads(value)
        for other in column.values():
            if is_same(value, other) or value in (scalar_for(other).text, torch_dtype(scalar_for(other).text)):
                return other
        return bool(value) if kinds == {bool} and value in (0, 1) else value

    def _completed(self, row: Json) -> Json:
        """A lookup does not name the parameters that are left out of `dispatch`."""
        if not row.keys() >= self._columns.keys():
            fitting = {_identity(each): each for each in self._known if row.items() <= each.items()}
            constant = {name: value for name, values in self._columns.items() for value in values.values()}
            constant = {name: value for name, value in constant.items() if len(self._columns[name]) == 1}
            row = (fitting.popitem()[1] if len(fitting) == 1 else constant) | row
        return {name: row[name] for name in [*self._columns, *row] if name in row}

    def text(self) -> str:
        names = list(dict.fromkeys(name for row in self.rows for name in _parameters(row)))
        rows = sorted(self._rows, key=lambda item: [_rank(item.data.get(name)) for name in names])
        earlier = {str(item.data.get("call")): item for item in self._unclear}
        unclear = []
        for call, count in sorted(self.unclear.items()):
            entry, node = earlier.get(call) or Item({"call": call})
            unclear.append(Item(entry | {COUNT: count}, node))
        return file_text(FORMAT, {"rows": rows, "unclear": unclear}, self._document)


def _counted(node: Node | None) -> list[Item]:
    items = plain(node.data()) if node else []
    if not isinstance(items, list) or not all(isinstance(i, dict) and type(i.get(COUNT, 0)) is int for i in items):
        assert node
        raise UsageError(f"{node.place}: this must be a list of rows, each with a whole `{COUNT}`; mend or remove it")
    return [Item(item | {COUNT: item.get(COUNT, 0)}, node and node.at(place)) for place, item in enumerate(items)]


def _parameters(row: Json) -> Json:
    return {name: value for name, value in row.items() if not name.startswith("x-")}


def _identity(row: Json) -> str:
    return json.dumps(_parameters(row), sort_keys=True)


def _rank(value: Any) -> tuple[bool, Any]:
    is_number = isinstance(value, (int, float))
    return not is_number, value if is_number else json.dumps(value)


def _can_be_looked_up(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return not isinstance(value, int) or -(2**63) <= value < 2**63
