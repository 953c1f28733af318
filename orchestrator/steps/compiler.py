"""One compiler call, and the headers that it read."""

from __future__ import annotations

import os
import tempfile
import time

from ..base.code import load
from ..base.files import read_text
from ..base.processes import describe_exit
from ..cxx.depfile import parse_depfile
from ..cxx.flags import SEARCH_OPTIONS, note_flag_files, values_of
from ..cxx.hidden_headers import note_hiding_places
from ..cxx.includes import find_includes
from ..model.steps import CompileArgs
from ..tracking.inputs import is_installed
from .excerpts import first_errors
from .job import Job
from .report import shell_line

Compile = Job[CompileArgs]


class CompileError(Exception):
    def __init__(self, status: int, output: str, repeat: str) -> None:
        super().__init__(f"the compiler {describe_exit(status)}\n{first_errors(output)}")
        self.output = output
        self.repeat = repeat


class Workplace:
    """Where a compiler runs, and how paths are spelt for it. A back end whose compiler is odd has its own."""

    def __init__(self, job: Compile) -> None:
        self.job = job
        self.folder, self.cwd = job.scratch, job.project

    def flags(self, flags: list[str]) -> list[str]:
        return flags

    def path(self, absolute: str) -> str:
        return absolute

    def real_path(self, path: str) -> str:
        return path

    def with_real_paths(self, text: str) -> str:
        return text

    def close(self) -> None: ...


class MappedPaths(Workplace):
    """Keeps this machine's paths out of the object, for a compiler that takes -ffile-prefix-map."""

    def flags(self, flags: list[str]) -> list[str]:
        names = {path: name for name, path in self.job.roots.paths.items() if os.path.isdir(path)}
        names |= {self.job.project: ".", self.folder: "build"}
        # A later map wins, so the deepest folder comes last.
        return flags + [f"-ffile-prefix-map={path}={names[path]}" for path in sorted(names, key=len)]


class Compiler:
    """Compiles into a scratch folder, `self.folder`."""

    def __init__(self, job: Compile, keeps_log: bool = True) -> None:
        self.job = job
        self.keeps_log = keeps_log
        self.place: Workplace = load(job.args.workplace)(job)
        self.folder = self.place.folder

    def __enter__(self) -> Compiler:
        return self

    def __exit__(self, *_: object) -> None:
        self.place.close()

    def compile(self, source: str, own_flags: list[str], name: str, precompiled: str | None = None) -> str:
        """`source` is an absolute path in the build folder or in `self.folder`. Returns the object's path."""
        job = self.job
        output, depfile = (os.path.join(self.folder, name + suffix) for suffix in (".o", ".d"))
        flags = [*job.roots.expand_all(job.args.flags), *own_flags]
        note_flag_files(flags, job.project, job.observer)
        command = [*job.roots.expand_all(job.args.compiler), *self.place.flags(flags)]
        command += ["-include", precompiled] if precompiled else []
        started_ns = time.time_ns()
        tracking = ["-MD", "-MF", self.place.path(depfile)] if job.args.depfile else []
        status, text = job.run(
            [*command, *tracking, "-c", self.place.path(source), "-o", self.place.path(output)],
            self.place.cwd,
            job.args.compiler_env | {"TMPDIR": self.folder},
        )
        text = self.place.with_real_paths(text)
        job.commands[-1] = self._typed(source, own_flags)
        if status:
            raise CompileError(status, text, job.commands[-1])
        if self.keeps_log:
            job.log(text)
        headers = parse_depfile(read_text(depfile)) if os.path.exists(depfile) else None
        listed = headers and [path for path in headers if path != precompiled]
        self._note_headers(source, listed, values_of(own_flags, SEARCH_OPTIONS), started_ns)
        return output

    def _typed(self, source: str, own_flags: list[str]) -> str:
        job = self.job
        command = job.roots.expand_all([*job.args.compiler, *job.args.flags])
        output = os.path.join(tempfile.gettempdir(), os.path.splitext(os.path.basename(source))[0] + ".o")
        return shell_line(job.step, [*command, *own_flags, "-c", source, "-o", output], job.project)

    def _real_path(self, path: str) -> str:
        path = os.path.join(self.place.cwd, self.place.real_path(path))
        plain = os.path.normpath(path)
        # `link/..` is not the folder that holds the link.
        return plain if "/../" not in path or os.path.realpath(plain) == os.path.realpath(path) else path

    def _note_headers(self, source: str, listed: list[str] | None, own_search: list[str], started_ns: int) -> None:
        job, observer = self.job, self.job.observer
        own, others = job.roots.expand_all(job.args.search), job.roots.expand_all(job.args.library_search)
        own += own_search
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
                found = list(find_includes(read_text(path), folder, search, observer.is_file))
                paths += found if listed is None else []
                pending += found if listed is None else []
        headers = [path for path in paths if not path.startswith(self.folder + "/")]
        for path in headers:
            observer.note_after(path, started_ns)
        note_hiding_places((path for path in headers if not observer.prober.is_ours(path)), own, others, observer)

    def _is_toolchain(self, path: str) -> bool:
        return path.startswith(self.job.roots.paths.get("toolchain", "\0") + "/")
