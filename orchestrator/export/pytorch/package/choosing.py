"""In a wheel with several targets, hands each call to the target that the tensors' device needs."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch


def operators_of(namespace: str, devices: dict[str, str]) -> dict[str, Callable[..., Any]]:
    """`devices` has the device of each package inside this one."""
    vars(getattr(torch.ops, namespace))["_owner"] = "*"  # Each target then defines its operators under its own name.
    packages, absent = [], []
    for name, device in devices.items():
        try:
            packages.append(importlib.import_module(f"{namespace}.{name}"))
        except ModuleNotFoundError as error:  # It needs a package that adds its device to torch.
            absent.append(f"; those for {device} need {error.name}")
    library = _libraries[namespace] = torch.library.Library(namespace, "FRAGMENT")
    names = sorted({name for each in packages for name in each.__all__})
    return {
        name: _operator(library, name, [p for p in packages if name in p.__all__], "".join(absent)) for name in names
    }


_libraries: dict[str, Any] = {}  # PyTorch removes a library's operators when it is collected.


def _operator(library: Any, name: str, packages: list[Any], absent: str) -> Callable[..., Any]:
    @functools.cache
    def look_up(kind: str, index: int) -> int:
        fitting = [at for at, each in enumerate(packages) if each._package.device == kind]
        running = (
            at for at in fitting if len(fitting) > 1 and packages[at]._package.binary.orchestrator_runs_on(index, b"")
        )
        return next(running, fitting[0] if fitting else -1)

    @torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
    def place_for(kind: str, index: int) -> int:
        return look_up(kind, index)

    def choose(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> int:
        device = _device_of([*arguments, *keywords.values()])
        return int(place_for(device.type, device.index or 0))

    def one_of(functions: list[Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            if (at := choose(arguments, keywords)) < 0:
                built = ", ".join(each._package.device for each in packages)
                raise RuntimeError(
                    f"{library.ns}.{name}: it was built for {built}, and not for its tensors' device{absent}"
                )
            return functions[at](*arguments, **keywords)

        return call

    def supports(*arguments: Any, **keywords: Any) -> bool:
        return (at := choose(arguments, keywords)) >= 0 and own[at].supports(*arguments, **keywords)

    own, ops = (
        [getattr(each, name) for each in packages],
        [getattr(each._package.ops, name).default for each in packages],
    )
    schemas = {str(each._schema).partition("::")[2] for each in ops}
    if len(schemas) == 1:
        library.define(schemas.pop())
        library.impl(name, one_of(ops), "CompositeImplicitAutograd")
    function: Any = functools.update_wrapper(one_of(own), own[0])
    function.supports = supports
    return function  # type: ignore[no-any-return]


def _device_of(values: list[Any]) -> Any:
    """A kernel for an accelerator may take pinned memory of the host too. With no tensor, torch's default counts."""
    found = None
    for each in values:
        if isinstance(each, torch.Tensor) and (found is None or found.type == "cpu"):
            found = each.device
    return torch.get_default_device() if found is None else found
