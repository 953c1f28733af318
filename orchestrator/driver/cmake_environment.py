"""The environment of a build under CMake, whose build may run in another shell than its configuring did."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from ..steps.schema import Plan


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
    arguments = [step["args"] for step in plan["steps"]]
    patterns = {"LD_LIBRARY_PATH", *(pattern for args in arguments for pattern in args.get("variables", []))}
    prefixes = tuple(pattern[:-1] for pattern in patterns if pattern.endswith("*"))
    in_env = set(re.findall(r"\$\{(\w+)", " ".join({text for a in arguments for text in a.get("env", {}).values()})))

    def is_default(name: str) -> bool:
        # What the target's `env` passes on may be a secret, so of that only paths are stored.
        return environ[name].startswith("/") if name in in_env else name in patterns or name.startswith(prefixes)

    return Remembered(
        pinned={name: environ.get(name) for name in sorted(asked - in_env - patterns) if not name.startswith("PY")},
        defaults={name: environ[name] for name in sorted(environ) if is_default(name)},
        path=environ["PATH"],
    )


def compilers_of(cmake: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """CMake's compilers, as the variables that a toolchain reads when the manifest names none."""

    def program(variable: str) -> str:
        return "" if cmake[variable].endswith("NOTFOUND") else cmake[variable]

    cxx = program("CMAKE_CXX_COMPILER")
    options = {"--sysroot": cmake["CMAKE_SYSROOT_COMPILE"] or cmake["CMAKE_SYSROOT"]}
    if "Clang" in cmake["CMAKE_CXX_COMPILER_ID"]:
        options["--target"] = cmake["CMAKE_CXX_COMPILER_TARGET"]
        options["--gcc-toolchain"] = cmake["CMAKE_CXX_COMPILER_EXTERNAL_TOOLCHAIN"]
    words = shlex.split(cmake["CMAKE_CXX_COMPILER_ARG1"])
    words += [f"{option}={value}" for option, value in options.items() if value]
    handed = {
        "CXX": shlex.join([cxx, *words]) if cxx and words else cxx,
        "CUDACXX": program("CMAKE_CUDA_COMPILER") or program("CUDAToolkit_NVCC_EXECUTABLE"),
        # With further words, CMake's compiler may be a launcher, which nvcc cannot call.
        "CUDAHOSTCXX": program("CMAKE_CUDA_HOST_COMPILER")
        or ("" if "CUDAHOSTCXX" in environ or cmake["CMAKE_CXX_COMPILER_ARG1"] else cxx),
    }
    return {name: value for name, value in handed.items() if value}
