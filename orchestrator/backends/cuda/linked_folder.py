"""A working folder for nvcc, which hands its arguments to a shell and builds paths into its object.

Every path that it gets is a plain, relative one, through a link in that folder.
"""

import os
import re
import shlex
import shutil
import tempfile
from itertools import islice

from ...base.errors import StepError
from ...cxx.compiler.elf import read_symbols
from ...cxx.compiler.flags import HEADER_OPTIONS, SEARCH_OPTIONS, is_relocatable
from ...steps.compile.compiler import Call, Compile, Compiler, Workplace
from ...tracking.inputs import find_program

_PLAIN = re.compile(r"[\w./+-]*", re.ASCII)
_PASSED_ON = ("-X", "--compiler-options", "--ptxas-options")


class LinkedFolder(Workplace):
    def __init__(self, job: Compile) -> None:
        # Not in the build folder, whose path may hold anything and which must have no link to its parent.
        self.folder = self.cwd = tempfile.mkdtemp(prefix="compile-", dir=job.services.private_folder)
        self.job, self.roots = job, job.roots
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
        return ["-v", *(self._flag(before, flag) for before, flag in zip(["", *flags], flags, strict=False))]

    def source_flags(self, source: str) -> list[str]:
        """Private device names, such as those of libcu++'s constants, would have a checksum of the absolute path."""
        return ["-Xcudafe", f"--orig_src_path_name={os.path.basename(source)}"]

    def dependency_flags(self, depfile: str, call: Call) -> list[str]:
        """For its own -MD, nvcc also preprocesses the source for the host, which adds a quarter to a call for PTX."""
        if call.product[0] == "-ptx" and _PLAIN.fullmatch(depfile):
            return [f"-Xcompiler=-MD,-MF,{depfile}"]
        return super().dependency_flags(depfile, call)

    def real_path(self, path: str) -> str:
        first, slash, rest = path.partition("/")
        return self.links[first] + slash + rest if first in self.links else path

    def lasting_path(self, absolute: str) -> str:
        if not _PLAIN.fullmatch(absolute):
            raise StepError(f"nvcc cannot write side files in {os.path.dirname(absolute)}; give -B a plainer path")
        return absolute

    def understand(self, output: str) -> str:
        """Under -v, nvcc shows its host compiler, whichever flag, file or variable chose that."""
        for command in re.findall(r"^#\$ (\S.*?) -.* -E ", output, re.MULTILINE):
            program = self.real_path(shlex.split(command)[0])
            found = self.job.observer.which(program) if "/" in program or "PATH" not in self.job.step.env else None
            if found := found or find_program(program, self.job.environ):
                self.job.observer.program(found)
        output = re.sub(r"^#(\$ | --error).*\n", "", output, flags=re.MULTILINE)
        return re.sub(r"(?<![\w/.-])(\w+)(?=/)", lambda match: self.links.get(match[1], match[1]), output)

    def with_device_link(self, compiler: Compiler, objects: list[str], flags: list[str]) -> list[str]:
        """Each kernel's device code is linked by itself, and so stays as private as its host code."""
        flags = [flag for flag in Compiler.all_flags(self.job, Call("", flags)) if flag not in ("-dc", "--device-c")]
        if not is_relocatable([*self.job.args.flags, *flags]):
            return objects
        linked = os.path.join(self.folder, "device_link.o")
        compiler.run(flags, ["-dlink", *map(self.path, objects), "-o", self.path(linked)])
        needs_runtime = any("cuda_device_runtime" in symbol for symbol in read_symbols(linked).undefined)
        return [*objects, linked, *(self._in_toolkit("libcudadevrt.a") if needs_runtime else [])]

    def libraries_for(self, undefined: set[str]) -> list[str]:
        if not any(re.match(r"cu[A-Z]", symbol) for symbol in undefined):
            return []
        # Not as -L, which CMake would put in a run path, where the stub would hide the driver.
        folders = (self.roots.shorten(os.path.dirname(stub)) for stub in self._in_toolkit("stubs/libcuda.so"))
        return [*(f"-Wl,-L{folder}" for folder in folders), "-lcuda"]

    def _in_toolkit(self, library: str) -> list[str]:
        root = self.roots.paths.get("toolchain", "/usr")
        places = (f"{root}/{folder}/{library}" for folder in ("lib64", "lib", f"lib/{os.uname().machine}-linux-gnu"))
        return list(islice(filter(self.job.observer.is_file, places), 1))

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
