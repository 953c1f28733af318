"""Adds the manifest's line to a fault that only a step could find. Steps know no lines, so moving one reruns none."""

import contextlib
import os

from ...base.errors import OrchestratorError
from ...manifest.project import Project
from ...manifest.text.nodes import show
from ...model.steps import Event, Step
from ...plan.planner import load_project
from ...tracking.inputs import Prober
from ..workspace import Workspace


class ManifestLines:
    """It reads the manifest once, since one slip may fail every variant."""

    def __init__(self, workspace: Workspace) -> None:
        self._project: Project | None = None
        with contextlib.suppress(OrchestratorError):  # It has been edited since the build began.
            self._project = load_project(workspace.manifest, workspace.overrides, Prober(os.environ))

    def added_to(self, event: Event, step: Step) -> Event:
        if (project := self._project) is None:
            return event
        scopes = project.scopes.get(step.target, {})
        chosen = scopes.get(getattr(step.args, "chip", {}).get("arch", ""))
        entries = (each for scope in filter(None, [chosen, *scopes.values()]) for each in project.kernels[scope])
        if (kernel := next((each for each in entries if each.key == step.kernel), None)) is None:
            return event
        return event._replace(message=show(kernel.place_of(event.key), event.message))
