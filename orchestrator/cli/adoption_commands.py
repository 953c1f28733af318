"""The commands that start a project, and that fit its library into an outer build."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from .parser import _positive


def add_commands(
    parser: argparse.ArgumentParser,
    command: Callable[[str, str, str], argparse.ArgumentParser],
    build: argparse.ArgumentParser,
) -> None:
    install = command("install", "install:run", "build one target, and copy it into a prefix that can be moved")
    install.add_argument("--prefix", required=True, metavar="DIR")
    install.add_argument("-j", "--jobs", type=_positive, metavar="N", help="as for `build`")
