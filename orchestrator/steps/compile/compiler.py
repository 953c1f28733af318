"""One compiler call, and the headers that it read."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
import threading
import time
from shutil import copyfile
from typing import NamedTuple

from ...base.c_text import c_string
from ...base.code import load
from ...base.errors import StepError
from ...base.files import read_text, remove
from ...base.processes import describe_exit
from ...cxx.compiler.depfile import parse_depfile
from ...cxx.compiler.flags import SEARCH_OPTIONS, for_language, names_side_files, note_flag_files, values_of
from ...cxx.hidden_headers import note_hiding_places
from ...cxx.includes import embedded_files, find_includes, include_by_macro, may_embed_files
from ...cxx.unit import SOURCE_NAME
from ...model.steps import CompileArgs
from ...tracking.inputs import is_installed
from ..excerpts import first_errors
from ..job import Job
from ..report import shell_line

Compile = Job[CompileArgs]
_SIDE_SUFFIXES = (".gcno", ".dwo")
# Calls that end together would each read the same headers, and hand Python's lock back and forth at every one.
_noting = threading.Lock()


class CompileError(Exception):
    def __init__(self, status: int, output: str, repeat: str) -> None:
        super().__init__(f"the compiler {describe_exit(status)}\n{first_errors(output)}")
        self.output = output
        self.repeat = repeat


class Call(NamedTuple):
    source: str  # an absolute path in the build folder or in the compiler's
    flags: list[str]  # after the step's
    precompiled: str | None = None
    file: int = 0  # which of the kernel's it is
    language: str | None = None
    stands_for: str | None = None  # the file that messages should name
    keeps: str | None = None  # where in the build folder the files that it writes beside the object belong
    product: tuple[str, str] = ("-c", ".o")


class Workplace:
    """Where a compiler runs, and how paths are spelt for it. A back end whose compiler is odd has its own."""

    def __init__(self, job: Compile) -> None:
        self.job = job
        self.folder, self.cwd = job.scratch, job.project

    def flags(self, flags: list[str]) -> list[str]:
        return flags

    def path(self, absolute: str) -> str:
        return absolute

    def source_flags(self, source: str) -> list[str]:
        return []

    def dependency_flags(self, depfile: str, call: Call) -> list[str]:
        return ["-MD", "-MF", depfile]

    def real_path(self, path: str) -> str:
        return path

    def lasting_path(self, absolute: str) -> str:
        """Returns a path that still leads there after the call."""
        return absolute

    def understand(self, output: str) -> str:
        """Returns all that the compiler printed, as it is shown."""
        return output

    def with_device_link(self, compiler: Compiler, objects: list[str], flags: list[str]) -> list[str]:
        """Returns a kernel's objects, with what else it takes for an ordinary linker to link them."""
        return objects

    def libraries_for(self, undefined: set[str]) -> list[str]:
        """Linker arguments beyond the target's."""
        return []

    def close(self) -> None: ...


class MappedPaths(Workplace):
    """Keeps this machine's paths out of the object, for a compiler that takes -ffile-prefix-map."""

    def flags(self, flags: list[str]) -> list[str]:
        if names_side_files(flags):
            return flags
        names = {path: name for name, path in self.job.roots.paths.items() if os.path.isdir(path)}
        names |= {self.job.project: ".", self.folder: "build"}
        # A later map wins, so the deepest folder comes last.
        return flags + [f"-ffile-prefix-map={path}={names[path]}" for path in sorted(names, key=len)]


class Compiler:
    """Compiles into a scratch folder, `self.folder`. It waits for a core and logs, unless it `is_aside`."""

    def __init__(self, job: Compile, is_aside: bool = False, weight: int = 0) -> None:
        self.job, self.is_aside, self.weight = job, is_aside, weight
        self.output = ""  # of the latest call
        self._calls = 0
        self._is_plain: dict[str, bool] = {}  # whether a folder's `..` can be taken out
        self._real_folders: dict[str, str] = {}

    def __enter__(self) -> Compiler:
        with contextlib.ExitStack() as stack:
            if not self.is_aside:
                stack.enter_context(self.job.services.scheduler.core(self.weight))
            self.place: Workplace = load(self.job.args.workplace)(self.job)
            self.folder = self.place.folder
            stack.callback(self.place.close)
            self._ending = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.close()

    def compile(self, call: Call) -> str:
        """Returns the path of what it made."""
        job, place = self.job, self.place
        self._calls += 1
        base = os.path.join(self.folder, f"{os.path.splitext(os.path.basename(call.source))[0]}.{self._calls}")
        output, flags = base + call.product[1], self.all_flags(job, call)
        note_flag_files(flags, job.project, job.observer)
        flags += [f"-D{SOURCE_NAME}={c_string(place.path(call.stands_for))}"] if call.stands_for else []
        words = ["-include", call.precompiled] if call.precompiled else []
        words += place.dependency_flags(place.path(base + ".d"), call) if job.args.depfile else []
        # The object names its side files by its own path.
        written = job.path(f"{call.keeps}.side.o") if call.keeps else output
        words += [*place.source_flags(call.source), call.product[0], place.path(call.source), "-o"]
        words.append(place.lasting_path(written) if call.keeps else place.path(written))
        started_ns = time.time_ns()
        self.run(flags, words, self.typed(job, call))
        if call.keeps:
            copyfile(written, output)
            remove(written)
            for path in filter(os.path.exists, (written[:-2] + suffix for suffix in _SIDE_SUFFIXES)):
                job.wrote(path)
        headers = parse_depfile(read_text(base + ".d")) if os.path.exists(base + ".d") else None
        listed = headers and [path for path in headers if path != call.precompiled]
        beside = job.roots.expand_all(job.args.beside[call.file : call.file + 1] if call.file else [])
        with _noting:
            own = self._note_headers(call.source, listed, beside + values_of(call.flags, SEARCH_OPTIONS), started_ns)
        if any(map(may_embed_files, own)):
            self._note_embedded_files(call.source, flags, base + ".i", started_ns)
        return output

    def run(self, flags: list[str], words: list[str], typed: str | None = None) -> None:
        """The paths among `words` are the workplace's."""
        job = self.job
        command = [*job.roots.expand_all(job.args.compiler), *self.place.flags(flags), *words]
        status, text = job.run(command, self.place.cwd, job.args.compiler_env | {"TMPDIR": self.folder})
        self.output = self.place.understand(text)
        job.commands[-1:] = [typed] if typed else []
        if status:
            raise CompileError(status, self.output, typed or "")
        if not self.is_aside:
            job.log(self.output)

    @staticmethod
    def all_flags(job: Compile, call: Call) -> list[str]:
        flags, beside = list(job.args.flags), job.args.beside
        if call.file:
            flags[flags.index(beside[0])] = beside[call.file]
        flags = [*job.roots.expand_all(flags), *call.flags]
        if call.language == "c" or any(path.endswith(".c") for path in job.step.inputs):
            flags = for_language(flags, call.language or "")
        return [*flags, "-x", call.language] if call.language else flags

    @staticmethod
    def typed(job: Compile, call: Call) -> str:
        name = os.path.splitext(os.path.basename(call.source))[0].removesuffix(".unit") + call.product[1]
        words = [*Compiler.all_flags(job, call), call.product[0], call.source]
        command = [*job.roots.expand_all(job.args.compiler), *words, "-o", os.path.join(tempfile.gettempdir(), name)]
        return shell_line(job.step, command, job.project)

    def _real_path(self, path: str) -> str:
        path = os.path.join(self.place.cwd, self.place.real_path(path))
        plain = os.path.normpath(path)
        # `link/..` is not the folder that holds the link.
        if "/../" not in path:
            return plain
        folder = path[: path.rindex("/../") + 3]
        if folder not in self._is_plain:
            self._is_plain[folder] = os.path.realpath(os.path.normpath(folder)) == os.path.realpath(folder)
        return plain if self._is_plain[folder] else path

    def _within_toolchain(self, path: str) -> str:
        """A compiler that is called through a link, such as /usr/local/cuda, names its own headers through that."""
        if is_installed(path) or self._is_toolchain(path) or path.startswith(self.job.project + "/"):
            return path
        folder, name = os.path.split(path)
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder)
        real = os.path.join(self._real_folders[folder], name)
        link = path.removesuffix(real.removeprefix(self.job.roots.paths.get("toolchain", "")))
        if not self._is_toolchain(real) or link == path:
            return path
        self.job.observer.note(f"link:{link}")
        return real

    def _note_headers(self, source: str, listed: list[str] | None, own_search: list[str], started_ns: int) -> list[str]:
        """Returns the texts of the source and of the user's headers."""
        job, observer = self.job, self.job.observer
        own, others = job.roots.expand_all(job.args.search), job.roots.expand_all(job.args.library_search)
        own += own_search
        # With no dependency file, follow every #include, whatever #if stands around it.
        search = own + others if listed is None else own
        paths = [self._within_toolchain(self._real_path(path)) for path in listed or []]
        pending = [source, *(path for path in paths if not is_installed(path) and not self._is_toolchain(path))]
        scanned: dict[str, str] = {}
        while pending:
            path = pending.pop()
            if path not in scanned and os.path.isfile(path):
                scanned[path] = read_text(path)
                folder = job.build if path.startswith(self.folder + "/") else os.path.dirname(path)
                found = list(find_includes(scanned[path], folder, search, observer.is_file))
                if listed is None:
                    self._refuse_unseen_header(path)
                    paths += found
                    pending += found
        headers = [path for path in paths if not path.startswith(self.folder + "/")]
        for path in headers:
            observer.note_after(path, started_ns)
        note_hiding_places((path for path in headers if not observer.prober.is_ours(path)), own, others, observer)
        return list(scanned.values())

    def _note_embedded_files(self, source: str, flags: list[str], scratch: str, started_ns: int) -> None:
        """The assembler looks in its working folder, and then in each that -I names."""
        job, place = self.job, self.place
        command = [*job.roots.expand_all(job.args.compiler), *place.flags(flags), "-w", "-E", place.path(source)]
        job.run_checked(
            [*command, "-o", place.path(scratch)], place.cwd, job.args.compiler_env | {"TMPDIR": self.folder}
        )
        job.commands.pop()
        for name in embedded_files(re.sub(r"^#.*", "", read_text(scratch), flags=re.MULTILINE)):
            folders = [job.project, *values_of(flags, ["-I", "-Wa,-I"])]
            for path in (os.path.normpath(os.path.join(job.project, folder, name)) for folder in folders):
                if job.observer.is_file(path):
                    job.observer.note_after(path, started_ns)

    def _refuse_unseen_header(self, path: str) -> None:
        job = self.job
        libraries = tuple(f"{folder}/" for folder in job.roots.expand_all(job.args.library_search))
        is_a_librarys = is_installed(path) or self._is_toolchain(path) or path.startswith(libraries)
        if not (is_a_librarys or job.step.depends) and (line := include_by_macro(read_text(path))):
            raise StepError(
                f"{job.display(path)} has `{line}`, and this compiler does not list what it reads, so an edit to that "
                "header would go unnoticed. Write its name in the #include, or put it in a `source` kernel's `depends`"
            )

    def _is_toolchain(self, path: str) -> bool:
        return path.startswith(self.job.roots.paths.get("toolchain", "\0") + "/")
