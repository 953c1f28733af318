"""One run of one step: its arguments, the machine it sees, and what it has read so far."""

import os
import shutil
import subprocess
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Generic, TypeVar, cast

from ..base import processes
from ..base.errors import StepError
from ..base.files import digest_of, display, read_bytes, read_text, scratch_folder, write_file
from ..base.locks import Lock
from ..base.roots import Roots, UnsetVariableError, expand_variables
from ..model.steps import Event, Step
from ..tracking.inputs import Observer, Prober
from ..tracking.records import RecordStore
from .excerpts import first_errors
from .report import shell_line
from .scheduling.scheduler import Scheduler
from .warm_servers import WarmServers

_NOT_INHERITED = frozenset({"ORCHESTRATOR_BROKER", "NINJA_STATUS", "MAKEFLAGS", "MFLAGS"})
A = TypeVar("A", covariant=True)


class Services:
    """What all the jobs of one build share."""

    def __init__(self, prober: Prober, private_folder: str) -> None:
        self.prober = prober
        self.private_folder = private_folder  # outside the build folder; removed when the build ends
        self.writing_lock = os.path.join(private_folder, "writing")  # for files outside the build folder
        self.store = RecordStore(prober.build)
        self.warm = WarmServers()
        # Called as a job starts to wait for a warm server.
        self.on_warm_wait: Callable[[Step], None] = lambda step: None
        self.scheduler = Scheduler()
        self.run_part: Callable[[Step, Roots], Event]  # set by the Runner


class Job(Generic[A]):
    """`A` is the type of its step's arguments."""

    def __init__(self, step: Step, roots: Roots, services: Services) -> None:
        self.step = step
        self.args = cast(A, step.args)
        self.roots = roots
        self.build = roots.paths["build"]
        self.project = roots.paths["project"]
        self.services = services
        self.observer = Observer(services.prober)
        self.shared: list[str] = []
        self.commands: list[str] = []  # as a user could type them
        self.repeat = ""  # the one that failed, if it can be typed
        self.warnings: list[str] = []
        self.side_outputs: dict[str, bytes] = {}  # by absolute path: see `wrote`
        self.replaceable: Mapping[str, str] = {}  # the digest of each file that its last run wrote and did not read
        self.unshareable = ""  # why no cache or worker may stand in for it, as in "their generator opens a GPU"
        self.is_extra = False  # ninja does not count it among its running steps
        self.waited = 0.0  # seconds, for the warm server's import

    def path(self, relative: str) -> str:
        return os.path.join(self.build, relative)

    def display(self, path: str) -> str:
        return display(path, self.project)

    def remove_scratch(self) -> None:
        if "scratch" in vars(self):
            shutil.rmtree(self.scratch, ignore_errors=True)

    def read(self, path: str) -> str:
        self.observer.note(f"file:{path}")
        return read_text(path)

    def write(self, relative: str, content: str | bytes) -> None:
        write_file(self.path(relative), content, scratch_folder(self.build))

    def publish(self, relative: str, finished: str) -> None:
        """Move a finished scratch file into place, unless the same bytes are there."""
        destination = self.path(relative)
        os.makedirs(os.path.dirname(destination), exist_ok=True)
        same_size = os.path.exists(destination) and os.path.getsize(destination) == os.path.getsize(finished)
        if not (same_size and read_bytes(destination) == read_bytes(finished)):
            os.replace(finished, destination)

    def wrote(self, path: str, content: bytes | None = None) -> None:
        """Report a side output: a file that the plan did not foresee, once it is in its final place.

        It is then tracked, cached and sent back by a worker like any output. A relative path starts at the build
        folder, where the step's next run first removes it. `content` is for a file that others may have written since.
        """
        path = os.path.normpath(self.path(path))
        self.side_outputs[path] = read_bytes(path) if content is None else content

    def write_side_output(self, path: str, content: bytes) -> None:
        path = self.path(path)
        if self.services.prober.is_ours(path):
            write_file(path, content, scratch_folder(self.build))
        else:  # another variant's generator may be writing it
            with Lock(self.services.writing_lock).held():
                write_file(path, content)
        self.wrote(path, content)

    def log(self, text: str) -> None:
        if text:
            os.makedirs(os.path.dirname(self.log_path), exist_ok=True)
            with open(self.log_path, "a", encoding="utf-8", errors="surrogateescape") as file:
                file.write(text)

    @property
    def log_path(self) -> str:
        return self.path(self.step.log)

    @cached_property
    def scratch(self) -> str:
        """Returns an empty folder, removed when the step ends. Always the same one: a script may quote its --output."""
        folder = os.path.join(scratch_folder(self.build), digest_of(self.step.id)[:16])
        shutil.rmtree(folder, ignore_errors=True)
        os.mkdir(folder)
        return folder

    @cached_property
    def target_env(self) -> dict[str, str]:
        """Returns the target's `env`. It is expanded only now, so that no variable's value is stored."""
        try:
            return {name: expand_variables(text, self.observer.env) for name, text in self.step.env.items()}
        except UnsetVariableError as error:
            raise StepError(f"in the target's env, {error}") from None

    @cached_property
    def environ(self) -> dict[str, str]:
        self.observer.variables(self.step.variables)
        inherited = {name: value for name, value in self.observer.prober.environ.items() if name not in _NOT_INHERITED}
        return inherited | self.target_env

    def run(self, command: list[str], cwd: str, env: dict[str, str] | None = None) -> tuple[int, str]:
        """Run a tool; returns its status and all it printed."""
        self.commands.append(shell_line(self.step, command, cwd))
        try:
            child = processes.start(command, cwd=cwd, env=self.environ | (env or {}), stdout=subprocess.PIPE)
        except OSError as error:
            raise StepError(f"cannot run {command[0]}: {error.strerror}") from None
        output = child.communicate()[0].decode(errors="replace")
        return child.returncode, output

    def run_checked(self, command: list[str], cwd: str, env: dict[str, str] | None = None) -> None:
        status, output = self.run(command, cwd, env)
        self.log(output)
        if status:
            raise StepError(f"{os.path.basename(command[0])} {processes.describe_exit(status)}\n{first_errors(output)}")


AnyJob = Job[object]
