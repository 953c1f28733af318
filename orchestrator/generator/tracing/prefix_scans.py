"""Tells from its source whether a walk over the environment uses only the names with some prefix.

These forms are known to, with `.keys()`, `.copy()`, `sorted` and `list` as well. Any other may use every variable.

    {... for name, value in os.environ.items() if name.startswith(PREFIX)}
    for name in os.environ:                     for name in os.environ:
        if name.startswith(PREFIX): ...             if not name.startswith(PREFIX): continue
"""

from __future__ import annotations

import _ast as ast  # built in, so no module of the user's can stand in its place
from collections.abc import Iterator
from functools import lru_cache
from types import FrameType
from typing import Any

from ...base.files import read_bytes

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_WITHOUT_EFFECTS = (ast.Constant, ast.Name, ast.Attribute, ast.Tuple, ast.BinOp, ast.Add, ast.Load)


def prefixes_scanned(frame: FrameType) -> list[str] | None:
    """Of the walk that this frame is starting. None if they cannot be told."""
    try:
        expressions = _prefixes_at(frame.f_code.co_filename, frame.f_lineno)
        values = [eval(compile(ast.Expression(e), "", "eval"), frame.f_globals, frame.f_locals) for e in expressions]
    except Exception:
        return None
    prefixes = [prefix for value in values for prefix in (value if isinstance(value, tuple) else [value])]
    return prefixes if prefixes and all(isinstance(prefix, str) for prefix in prefixes) else None


def _within(node: Any) -> Iterator[Any]:
    yield node
    for field in node._fields:
        value = getattr(node, field, None)
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield from _within(child)


@lru_cache(maxsize=64)
def _prefixes_at(file: str, line: int) -> list[Any]:
    nodes = list(_within(compile(read_bytes(file), file, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)))
    for node in nodes:
        if isinstance(node, _COMPREHENSIONS):
            loop: Any = node.generators[0]
            test, last = next(iter(loop.ifs), None), node.end_lineno
        elif isinstance(node, ast.For):
            loop, test, last = node, _test_of(node.body), node.iter.end_lineno
        else:
            continue
        if last and node.lineno <= line <= last and _is_environment(loop.iter):
            # With a second walk on this line, nothing says which one is starting.
            on_line = [each for each in nodes if _is_environ(each) and node.lineno <= each.lineno <= last]
            by_key = [each.value for each in _within(node) if isinstance(each, ast.Subscript)]
            if sum(each not in by_key for each in on_line) != 1:
                return []
            name: Any = loop.target.elts[0] if isinstance(loop.target, ast.Tuple) else loop.target
            found = _required_prefixes(test, name.id)
            changing = {n.id for n in _within(node) if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
            parts = [part for expression in found for part in _within(expression)]
            is_fixed = all(isinstance(p, _WITHOUT_EFFECTS) and getattr(p, "id", "") not in changing for p in parts)
            return found if is_fixed else []
    return []


def _is_environ(node: Any) -> bool:
    return "environ" in (getattr(node, "attr", None), getattr(node, "id", None))


def _is_environment(node: Any) -> bool:
    if not isinstance(node, ast.Call):
        return _is_environ(node)
    if isinstance(node.func, ast.Attribute):
        return node.func.attr in ("items", "keys", "copy") and _is_environment(node.func.value)
    is_listing = getattr(node.func, "id", None) in ("sorted", "list", "dict") and not node.keywords
    return is_listing and len(node.args) == 1 and _is_environment(node.args[0])


def _test_of(body: list[Any]) -> Any:
    """What a name must pass for the loop's body to do anything with it."""
    first = body[0]
    if not isinstance(first, ast.If) or first.orelse:
        return None
    if isinstance(first.test, ast.UnaryOp) and isinstance(first.test.op, ast.Not):
        return first.test.operand if isinstance(first.body[0], ast.Continue) else None
    return first.test if len(body) == 1 else None


def _required_prefixes(test: Any, name: str) -> list[Any]:
    if isinstance(test, ast.BoolOp):
        each = [_required_prefixes(value, name) for value in test.values]
        if isinstance(test.op, ast.And):
            return each[0]
        return [prefix for found in each for prefix in found] if all(each) else []
    if isinstance(test, ast.Call) and isinstance(test.func, ast.Attribute) and len(test.args) == 1:
        return test.args if test.func.attr == "startswith" and getattr(test.func.value, "id", None) == name else []
    return []
