"""Adds the manifest's line to a fault that only a step could find. Steps know no lines, so moving one reruns none."""

import os

from ...base.errors import OrchestratorError
from ...manifest.text.nodes import show
from ...model.steps import Event, Step
from ...plan.planner import load_project
from ...tracking.inputs import Prober
from ..workspace import Workspace


def with_manifest_line(event: Event, step: Step, workspace: Workspace) -> Event:
    try:
        project = load_project(workspace.manifest, workspace.overrides, Prober(os.environ))
    except OrchestratorError:  # It has been edited since the build began.
        return event
    scopes = project.scopes.get(step.target, {})
    chosen = scopes.get(getattr(step.args, "chip", {}).get("arch", ""))
    entries = (each for scope in filter(None, [chosen, *scopes.values()]) for each in project.kernels[scope])
    if (kernel := next((each for each in entries if each.key == step.kernel), None)) is None:
        return event
    return event._replace(message=show(kernel.place_of(event.key), event.message))
