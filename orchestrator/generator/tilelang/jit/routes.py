"""The places where a program reaches TileLang's JIT, as tilelang 0.1.9 to 0.1.16 have them."""

from __future__ import annotations

import functools
import inspect
import sys
import traceback
from collections.abc import Callable
from typing import Any

from .identity import Request, module_of_targets

Config = dict[str, Any]
_OPTIONS = Request._fields[1:]


def unexpected_in_tilelang() -> str:
    """Names what this file needs and the imported tilelang lacks. The text is empty if there is nothing."""
    needed = {
        "tilelang.jit": ["cached", "JITImpl", "JITKernel"],
        "tilelang.autotuner.tuner": ["AutoTuner", "AutotuneResult"],
        module_of_targets(): ["determine_target"],
    }
    for module, names in needed.items():
        for name in (each for each in names if not hasattr(sys.modules.get(module), each)):
            return f"{module}.{name}"
    parameters = inspect.signature(sys.modules["tilelang.jit"].cached).parameters
    return next((f"parameter `{name}` of cached()" for name in ("func", *_OPTIONS) if name not in parameters), "")


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Makes every call of the owner's function a call of `around(original, ...)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return around(original, *arguments, **keywords)

    setattr(owner, name, wrapped)


def intercept(answer: Callable[[Request], Any]) -> None:
    """Asks `answer` for each kernel that is about to be compiled. If it gives None, the JIT goes on as before."""
    jit: Any = sys.modules["tilelang.jit"]

    def cached(original: Any, /, func: Any = None, out_idx: Any = None, *arguments: Any, **options: Any) -> Any:
        kernel = answer(Request(func, out_idx, *map(options.get, _OPTIONS[1:])))
        return original(func, out_idx, *arguments, **options) if kernel is None else kernel

    def in_processes(original: Any, /, *, funcs: list[Any], **options: Any) -> list[Any]:
        """With `executor="process"`, `par_compile` passes `cached` by."""
        kernels = []
        for each in funcs:
            own = jit._merge_func_compile_args(each, *map(options.get, ("out_idx", "pass_configs", "compile_flags")))
            kernels.append(answer(Request(each, own[0], options["target"], options["execution_backend"], *own[1:])))
        rest = [each for each, kernel in zip(funcs, kernels) if kernel is None]
        compiled = iter(original(funcs=rest, **options) if rest else ())
        return [next(compiled) if kernel is None else kernel for kernel in kernels]

    def construct(original: Any, kernel: Any, /, *arguments: Any, **keywords: Any) -> None:
        """A program may make a `JITKernel` itself. One that TileLang's cache makes has been asked for already."""
        given = inspect.signature(original).bind(kernel, *arguments, **keywords)
        given.apply_defaults()
        callers = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(None))
        is_asked = given.arguments["from_database"] or any(each.startswith("tilelang.cache.") for each in callers)
        built = None if is_asked else answer(Request(*map(given.arguments.get, ("func", *_OPTIONS))))
        if built is None:
            original(kernel, *arguments, **keywords)
        else:
            vars(kernel).update(vars(built))

    wrap(jit.JITKernel, "__init__", construct)
    wrap(jit, "cached", cached)
    sys.modules["tilelang.cache"].cached = jit.cached  # type: ignore[attr-defined]
    if hasattr(jit, "_par_compile_process"):
        wrap(jit, "_par_compile_process", in_processes)


def intercept_tuning(around: Callable[..., Any]) -> None:
    """Makes each run of the autotuner a call of `around(run, tuner, configs)`, unless its caller has chosen
    a config.
    """

    def run(original: Any, tuner: Any, /, *arguments: Any, **keywords: Any) -> Any:
        given, named = tuner._kernel_parameters or ((), ())
        configs = list(tuner.configs(*given, **dict(named)) if callable(tuner.configs) else tuner.configs)
        chosen = {*list(inspect.signature(tuner.fn).parameters)[: len(given)], *dict(named)}
        tuner.configs, proceed = configs, functools.partial(original, tuner, *arguments, **keywords)
        return around(proceed, tuner, configs) if configs and chosen.isdisjoint(configs[0]) else proceed()

    wrap(sys.modules["tilelang.autotuner.tuner"].AutoTuner, "run", run)


def compile_config(tuner: Any, config: Config) -> Any:
    """Asks the JIT for one config's kernel, as the autotuner would."""
    arguments = dict(config)
    if key := getattr(sys.modules["tilelang.autotuner.tuner"], "_PASS_CONFIGS_KEY", None):
        arguments[key] = arguments.pop("pass_configs", None)
    return compiler_of(tuner)(**arguments)


def passes_the_check(tuner: Any, kernel: Any) -> bool:
    """Compares a kernel with the autotuner's reference, as it does before it accepts a config."""
    given = tuner.profile_args
    if given.skip_check or given.ref_prog is None:
        return True
    profiler = kernel.get_profiler(tensor_supply_type=given.supply_type)
    try:
        inputs = given.supply_prog(profiler._get_params(with_output=False)) if given.supply_prog else None
        if given.manual_check_prog:
            profiler.manual_assert_close(given.ref_prog, inputs, given.manual_check_prog)
        else:
            limits = {name: getattr(given, name) for name in ("rtol", "atol", "max_mismatched_ratio")}
            profiler.assert_allclose(given.ref_prog, inputs, **limits)
    except Exception:  # The autotuner passes over a config whatever goes wrong with it.
        return False
    return True


def compiler_of(tuner: Any) -> Any:
    if tuner.jit_compile:
        return tuner.jit_compile
    default = getattr(tuner, "_default_compile", None)
    return default or (lambda **config: tuner.compile_args.compile_program(tuner.fn(**config)))
