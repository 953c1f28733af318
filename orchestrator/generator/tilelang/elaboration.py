"""Calls a manifest's `function` as its author would, and takes the kernel just before TileLang would compile it.

So wrappers, decorators and helpers of any kind work, and the options are those that the JIT would have used.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ...base.errors import KeyedError, StepError, suggest
from ..configs import plain
from ..protocol import AUTOTUNE_CONFIG, Request
from . import autotuned
from .conversion import Converter, check_arguments
from .function_parameters import describe_function, python_function, scalar_defaults
from .lowering import JitFunction, settings, source_of
from .served import served_request

_COMPILE_ARGS = ("out_idx", "pass_configs", "compile_flags")
_given: dict[str, Any] = {}  # the arguments of the manifest's function, with those that its autotuner added


class Uncompiled:
    """What `tilelang.compile` gives meanwhile."""

    launches = 0

    def __init__(self, func: Any, out_idx: Any = None, *_: Any, **options: Any) -> None:
        self.kernel = JitFunction(func, out_idx=out_idx, is_jit=True)._replace(
            **{name: options[name] for name in JitFunction._fields if name in options}
        )

    def __call__(self, *tensors: Any) -> Uncompiled:
        """An eager-style function launches its kernel at once."""
        Uncompiled.launches += 1
        return self

    def __getattr__(self, name: str) -> Any:
        if name == "get_kernel_source":  # for the decorator's `debug_root_path`
            return lambda *_, **__: ""
        raise AttributeError(f"a kernel that is built ahead of time has no '{name}'; return it from the function")


def source_from(function: Any, request: Request) -> str:
    kernel = kernel_from(function, request)
    if isinstance(kernel, str):
        return kernel
    about = {} if _is_prim_func(function) else _how_it_is_called(kernel.function, function)
    return source_of(kernel, about | ({"jit": served_request(kernel)} if settings().serves_jit else {}))


def kernel_from(function: Any, request: Request) -> JitFunction | str:
    """Returns what the JIT would compile, or else the source that the function gives."""
    name = request.function or ""
    keywords = dict(request.keywords)
    config = keywords.pop(AUTOTUNE_CONFIG, None)
    result = _elaborate(function, request._replace(keywords=keywords), _untuned if config is None else _taking(config))
    if isinstance(result, str):
        return result
    if Uncompiled.launches > 1:
        raise StepError(
            f"{name} launches {Uncompiled.launches} kernels from Python, and only the last would be built. "
            "Give each its own place in `kernels`, or put each T.Kernel into one TileLang function"
        )
    if not isinstance(result, Uncompiled) and not _is_prim_func(result):
        raise StepError(
            f"{name} returned {type(result).__name__}. It must return a T.prim_func or source text, or be @tilelang.jit"
        )
    kernel = result.kernel if isinstance(result, Uncompiled) else JitFunction(result)
    if (options := request.compile_args) is None:
        return kernel
    return kernel._replace(**{name: options.get(name) or None for name in _COMPILE_ARGS}, is_jit=True)


def _how_it_is_called(kernel: Any, function: Any) -> dict[str, Any]:
    """Returns what the source's metadata says of the Python function."""
    inner = _innermost(function)
    python, is_eager = python_function(inner), _is_eager(inner)
    described = {"function": describe_function(kernel, python, _given, is_eager)}
    return described | ({"defaults": scalar_defaults(python)} if is_eager else {})


def _note_call(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> None:
    """Keeps what the innermost function gets, by its parameters' names."""
    inner = _innermost(function)
    while function is not inner and not _is_tuned(function):
        if isinstance(function, functools.partial):
            arguments, keywords = [*function.args, *arguments], function.keywords | keywords
        function = function.func if isinstance(function, functools.partial) else function.__wrapped__
    _given.update(zip(inspect.signature(python_function(inner)).parameters, arguments), **keywords)


def configs_from(function: Any, request: Request) -> list[Any]:
    """Returns the configs of the `@tilelang.autotune` that this call reaches, in plain values."""

    def leave(tuned: Any, *arguments: Any, **keywords: Any) -> None:
        raise autotuned.Listed(list(autotuned.configs_of(tuned, arguments, keywords).values()))

    try:
        _elaborate(function, request, leave)
    except autotuned.Listed as listed:
        if any(listed.configs):
            return list(map(plain, listed.configs))
    raise StepError(f"{request.function} has no @tilelang.autotune with configs left open; list candidates in `tune`")


def _elaborate(function: Any, request: Request, instead_of_tuning: Callable[..., Any]) -> Any:
    if any(kind.__module__.startswith("triton.") for kind in type(function).__mro__):
        fix = 'give it one, as in `grid: ["cdiv(n, BLOCK)"]`, and `arg_types`'
        raise KeyedError(f"{request.function} is a Triton kernel, which needs a `grid`; {fix}", "function")
    with _compiling_nothing(instead_of_tuning):
        result = function if _is_prim_func(function) else _call(function, request.function or "", request)
        return _invoke(result, [], {}) if _is_jit(result) or _is_tuned(result) else result


def _is_prim_func(thing: object) -> bool:
    return any(kind.__name__ == "PrimFunc" for kind in type(thing).__mro__)


def _is_jit(thing: object) -> bool:
    return hasattr(type(thing), "get_tir")


def _hashes_arguments(thing: object) -> bool:
    return _is_jit(thing) and hasattr(getattr(thing, "func", None), "p1_cache")


def _is_tuned(thing: object) -> bool:
    return type(thing).__name__ == "AutoTuneImpl"


@contextlib.contextmanager
def _compiling_nothing(instead_of_tuning: Callable[..., Any]) -> Iterator[None]:
    jit, tuner = sys.modules.get("tilelang.jit"), sys.modules.get("tilelang.autotuner.tuner")
    replacements = [(jit, "cached", Uncompiled), (getattr(tuner, "AutoTuneImpl", None), "__call__", instead_of_tuning)]
    # The decorator's `target` would hide ours, and with it the `arch`.
    replacements += [
        (getattr(jit, "JITImpl", None), "_get_frontend_target_context", lambda _: contextlib.nullcontext())
    ]
    originals = [(owner, name, getattr(owner, name)) for owner, name, _ in replacements if hasattr(owner, name)]
    for owner, name, replacement in replacements:
        if hasattr(owner, name):
            setattr(owner, name, replacement)
    try:
        yield
    finally:
        for original in originals:
            setattr(*original)


def _untuned(tuned: Any, *arguments: Any, **keywords: Any) -> Any:
    """Nothing can be timed here. What the manifest and the defaults leave open comes from the first config."""
    jit = tuned.jit_impl
    parameters = jit.signature.parameters
    given = {*list(parameters)[: len(arguments)], *keywords}
    if any(_is_open(each) for name, each in parameters.items() if name not in given):
        configs = tuned.configs(*arguments, **keywords) if callable(tuned.configs) else tuned.configs
        first = {name: value for name, value in next(iter(configs), {}).items() if name not in given}
        if any(_is_open(parameters[name]) for name in first if name in parameters):
            jit.pass_configs = (jit.pass_configs or {}) | (first.pop("pass_configs", None) or {})
            keywords = first | keywords
            _given.update(first)
    return _invoke(jit if _is_jit(jit) else jit.wrapper, list(arguments), keywords)


def _taking(wanted: object) -> Callable[..., Any]:
    def with_config(tuned: Any, *arguments: Any, **keywords: Any) -> Any:
        jit, config = tuned.jit_impl, autotuned.config_like(wanted, autotuned.configs_of(tuned, arguments, keywords))
        jit.pass_configs = (jit.pass_configs or {}) | (config.pop("pass_configs", None) or {})
        _given.update({name: value for name, value in config.items() if name not in keywords})
        return _invoke(jit if _is_jit(jit) else jit.wrapper, list(arguments), config | keywords)

    return with_config


def _is_open(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty or parameter.default is None


def _invoke(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    return (function.compile if _is_jit(function) else function)(*arguments, **keywords)


def _innermost(function: Any) -> Any:
    """Returns the JIT's object or the plain function that lies behind `functools` and autotuning."""
    while not _is_jit(function):
        inner = function.func if isinstance(function, functools.partial) else getattr(function, "__wrapped__", None)
        if (inner := function.jit_impl if _is_tuned(function) else inner) is None:
            break
        function = inner
    return function


def _is_eager(inner: Any) -> bool:
    return _is_jit(inner) and bool(getattr(inner.func, "tensor_args", None) or "const" in inner.func.__code__.co_names)


def _call(function: Any, name: str, request: Request) -> Any:
    inner = _innermost(function)
    signature = getattr(inner, "signature", None) or inspect.signature(inner)
    parameters, arguments = signature.parameters, request.arguments
    # An eager-style kernel also takes its T.const sizes by name, and nobody passes its tensors here.
    is_eager = _is_eager(inner)
    by_position = (
        list(parameters)[: len(arguments)] if function is inner or not isinstance(function, functools.partial) else []
    )
    keywords = dict(request.keywords)
    for key, kind in request.arg_types.items():
        if kind == "dynamic":
            keywords[key] = _dynamic(key, key in keywords or key in by_position)
        elif key not in keywords and key not in by_position:
            raise StepError(
                f"`arg_types` names '{key}', which {name} is not given; {suggest(key, [*by_position, *keywords])}"
            )
    sizes = [key for key in keywords if is_eager and key not in parameters]
    if function is inner or _is_tuned(function):
        bind = signature.bind_partial if is_eager or function is not inner else signature.bind
        check_arguments(bind, name, signature, arguments, {k: v for k, v in keywords.items() if k not in sizes})
    # The JIT takes its arguments as the key of a cache, unless a wrapper of the user's gets them first.
    converter = Converter(python_function(inner), must_hash=function is inner and _hashes_arguments(inner))

    def converted(key: str, value: Any) -> Any:
        return converter.convert(value, parameters.get(key), request.arg_types.get(key, ""))

    arguments = [*map(converted, by_position, arguments), *arguments[len(by_position) :]]
    keywords = {key: converted(key, value) for key, value in keywords.items()}
    _note_call(function, arguments, keywords)
    try:
        result = _invoke(function, arguments, keywords)
    except ValueError as error:
        if missing := re.match(r"Cannot find value for constexpr variable `(\w+)`", str(error)):
            fix = f"give it in `codegen_args` or `variants`, or write `arg_types: {{{missing[1]}: dynamic}}`"
            raise StepError(f"{name} needs a value for its size '{missing[1]}'; {fix}") from None
        raise
    known = (
        {size.orig_name for each in inner.func.p1_cache.values() for size in each.constexprs or ()} if sizes else set()
    )
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()) and (
        function is inner or _is_tuned(function)
    ):
        for key in (key for key in sizes if key not in known):
            raise StepError(
                f"{name} has no parameter and no T.const size '{key}'; {suggest(key, [*parameters, *known])}"
            )
    return result


def _dynamic(name: str, has_value: bool) -> Any:
    if has_value:
        raise StepError(f"'{name}' is `dynamic` in `arg_types`, so it takes no value; remove one of the two")
    import tilelang.language

    return (getattr(tilelang.language, "dynamic", None) or tilelang.language.symbolic)(name)
