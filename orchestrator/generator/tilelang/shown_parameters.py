"""Finds the parameters that a kernel's Python makes a size or the dtype of one of its tensors.

Equal numbers prove nothing, so this follows names through the source, from the manifest's function or script to the
tensors' declarations. It runs none of it. It knows assignments, tuples, calls and a branch on one parameter; whatever
passes through anything else is unknown, and is then no tensor's size.
"""

from __future__ import annotations

import ast
import inspect
import linecache
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from ..protocol import DTYPE_AXIS

_DECLARE = ("Tensor", "StridedTensor", "Buffer")
_KEEP_THEIR_ARGUMENT = ("int", "str", "tuple", "list", "dtype")
_LIBRARIES = ("tilelang", "tvm", "tvm_ffi", "torch", "numpy", "orchestrator")
_MOST_CALLS = 200

Scope = MutableMapping[str, Any]


class _Declared(NamedTuple):
    shape: Any
    dtype: Any


class _Function(NamedTuple):
    node: Any
    scope: Scope


class _Object(NamedTuple):
    """A module or a function that the generator has imported."""

    value: Any


_OPTIONS = _Object("what a script's parse_args() returns")


class _Module(dict[str, Any]):
    """The outermost scope, which has the module's real names."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        self.names = names

    def __missing__(self, name: str) -> Any:
        return _Object(self.names[name]) if name in self.names else None


class Reader:
    """What it knows of a value is a parameter's name, a list or dict of such knowledge, a type above, or None.

    `values` has the parameters' own values, which decide branches. `unwrap` gives the function inside a decorator.
    """

    def __init__(self, kernel: str, values: Mapping[str, Any], unwrap: Callable[[Any], Any]) -> None:
        self._kernel, self._values, self._unwrap = kernel, values, unwrap
        self._found: list[dict[str, _Declared]] = []
        self._trees: dict[str, ast.Module] = {}
        self._calls = 0

    def read_function(self, function: Any, parameters: list[str]) -> None:
        self._call(_Object(function), [], {name: name for name in parameters})

    def read_script(self, module: ModuleType) -> None:
        self._run(self._tree(getattr(module, "__file__", None) or "").body, ChainMap({}, _Module(vars(module))), [])

    def places(self) -> dict[str, list[tuple[str, int]]]:
        """Returns, by parameter, each tensor's name and axis. Every definition that may be the kernel must agree."""
        agreed: set[tuple[str, str, int]] | None = None
        for tensors in self._found:
            places = {
                (origin, name, axis)
                for name, (shape, dtype) in tensors.items()
                for axis, origin in [(DTYPE_AXIS, dtype), *enumerate(shape if type(shape) is list else [shape])]
                if isinstance(origin, str)
            }
            agreed = places if agreed is None else agreed & places
        shown: dict[str, list[tuple[str, int]]] = {}
        for origin, name, axis in sorted(agreed or ()):
            shown.setdefault(origin, []).append((name, axis))
        return shown

    def _tree(self, file: str) -> ast.Module:
        if file not in self._trees:
            self._trees[file] = ast.parse("".join(linecache.getlines(file)))
        return self._trees[file]

    def _source_of(self, function: Any) -> _Function | None:
        if not isinstance(function, FunctionType) or str(function.__module__).partition(".")[0] in _LIBRARIES:
            return None
        code = function.__code__
        for node in ast.walk(self._tree(code.co_filename)):
            if not isinstance(node, ast.FunctionDef) or node.name != code.co_name:
                continue
            if code.co_firstlineno in (node.lineno, *(each.lineno for each in node.decorator_list)):
                enclosed = {name: _Object(value) for name, value in inspect.getclosurevars(function).nonlocals.items()}
                return _Function(node, ChainMap(enclosed, _Module(function.__globals__)))
        return None

    def _call(self, callee: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if isinstance(callee, _Object):
            function = self._unwrap(callee.value)
            if isinstance(function, MethodType):
                arguments = [_Object(function.__self__), *arguments]
                function = function.__func__
            callee = self._source_of(function)
        self._calls += 1
        if not isinstance(callee, _Function) or self._calls > _MOST_CALLS:
            return None
        declared = callee.node.args
        names = [each.arg for each in [*declared.posonlyargs, *declared.args]]
        own: dict[str, Any] = dict.fromkeys([*names, *(each.arg for each in declared.kwonlyargs)])
        own |= {name: keywords.get(name, name if "**" in keywords else None) for name in own}
        own |= dict(zip(names, arguments))
        if declared.kwarg:
            own[declared.kwarg.arg] = {name: each for name, each in keywords.items() if name not in own}
        if declared.vararg:
            own[declared.vararg.arg] = arguments[len(names) :]
        return self._enter(callee, own)

    def _enter(self, function: _Function, own: dict[str, Any]) -> Any:
        node, returned = function.node, list[Any]()
        scope: Scope = ChainMap(own, function.scope)
        for each in node.args.args:
            if isinstance(declared := self._value(each.annotation, function.scope), _Declared):
                scope[each.arg] = declared
        self._run(node.body, scope, returned)
        tensors = {name: each for name, each in own.items() if isinstance(each, _Declared)}
        if tensors and node.name == self._kernel:
            self._found.append(tensors)
        return returned[0] if returned and all(each == returned[0] for each in returned) else None

    def _run(self, statements: list[ast.stmt], scope: Scope, returned: list[Any]) -> bool:
        """Returns whether what follows these statements may run."""
        for node in statements:
            if isinstance(node, ast.FunctionDef):
                scope[node.name] = function = _Function(node, scope)
                if node.name == self._kernel and "prim_func" in map(_last_name, node.decorator_list):
                    self._enter(function, dict.fromkeys(each.arg for each in node.args.args))
            elif isinstance(node, (ast.Assign, ast.AnnAssign)):
                # In the eager style, a bare annotation declares a tensor.
                value = self._value(node.value or getattr(node, "annotation", None), scope)
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    if node.value or isinstance(value, _Declared):
                        self._assign(target, value, scope)
            elif isinstance(node, ast.If):
                if not self._branch(node, scope, returned):
                    return False
            elif isinstance(node, (ast.Return, ast.Raise)):
                returned += [self._value(node.value, scope)] if isinstance(node, ast.Return) else []
                return False
            elif isinstance(node, ast.Expr):
                self._value(node.value, scope)
            elif isinstance(node, ast.With) and "Kernel" not in (_last_name(each.context_expr) for each in node.items):
                for each in node.items:
                    self._assign(each.optional_vars, None, scope)
                if not self._run(node.body, scope, returned):
                    return False
            elif isinstance(node, (ast.Import, ast.ImportFrom)):
                self._import(node, scope)
            elif not isinstance(node, ast.With):
                _forget(node, scope)
                returned += [None for each in ast.walk(node) if isinstance(each, ast.Return)]
        return True

    def _import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        for each in node.names:
            if isinstance(node, ast.Import):
                name = each.name if each.asname else each.name.partition(".")[0]
                scope[each.asname or name] = _Object(sys.modules.get(name))
            elif not node.level:
                scope[each.asname or each.name] = _attribute(_Object(sys.modules.get(node.module or "")), each.name)

    def _branch(self, node: ast.If, scope: Scope, returned: list[Any]) -> bool:
        truth = self._truth(node.test, scope)
        if truth is not None:
            return self._run(node.body if truth else node.orelse, scope, returned)
        branches: list[ChainMap[str, Any]] = [ChainMap({}, scope), ChainMap({}, scope)]
        going_on = [each for each, body in zip(branches, (node.body, node.orelse)) if self._run(body, each, returned)]
        for name in {name for each in going_on for name in each.maps[0]}:
            first, last = going_on[0][name], going_on[-1][name]
            scope[name] = first if first is last or (not isinstance(first, _Function) and first == last) else None
        return bool(going_on)

    def _truth(self, test: ast.expr, scope: Scope) -> bool | None:
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            truth = self._truth(test.operand, scope)
            return None if truth is None else not truth
        origin = self._value(test, scope)
        return bool(self._values[origin]) if isinstance(origin, str) and origin in self._values else None

    def _assign(self, target: ast.expr | None, value: Any, scope: Scope) -> None:
        items = getattr(target, "elts", None)
        if isinstance(target, ast.Name):
            scope[target.id] = value
        elif items is not None and type(value) is list and len(value) == len(items):
            for item, each in zip(items, value):
                self._assign(item, each, scope)
        elif target is not None:
            _forget(target, scope)

    def _items(self, nodes: list[ast.expr], scope: Scope) -> list[Any] | None:
        items: list[Any] = []
        for node in nodes:
            value = self._value(node.value if isinstance(node, ast.Starred) else node, scope)
            if isinstance(node, ast.Starred) and type(value) is not list:
                return None
            items += value if isinstance(node, ast.Starred) else [value]
        return items

    def _value(self, node: ast.expr | None, scope: Scope) -> Any:
        if isinstance(node, ast.Name):
            return scope[node.id]
        if isinstance(node, (ast.Tuple, ast.List)):
            return self._items(node.elts, scope)
        if isinstance(node, ast.Attribute):
            return _attribute(self._value(node.value, scope), node.attr)
        if isinstance(node, ast.IfExp):
            truth, then, otherwise = (
                self._truth(node.test, scope),
                *(self._value(e, scope) for e in (node.body, node.orelse)),
            )
            return then if truth or then == otherwise else otherwise if truth is False else None
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            left, right = self._value(node.left, scope), self._value(node.right, scope)
            return left + right if type(left) is type(right) is list else None
        if isinstance(node, ast.Subscript):
            whole, index = self._value(node.value, scope), getattr(node.slice, "value", None)
            if _last_name(node.value) in _DECLARE and isinstance(node.slice, ast.Tuple):
                return _declared(_last_name(node.value), self._items(node.slice.elts, scope) or [], {})
            return whole[index] if type(whole) is list and type(index) is int and index < len(whole) else None
        if isinstance(node, ast.Call):
            return self._result(node, scope)
        if node is not None:
            _forget(node, scope)
        return None

    def _result(self, node: ast.Call, scope: Scope) -> Any:
        name, callee = _last_name(node.func), self._value(node.func, scope)
        arguments, keywords = self._items(node.args, scope), dict[str, Any]()
        for keyword in node.keywords:
            value = self._value(keyword.value, scope)
            spread = {"**": value} if value is _OPTIONS else value if type(value) is dict else {}
            keywords |= {keyword.arg: value} if keyword.arg else spread
        if isinstance(node.func, ast.Attribute) and type(self._value(node.func.value, scope)) in (list, dict):
            _forget(node, scope)  # A method may change what it is called on.
        if arguments is None:
            return None
        if name in _DECLARE or name == "match_buffer":
            return _declared(name, arguments[name == "match_buffer" :], keywords)
        if name == "const" and node.args and isinstance(text := getattr(node.args[0], "value", None), str):
            names = text.replace(",", " ").split()
            return names if len(names) > 1 else text
        if name in ("parse_args", "parse_known_args"):
            return _OPTIONS if name == "parse_args" else [_OPTIONS, None]
        if name in (*_KEEP_THEIR_ARGUMENT, "vars") and len(arguments) == 1 and not isinstance(callee, _Function):
            return arguments[0]
        if name == "getattr" and len(arguments) == 2 and isinstance(getattr(arguments[0], "value", None), ModuleType):
            return arguments[1]  # as in getattr(T, dtype)
        return self._call(callee, arguments, keywords)


def _declared(how: str, arguments: list[Any], keywords: Mapping[str, Any]) -> _Declared:
    named = dict(zip(("shape", "strides", "dtype") if how == "StridedTensor" else ("shape", "dtype"), arguments))
    return _Declared(*(named.get(name, keywords.get(name)) for name in ("shape", "dtype")))


def _attribute(owner: Any, name: str) -> Any:
    if owner is _OPTIONS:
        return name
    if not isinstance(owner, _Object):
        return None
    found = inspect.getattr_static(owner.value, name, None)  # It runs no property.
    is_method = isinstance(found, FunctionType) and not isinstance(owner.value, (ModuleType, type))
    return _Object(MethodType(found, owner.value) if is_method else getattr(found, "__func__", found))


def _last_name(node: ast.expr) -> str:
    called = node.func if isinstance(node, ast.Call) else node
    return str(getattr(called, "attr", None) or getattr(called, "id", ""))


def _forget(root: ast.AST, scope: Scope) -> None:
    """Makes each name unknown that this code may bind, or whose list or options it may change."""
    for node in ast.walk(root):
        is_stored = not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        owner = getattr(node.func if isinstance(node, ast.Call) else node, "value", None)
        if isinstance(node, ast.Name) and is_stored:
            scope[node.id] = None
        elif isinstance(owner, ast.Name) and (is_stored or isinstance(node, ast.Call)) and _can_change(scope[owner.id]):
            scope[owner.id] = None


def _can_change(known: Any) -> bool:
    return type(known) in (list, dict) or known is _OPTIONS
