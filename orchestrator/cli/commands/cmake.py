"""`cmake`, which is what `orchestrator_add_library` and `orchestrator_install` run."""

import argparse

from ...driver.build.outer_build import make_only_pretends
from ...driver.cmake.library import CMakeLibrary
from .. import main
from ..display.progress import Progress


def run(parsed: argparse.Namespace) -> int:
    library = CMakeLibrary(parsed.folder, Progress(parsed.folder).waiting)
    if parsed.phase == "configure":
        library.configure()
    elif parsed.phase == "export":
        library.export(parsed.destination)
    elif parsed.phase == "install":
        print(*library.install(parsed.configuration, parsed.prefix, parsed.destination, parsed.exported), sep="\n")
    elif not (parsed.make and make_only_pretends()):
        return main(library.prepare_build(parsed.configuration))
    return 0
