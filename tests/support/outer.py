"""An outer CMake project around a `Project`, in folders with spaces in their names."""

import re
import sys
import textwrap
from pathlib import Path

from orchestrator.cli.parser import cmake_folder

from .project import NINJA

GENERATORS = ["Ninja", "Unix Makefiles"]
ORCHESTRATE_PROGRAM = Path(sys.executable).with_name("orchestrate")

# Each would be split, dropped or evaluated by CMake, make, ninja, pkg-config or a shell if it were not kept as text.
AWKWARD_TEXTS = ["two words", 'say "hi"', "it's", "a;b", "#1 [", "$(touch x) ${y} $<1:z>", "back\\slash\\", "é"]
AWKWARD_DEFINES = {
    f"TEXT{number}": '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    for number, text in enumerate(AWKWARD_TEXTS)
}


def printing(*integers, texts=(), before="", header="kernels.h"):
    """A C or C++ program that prints each expression on a line."""
    prints = [f'printf("%d\\n", (int)({each}));' for each in integers] + [f"puts({each});" for each in texts]
    return f'#include <stdio.h>\n#include "{header}"\n{before}\nint main(void) {{ {" ".join(prints)} }}\n'.encode()


class Outer:
    def __init__(self, project, generator="Ninja", cmake="cmake", folder="build tree"):
        self.project, self.generator, self.cmake = project, generator, cmake
        self.folder = project.root.parent / folder

    def lists(self, body, languages="CXX"):
        opening = f"cmake_minimum_required(VERSION 3.20)\nproject(outer {languages})\n"
        self.project.write("CMakeLists.txt", opening + textwrap.dedent(body))
        return self

    def driving(self, arguments="", link="kernels"):
        return self.lists(f"""
            find_package(Orchestrator CONFIG REQUIRED)
            orchestrator_add_library(mine {arguments})
            add_executable(app main.cpp)
            target_link_libraries(app PRIVATE mine::{link})
            """)

    def configure(self, *arguments, **options):
        command = [self.cmake, "-G", self.generator, "-S", self.project.root, "-B", self.folder]
        command += [f"-DCMAKE_MAKE_PROGRAM={NINJA}"] if "Ninja" in self.generator else []
        command += ["--no-warn-unused-cli", "-Werror=dev", f"-DOrchestrator_DIR={cmake_folder()}"]
        return self.project.execute([*command, *arguments], **options)

    def build(self, *arguments, **options):
        return self.project.execute([self.cmake, "--build", self.folder, *arguments], **options)

    def output(self, program="app", launcher=()):
        return self.project.execute([*launcher, self.folder / program]).out.splitlines()

    def rebuilt_output(self, **options):
        self.build(**options)
        return self.output()

    def work_of_a_build(self, **options):
        """Every step, compile, link and reconfiguration of one build."""
        result = self.build(**options)
        return result.steps + re.findall(r"Building C\w* object.*|Linking .*|Configuring done", result.out)
