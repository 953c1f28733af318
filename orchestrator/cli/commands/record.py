"""`record`."""

import argparse
import os
import sys

from ...base.errors import UsageError, abridge
from ...driver.recording.merging import Merged
from ...driver.recording.recorder import Recording
from ...driver.workspace import MANIFEST_NAME, Workspace
from ..parser import common_of, workspace_of


def run(parsed: argparse.Namespace) -> int:
    command = parsed.command[parsed.command[:1] == ["--"] :]
    if not command or not parsed.output:
        raise UsageError("give a folder and a command, as in `orchestrate record -o shapes -- python model.py`")
    new = None
    if not (any(common_of(parsed)) or os.path.isfile(MANIFEST_NAME)):
        new = Workspace(os.path.realpath(MANIFEST_NAME), os.path.realpath("generated"))
    try:
        workspace = workspace_of(parsed)
    except UsageError:
        if new is None:
            raise
        workspace = new
    recording = Recording(workspace, os.path.realpath(os.path.expanduser(parsed.output)), parsed.discover, new)
    status = recording.run(command)
    merged = recording.merge(_say)
    _summarise(merged, parsed.output)
    if new and os.path.exists(new.manifest):
        _say(f"wrote {MANIFEST_NAME}; `orchestrate wheel --name NAME` now makes a wheel that answers the JIT")
    return status or int(bool(merged.failure))


def _say(line: str) -> None:
    """The program's own output stays as it is."""
    print(line, file=sys.stderr, flush=True)


def _summarise(merged: Merged, folder: str) -> None:
    for table in merged.tables:
        name = os.path.join(folder, os.path.basename(table.path))
        _say(f"{name}: {len(table.rows)} row{'s' * (len(table.rows) != 1)}, {table.added} new")
        if calls := table.newly_unclear:
            _say(
                f"warning: {name} has no row for these calls, which do not settle the kernel's parameters: "
                f"{abridge([f'[{call}]' for call in calls], 3)}. Add their variants by hand"
            )
    kept = {each.kernel: each.is_saved for each in merged.sightings if each.kept_in}
    lost = {each.kernel: each for each in merged.sightings if each.kernel not in kept}
    for each in (each for each in lost.values() if each.refusal):
        _say(f"warning: not kept: {each.label}: {each.refusal}")
    if seen := len(kept) + len(lost):
        saved = sum(kept.values())
        kinds = f"{len(kept) - saved} kept as rows, {saved} saved whole, {len(lost)} not kept"
        _say(f"the JIT was asked for {seen} kernel{'s' * (seen != 1)}: {kinds}")
    elif not merged.tables:
        _say(
            "warning: nothing was recorded. That takes a call of an operator, of `load`, of a lookup built with "
            "`record: true`, or of TileLang's JIT: with --discover, or else for a `function` of the manifest"
        )
    if merged.failure:
        _say(f"error: the new kernels are kept unchecked, since the project does not build:\n{merged.failure}")
