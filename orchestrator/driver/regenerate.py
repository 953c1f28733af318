"""What plain ninja runs, in the build folder, when the manifest has changed."""

from __future__ import annotations

import os
import sys

from ..errors import OrchestratorError
from ..steps.files import read_json
from ..steps.records import RecordStore, Survey
from ..steps.state import load_prober
from .folder import locked, state_path
from .plans import choose_targets, current_summaries, write_top_files
from .request import make_request


def main() -> int:
    build = os.getcwd()
    try:
        manifest, made_in, targets, overrides = read_json(state_path(build, "owner.json"))["request"]
        if made_in != build:
            raise OrchestratorError(f"this build folder was made as {made_in}; run `orchestrate build`")
        request = make_request(manifest, build, targets, overrides)
        with locked(request, on_wait=lambda: None):
            survey = Survey(RecordStore(build), load_prober(build))
            summaries = current_summaries(request, survey)
            choose_targets(request, summaries, None)
            write_top_files(request, summaries, survey, always=True)
    except OrchestratorError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    return 0
