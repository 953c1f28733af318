"""One `orchestrator_add_library` call, from the folder in which CMake leaves its arguments."""

import json
import os
from collections.abc import Callable
from typing import NamedTuple

from ...base.errors import StepError, UsageError
from ...base.files import digest_of, read_json, read_marshalled, read_text, state_path, write_file
from ...base.roots import Roots
from ...export.cmake import rules
from ...export.package import built_package
from ...model.steps import Plan
from ...plan.stored import Summary, read_plan
from ...tracking.inputs import ABSENT, is_installed
from ...tracking.saved_digests import load_prober
from ..build.folder import surveyed
from ..build.plans import choose_targets, current_summaries
from ..workspace import Workspace, open_workspace
from .configurations import depends_on_configuration, for_configuration
from .environment import NOTHING, Remembered, compilers_of, remember


class _Planned(NamedTuple):
    workspace: Workspace
    summary: Summary
    plan: Plan


class CMakeLibrary:
    def __init__(self, folder: str, on_wait: Callable[[str], None]) -> None:
        self._folder, self._on_wait = folder, on_wait
        if not os.path.isfile(self._path("arguments.txt")):
            raise UsageError(f"{folder} is not a folder that orchestrator_add_library made; configure with CMake again")
        pairs = [line.partition("=")[::2] for line in read_text(self._path("arguments.txt")).split("\n")]
        self._cmake = dict(pairs)
        self._settings = [value for key, value in pairs if key == "arg_SET" and value]
        self._build_arguments = [value for key, value in pairs if key == "arg_BUILD_ARGS" and value]
        # One build folder serves every configuration, unless an argument asks which it is.
        varies = any(map(depends_on_configuration, [*self._settings, *self._build_arguments]))
        self._configurations = [value for key, value in pairs if key == "configurations" and varies] or [""]
        stored = read_json(self._path("environment.json"))  # a list, in every release
        self._remembered = Remembered(*stored) if stored else NOTHING

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def configure(self) -> None:
        """Plans, and writes what CMake includes. It runs no step."""
        environ = self._remembered.for_configuring(os.environ)
        self._enter(environ)
        planned = self._plan_all(self._cmake["arg_TARGET"] or self._only_target())
        asked = {question: answer for each in planned.values() for question, answer in each.summary.inputs.items()}
        first = next(iter(planned.values()))
        steps = [step for each in planned.values() for step in each.plan.steps]
        remembered = remember(environ, first.plan._replace(steps=steps), asked)
        write_file(self._path("environment.json"), json.dumps(remembered, indent=1))
        write_file(self._path("target.txt"), first.summary.name)
        self._write_includes(planned)

    def prepare_build(self, configuration: str = "") -> list[str]:
        """Sets the environment, and returns the arguments of the `build` command."""
        self._enter(self._remembered.for_building(os.environ))
        planned = self._plan_all(read_text(self._path("target.txt")))
        if self._write_includes(planned):
            raise StepError(
                f"the files or definitions of {self._cmake['name']} changed in a way that CMake could not see, such as "
                "a manifest with an older time stamp. It has been told now: build again"
            )
        workspace = planned[configuration].workspace
        settings = [f"--set={override}" for override in workspace.overrides]
        place = ["-f", workspace.manifest, "-B", workspace.build, "-t", workspace.targets[0]]
        return ["build", *place, *settings, *self._evaluated(self._build_arguments, configuration)]

    def export(self, destination: str) -> str:
        """Writes what `orchestrator_install` includes, and returns its digest."""
        from ...export.cmake.install import installed_text
        from ...export.packaging.prefix import PrefixLayout

        target = read_text(self._path("target.txt"))
        plans = {each: read_plan(self._output(each), target) for each in self._configurations}
        text = installed_text({each: PrefixLayout(plan, "").package for each, plan in plans.items()}, destination)
        varies = any(map(depends_on_configuration, self._settings))
        settings = f"set(_orchestrator_exported {digest_of(text)})\nset(_orchestrator_varies {varies:d})\n"
        write_file(self._path("install.cmake"), text + settings)
        return digest_of(text)

    def install(self, configuration: str, prefix: str, destination: str, exported: str) -> list[str]:
        """Copies what the last build made, as CMake does with its own. Returns the files, relative to the prefix."""
        from ..packaging.install import install

        name, target = self._cmake["name"], read_text(self._path("target.txt"))
        known = {each.lower(): each for each in self._configurations}
        chosen = known.get("", known.get(configuration.lower()))
        if chosen is None:
            raise UsageError(
                f"{name} has no configuration '{configuration}'; give --config {' or '.join(known.values())}"
            )
        build = self._output(chosen)
        if not os.path.exists(state_path(build, "plans", target, "merged-record")):
            raise UsageError(f"{name} is not built, or its last build failed; build the target {name}_build first")
        if self.export(destination) != exported:
            raise StepError(
                f"the headers of {name} lie elsewhere than when CMake configured; build again, then install"
            )
        folder = os.path.realpath(os.path.join(prefix, destination))
        workspace = open_workspace(self._cmake["manifest"], build, [target])
        installed = install(workspace, target, folder, lambda: self._on_wait(build))
        return [os.path.normpath(os.path.join(destination, path)) for path in installed]

    def _evaluated(self, arguments: list[str], configuration: str) -> list[str]:
        chosen = configuration or self._cmake.get("CMAKE_BUILD_TYPE", "")
        return list(filter(None, (for_configuration(argument, chosen) for argument in arguments)))

    def _output(self, configuration: str) -> str:
        return self._cmake["output"] + (configuration and f"_{configuration}")

    def _enter(self, environ: dict[str, str]) -> None:
        os.environ.clear()
        os.environ.update(environ | compilers_of(self._cmake, environ))

    def _workspace(self, target: str | None, configuration: str) -> Workspace:
        manifest, output = self._cmake["manifest"], self._output(configuration)
        if not os.path.exists(manifest):
            raise UsageError(f"there is no manifest {manifest}; MANIFEST starts at the folder of its CMakeLists.txt")
        if target is None:
            return open_workspace(manifest, output)
        settings = self._evaluated(self._settings, configuration)
        for setting in settings:
            if "=" not in setting:
                raise UsageError(f"SET {setting}: write KEY=VALUE, as in SET compiler=clang++")
        overrides = [f"{target}.{setting.removeprefix(f'{target}.')}" for setting in settings]
        return open_workspace(manifest, output, [target], overrides)

    def _only_target(self) -> str:
        from ...plan.planner import load_project

        workspace = self._workspace(None, self._configurations[0])
        project = load_project(workspace.manifest, (), load_prober(workspace.build))
        project.problems.raise_if_any()
        if len(project.targets) > 1:
            raise UsageError(f"the manifest has several targets; choose one with TARGET: {', '.join(project.targets)}")
        return next(iter(project.targets))

    def _plan(self, workspace: Workspace) -> _Planned:
        with surveyed(workspace, lambda: self._on_wait(workspace.build)) as survey:
            (summary,), _ = choose_targets(workspace, current_summaries(workspace, survey), None)
            return _Planned(workspace, summary, read_plan(workspace.build, summary.name))

    def _plan_all(self, target: str) -> dict[str, _Planned]:
        return {each: self._plan(self._workspace(target, each)) for each in self._configurations}

    def _write_includes(self, planned: dict[str, _Planned]) -> bool:
        """Returns whether the targets changed. CMake configures again when either file does."""
        files = {rules.__file__}  # it is new after an upgrade
        for workspace, summary, _ in planned.values():
            read = (q[5:] for q, answer in summary.all_inputs.items() if q.startswith("file:") and answer != ABSENT)
            files |= {path for path in read if not is_installed(path) and not path.startswith(workspace.build + "/")}
        # Only the manifest's own globs: what `depends` matches makes no difference to CMake.
        of_manifest = read_marshalled(state_path(workspace.build, "targets"))["inputs"]
        globs = [question[5:] for question in of_manifest if question.startswith("glob:")]
        write_file(self._path("watched.cmake"), rules.watched_text({*files, workspace.manifest}, globs))
        packages = {each: built_package(p.target, p.kernels, Roots(p.roots)) for each, (_, _, p) in planned.items()}
        return write_file(self._path("targets.cmake"), rules.driving_text(packages, self._cmake["name"], summary.name))
