"""From `variants`, `variants_from` and `exclude` to a family's assignments."""

import contextlib
import itertools
import json
import math
import os
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from ...base.errors import ManifestError, suggest
from ...model.values import Scalar, parameter_name, scalar_for
from ..keys import Range
from ..text.decoding import read_source
from ..text.limits import MOST_PARAMETERS, MOST_VALUES
from ..text.nodes import CHARACTERS_IN_A_VALUE, Node, Problems, fatal, plain
from ..validation import describe, is_mapping, validate

Assignment = dict[str, Scalar]


class Axis(NamedTuple):
    """One factor of a product. Its size is known before its values are made."""

    size: int
    values: Iterable[Assignment]
    width: int = 1  # how many values its largest assignment holds


def _axis_of(rows: list[Assignment]) -> Axis:
    widths = (sum(1 + len(value.text) // CHARACTERS_IN_A_VALUE for value in row.values()) for row in rows)
    return Axis(len(rows), rows, max(widths, default=0))


def _is_one_row(matrix: Node) -> bool:
    are_single = all(isinstance(item.value, Scalar) and not item.is_null for item in matrix.value.values())
    return are_single and "-" not in "".join(matrix.value)


def unread_rows(path: str) -> Axis | None:
    """Returns a JSON table's size alone. json is ten times as fast as our reader, but has no limits of its own."""
    with contextlib.suppress(OSError, ValueError, TypeError, RecursionError, ManifestError):
        file = read_source(path, path) if path.lower().endswith(".json") and os.path.isfile(path) else None
        if (
            file
            and sum(map(file.text.count, ",:[{")) <= MOST_VALUES
            and isinstance(rows := json.loads(file.text), list)
        ):
            return Axis(len(rows), (), max(map(len, rows)))
    return None


def identity(scalar: Scalar) -> tuple[str, Any]:
    """1, 1.0 and true are equal to Python, and three different values here."""
    value = scalar.value
    return type(value).__name__, scalar.text if isinstance(value, (list, dict)) else value


def identity_of_row(row: Assignment) -> frozenset[object]:
    return frozenset((name, identity(value)) for name, value in row.items())


class Matrices:
    """A union of products."""

    def __init__(self, problems: Problems, key: str = "`variants`") -> None:
        self.problems, self.key = problems, key
        self.products: list[list[Axis]] = []
        self.names: dict[str, str] = {}  # by how they are written
        self.typed_names: set[str] = set()  # those of `variants`, whose order the manifest gives
        self.written: list[Node] = []
        self.has_rows = False  # If so, the last product is the rows of `variants_from`.
        self.own_keys: dict[frozenset[object], Node] = {}  # of the rows that have one

    @property
    def size(self) -> int:
        return sum(math.prod(axis.size for axis in axes) for axes in self.products)

    @property
    def width(self) -> int:
        return max((sum(axis.width for axis in axes) for axes in self.products), default=0)

    def add_matrices(self, node: Node) -> None:
        self.written.append(node)
        matrices = node.value if isinstance(node.value, list) else [node]
        if not matrices:
            self.problems.add(node, f"{self.key} is empty; give a parameter and its values, as in `n: [64, 128]`")
        for matrix in matrices:
            if self._has_parameters(matrix, self.key) and _is_one_row(matrix):
                self.products.append(
                    [_axis_of([self._assignment(matrix)])]
                )  # a long table's axes would fill the memory
            elif matrix.keys:
                given: dict[str, Node] = {}
                self.products.append([self._axis(matrix.key(name), item, given) for name, item in matrix.value.items()])
        self.typed_names = set(self.names.values())

    def add_assignments(self, node: Node) -> None:
        if not isinstance(node.value, list) or not node.value:
            found = "an empty list" if node.value == [] else describe(node)
            self.problems.add(node, f'this must be a list of assignments, as in [{{"n": 64}}], but is {found}')
            return
        self.written.append(node)
        self.products.append([_axis_of(list(filter(None, map(self._row, node.value))))])
        self.has_rows = True

    def widen_rows(self, looked_up: set[str] | None) -> None:
        """Crosses the rows with each product of `variants` that lacks some of their parameters.

        `looked_up` are the names that the lookup takes, if not all. A product that has those stands by itself.
        """
        if not self.has_rows:
            return
        *typed, (table,) = self.products
        rows = list(table.values)
        of_rows, added = {name for row in rows for name in row}, set[str]()
        for axes in typed:
            axes[:] = [each._replace(values=list(each.values)) for each in axes]
            own = {name for each in axes for values in each.values for name in values}
            if not own >= (looked_up or of_rows):
                rests = ({name: each for name, each in row.items() if name not in own} for row in rows)
                axes.insert(0, _axis_of(list({identity_of_row(rest): rest for rest in rests}.values())))
                added |= own
        # The rows come first, so that symbols keep the order of their parameters. One that lacks a name has no lookup.
        kept = [row for row in rows if looked_up == set() or row.keys() >= added]
        self.products = [[_axis_of(kept)], *typed] if added else self.products

    def _row(self, node: Node) -> Assignment | None:
        has_own_key = node.file.is_declared and "variant_key" in (node.keys or ())
        key = node.get("variant_key") if has_own_key else None
        ignored = (*(name for name in node.keys or () if name.startswith("x-")), *["variant_key"] * has_own_key)
        node = node.overlaid(without=ignored) if ignored else node
        if not self._has_parameters(node, "an assignment"):
            return None
        row = self._assignment(node)
        if key and not (isinstance(key.value, Scalar) and re.fullmatch(r"[A-Za-z0-9_]+", key.value.text)):
            self.problems.add(key, f"the key {describe(key)} cannot be part of a symbol; use letters, digits and _")
        elif key and (other := self.own_keys.setdefault(identity_of_row(row), key)).value != key.value:
            self.problems.add(key, f"this row has the values of {describe(other)} under another key; remove one", other)
        return row

    def expand(self) -> list[Assignment]:
        """Gives each assignment once, with the parameters in the order of their first mention."""
        order: dict[str, None] = {}
        unique: dict[frozenset[object], Assignment] = {}
        for axes in self.products:
            for parts in itertools.product(*(axis.values for axis in axes)) if all(a.size for a in axes) else ():
                assignment = {name: value for part in parts for name, value in part.items()}
                order.update(dict.fromkeys(assignment))
                unique.setdefault(identity_of_row(assignment), assignment)
        return [{name: row[name] for name in order if name in row} for row in unique.values()]

    def _has_parameters(self, node: Node, what: str) -> bool:
        if node.value == {}:
            self.problems.add(node, f"{what} names no parameter; give one and its values, as in `n: [64, 128]`")
        return is_mapping(node, what, self.problems) and bool(node.value)

    def _name(self, key: Node) -> str:
        written = key.value.text
        if written not in self.names:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,199}", written):
                self.problems.add(key, f"{describe(key)} cannot name a parameter; use letters, digits and _")
            if len(self.names) == MOST_PARAMETERS:
                raise fatal(key, f"this is over the limit of {MOST_PARAMETERS} parameters in a family")
            self.names[written] = parameter_name(written)
        return self.names[written]

    def _check_spellings(self, items: list[Node]) -> None:
        """1.1 and 1.10 are one number, and to drop either would lose a variant in silence."""
        first: dict[object, Node] = {}
        for item in items:
            other = first.setdefault(identity(item.value), item) if isinstance(item.value, Scalar) else item
            if other is not item and other.value.text != item.value.text:
                message = (
                    f"{describe(other)} and {describe(item)} are the same value; remove one, or put both in quotes"
                )
                self.problems.add(item, message)

    def _value(self, node: Node) -> Scalar:
        if not isinstance(node.value, Scalar):
            return scalar_for(plain(node.data()))
        value = node.value.value
        if (isinstance(value, int) and not -(2**63) <= value < 2**63) or value != value:
            self.problems.add(node, f"{describe(node)} cannot be looked up; put it in quotes to make it text")
        elif value in ("NaN", "Infinity", "-Infinity") and node.file.is_json:  # as Python's json writes them
            self.problems.add(node, f"{describe(node)} cannot be looked up; remove this assignment")
        return node.value

    def _assignment(self, node: Node) -> Assignment:
        row = {self._name(node.key(name)): self._value(item) for name, item in node.value.items()}
        if len(row) < len(node.value):
            self.problems.add(node, "this sets one parameter twice: `-` and `_` in a name are the same")
        return row

    def _axis(self, key: Node, node: Node, given: dict[str, Node]) -> Axis:
        if isinstance(node.value, dict):
            axis, names = self._range(self._name(key), node), {self._name(key)}
        else:
            items = [] if node.is_null else node.value if isinstance(node.value, list) else [node]
            if not items:
                self.problems.add(key, f"the parameter '{key.value.text}' has no values; list some, as in [64, 128]")
            rows = [
                self._assignment(item)
                if isinstance(item.value, dict) and self._has_parameters(item, "this item")
                else {self._name(key): self._value(item)}
                for item in items
            ]
            self._check_spellings(items)
            axis, names = _axis_of(rows), {name for row in rows for name in row}
        for name in sorted(names):
            if given.setdefault(name, key) is not key:
                self.problems.add(key, f"the parameter '{name}' gets values twice in one product", given[name])
        return axis

    def _range(self, name: str, node: Node) -> Axis:
        span = validate(Range, node, "a range", self.problems)
        if span is None:
            return Axis(0, [])
        ends = [plain(node.at(key).data()) if node.get(key) else 1 for key in ("from", "to", "step")]
        if not all(type(end) in (int, float) and abs(end) < 2**63 for end in ends):
            self.problems.add(node, "a range needs numbers that fit in 64 bits")
            return Axis(0, [])
        # Decimal, so that steps of 0.1 land on 0.3.
        first, last, step = (Decimal(str(end)) for end in ends)
        if not step or (last - first) * step < 0:
            cause = "`step` cannot be 0" if not step else f"steps of {step} never get from {first} to {last}"
            self.problems.add(node.at("step"), f"the range of '{name}' is wrong: {cause}")
            return Axis(0, [])
        size = int((last - first) / step) + 1
        kind = int if isinstance(ends[0], int) and isinstance(ends[2], int) else float
        values = (kind(first + step * index) for index in range(size))
        return Axis(size, ({name: Scalar(value, repr(value))} for value in values))


def without_excluded(assignments: list[Assignment], node: Node, problems: Problems) -> list[Assignment]:
    having: dict[str, dict[str, set[int]]] = {}  # parameter -> value -> which assignments
    for number, assignment in enumerate(assignments):
        for name, scalar in assignment.items():
            having.setdefault(name, {}).setdefault(_loose(scalar.value), set()).add(number)
    excluded: set[int] = set()
    for item in node.value if isinstance(node.value, list) else [node]:
        if item.value == {}:
            problems.add(item, "this `exclude` item names no parameter")
        elif is_mapping(item, "an `exclude` item", problems):
            matches = (_matching(item.key(name), value, having, problems) for name, value in item.value.items())
            excluded |= set.intersection(*sorted(matches, key=len))
    if len(excluded) == len(assignments):
        problems.add(node, "`exclude` leaves no variant; remove an item, or the kernel")
    return [assignment for number, assignment in enumerate(assignments) if number not in excluded]


def _matching(key: Node, node: Node, having: dict[str, dict[str, set[int]]], problems: Problems) -> set[int]:
    """A list means any of its items, or itself."""
    by_value = having.get(parameter_name(key.value.text))
    if by_value is None:
        problems.add(key, f"`exclude` names no parameter {describe(key)}; {suggest(key.value.text, having)}")
        return set()
    value = plain(node.data())
    choices = map(_loose, [value, *value] if isinstance(value, list) else [value])
    found = [by_value[choice] for choice in choices if choice in by_value]
    if isinstance(value, dict) and not found:
        problems.add(node, "`exclude` takes a value or a list of values, not a range")
    return found[0] if len(found) == 1 else set().union(*found)


def _loose(value: Any) -> str:
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
