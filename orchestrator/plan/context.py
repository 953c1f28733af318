"""Everything about one target that its steps are made from."""

from __future__ import annotations

import glob
import json
import os
import re
from functools import cache

from ..errors import MissingToolchainError, suggest
from ..manifest.kernels import ResolvedKernel, resolve_kernels, symbol_prefix
from ..manifest.nodes import Node, Problems
from ..manifest.paths import matches_at, path_at
from ..manifest.project import Project, TargetEntry, items_of
from ..steps.inputs import Observer, digest_of
from ..steps.roots import Roots, UnsetVariableError, expand_variables, literal
from ..steps.schema import Json, Step
from ..toolchains import all_toolchains
from ..toolchains.base import Tools
from ..toolchains.interpreter import Interpreter, find_interpreter
from ..toolchains.machine import Machine

PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
_PATH_FLAG = re.compile(
    r"(-I|-L|-isystem|-iquote|-idirafter|-include|-imacros|--sysroot=|-Wl,-rpath,|@)(.*)", re.DOTALL
)

_LAST_FUNC_ID = 1023
_NO_STEPS = tuple(f"{PACKAGE}/{folder}/" for folder in ("cli", "driver", "remote", "runtime"))


@cache
def own_files() -> list[str]:
    return sorted(glob.glob(f"{glob.escape(PACKAGE)}/**/*.py", recursive=True))


class TargetContext:
    """Looks for the target's tools. What is missing is kept as a reason, since a build may not need it."""

    def __init__(self, project: Project, target: TargetEntry, build: str) -> None:
        self.project = project
        self.target = target
        self.name = target.name
        self.observer = Observer(project.observer.prober, project.observer.copy)
        self.observer.seen.update(project.observer.seen)
        self.machine = Machine(target.spec, project.folder, self.observer)
        self.toolchain = all_toolchains()[target.spec.toolchain](target, self.machine)
        self.kernels = resolve_kernels(project, target, self.observer)
        self.toolchain.check(self.kernels, project.problems)
        self._check_ids()
        self.names = {"library": project.library, "symbol_prefix": symbol_prefix(project, target)}
        self.env = dict(sorted(target.spec.env.items()))  # as written: steps expand it
        # Files that the manifest names and this machine lacks; no error for a target that is skipped anyway.
        self.absent = Problems()
        self.python_path = [self.path_at(node) for node in project.python_path]
        self.interpreter: Interpreter | None = None
        self.tools: Tools | None = None
        self.missing_generator = self._find_interpreter()
        self.missing_compiler = self._find_tools()
        self.roots = self._roots(build)
        # A new release may rename or batch differently, so it is an input of every step.
        own = {path: self.observer.note(f"file:{path}") for path in own_files()}
        self.release = digest_of(" ".join(digest for path, digest in own.items() if not path.startswith(_NO_STEPS)))

    def _find_interpreter(self) -> str | None:
        generated = [kernel for kernel in self.kernels if not kernel.spec.source]
        try:
            self.interpreter = find_interpreter(self.machine, self.python_path)
        except MissingToolchainError as error:
            return str(error) if generated else None
        problem = self.toolchain.tilelang_problem(self.interpreter)
        return problem if problem and any(map(self._mentions_tilelang, generated)) else None

    def _mentions_tilelang(self, kernel: ResolvedKernel) -> bool:
        """A script that only prints text needs none. If this guess is wrong, lowering itself says what is missing."""
        script = kernel.node.get("script")
        path = self.path_at(script) if script else ""
        return self.observer.is_file(path) and self.observer.note(f"imports:{path}") == "tilelang"

    def _check_ids(self) -> None:
        for kernel in self.kernels:
            if kernel.spec.func_id is not None and not 0 <= kernel.spec.func_id <= _LAST_FUNC_ID:
                message = f"`func_id` is {kernel.spec.func_id}, but must be from 0 to {_LAST_FUNC_ID}"
                self.project.problems.add(kernel.place_of("func_id"), message)

    def _find_tools(self) -> str | None:
        try:
            self.tools = self.toolchain.locate(self.interpreter, self.kernels)
        except MissingToolchainError as error:
            return str(error)
        return None

    def _roots(self, build: str) -> Roots:
        roots = {"project": self.project.folder, "build": build}
        if repository := _repository_above(self.project.folder):
            roots["repository"] = repository
        if interpreter := self.interpreter:
            roots["python"] = interpreter.path
            roots |= {f"site{number}": folder for number, folder in enumerate(interpreter.site_folders)}
            if interpreter.tilelang_root and interpreter.tilelang_root not in roots.values():
                roots["tilelang"] = interpreter.tilelang_root
        # Steps before the compile must not change when the compiler does.
        self.generator_roots = Roots(roots)
        if tools := self.tools:
            host = tools.host
            programs = {
                "compiler": tools.compiler,
                "cxx": host.compiler,
                "ar": host.ar,
                "ld": host.ld,
                "objcopy": host.objcopy,
            }
            roots |= tools.roots | {name: command[0] for name, command in programs.items()}
        return Roots(roots)

    def path_at(self, node: Node, text: str | None = None) -> str:
        try:
            return path_at(node, self.observer, text)
        except UnsetVariableError as error:
            self.absent.add(node, str(error))
            return self.project.folder

    def text_at(self, node: Node) -> str:
        try:
            return expand_variables(node.value.text, self.observer.env)
        except UnsetVariableError as error:
            self.absent.add(node, str(error))
            return ""

    def file_at(self, node: Node, text: str | None = None) -> str:
        path = self.path_at(node, text)
        if not self.observer.is_file(path) and path != self.project.folder:
            folder, name = os.path.split(path)
            hint = suggest(name, os.listdir(folder)) if os.path.isdir(folder) else ""
            hint = hint if hint.startswith("did") else f"paths start at the folder of {node.file.name}"
            hint = "write / between folders, not \\" if "\\" in name else hint
            self.absent.add(node, f"there is no file {path}; {hint}")
        return path

    def files_at(self, node: Node | None) -> list[str]:
        """The files that a list of files, folders and globs stands for."""
        files: set[str] = set()
        for item in items_of(node):
            try:
                matches = matches_at(item, self.observer)
            except UnsetVariableError as error:
                self.absent.add(item, str(error))
                continue
            if not matches:
                self.absent.add(
                    item, f"'{item.value.text}' matches no file; paths start at the folder of {item.file.name}"
                )
            for match in matches:
                inside = self.observer.glob(f"{glob.escape(match)}/**") if os.path.isdir(match) else [match]
                files.update(filter(os.path.isfile, inside))
        return sorted(files)

    def portable_flags(self, flags: list[str], folder: str) -> list[str]:
        """Flags for a step. A relative path in one starts at `folder`."""
        portable = []
        for before, flag in zip(["", *flags], flags, strict=False):
            match = _PATH_FLAG.fullmatch(flag)
            takes_path = before == "--sysroot" or ((alone := _PATH_FLAG.fullmatch(before)) and not alone[2])
            option, path = ("", flag) if takes_path else match.groups() if match else (flag, "")
            if path and option != "-Wl,-rpath,":
                absolute = os.path.abspath(os.path.join(folder, path))
                # `-include cstdint` names a header on the search path.
                is_header = (option or before) in ("-include", "-imacros")
                path = absolute if not is_header or self.observer.is_file(absolute) else path
            portable.append(literal(option) + self.roots.shorten(path))
        return portable

    def portable(self, command: list[str]) -> list[str]:
        return [self.roots.shorten(word) for word in command]

    def glue_compiler(self, tools: Tools) -> Json:
        """The arguments for a step that compiles C++ of our own: see `Job.compile_glue`."""
        flags = self.portable_flags([*tools.host_flags, "-std=c++11", "-O2", "-fPIC"], self.project.folder)
        command = [*self.portable(tools.host.compiler), *flags]
        return {"compiler": command, "compiler_identity": tools.host.identity, "env": self.env}

    def step(
        self,
        kind: str,
        name: str,
        *,
        label: str,
        inputs: list[str],
        outputs: list[str],
        args: Json,
        kernel: str = "",
        variants: list[str] | None = None,
        after: list[str] | None = None,
        optional: bool = False,
    ) -> Step:
        folder = f"{self.name}/kernels/{kernel}" if kernel else self.name
        step: Json = {
            "id": "/".join(filter(None, [self.name, kind, kernel, name])),
            "kind": kind,
            "kernel": kernel,
            "variants": variants or [],
            "label": f"{self.name}: {kind} {label}",
            "inputs": inputs,
            "after": after or [],
            "outputs": outputs,
            "optional": optional,
            "log": f"{folder}/{name or kernel or 'library'}.{kind}.log",
            "args": {**args, "release": self.release},
        }
        text = json.dumps(step)
        used = [
            path for root, path in self.roots.paths.items() if root in ("project", "build") or f"${{{root}}}" in text
        ]
        if kind == "codegen" and self.interpreter:  # one launcher may lead to several environments
            used += self.interpreter.site_folders
        step["digest"] = digest_of(text)
        step["local"] = digest_of("\0".join([step["digest"], *used]))[:16]
        return step  # type: ignore[return-value]


def _repository_above(folder: str) -> str | None:
    """Helpers often live beside the manifest's folder. Under a root, their paths are the same in every checkout."""
    above = folder
    while above != "/" and not os.path.exists(os.path.join(above, ".git")):
        above = os.path.dirname(above)
    return None if above in (folder, "/") else above
