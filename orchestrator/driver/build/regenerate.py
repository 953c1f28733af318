"""What plain ninja runs, in the build folder, when the manifest has changed."""

import os
import sys

from ...base.errors import OrchestratorError
from ...base.files import read_json, state_path
from ..workspace import open_workspace
from .folder import surveyed
from .plans import choose_targets, current_summaries, write_top_files


def main() -> int:
    build = os.getcwd()
    try:
        manifest, made_in, targets, overrides = read_json(state_path(build, "owner.json"))["request"]
        if made_in != build:
            raise OrchestratorError(f"this build folder was made as {made_in}; run `orchestrate build`")
        workspace = open_workspace(manifest, build, targets, overrides)
        with surveyed(workspace) as survey:
            summaries = current_summaries(workspace, survey)
            choose_targets(workspace, summaries, None)
            write_top_files(workspace, summaries, survey, always=True)
    except OrchestratorError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    return 0
