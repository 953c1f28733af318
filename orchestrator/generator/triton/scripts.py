"""Imports a file that also runs its kernels, as Triton's tutorials do, without the statements that need a device."""

from __future__ import annotations
import __future__

import ast
import traceback
from importlib.machinery import SourceFileLoader
from types import ModuleType

from ..notices import warnings
from ..protocol import Request
from .stand_in import NoDeviceError


def run_without_a_device(loader: SourceFileLoader, module: ModuleType, request: Request) -> None:
    """A statement that is passed over takes with it what it might have changed, so no kernel can use that."""
    path, names = loader.path, vars(module)
    tree = ast.parse(loader.get_data(path), path)
    flags = compile(tree, path, "exec", dont_inherit=True).co_flags & __future__.annotations.compiler_flag
    lost: set[str] = set()
    passed_over = []
    names["__doc__"] = ast.get_docstring(tree, clean=False)
    for statement in tree.body:
        try:
            exec(compile(ast.Module([statement], []), path, "exec", flags, dont_inherit=True), names)
        except Exception as error:
            files = (each.filename for each in traceback.extract_tb(error.__traceback__))
            needs_a_device = any(each.endswith(tuple(request.device_modules)) for each in files)
            needs_a_lost_name = isinstance(error, NameError) and error.name in lost
            if not (needs_a_device or needs_a_lost_name or isinstance(error, NoDeviceError)):
                raise
            mentioned = (each.id for each in ast.walk(statement) if isinstance(each, ast.Name))
            may_have_filled = [each for each in mentioned if isinstance(names.get(each), (list, dict, set))]
            for name in [*_names_set_by(statement), *may_have_filled]:
                lost.add(name)
                names.pop(name, None)
            passed_over.append(statement.lineno)
    if passed_over:
        count = f"{len(passed_over)} statement{'s' * (len(passed_over) > 1)}"
        warnings.append(f"its script uses a device as it is imported, so {count} did not run (line {passed_over[0]})")


def _names_set_by(statement: ast.stmt) -> set[str]:
    """Also returns the names of the objects in which it sets an item or an attribute."""
    found = set()
    pending: list[ast.AST] = [statement]
    for node in pending:
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            found.add(node.name)
        elif not isinstance(node, (ast.comprehension, ast.Lambda)):
            pending += ast.iter_child_nodes(node)
        if isinstance(getattr(node, "ctx", None), ast.Store):
            while isinstance(node, (ast.Attribute, ast.Subscript)):
                node = node.value
            found |= {node.id} if isinstance(node, ast.Name) else set()
    return found
