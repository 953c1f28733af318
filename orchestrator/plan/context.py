"""Everything about one target that its steps are made from."""

import glob
import json
from collections.abc import Iterable
from functools import cache, cached_property

from ..backends.common.toolchain import Tools
from ..base.code import PACKAGE
from ..base.errors import MissingToolchainError
from ..base.files import digest_of
from ..base.roots import Roots, literal
from ..cxx.compiler.flags import with_absolute_paths
from ..generator.languages import LANGUAGES, language_of
from ..manifest.joined import join_kernels
from ..manifest.kernels import ResolvedKernel, resolve_kernels
from ..manifest.project import Project, TargetEntry, items_of
from ..model.steps import Step
from ..tracking.inputs import imports_installed
from .code_digest import code_digest, modules_named_in
from .declarations import Asker, Declarations
from .setting import TargetSetting
from .tuning import with_tuning


class TargetContext(TargetSetting):
    """Looks for the target's tools. What is missing is kept as a reason, since a build may not need it."""

    def __init__(self, project: Project, target: TargetEntry, build: str, asker: Asker | None = None) -> None:
        super().__init__(project, target, build)
        self.tools: Tools | None = None
        self.declarations = Declarations(self, build, asker)
        self.kernels: list[ResolvedKernel] = []
        self.archs: dict[str, TargetContext] = {}  # if it has several
        for each in target.archs:
            self.archs[each.spec.arch or ""] = _ArchContext(self, each, build, asker)
        if self.archs:
            self.kernels = join_kernels({arch: each.kernels for arch, each in self.archs.items()}, project.problems)
        else:
            self._read_kernels()
        self.missing_generator = self.declarations.missing or self._generator_problem()
        self.missing_compiler = self._find_tools()
        self.roots = self._roots()
        # Another release may plan differently.
        for path in glob.glob(f"{glob.escape(PACKAGE)}/**/*.py", recursive=True):
            self.observer.note(f"file:{path}")
        self._code_digest = cache(code_digest)

    def _read_kernels(self) -> None:
        self.kernels = resolve_kernels(self.project, self.target, self.observer, self.declarations.read)
        self.toolchain.check(self.kernels, self.project.problems)
        self.kernels = with_tuning(self, self.declarations, self.kernels)

    @cached_property
    def kernel_named(self) -> dict[str, ResolvedKernel]:
        return {kernel.model.key: kernel for kernel in self.kernels}

    def _all_kernels(self) -> list[ResolvedKernel]:
        """Returns a kernel once for each architecture."""
        return [kernel for each in self.archs.values() or [self] for kernel in each.kernels]

    @cached_property
    def sharers(self) -> dict[str, list[list[str]]]:
        """Returns, for each file of each hand-written kernel, the kernels that use it with other entries or other
        files.
        """
        written = [each for each in self.kernels if each.spec.source]
        files = {each.model.key: list(map(self.path_at, items_of(each.node.get("source")))) for each in written}
        uses: dict[str, dict[str, object]] = {}
        for kernel in written:
            for path in (own := files[kernel.model.key]):
                uses.setdefault(path, {})[kernel.model.key] = kernel.spec.entry, frozenset(own)
        split = {path: sorted(users) for path, users in uses.items() if len(set(users.values())) > 1}
        return {key: [split.get(path, []) for path in paths] for key, paths in files.items()}

    def _generator_problem(self) -> str | None:
        """The scripts are read only where a library is lacking, since each build would then read them again."""
        if self.interpreter is None:
            return self.missing_interpreter if self._generated() else None
        libraries = (each.library for each in LANGUAGES)
        return next((why for each in libraries if (why := self.problem_with(each)) and self._needs(each)), None)

    def _generated(self) -> list[ResolvedKernel]:
        return [kernel for kernel in self._all_kernels() if not kernel.spec.source]

    def problem_with(self, library: str) -> str | None:
        """Returns why the interpreter cannot use that language's library for this target."""
        assert self.interpreter
        if library == "tilelang":
            return self.toolchain.tilelang_problem(self.interpreter)
        fix = f"run `pip install {library}` there, or set the target's `python`"
        return None if library in self.interpreter.libraries else f"{self.interpreter.path} has no {library}; {fix}"

    def needed_libraries(self) -> list[str]:
        """Returns those of the kernels' languages that their generators are sure to import."""
        return [each.library for each in LANGUAGES if self._needs(each.library)]

    def _needs(self, library: str) -> bool:
        if library == "tilelang":
            return any(map(self._mentions_tilelang, self._generated()))
        return any(language_of(each.spec.grid).library == library for each in self._generated())

    def _mentions_tilelang(self, kernel: ResolvedKernel) -> bool:
        """A script that only prints text needs none. If this guess is wrong, lowering itself says what is missing."""
        if kernel.spec.saved:
            return True
        script = kernel.node.get("script")
        path = self.path_at(script) if script else ""
        return self.observer.is_file(path) and imports_installed(self.observer.note(f"imports:{path}"), "tilelang")

    def _find_tools(self) -> str | None:
        try:
            self.tools = self.toolchain.locate(self.interpreter, self._all_kernels())
        except MissingToolchainError as error:
            return str(error)
        return None

    def _roots(self) -> Roots:
        roots = dict(self.checkout)
        if interpreter := self.interpreter:
            roots["python"] = interpreter.path
            roots |= {f"site{number}": folder for number, folder in enumerate(interpreter.site_folders)}
            if interpreter.tilelang_root and interpreter.tilelang_root not in roots.values():
                roots["tilelang"] = interpreter.tilelang_root
        # Steps before the compile must not change when the compiler does.
        self.generator_roots = Roots(roots)
        if tools := self.tools:
            host = tools.host
            programs = {"compiler": tools.compiler, "cxx": host.compiler, "ar": host.ar, "ld": host.ld}
            programs["objcopy"] = host.objcopy
            roots |= {**tools.roots, **{name: command[0] for name, command in programs.items()}}
        return Roots(roots)

    def portable_flags(self, flags: Iterable[str], folder: str) -> list[str]:
        """Flags for a step. A relative path in one starts at `folder`."""
        words = with_absolute_paths(flags, folder, self.observer.is_file)
        return [literal(word.start) + self.roots.shorten(word.value) for word in words]

    def portable(self, command: list[str]) -> list[str]:
        return [self.roots.shorten(word) for word in command]

    def host_command(self, tools: Tools, *flags: str) -> list[str]:
        """Returns the command that compiles C++ of our own, and that links."""
        return self.portable(tools.host.compiler) + self.portable_flags(
            [*tools.host_flags, *flags], self.project.folder
        )

    def keyed(self, step: Step) -> Step:
        """Returns the step with its target and its digests."""
        text = json.dumps(step)
        code = self._code_digest(modules_named_in(text))
        digest = digest_of(f"{self.name} {code} {text}")
        used = [
            path for root, path in self.roots.paths.items() if root in ("project", "build") or f"${{{root}}}" in text
        ]
        if step.kind == "codegen" and self.interpreter:  # one launcher may lead to several environments
            used += self.interpreter.site_folders
        return step._replace(
            target=self.name, code=code, digest=digest, local=digest_of("\0".join([digest, *used]))[:16]
        )


class _ArchContext(TargetContext):
    """One of a target's architectures, as if it were the only one. The tools and all else are the whole target's."""

    def __init__(self, whole: TargetContext, target: TargetEntry, build: str, asker: Asker | None) -> None:
        self._whole, self.target, self.archs = whole, target, {}
        self.toolchain = type(whole.toolchain)(target, whole.machine)
        self.declarations = own = Declarations(self, build, asker)
        own.inputs = whole.declarations.inputs
        self._read_kernels()
        whole.declarations.missing = whole.declarations.missing or own.missing

    def __getattr__(self, name: str) -> object:
        return getattr(self._whole, name)
