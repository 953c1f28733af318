"""`cmake`, which is what `orchestrator_add_library` runs."""

import argparse

from ..driver.cmake_library import CMakeLibrary
from ..driver.outer_build import make_only_pretends
from . import main
from .progress import Progress


def run(parsed: argparse.Namespace) -> int:
    library = CMakeLibrary(parsed.folder, Progress(parsed.folder).waiting)
    if parsed.phase == "configure":
        library.configure()
        return 0
    return 0 if parsed.make and make_only_pretends() else main(library.prepare_build())
