"""One `orchestrator_add_library` call, from the folder in which CMake leaves its arguments."""

import json
import os
from collections.abc import Callable

from ..base.errors import StepError, UsageError
from ..base.files import read_json, read_marshalled, read_text, state_path, write_file
from ..base.roots import Roots
from ..export import cmake_rules
from ..export.package import built_package
from ..model.steps import Plan
from ..plan.stored import Summary, read_plan
from ..tracking.inputs import ABSENT, is_installed
from ..tracking.saved_digests import load_prober
from .cmake_environment import NOTHING, Remembered, compilers_of, remember
from .folder import surveyed
from .plans import choose_targets, current_summaries
from .workspace import Workspace, open_workspace


class CMakeLibrary:
    def __init__(self, folder: str, on_wait: Callable[[str], None]) -> None:
        self._folder, self._on_wait = folder, on_wait
        if not os.path.isfile(self._path("arguments.txt")):
            raise UsageError(f"{folder} is not a folder that orchestrator_add_library made; configure with CMake again")
        pairs = [line.partition("=")[::2] for line in read_text(self._path("arguments.txt")).split("\n")]
        self._cmake = dict(pairs)
        self._settings = [value for key, value in pairs if key == "arg_SET" and value]
        self._build_arguments = [value for key, value in pairs if key == "arg_BUILD_ARGS" and value]
        stored = read_json(self._path("environment.json"))  # a list, in every release
        self._remembered = Remembered(*stored) if stored else NOTHING

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def configure(self) -> None:
        """Plans, and writes what CMake includes. It runs no step."""
        environ = self._remembered.for_configuring(os.environ)
        self._enter(environ)
        workspace = self._workspace(self._cmake["arg_TARGET"] or self._only_target())
        summary, plan = self._plan(workspace)
        write_file(self._path("environment.json"), json.dumps(remember(environ, plan, summary.inputs), indent=1))
        write_file(self._path("target.txt"), summary.name)
        self._write_includes(workspace, summary, plan)

    def prepare_build(self) -> list[str]:
        """Sets the environment, and returns the arguments of the `build` command."""
        self._enter(self._remembered.for_building(os.environ))
        workspace = self._workspace(read_text(self._path("target.txt")))
        if self._write_includes(workspace, *self._plan(workspace)):
            raise StepError(
                f"the files or definitions of {self._cmake['name']} changed in a way that CMake could not see, such as "
                "a manifest with an older time stamp. It has been told now: build again"
            )
        settings = [f"--set={override}" for override in workspace.overrides]
        place = ["-f", workspace.manifest, "-B", workspace.build, "-t", workspace.targets[0]]
        return ["build", *place, *settings, *self._build_arguments]

    def _enter(self, environ: dict[str, str]) -> None:
        os.environ.clear()
        os.environ.update(environ | compilers_of(self._cmake, environ))

    def _workspace(self, target: str | None) -> Workspace:
        manifest = self._cmake["manifest"]
        if not os.path.exists(manifest):
            raise UsageError(f"there is no manifest {manifest}; MANIFEST starts at the folder of its CMakeLists.txt")
        if target is None:
            return open_workspace(manifest, self._cmake["output"])
        for setting in self._settings:
            if "=" not in setting:
                raise UsageError(f"SET {setting}: write KEY=VALUE, as in SET compiler=clang++")
        overrides = [f"{target}.{setting.removeprefix(f'{target}.')}" for setting in self._settings]
        return open_workspace(manifest, self._cmake["output"], [target], overrides)

    def _only_target(self) -> str:
        from ..plan.planner import load_project

        workspace = self._workspace(None)
        project = load_project(workspace.manifest, (), load_prober(workspace.build))
        project.problems.raise_if_any()
        if len(project.targets) > 1:
            raise UsageError(f"the manifest has several targets; choose one with TARGET: {', '.join(project.targets)}")
        return next(iter(project.targets))

    def _plan(self, workspace: Workspace) -> tuple[Summary, Plan]:
        with surveyed(workspace, lambda: self._on_wait(workspace.build)) as survey:
            (summary,), _ = choose_targets(workspace, current_summaries(workspace, survey), None)
            return summary, read_plan(workspace.build, summary.name)

    def _write_includes(self, workspace: Workspace, summary: Summary, plan: Plan) -> bool:
        """Returns whether the targets changed. CMake configures again when either file does."""
        read = (q[5:] for q, answer in summary.inputs.items() if q.startswith("file:") and answer != ABSENT)
        files = {path for path in read if not is_installed(path) and not path.startswith(workspace.build + "/")}
        # Only the manifest's own globs: what `depends` matches makes no difference to CMake.
        of_manifest = read_marshalled(state_path(workspace.build, "targets"))["inputs"]
        globs = [question[5:] for question in of_manifest if question.startswith("glob:")]
        files |= {workspace.manifest, cmake_rules.__file__}  # the latter is new after an upgrade
        write_file(self._path("watched.cmake"), cmake_rules.watched_text(files, globs))
        package = built_package(plan.target, plan.kernels, Roots(plan.roots))
        return write_file(
            self._path("targets.cmake"), cmake_rules.driving_text(package, self._cmake["name"], summary.name)
        )
