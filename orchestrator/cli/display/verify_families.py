"""The results of `verify`, a family at a time."""

from collections.abc import Callable, Iterator

from ...model.results import VariantResult
from .families import count, mistake_in, the_same_for


def family_lines(results: list[VariantResult], describe: Callable[[VariantResult], str]) -> Iterator[str]:
    """`describe` tells one variant's result in full."""
    if len(results) == 1:
        yield describe(results[0])
        return
    name = f"{results[0].target}: {results[0].kernel}"
    if passed := [each for each in results if each.outcome.status == "passed"]:
        cases = count(sum(each.outcome.cases for each in passed), "case")
        line = f"passed  {name}: {len(passed)} of {len(results)} variants, {cases}"
        errors = [(each.outcome.worst.error, each.label) for each in passed if each.outcome.worst]
        error, label = max(errors, default=(0, ""))
        yield line + (f", worst error {error:.2g} in {label}" if error else "")
    alike: dict[tuple[str, str], list[VariantResult]] = {}
    for each in results:
        own = [each.label, f"{each.kernel}_{each.variant}", *each.params.values()]
        alike.setdefault((each.outcome.status, mistake_in(each.outcome.message, own)), []).append(each)
    for (status, _), (first, *others) in alike.items():
        if status == "skipped" and others:
            yield f"skipped {name}: {len(others) + 1} of {len(results)} variants: {first.outcome.message}"
        elif status != "passed":
            yield describe(first)
            if others:
                yield " " * 8 + the_same_for([(each.kernel, each.label) for each in others])
