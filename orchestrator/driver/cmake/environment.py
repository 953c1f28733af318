"""The environment of a build under CMake, whose build may run in another shell than its configuring did."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from ...backends.common.backend import all_toolchains
from ...model.steps import Plan


class Remembered(NamedTuple):
    pinned: dict[str, str | None]  # these chose the tools, so the build must see the same; None is unset
    defaults: dict[str, str]  # for a build whose shell lacks them
    path: str

    def for_configuring(self, now: Mapping[str, str]) -> dict[str, str]:
        """A variable that is set now wins. CMake also configures by itself, in whichever shell builds."""
        earlier = {name: value for name, value in self.pinned.items() if value is not None}
        return {**self.defaults, **earlier, **now, "PATH": self._path_before(now)}

    def for_building(self, now: Mapping[str, str]) -> dict[str, str]:
        merged = {**self.defaults, **now, **self.pinned, "PATH": self._path_before(now)}
        return {name: value for name, value in merged.items() if value is not None}

    def _path_before(self, now: Mapping[str, str]) -> str:
        folders = f"{self.path}:{now.get('PATH', os.defpath)}".split(":")
        return ":".join(dict.fromkeys(filter(None, folders)))


NOTHING = Remembered({}, {}, "")


def remember(environ: Mapping[str, str], plan: Plan, questions: Mapping[str, str]) -> Remembered:
    """`questions` are those that planning asked."""
    asked = {question[4:] for question in questions if question.startswith("env:")}
    patterns = {"LD_LIBRARY_PATH", *(pattern for step in plan.steps for pattern in step.variables)}
    prefixes = tuple(pattern[:-1] for pattern in patterns if pattern.endswith("*"))
    in_env = set(re.findall(r"\$\{(\w+)", " ".join({text for step in plan.steps for text in step.env.values()})))

    def is_default(name: str) -> bool:
        # What the target's `env` passes on may be a secret, so of that only paths are stored.
        return environ[name].startswith("/") if name in in_env else name in patterns or name.startswith(prefixes)

    return Remembered(
        pinned={name: environ.get(name) for name in sorted(asked - in_env - patterns) if not name.startswith("PY")},
        defaults={name: environ[name] for name in sorted(environ) if is_default(name)},
        path=environ["PATH"],
    )


def compilers_of(cmake: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """CMake's compilers, as the variables that toolchains read."""
    found = {name: "" if value.endswith("NOTFOUND") else value for name, value in cmake.items()}
    handed = (toolchain.variables_from_cmake(found, environ) for toolchain in all_toolchains().values())
    return {name: value for each in handed for name, value in each.items() if value}
