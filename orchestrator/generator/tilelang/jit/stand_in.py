"""A built kernel as the `JITKernel` that the JIT would have returned."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from tilelang.jit.kernel import JITKernel

from .identity import Request, options_of, target_of


class Adapter:
    """Has what `JITKernel` and TileLang's profiler ask of an adapter."""

    def __init__(self, request: Request, func: Callable[..., Any], source: Callable[[], str]) -> None:
        self.prim_func, self.func, self._source = request.function, func, source
        self.result_idx = options_of(request)["out_idx"]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.func(*arguments, **keywords)

    @cached_property
    def params(self) -> Any:
        from tilelang.engine.lower import extrac_params

        return extrac_params(self.prim_func)

    def get_kernel_source(self, kernel_only: bool = True) -> str:
        return self._source()

    def get_host_source(self) -> str:
        return ""


class BuiltKernel(JITKernel):  # type: ignore[misc]
    def __init__(self, request: Request, entry: Any, needs_a_tensor: bool, source: Callable[[], str]) -> None:
        """`entry` is a function of export/jit/support.hpp. JITKernel's own constructor would look for a compiler."""
        self.prim_func, self.target, self.target_host, self.verbose = request.function, target_of(request), None, False
        self.execution_backend = "cython" if request.execution_backend == "cython" else "tvm_ffi"
        self.pass_configs, self.compile_flags = request.pass_configs or {}, request.compile_flags
        device = "cpu" if self.target.kind.name == "c" else self.target.kind.name
        entry = _with_a_tensor(entry, device) if needs_a_tensor else entry
        call = _returning(entry, len(options_of(request)["out_idx"]))
        self.torch_function = _taking_a_stream(call, device) if self.execution_backend == "cython" else call
        self.adapter = Adapter(request, self.torch_function, source)


def _with_a_tensor(entry: Any, device: str) -> Callable[..., Any]:
    """The entry learns its device, stream and allocator from a tensor, and this kernel may be called without one."""

    def call(*arguments: Any) -> Any:
        tensors = (each for each in arguments if isinstance(each, torch.Tensor) and each.device.type == device)
        return entry(*arguments, torch.empty(0, device=next((each.device for each in tensors), device)))

    return call


def _returning(entry: Any, results: int) -> Callable[..., Any]:
    """The JIT returns one tensor as it is, and any other number of them as a list."""
    if results == 1:
        return lambda *arguments: entry(*arguments)
    return lambda *arguments: list(entry(*arguments) or ())


def _taking_a_stream(call: Callable[..., Any], device: str) -> Callable[..., Any]:
    def on_stream(*arguments: Any, stream: int = -1, skip_tensor_validation: bool = False) -> Any:
        if stream == -1 or device == "cpu":
            return call(*arguments)
        module = getattr(torch, device)
        with module.stream(module.ExternalStream(stream) if stream else module.default_stream()):
            return call(*arguments)

    return on_stream
