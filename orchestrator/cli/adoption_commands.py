"""The commands that start a project, and that fit its library into an outer build."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable

from .parser import _positive

_CONFIG = "OrchestratorConfig.cmake"


def cmake_folder() -> str:
    """The copy in the environment's share/ if it is current: from there, CMake is sure to find this very program."""
    import filecmp

    own = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "cmake")
    shared = os.path.join(sys.prefix, "share", "cmake", "Orchestrator")
    is_current = filecmp.cmpfiles(own, shared, [_CONFIG], shallow=False)[0]
    return shared if is_current else own


class _PrintCMakeFolder(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(cmake_folder())
        parser.exit()


def add_commands(
    parser: argparse.ArgumentParser,
    command: Callable[[str, str, str], argparse.ArgumentParser],
    build: argparse.ArgumentParser,
) -> None:
    parser.add_argument("--cmake-dir", action=_PrintCMakeFolder, nargs=0, help="print the folder for Orchestrator_DIR")

    init = command("init", "starting:init", "write a small project that builds at once")
    init.add_argument("folder", nargs="?", default=".", metavar="DIR", help="default: here")

    schema = command("schema", "starting:schema", "print the manifest's JSON Schema")
    forms = schema.add_mutually_exclusive_group()
    forms.add_argument("--included", action="store_true", help="of a manifest that another includes")
    forms.add_argument("--markdown", action="store_true", help="as a reference page")

    install = command("install", "install:run", "build one target, and copy it into a prefix that can be moved")
    install.add_argument("--prefix", required=True, metavar="DIR")
    install.add_argument("-j", "--jobs", type=_positive, metavar="N", help="as for build")

    completion = command("completion", "completion:run", "print a shell's completion script")
    completion.add_argument("shell", choices=["bash", "zsh", "fish"])
    completion.add_argument("--names", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)

    cmake = command("cmake", "cmake:run", "what orchestrator_add_library runs; not for use by hand")
    cmake.add_argument("phase", choices=["configure", "build"])
    cmake.add_argument("folder", metavar="DIR")
    cmake.add_argument("make", nargs="*", help=argparse.SUPPRESS)
