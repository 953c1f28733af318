"""One `orchestrator_add_library` call, from the folder in which CMake leaves its arguments."""

from __future__ import annotations

import json
import os
from collections.abc import Callable

from ..errors import StepError, UsageError
from ..export import cmake_rules
from ..export.package import built_package
from ..steps.files import read_json, read_text, write_file
from ..steps.inputs import ABSENT, is_installed
from ..steps.records import RecordStore, Survey
from ..steps.roots import Roots
from ..steps.schema import Plan
from ..steps.state import load_prober, read_marshalled, save_prober
from .cmake_environment import NOTHING, Remembered, compilers_of, remember
from .folder import locked, state_path
from .plans import Summary, choose_targets, current_summaries, read_plan
from .request import Request, make_request


class CMakeLibrary:
    def __init__(self, folder: str, on_wait: Callable[[str], None]) -> None:
        self._folder, self._on_wait = folder, on_wait
        if not os.path.isfile(self._path("arguments.txt")):
            raise UsageError(f"{folder} is not a folder that orchestrator_add_library made; configure with CMake again")
        pairs = [line.partition("=")[::2] for line in read_text(self._path("arguments.txt")).split("\n")]
        self._cmake = dict(pairs)
        self._settings = [value for key, value in pairs if key == "arg_SET" and value]
        self._build_arguments = [value for key, value in pairs if key == "arg_BUILD_ARGS" and value]
        stored = read_json(self._path("environment.json"))
        self._remembered = Remembered(*stored) if stored else NOTHING

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def configure(self) -> None:
        """Plans, and writes what CMake includes. It runs no step."""
        environ = self._remembered.for_configuring(os.environ)
        self._enter(environ)
        request = self._request(self._cmake["arg_TARGET"] or self._only_target())
        summary, plan = self._plan(request)
        write_file(self._path("environment.json"), json.dumps(remember(environ, plan, summary.inputs), indent=1))
        write_file(self._path("target.txt"), summary.name)
        self._write_includes(request, summary, plan)

    def prepare_build(self) -> list[str]:
        """Sets the environment, and returns the arguments of the `build` command."""
        self._enter(self._remembered.for_building(os.environ))
        request = self._request(read_text(self._path("target.txt")))
        if self._write_includes(request, *self._plan(request)):
            raise StepError(
                f"the files or definitions of {self._cmake['name']} changed in a way that CMake could not see, such as "
                "a manifest with an older time stamp. It has been told now: build again"
            )
        settings = [f"--set={override}" for override in request.overrides]
        place = ["-f", request.manifest, "-B", request.build, "-t", request.targets[0]]
        return ["build", *place, *settings, *self._build_arguments]

    def _enter(self, environ: dict[str, str]) -> None:
        os.environ.clear()
        os.environ.update(environ | compilers_of(self._cmake, environ))

    def _request(self, target: str | None) -> Request:
        manifest = self._cmake["manifest"]
        if not os.path.exists(manifest):
            raise UsageError(f"there is no manifest {manifest}; MANIFEST starts at the folder of its CMakeLists.txt")
        if target is None:
            return make_request(manifest, self._cmake["output"])
        for setting in self._settings:
            if "=" not in setting:
                raise UsageError(f"SET {setting}: write KEY=VALUE, as in SET compiler=clang++")
        overrides = [f"{target}.{setting.removeprefix(f'{target}.')}" for setting in self._settings]
        return make_request(manifest, self._cmake["output"], [target], overrides)

    def _only_target(self) -> str:
        from ..plan.planner import load_project

        request = self._request(None)
        project = load_project(request.manifest, (), load_prober(request.build))
        project.problems.raise_if_any()
        if len(project.targets) > 1:
            raise UsageError(f"the manifest has several targets; choose one with TARGET: {', '.join(project.targets)}")
        return next(iter(project.targets))

    def _plan(self, request: Request) -> tuple[Summary, Plan]:
        with locked(request, lambda: self._on_wait(request.build)):
            survey = Survey(RecordStore(request.build), load_prober(request.build))
            (summary,), _ = choose_targets(request, current_summaries(request, survey), None)
            save_prober(survey.prober)
            return summary, read_plan(request.build, summary.name)

    def _write_includes(self, request: Request, summary: Summary, plan: Plan) -> bool:
        """Returns whether the targets changed. CMake configures again when either file does."""
        read = (q[5:] for q, answer in summary.inputs.items() if q.startswith("file:") and answer != ABSENT)
        files = {path for path in read if not is_installed(path) and not path.startswith(request.build + "/")}
        # Only the manifest's own globs: what `depends` matches makes no difference to CMake.
        of_manifest = read_marshalled(state_path(request.build, "targets"))["inputs"]
        globs = [question[5:] for question in of_manifest if question.startswith("glob:")]
        files |= {request.manifest, cmake_rules.__file__}  # the latter is new after an upgrade
        write_file(self._path("watched.cmake"), cmake_rules.watched_text(files, globs))
        package = built_package(plan["target"], plan["kernels"], Roots(plan["roots"]))
        return write_file(
            self._path("targets.cmake"), cmake_rules.driving_text(package, self._cmake["name"], summary.name)
        )
