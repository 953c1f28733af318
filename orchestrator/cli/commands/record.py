"""`record`."""

import argparse
import os
import sys

from ...base.errors import UsageError, abridge
from ...driver.recording.recorder import Recording
from ..parser import common_of, workspace_of


def run(parsed: argparse.Namespace) -> int:
    command = parsed.command[parsed.command[:1] == ["--"] :]
    if not command or not parsed.output:
        raise UsageError("give a folder and a command, as in `orchestrate record -o shapes -- python model.py`")
    try:
        workspace = workspace_of(parsed)
    except UsageError:
        if any(common_of(parsed)):
            raise
        workspace = None  # as on a machine that has only the wheel
    recording = Recording(workspace, os.path.abspath(os.path.expanduser(parsed.output)))
    status = recording.run(command)
    tables = recording.merge()
    # The program's own output stays as it is.
    for table in tables:
        name = os.path.join(parsed.output, os.path.basename(table.path))
        print(f"{name}: {len(table.rows)} row{'s' * (len(table.rows) != 1)}, {table.added} new", file=sys.stderr)
        if calls := table.newly_unclear:
            print(
                f"warning: {name} has no row for these calls, which do not settle the kernel's parameters: "
                f"{abridge([f'[{call}]' for call in calls], 3)}. Add their variants by hand",
                file=sys.stderr,
            )
    if not tables:
        print(
            "warning: nothing was recorded. That takes a call of an operator, of `load`, of a lookup built with "
            "`record: true`, or of a @tilelang.jit function that is a kernel's `function` in the manifest",
            file=sys.stderr,
        )
    return status
