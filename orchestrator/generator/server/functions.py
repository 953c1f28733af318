"""A kernel given as `function`: import its file or module, call it, and lower what it returns."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from ...base.code import load
from ...base.errors import StepError, suggest
from ..languages import LANGUAGES, language_of
from ..protocol import SAVED_FUNCTION, Request
from ..tilelang.jit.saved import load_saved

_RELATIVE_IMPORT = re.compile(rb"^[ \t]*from[ \t]+(\.+)", re.MULTILINE)


def generate(request: Request) -> str:
    return str(load(language_of(request.launch).source_from)(*function_of(request)))


def function_of(request: Request) -> tuple[Any, Request]:
    """Returns the kernel's function, and the request with the options that were saved with it."""
    assert request.function
    if request.function == SAVED_FUNCTION:
        function, options = load_saved(request.script or "")
        return function, request._replace(compile_args=options)
    return find_function(import_generator(request), request.function), request


def import_generator(request: Request) -> ModuleType:
    return import_file(request.script, request) if request.script else importlib.import_module(request.module or "")


def import_file(path: str, request: Request) -> ModuleType:
    """Import a file by itself, or as part of its package if it has relative imports."""
    folder, file = os.path.split(os.path.realpath(path))
    name = os.path.splitext(file)[0]
    with open(path, "rb") as source:
        level = max(map(len, _RELATIVE_IMPORT.findall(source.read())), default=0)
    root, packages = folder, list[str]()
    while root != "/" and (len(packages) < level or os.path.exists(os.path.join(root, "__init__.py"))):
        root, package = os.path.split(root)
        packages.insert(0, package)
    if level:
        sys.path[0] = root
        return importlib.import_module(".".join([*packages, name]))
    if root not in sys.path:
        sys.path.append(root)
    if name in sys.modules or name in (each.library for each in LANGUAGES):
        name += "_kernel_file"
    loader = SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    run_file = language_of(request.launch).run_file
    load(run_file)(loader, module, request) if run_file else loader.exec_module(module)
    return module


def find_function(module: ModuleType, dotted: str, what: str = "function") -> Any:
    found: Any = module
    for name in dotted.split("."):
        owner = found
        if not hasattr(owner, name):
            choices = [key for key in dir(owner) if not key.startswith("__")]
            choices = [key for key in choices if what != "function" or callable(getattr(owner, key, None))]
            place = getattr(owner, "__file__", None) or getattr(owner, "__name__", owner)
            raise StepError(f"{place} has no {what} '{name}'; {suggest(name, choices)}")
        found = getattr(owner, name)
    if isinstance(owner, type):
        import inspect

        if inspect.isfunction(inspect.getattr_static(owner, name)):
            parameters = list(inspect.signature(found).parameters)
            if parameters[:1] == ["self"]:
                return getattr(owner(), name)
    return found
