"""The results file that `orchestrate tune` writes, and a build reads."""

from collections.abc import Iterable

from ...base.typed_json import from_json, to_json
from ...model.tuning import Result, Subject
from ..text.nodes import Node, Problems, plain
from ..text.rewritten import Item, file_text
from .recorded import is_readable

FORMAT = 1
Results = dict[tuple[Subject, str | None], Result]  # by subject and target
_NEEDED = [name for name in Result._fields if name not in Result._field_defaults]


def results_in(document: Node, problems: Problems) -> Results:
    if not is_readable(document, FORMAT, problems):
        return {}
    if not isinstance((rows := document.at("results")).value, list):
        problems.add(rows, "`results` must be a list; restore the file, or remove it and run `orchestrate tune`")
        return {}
    results: Results = {}
    for row in rows.value:
        try:
            result = _result_in(row)
        except ValueError:
            problems.add(row, f"a result has {', '.join(_NEEDED)}; remove this one, and run `orchestrate tune`")
            continue
        if results.setdefault((result.subject, result.target), result) != result:
            problems.add(row, "there is an earlier result for this variant, as after a merge; remove one")
    return results


def results_text(results: Iterable[Result], earlier: Node | None) -> str:
    """`earlier` is the file as it stands. Keys that are not ours stay, also when a result is replaced."""

    def order(result: Result) -> object:
        values = ((name, isinstance(v, (int, float)), v) for name, v in result.params.items())
        params = [(name, number, v if number else str(v)) for name, number, v in values]
        return result.kernel, result.arch, params, result.target or ""

    written = [(_result_in(row), row) for row in (earlier.at("results").value if earlier else ())]
    rows = {(result.subject, result.target): row for result, row in written}
    items = []
    for result in sorted(results, key=order):  # type: ignore[arg-type]
        row = rows.get((result.subject, result.target)) or rows.get((result.subject, None))
        others = {key: value for key, value in (plain(row.data()) if row else {}).items() if key not in Result._fields}
        items.append(Item(to_json(result) | others, row))
    return file_text(FORMAT, {"results": items}, earlier)


def _result_in(row: Node) -> Result:
    if "winner" not in (row.keys or ()):  # which is not the same as having none
        raise ValueError("no winner")
    return from_json(Result, plain(row.data()))
