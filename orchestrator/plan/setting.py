"""What is known of a target before its kernels are read: its toolchain, its interpreter, and where its files are."""

import glob
import os

from ..backends.common.backend import all_toolchains
from ..backends.common.interpreter import Interpreter, find_interpreter
from ..backends.common.machine import Machine
from ..base.errors import MissingToolchainError, suggest
from ..base.roots import UnsetVariableError, expand_variables
from ..manifest.paths import matches_at, path_at
from ..manifest.project import Project, TargetEntry, items_of
from ..manifest.text.nodes import Node, Problems
from ..tracking.inputs import Observer


class TargetSetting:
    def __init__(self, project: Project, target: TargetEntry, build: str) -> None:
        self.project = project
        self.target = target
        self.name = target.name
        self.observer = Observer(project.observer.prober, project.observer.copy)
        self.observer.seen.update(project.observer.seen)
        self.machine = Machine(target.spec, project.folder, self.observer)
        self.toolchain = all_toolchains()[target.spec.toolchain](target, self.machine)
        self.env = dict(sorted(target.spec.env.items()))  # as written: steps expand it
        # Files that the manifest names and this machine lacks; no error for a target that is skipped anyway.
        self.absent = Problems()
        self.python_path = [self.path_at(node) for node in project.python_path]
        self.interpreter: Interpreter | None = None
        self.missing_interpreter = self._find_interpreter()
        self.checkout = {"project": project.folder, "build": build}
        if repository := _repository_above(project.folder):
            self.checkout["repository"] = repository

    @property
    def wants_jit(self) -> bool:
        return self.project.serves_jit and bool(self.toolchain.jit_kind)

    def _find_interpreter(self) -> str | None:
        try:
            self.interpreter = find_interpreter(self.machine, self.python_path)
        except MissingToolchainError as error:
            return str(error)
        return None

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
        """Returns the files that a list of files, folders and globs stands for."""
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


def _repository_above(folder: str) -> str | None:
    """Helpers often live beside the manifest's folder. Under a root, their paths are the same in every checkout."""
    above = folder
    while above != "/" and not os.path.exists(os.path.join(above, ".git")):
        above = os.path.dirname(above)
    return None if above in (folder, "/") else above
