"""All that we know of TileLang's API, across its versions: from a function to C++ source with an entry."""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from ..base.errors import StepError
from .protocol import Lowering

# A lowered source's last line starts so, and holds its tensors and its own compile flags as JSON.
METADATA_MARK = "// orchestrator: "
# For `orchestrate show --ir`.
last_ir = ""
_OVERLAPPING_LAUNCH = re.compile(
    r"(programmaticStreamSerializationAllowed = )1(;.*?cudaLaunchKernelEx\(&config, (\w+))", re.DOTALL
)
_PDL_CALL = re.compile(r"\bT\.pdl_(sync|trigger)\(")
_TYPED_NUMBER = re.compile(r"T\.int\d+\((-?\d+)\)")
# tilelang's JIT compiles for the device alone, and its float4 header is empty in nvcc's pass for the host.
_FLOAT4_FOR_THE_HOST = """\
#ifndef __CUDA_ARCH__
#include <cuda_fp4.h>
#include <tl_templates/cuda/common.h>
#define __CUDA_ARCH__ 800
#include <tl_templates/cuda/cuda_fp4.h>
#undef __CUDA_ARCH__
#endif
"""


def preload() -> None:
    """Import what lowering would otherwise import again in each child."""
    import tilelang
    import tilelang.language

    if _is_tilelang_ascend():
        tilelang.disable_cache()  # it has no variable for that
    else:
        import tilelang.jit.adapter.wrapper

        # The first target fills the caches of `isinstance`, which would take a tenth of a small lowering.
        with contextlib.suppress(Exception):
            _target(Lowering())


def lower(function: Any, pass_configs: dict[str, object] | None = None, compile_flags: list[str] | None = None) -> str:
    """The C++ source of a `T.prim_func`, with its entry `call`, for the target that is being built.

    For scripts that write to `--output`. Outside a build it lowers for the CPU.
    """
    global last_ir
    settings = _settings()
    annotated_configs = _attribute(function, "tilelang_pass_configs") or {}
    annotated_flags = _attribute(function, "tilelang_compile_flags")
    configs = {
        **(settings.default_pass_configs or {}),
        **{str(key): value for key, value in annotated_configs.items()},
        **{getattr(key, "value", key): value for key, value in (pass_configs or {}).items()},
        **(settings.pass_configs or {}),
    }
    last_ir = function.script()
    _check_family(settings)
    _check_pdl(last_ir, settings.target)
    source = _STYLES[settings.style](function, settings, configs)
    flags = _flags_for(configs, settings)
    for given in (configs.get("tl.device_compile_flags"), annotated_flags, compile_flags):
        flags += _words(given)
    metadata = {"parameters": [_describe(function, parameter) for parameter in function.params], "flags": flags}
    return f"{source.rstrip()}\n\n{METADATA_MARK}{json.dumps(metadata)}\n"


def source_of(function: Any, name: str, arguments: list[Any], keywords: dict[str, object]) -> str:
    """Call a manifest's `function`, and turn whatever it gives into source."""
    jit = getattr(function, "jit_impl", function)  # under @autotune
    if hasattr(function, "__jit_impl__"):  # tilelang-ascend's @jit
        jit = function.__jit_impl__
        function = jit.func
    if _is_prim_func(function):
        result = function
    elif hasattr(jit, "get_tir"):
        result = _call(jit.get_tir, jit.signature, name, arguments, keywords)
    else:
        result = _call(function, inspect.signature(function), name, arguments, keywords)
        if hasattr(result, "get_tir"):
            jit, result = result, result.get_tir()
    if isinstance(result, str):
        return result
    if not _is_prim_func(result):
        raise StepError(
            f"{name} returned {type(result).__name__}. It must return a T.prim_func or source text, or be @tilelang.jit"
        )
    return lower(result, getattr(jit, "pass_configs", None), getattr(jit, "compile_flags", None))


def _is_prim_func(thing: object) -> bool:
    return any(kind.__name__ == "PrimFunc" for kind in type(thing).__mro__)


def _call(function: Any, signature: Any, name: str, arguments: list[Any], keywords: dict[str, object]) -> Any:
    # An eager-style kernel has tensors among its parameters, which nobody passes when lowering.
    bind = signature.bind_partial if getattr(function, "__name__", "") == "get_tir" else signature.bind
    try:
        bind(*arguments, **keywords)
    except TypeError as error:
        raise StepError(f"cannot call {name}{signature}: {error}. Check its `codegen_args` and `variants`") from None
    parameters = signature.parameters
    arguments = [*map(_convert, arguments, parameters.values()), *arguments[len(parameters) :]]
    keywords = {key: _convert(value, parameters.get(key)) for key, value in keywords.items()}
    with _as_current_target():
        return function(*arguments, **keywords)


def _convert(value: Any, parameter: Any) -> Any:
    """A manifest gives a dtype as a string, a tuple as a list, and a dataclass as a mapping of its fields."""
    if parameter is None:
        return value
    wanted = f"{parameter.annotation} {type(parameter.default)}"
    if isinstance(value, dict) and hasattr(parameter.annotation, "__dataclass_fields__"):
        kind = parameter.annotation
        return _call(kind, inspect.signature(kind), kind.__name__, [], value)
    if isinstance(value, list) and re.match(r"(<class '|typing\.)?[tT]uple\b", wanted):
        return tuple(value)
    if isinstance(value, str) and "torch.dtype" in wanted:
        return getattr(sys.modules["torch"], value.rpartition(".")[2])
    if isinstance(value, str) and re.search(r"\b(dtype|DataType)\b", wanted) and "tilelang" in sys.modules:
        language = sys.modules["tilelang"].language
        return language.dtype(value) if hasattr(language, "dtype") else value
    return value


def _settings() -> Lowering:
    return Lowering(**json.loads(os.environ.get("ORCHESTRATOR_LOWERING", "{}")))


def _target(settings: Lowering) -> Any:
    import tilelang

    try:
        from tilelang.backend.target import determine_target
    except ImportError:
        from tilelang.utils.target import determine_target

    wanted = settings.target
    is_complete = isinstance(wanted, dict)
    return tilelang.tvm.target.Target(wanted) if is_complete else determine_target(wanted, return_object=True)


def _as_current_target() -> Any:
    """A kernel that asks tilelang for the target must hear of the one being built, not of this machine's device."""
    settings = _settings()
    if "tilelang" not in sys.modules or settings.style != "wrapped" or _is_tilelang_ascend():
        return contextlib.nullcontext()
    return _target(settings)


def _lower_wrapped(function: Any, settings: Lowering, configs: dict[str, object]) -> str:
    """Upstream tilelang lowers to device code; its JIT's wrapper adds the entry that launches it."""
    import tilelang
    from tilelang.jit.adapter.wrapper import TLWrapper

    tvm, target = tilelang.tvm, _target(settings)
    with tvm.transform.PassContext(opt_level=3, config=configs), target:
        artifact = tilelang.lower(function, target=target, target_host="c" if settings.target == "c" else None)
    wrapper = TLWrapper(target)
    wrapper.assign_optimized_module(tvm.IRModule({function.attrs["global_symbol"]: function}))
    wrapper.assign_pass_configs(configs)
    wrapper.assign_host_module(artifact.host_mod)
    wrapper.assign_device_module(artifact.device_mod)
    with _knowing_types_of(function, artifact.kernel_source):
        source = wrapper.wrap(artifact.kernel_source)
    prelude = _FLOAT4_FOR_THE_HOST if "<tl_templates/cuda/cuda_fp4.h>" in source else ""
    return prelude + _serialise_launches(source, artifact.device_mod)


@contextlib.contextmanager
def _knowing_types_of(function: Any, device_code: str) -> Iterator[None]:
    """The CUDA wrapper knows fewer types than the code generator. It gets the rest as the device code spells them."""
    from tilelang.jit.adapter.wrapper import TLCUDASourceWrapper

    known = TLCUDASourceWrapper._TYPE_MAP
    spelled = {}
    for buffer in (buffer for buffer in function.buffer_map.values() if str(buffer.dtype) not in known):
        parameter = rf"[(,] ?(?:const )?([\w: ]+)\* (?:__restrict__ )?{re.escape(buffer.data.name)}[,)]"
        if found := re.search(parameter, device_code):
            spelled[str(buffer.dtype)] = found[1]
    # A tensor that the device code reaches only through a descriptor is no parameter there.
    unnamed = {str(buffer.dtype): "void" for buffer in function.buffer_map.values()}
    TLCUDASourceWrapper._TYPE_MAP = {**unnamed, **spelled, "uint64": "uint64_t", **known}
    try:
        yield
    finally:
        TLCUDASourceWrapper._TYPE_MAP = known


def _serialise_launches(source: str, device_module: Any) -> str:
    """The wrapper lets every kernel overlap the one before it. That is safe only for one that calls T.pdl_sync()."""
    kernels = device_module.functions.items()
    waits = {str(name.name_hint) for name, kernel in kernels if _attribute(kernel, "has_cuda_pdl_sync") is not None}
    return _OVERLAPPING_LAUNCH.sub(lambda launch: f"{launch[1]}{launch[3] in waits:d}{launch[2]}", source)


def _attribute(function: Any, name: str) -> Any:
    return function.attrs[name] if function.attrs is not None and name in function.attrs else None


def _lower_ascend(function: Any, settings: Lowering, configs: dict[str, object]) -> str:
    """tilelang-ascend writes the entry itself. Left to choose the platform, it would ask the device."""
    import tilelang

    with tilelang.tvm.transform.PassContext(opt_level=3, config=configs):
        artifact = tilelang.engine.lower(function, target=settings.target, platform=settings.platform)
    return str(artifact.kernel_source)


_STYLES = {"wrapped": _lower_wrapped, "ascend": _lower_ascend}


def _is_tilelang_ascend() -> bool:
    return "platform" in sys.modules["tilelang"].engine.lower.__code__.co_varnames


def _check_family(settings: Lowering) -> None:
    if _is_tilelang_ascend() != (settings.style == "ascend"):
        found, wanted = ("tilelang-ascend", "upstream tilelang")[:: 1 if _is_tilelang_ascend() else -1]
        raise StepError(f"this target needs {wanted}, but {sys.executable} has {found}; set the target's `python`")


def _check_pdl(ir: str, target: str | dict[str, str]) -> None:
    arch = target["arch"] if isinstance(target, dict) else ""
    if _PDL_CALL.search(ir) and int(re.sub(r"\D", "", arch) or 0) < 90:
        this = f"this target's `arch` is {arch}" if arch else "this is not a CUDA target"
        raise StepError(
            f"programmatic dependent launch (T.pdl_sync, T.pdl_trigger) needs sm_90 or later, but {this}.\n"
            "Set `arch: sm_90a`, or leave this target out of the kernel's `targets`"
        )


def _flags_for(configs: dict[str, object], settings: Lowering) -> list[str]:
    """Some pass options are really compiler flags. The toolchain says which."""
    templates = settings.flags_for_pass_configs or {}
    values = {key: getattr(configs[key], "value", configs[key]) for key in templates if key in configs}
    # A flag that takes the value takes 0 too.
    return [templates[key].format(value) for key, value in values.items() if value or "{}" in templates[key]]


def _words(flags: Any) -> list[str]:
    return [word for flag in ([flags] if isinstance(flags, str) else flags or []) for word in str(flag).split()]


def _describe(function: Any, parameter: Any) -> dict[str, object] | None:
    if parameter not in function.buffer_map:
        return None
    buffer = function.buffer_map[parameter]
    return {
        "dtype": str(buffer.dtype),
        "shape": [_extent(size) for size in buffer.shape],
        "strides": [_extent(stride) for stride in buffer.strides] or None,
    }


def _extent(expression: Any) -> int | str:
    """A number, the name of a size that is known at run time, or a Python expression over such names."""
    value = getattr(expression, "value", expression)
    if isinstance(value, int):
        return value
    text = str(expression)
    if "(span=" in text:  # with apache-tvm-ffi 0.1.10, `str` dumps the node's fields
        text = expression.script()
    return _TYPED_NUMBER.sub(lambda found: found[1], text)
