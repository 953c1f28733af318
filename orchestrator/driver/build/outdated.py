"""After a partial build, removes what still holds older code of what was built, so that nobody links or imports it."""

import os

from ...base.files import remove_made
from ...model.steps import Plan, Step
from ...plan.selection import following_from
from ...tracking.records import Survey, record_path
from .folder import Ledger
from .plans import files_of

# The steps whose outputs hold kernels' machine code. The others' stay, so that what comes out the same reruns nothing.
_HOLDING_CODE = ("compile", "join", "table", "archive", "link")


def remove_outdated(plan: Plan, built: list[Step], survey: Survey) -> list[str]:
    """`built` are the steps that are up to date. Returns the files that it removed."""
    store, current = survey.store, {step.id for step in built}
    later = [step for step in following_from(built, plan.steps) if step.id not in current]
    stale = [step for step in later if not survey.holds(step, store.read(step))]
    outdated = [step for step in following_from(stale, later) if step.kind in _HOLDING_CODE]
    removed = [path for step in outdated for path in step.outputs if os.path.exists(os.path.join(store.build, path))]
    remove_made(store.build, [*removed, *map(record_path, outdated)])
    # An object or an archive that the plan no longer has is older still.
    side_outputs = {path for step in built if (record := store.read(step)) for path in record.made_in(store.build)}
    Ledger(store.build, plan.target.name).keep_only(files_of(plan), side_outputs)
    return removed
