"""The table of commands, and the options that they all take."""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..base.code import PACKAGE
from ..base.version import __version__
from ..driver.workspace import Workspace, open_workspace
from . import options


class Command(NamedTuple):
    handler: str  # see base/code.py; it is imported only when it runs
    summary: str
    declare: Callable[[argparse.ArgumentParser], None] = lambda parser: None


COMMANDS = {
    "build": Command("cli.commands.build:run", "build the libraries, or only the named kernels", options.build),
    "explain": Command("cli.commands.inspect:explain", "say what the next build would run, and why", options.explain),
    "graph": Command("cli.commands.graph:run", "print the build graph, with discovered inputs", options.graph),
    "list": Command("cli.commands.inspect:list_kernels", "list the kernels and their variants", options.listing),
    "show": Command("cli.commands.inspect:show", "print one variant's source, IR or commands", options.show),
    "validate": Command("cli.commands.inspect:validate", "check the manifest"),
    "doctor": Command(
        "cli.commands.inspect:doctor", "say which tools were found for each target, and how to get the rest"
    ),
    "clean": Command("cli.commands.build:clean", "remove what builds have made, and nothing else"),
    "init": Command("cli.commands.new_project:init", "write a small project that builds at once", options.init),
    "schema": Command("cli.commands.new_project:schema", "print the manifest's JSON Schema", options.schema),
    "install": Command(
        "cli.commands.install:run", "build one target, and copy it into a prefix that can be moved", options.install
    ),
    "wheel": Command(
        "cli.commands.wheel:run", "build, and make a wheel that has PyTorch operators or answers the JIT", options.wheel
    ),
    "record": Command(
        "cli.commands.record:run", "run a program, and write the variants that it asks for", options.record
    ),
    "tune": Command(
        "cli.commands.tune:run", "build, check and time each variant's candidates, and keep the best", options.tune
    ),
    "completion": Command("cli.commands.completion:run", "print a shell's completion script", options.completion),
    "cmake": Command(
        "cli.commands.cmake:run", "what orchestrator_add_library runs; not for use by hand", options.cmake
    ),
    "cache": Command("cli.commands.cache:stats", "measure or prune the shared cache", options.cache),
    "verify": Command("cli.commands.verify:run", "run built kernels against their references", options.verify),
    "compile": Command(
        "cli.commands.compile:run",
        "compile one source file, with no manifest, and print the object's path",
        options.compile,
    ),
}


def make_parser(only: str = "") -> argparse.ArgumentParser:
    """If `only` is a command, it has just that: declaring them all would be a tenth of a no-op build."""
    parser = argparse.ArgumentParser(prog="orchestrate", description="Build the kernels of kernels.yaml.")
    parser.add_argument("--version", action="version", version=f"orchestrate {__version__}")
    _add_common(parser, "early_")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in [only] if only in COMMANDS else COMMANDS:
        handler, summary, declare = COMMANDS[name]
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(handler=handler)
        _add_common(command)
        declare(command)
    add = partial(parser.add_argument, action=_PrintFolder, nargs=0)
    add("--cmake-dir", const=cmake_folder, help="print the folder for Orchestrator_DIR")
    add("--include-dir", const=lambda: f"{PACKAGE}/include", help="print the folder of orchestrator/runtime.hpp")
    return parser


def _add_common(parser: argparse.ArgumentParser, prefix: str = "") -> None:
    """They may stand before or after the command's name."""
    add = partial(parser.add_argument, default=argparse.SUPPRESS)
    add("-f", "--manifest", metavar="MANIFEST", help="default: kernels.yaml here or in a parent folder")
    add("-B", "--build-dir", dest="build", metavar="DIR", help="default: generated, beside the manifest")
    add("-t", "--target", dest=f"{prefix}targets", action="append", metavar="TARGET", help="repeatable")
    add("--set", dest=f"{prefix}overrides", action="append", metavar="TARGET.KEY=VALUE", help="override a target's key")


def common_of(parsed: argparse.Namespace) -> tuple[str | None, str | None, list[str], list[str]]:
    """Returns the manifest, the build folder, the targets and the overrides."""
    given = vars(parsed)
    targets, overrides = ([*given.get(f"early_{key}", []), *given.get(key, [])] for key in ("targets", "overrides"))
    return given.get("manifest"), given.get("build"), targets, overrides


def workspace_of(parsed: argparse.Namespace) -> Workspace:
    return open_workspace(*common_of(parsed))


class _PrintFolder(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(self.const())
        parser.exit()


def cmake_folder() -> str:
    """Returns the copy in the environment's share/ if it is current: from there, CMake is sure to find this very
    program.
    """
    import filecmp

    own = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "cmake")
    shared = os.path.join(sys.prefix, "share", "cmake", "Orchestrator")
    is_current = filecmp.cmpfiles(own, shared, ["OrchestratorConfig.cmake"], shallow=False)[0]
    return shared if is_current else own
