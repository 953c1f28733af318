"""Looking for a target's programs. Every look is noted, so that the plan is made again when its answer changes."""

from __future__ import annotations

import contextlib
import os
import shlex
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from subprocess import PIPE, STDOUT, TimeoutExpired, run
from typing import TYPE_CHECKING

from ...base.errors import MissingToolchainError
from ...base.files import digest_of
from ...base.roots import UnsetVariableError, expand_variables
from ...tracking.inputs import Observer, find_program

if TYPE_CHECKING:
    from ...manifest.keys import Target

_LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")


def is_launcher(program: str) -> bool:
    """Returns whether it only starts the real tool."""
    with contextlib.suppress(OSError):
        if os.path.isfile(program):
            with open(program, "rb") as file:
                return file.read(2) == b"#!" or os.path.basename(os.path.realpath(program)) in _LAUNCHERS
    return False


class Machine:
    """This machine, as one target's settings and `env` make it look."""

    def __init__(self, target: Target, folder: str, observer: Observer) -> None:
        self.target = target
        self.folder = folder  # where the target's relative paths start
        self.observer = observer

    def expand(self, text: str) -> str:
        try:
            return expand_variables(text, self.observer.env)
        except UnsetVariableError as error:
            raise MissingToolchainError(str(error)) from None

    def env(self, name: str) -> str | None:
        return (self.expand(self.target.env[name]) if name in self.target.env else self.observer.env(name)) or None

    def folder_in(self, variable: str) -> str | None:
        value = self.env(variable)
        return value and os.path.abspath(os.path.join(self.folder, value))

    @cached_property
    def environ(self) -> dict[str, str]:
        return {**self.observer.prober.environ, **{name: self.expand(text) for name, text in self.target.env.items()}}

    def which(self, name: str) -> str | None:
        if "/" in name:
            return self.observer.which(os.path.abspath(os.path.join(self.folder, os.path.expanduser(name))))
        if "PATH" in self.target.env:
            found = find_program(name, {"PATH": self.env("PATH") or ""})
            return found and self.observer.which(found)
        return self.observer.which(name)

    def first_of(self, *names: str) -> str | None:
        return next(filter(None, map(self.which, names)), None)

    def command(self, text: str, named_by: str) -> list[str]:
        """Returns a program, perhaps with a launcher or options, as in `ccache g++`."""
        if found := self.which(text):
            return [found]
        try:
            words = shlex.split(text)
        except ValueError:
            words = []
        if len(words) < 2 or not self.which(words[0]):
            raise MissingToolchainError(
                f"{named_by} is '{text}', but there is no such program; install it, or correct that"
            )
        return [(not word.startswith("-") and self.which(word)) or word for word in words]

    def setting(self, key: str, *variables: str) -> list[str] | None:
        """Returns the program that the target's key names, or else the first of these variables that is set."""
        if written := self.expand(getattr(self.target, key) or ""):
            return self.command(written, f"the target's `{key}`")
        for variable in variables:
            if value := self.env(variable):
                return self.command(value, variable)
        return None

    def ask(self, command: list[str], env: dict[str, str] | None = None, text: str = "") -> tuple[int, str]:
        """Run a program that only reports; returns its status and all it printed."""
        env, stdin = self.environ | {"LC_ALL": "C"} | (env or {}), text.encode()
        try:
            result = run(command, input=stdin, stdout=PIPE, stderr=STDOUT, env=env, cwd=self.folder, timeout=120)
        except (OSError, TimeoutExpired) as error:
            raise MissingToolchainError(f"cannot run {command[0]}: {getattr(error, 'strerror', error)}") from None
        return result.returncode, result.stdout.decode(errors="replace")

    def version(self, command: list[str]) -> str:
        status, text = self.ask([*command, "--version"])
        if status:
            raise MissingToolchainError(f"`{shlex.join(command)} --version` failed: {text.strip()[:400]}")
        # clang also prints where it is installed, which is no part of what it is.
        return "\n".join(line for line in text.splitlines() if not line.startswith("InstalledDir"))

    def fingerprint(self, words: list[str], version: str = "") -> str:
        """Returns a digest of the programs among these words, by their content and not their place."""
        programs = list(filter(os.path.isabs, words))
        if any(map(is_launcher, programs)):
            self.observer.note("search:")
        with ThreadPoolExecutor() as threads:  # a toolkit's programs are large, and a first build waits for this
            list(threads.map(self.observer.prober.file, programs))
        return digest_of(" ".join([version, *map(self.observer.program, programs)]))
