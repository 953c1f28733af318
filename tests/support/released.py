"""What a release shows to its users, taken in a form that can be stored and compared.

`python -m support.released FOLDER`, in tests/, writes the samples of the release that is installed.
"""

import argparse
import inspect
import json
import shutil
import sys
import tempfile
from pathlib import Path

import orchestrator
from orchestrator.cli.parser import make_parser

from .needs import REPOSITORY
from .project import Project

SAMPLES = REPOSITORY / "tests" / "released"
_BINARIES = (".a", ".o", ".so")
_NAMES = """
ArgumentError Case InOut Kernel KernelTable LaunchError LoadError OrchestratorError Out compile load lower
KernelTable.compile_and_load KernelTable.load
"""


def sample_project(root):
    shutil.copytree(SAMPLES / "project", root, ignore=shutil.ignore_patterns("__pycache__"))
    return Project(root)


def texts_in(folder, project):
    """Each file that is no binary, by its relative path, without the place of the project."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.suffix not in _BINARIES)
    return {str(path.relative_to(folder)): path.read_text().replace(str(project.root), "PROJECT") for path in files}


def built_and_installed(project):
    prefix = project.root.parent / "prefix"
    project.run("install", "--prefix", prefix)
    built = {
        name: text for name, text in texts_in(project.generated / "cpu", project).items() if "kernels/" not in name
    }
    return {"built": built | {"symbols.txt": "\n".join(project.symbols()) + "\n"}, "prefix": texts_in(prefix, project)}


def python_names():
    """Each function's and class's parameters, and an exception's built-in bases."""
    found = {}
    for name in _NAMES.split():
        thing = orchestrator
        for part in name.split("."):
            thing = getattr(thing, part)
        if name.endswith("Error"):
            found[name] = [base.__name__ for base in thing.__mro__[1:]]
        else:
            parameters = inspect.signature(thing).parameters.values()
            found[name] = [str(each.replace(annotation=each.empty)) + f" ({each.kind.name})" for each in parameters]
    return found


def commands(parser=None, name="orchestrate"):
    """Each command's flags and arguments, with the values that they take."""
    found = {name: []}
    for action in (parser or make_parser())._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, command in action.choices.items():
                found |= commands(command, f"{name} {word}")
        else:
            values = action.choices or [{0: "", None: "VALUE"}.get(action.nargs, action.nargs)]
            found[name] += [f"{flag} {value}".strip() for flag in action.option_strings or [""] for value in values]
    return found


def _write_samples(folder):
    with tempfile.TemporaryDirectory() as scratch:
        project, store = sample_project(Path(scratch, "project")), Project(folder)
        project.build("scale:width2_factor2p5", "--until", "codegen", "--cache", folder / "cache")
        for kind, files in built_and_installed(project).items():
            for name, text in files.items():
                store.write(f"{kind}/{name}", text.encode())
    store.write("interface.json", json.dumps({"python": python_names(), "commands": commands()}, indent=1) + "\n")


if __name__ == "__main__":
    _write_samples(Path(sys.argv[1]).resolve())
