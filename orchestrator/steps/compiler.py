"""One compiler call, and the headers that it read."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from types import TracebackType

from .cxx.flag_files import note_flag_files
from .cxx.headers import find_includes
from .cxx.shadows import note_shadows
from .depfile import parse_depfile
from .excerpts import first_errors
from .files import read_text
from .inputs import is_installed
from .job import Job
from .processes import describe_exit
from .report import shell_line
from .staging import Stage


class CompileError(Exception):
    def __init__(self, status: int, output: str, repeat: str) -> None:
        super().__init__(f"the compiler {describe_exit(status)}\n{first_errors(output)}")
        self.output = output
        self.repeat = repeat


class Compiler:
    """Compiles into a scratch folder, `self.folder`."""

    def __init__(self, job: Job, keeps_log: bool = True) -> None:
        self.job = job
        self.keeps_log = keeps_log
        self.folder, self.cwd = job.scratch, job.project
        self.stage: Stage | None = None
        if job.args["staged"]:
            # Not in the build folder, whose path may hold anything and which must have no link to its parent.
            self.folder = self.cwd = tempfile.mkdtemp(prefix="compile-", dir=job.services.private_folder)
            self.stage = Stage(self.folder, job.roots)

    def __enter__(self) -> Compiler:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self.stage:
            shutil.rmtree(self.folder, ignore_errors=True)

    def compile(self, source: str, own_flags: list[str], name: str, precompiled: str | None = None) -> str:
        """`source` is an absolute path in the build folder or in `self.folder`. Returns the object's path."""
        job = self.job
        output, depfile = (os.path.join(self.folder, name + suffix) for suffix in (".o", ".d"))
        flags = [*job.roots.expand_all(job.args["flags"]), *own_flags]
        note_flag_files(flags, job.project, job.observer)
        flags = self.stage.flags(flags) if self.stage else flags + self._path_maps()
        command = [
            *job.roots.expand_all(job.args["compiler"]),
            *flags,
            *(["-include", precompiled] if precompiled else []),
        ]
        started_ns = time.time_ns()
        tracking = ["-MD", "-MF", self._argument(depfile)] if job.args["depfile"] else []
        status, text = job.run(
            [*command, *tracking, "-c", self._argument(source), "-o", self._argument(output)],
            self.cwd,
            job.args["compiler_env"] | {"TMPDIR": self.folder},
        )
        text = self.stage.with_real_paths(text) if self.stage else text
        job.commands[-1] = self._typed(source, own_flags)
        if status:
            raise CompileError(status, text, job.commands[-1])
        if self.keeps_log:
            job.log(text)
        headers = parse_depfile(read_text(depfile)) if os.path.exists(depfile) else None
        self._note_headers(source, headers and [path for path in headers if path != precompiled], started_ns)
        return output

    def _path_maps(self) -> list[str]:
        """Keeps this machine's paths out of the object. A later map wins, so the deepest folder comes last."""
        if not self.job.args["map_paths"]:
            return []
        names = {path: name for name, path in self.job.roots.paths.items() if os.path.isdir(path)}
        names |= {self.job.project: ".", self.folder: "build"}
        return [f"-ffile-prefix-map={path}={names[path]}" for path in sorted(names, key=len)]

    def _argument(self, path: str) -> str:
        return self.stage.path(path) if self.stage else path

    def _typed(self, source: str, own_flags: list[str]) -> str:
        job = self.job
        command = job.roots.expand_all([*job.args["compiler"], *job.args["flags"]])
        output = os.path.join(tempfile.gettempdir(), os.path.splitext(os.path.basename(source))[0] + ".o")
        return shell_line(job.step, [*command, *own_flags, "-c", source, "-o", output], job.project)

    def _real_path(self, path: str) -> str:
        path = os.path.join(self.cwd, self.stage.real_path(path) if self.stage else path)
        plain = os.path.normpath(path)
        # `link/..` is not the folder that holds the link.
        return plain if "/../" not in path or os.path.realpath(plain) == os.path.realpath(path) else path

    def _note_headers(self, source: str, listed: list[str] | None, started_ns: int) -> None:
        job, observer = self.job, self.job.observer
        own, others = (job.roots.expand_all(job.args[key]) for key in ("search", "library_search"))
        # With no dependency file, follow every #include, whatever #if stands around it.
        search = own + others if listed is None else own
        paths = [self._real_path(path) for path in listed or []]
        pending = [source, *(path for path in paths if not is_installed(path) and not self._is_toolchain(path))]
        scanned: set[str] = set()
        while pending:
            path = pending.pop()
            if path not in scanned and os.path.isfile(path):
                scanned.add(path)
                folder = job.build if path.startswith(self.folder + "/") else os.path.dirname(path)
                found = list(find_includes(read_text(path), folder, search, observer))
                paths += found if listed is None else []
                pending += found if listed is None else []
        headers = [path for path in paths if not path.startswith(self.folder + "/")]
        for path in headers:
            observer.note_after(path, started_ns)
        note_shadows((path for path in headers if not observer.prober.is_ours(path)), own, others, observer)

    def _is_toolchain(self, path: str) -> bool:
        return path.startswith(self.job.roots.paths.get("toolchain", "\0") + "/")
