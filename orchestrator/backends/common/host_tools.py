"""An ordinary C++ compiler, and the binary tools that go with it."""

import os
import re

from ...base.errors import MissingToolchainError
from ...cxx.compiler.flags import machine_flags
from .machine import Machine, is_launcher
from .toolchain import HostTools, Tools


def default_compiler(machine: Machine) -> list[str]:
    if named := machine.env("CXX"):
        return machine.command(named, "CXX")
    if found := machine.first_of("c++", "g++", "clang++"):
        return [found]
    raise MissingToolchainError("no C++ compiler was found; install g++ or clang++, or set CXX")


def host_tools(machine: Machine, compiler: list[str], flags: list[str]) -> HostTools:
    version = machine.version(compiler)

    def beside_compiler(name: str) -> str | None:
        status, text = machine.ask([*compiler, *machine_flags(flags), f"-print-prog-name={name}"])
        return (not status and len(text.strip().splitlines()) == 1 and machine.which(text.strip())) or machine.which(
            name
        )

    def binary_tool(name: str) -> list[str]:
        if named := machine.setting(name):
            return named
        if found := beside_compiler(name):
            return [found]
        raise MissingToolchainError(f"`{name}` was not found; install binutils, or set the target's `{name}`")

    ar, ld, objcopy = map(binary_tool, ("ar", "ld", "objcopy"))
    # The driver is a small program that rarely changes; the compiler proper is behind it.
    behind = list(filter(None, map(beside_compiler, ("as",) if "clang" in version else ("cc1plus", "as"))))
    if "clang" in version:
        behind += [os.path.realpath(word) for word in compiler if os.path.isabs(word)]
    if is_launcher(compiler[0]):
        _note_what_it_launches(machine, compiler)
    identity = machine.fingerprint([*compiler, *behind, *ar, *ld, *objcopy], version)
    return HostTools(compiler, version.partition("\n")[0], ar, ld, objcopy, identity)


def _note_what_it_launches(machine: Machine, compiler: list[str]) -> None:
    """Notes the real compiler, so that the plan is made again when the launcher may start another."""
    found = re.search(r"^(?:COLLECT_GCC=(.+)|InstalledDir: (.+))$", machine.ask([*compiler, "-v"])[1], re.MULTILINE)
    if found:
        names = [found[1]] if found[1] else [f"{found[2]}/clang", f"{found[2]}/clang++"]
        machine.fingerprint(list(filter(None, map(machine.which, names))))


def private_symbol_flags(host: HostTools) -> list[str]:
    """Returns what lets objcopy make symbols local: real machine code, and no STB_GNU_UNIQUE, which only g++ emits."""
    return ["-fno-lto", *([] if "clang" in host.version else ["-fno-gnu-unique"])]


def compiling_with(host: HostTools, flags: list[str], user_flags: list[str], libraries: list[str]) -> Tools:
    """Returns the tools of a toolchain whose kernels the host compiler itself compiles."""
    tools = Tools(host.compiler, host.version, host.identity, flags, [], libraries, host)
    return tools._replace(host_flags=machine_flags(user_flags), last_flags=private_symbol_flags(host))
