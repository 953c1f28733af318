"""A working folder for nvcc, which hands its arguments to a shell and builds paths into its object.

Every path that it gets is a plain, relative one, through a link in that folder.
"""

import os
import re
import shutil
import tempfile

from ...cxx.flags import HEADER_OPTIONS, SEARCH_OPTIONS
from ...steps.compiler import Compile, Workplace

_PLAIN = re.compile(r"[\w./+-]*", re.ASCII)
_PASSED_ON = ("-X", "--compiler-options", "--ptxas-options")


class LinkedFolder(Workplace):
    def __init__(self, job: Compile) -> None:
        # Not in the build folder, whose path may hold anything and which must have no link to its parent.
        self.folder = self.cwd = tempfile.mkdtemp(prefix="compile-", dir=job.services.private_folder)
        self.roots = job.roots
        self.links: dict[str, str] = {}

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def path(self, absolute: str) -> str:
        if absolute.startswith(self.folder + "/"):
            return absolute[len(self.folder) + 1 :]
        rooted = re.fullmatch(r"\$\{(\w+)\}(.*)", self.roots.shorten(absolute), re.DOTALL)
        if rooted and _PLAIN.fullmatch(rooted[2]):
            return self._link(rooted[1], self.roots.paths[rooted[1]]) + rooted[2]
        if _PLAIN.fullmatch(absolute):
            return absolute
        known = next((name for name, path in self.links.items() if path == absolute), None)
        return known or self._link(f"path{len(self.links)}", absolute)

    def flags(self, flags: list[str]) -> list[str]:
        return [self._flag(before, flag) for before, flag in zip(["", *flags], flags, strict=False)]

    def real_path(self, path: str) -> str:
        first, slash, rest = path.partition("/")
        return self.links[first] + slash + rest if first in self.links else path

    def with_real_paths(self, text: str) -> str:
        return re.sub(r"(?<![\w/.-])(\w+)(?=/)", lambda match: self.links.get(match[1], match[1]), text)

    def _link(self, name: str, path: str) -> str:
        if name not in self.links:
            os.symlink(path, os.path.join(self.folder, name))
            self.links[name] = path
        return name

    def _flag(self, before: str, flag: str) -> str:
        if before == "-D" or flag.startswith("-D"):
            # First for the shell's double quotes, then for nvcc's own lists.
            return re.sub(r'([\\,"])', r"\\\1", re.sub(r"([\\$`])", r"\\\1", flag))
        if ("=" not in before and before.startswith(_PASSED_ON)) or flag.startswith(_PASSED_ON):
            # These reach the shell with no quotes. Spaces and commas separate options, as nvcc's users expect.
            return re.sub(r"([$`;&|<>()*?'#~])", r"\\\\\1", flag)
        option, slash, path = flag.partition("/")
        return option + self.path(slash + path) if slash and option in ("", *SEARCH_OPTIONS, *HEADER_OPTIONS) else flag
