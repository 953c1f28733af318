"""Files that several steps write with different contents, as when each variant's generator writes `tiles.h`.

Only one content can be there. That is an error if any step reads the file, and otherwise a warning.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...base.errors import StepError
from ...base.files import display
from ...tracking.records import Record, Survey

if TYPE_CHECKING:
    from ...model.steps import Step

_FIX = "Write it beside the --output file, where each variant has its own, or give each variant's a name of its own"


def check_conflicts(records: list[tuple[Step, Record]], survey: Survey, project: str) -> list[str]:
    """Tells the store which files these are, so that their writers do not take turns for ever. Returns warnings."""
    writers: dict[str, list[tuple[Step, Record]]] = {}
    for step, record in records:
        for path in record.side_outputs:
            writers.setdefault(f"file:{path}", []).append((step, record))
    targets = {step.target for step, _ in records}
    readers = {
        question: (step, record) for step, record in records for question in writers.keys() & record.inputs.keys()
    }
    # What is known of targets that are not being looked at stands, unless one of these needs the file.
    conflicts = {q: by for q, by in survey.store.conflicts().items() if q not in readers and not targets >= set(by)}
    warnings = []
    for question, all_writers in writers.items():
        if len({record.outputs[question] for _, record in all_writers}) == 1:
            continue
        conflicts[question] = sorted({*conflicts.get(question, ()), *(step.target for step, _ in all_writers)})
        current = {record.outputs[question]: step for step, record in all_writers if survey.is_current(step, record)}
        if len(current) > 1:
            first, second, *_ = (f"{step.target}: {step.subject}" for step in current.values())
            clash = f"{first} and {second} write different contents to {display(question[5:], project)}"
            if question in readers and survey.is_current(*readers[question]):
                raise StepError(f"{clash}, which {readers[question][0].title} reads. {_FIX}")
            warnings.append(f"{clash}, so it holds that of whichever ran last. {_FIX}")
    survey.store.set_conflicts(conflicts)
    return warnings
