"""A working folder for a compiler such as nvcc, which hands its arguments to a shell and builds paths into its object.

Every path that the compiler gets is a plain, relative one, through a link in that folder.
"""

from __future__ import annotations

import os
import re

from .roots import Roots

_PLAIN = re.compile(r"[\w./+-]*", re.ASCII)
_PASSED_ON = ("-X", "--compiler-options", "--ptxas-options")
_PATH_FLAG = re.compile(r"(-I|-isystem|-include|)(/.*)", re.DOTALL)


class Stage:
    def __init__(self, folder: str, roots: Roots) -> None:
        self.folder = folder
        self.roots = roots
        self.links: dict[str, str] = {}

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
        match = _PATH_FLAG.fullmatch(flag)
        return match[1] + self.path(match[2]) if match else flag
