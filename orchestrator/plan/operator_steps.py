"""A target's steps for PyTorch: the operators' source, its object, and the Python package that a wheel holds."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..backends.common.backend import all_backends, device_named, vendor_names
from ..backends.common.toolchain import Tools
from ..base.errors import MissingToolchainError
from ..base.files import text_if_there
from ..export.pytorch.python_files import LIBRARY, NAMES
from ..export.pytorch.source import OLDEST_TORCH
from ..model.kernel import Files, Kernel, Target
from ..model.steps import BindArgs, LinkArgs, OperatorArgs, Step, TorchDevice
from .context import TargetContext

_FIND = """
import sys
del sys.path[:sys.path[:1] == [""]]
import importlib.util, os
spec = importlib.util.find_spec(sys.argv[1])
print("\\n" + (os.path.dirname(spec.origin) if spec and spec.origin else ""), end="")
"""


def namespace_of(context: TargetContext) -> str:
    """Returns an empty text if the target has no operators."""
    has_any = any(kernel.is_an_operator for kernel in context.kernels) and not context.toolchain.device_only
    has_any = has_any and context.name not in context.project.candidates
    return context.project.torch_namespace if has_any and _torch_device(context) else ""


def _torch_device(context: TargetContext) -> TorchDevice | None:
    return next((each.torch for each in all_backends() if each.device == context.toolchain.device), None)


def operator_steps(
    context: TargetContext, tools: Tools, target: Target, kernels: list[Kernel], steps: list[Step]
) -> Iterator[Step]:
    """`steps` has the library's."""
    if not target.namespace or not (device := _torch_device(context)):
        return
    by_id = {step.id: step for step in steps}
    export, link = by_id[f"{target.name}/export"], by_id[f"{target.name}/link"]
    wanted = {each.model.key for each in context.kernels if each.is_an_operator}
    chosen = [
        Kernel(*each[:3], [v._replace(files=Files()) for v in each.variants], each.dispatch, each.kernel_name)._replace(
            origin=each.origin, read_from=each.read_from, placed=each.placed
        )
        for each in kernels
        if each.key in wanted
    ]
    name, alignment = target.namespace, device_named(target.device).alignment
    args = OperatorArgs(name, target.device, str(target.arch or ""), alignment, device, vendor_names(), chosen)
    source, compiled = (f"{target.name}/torch/operators{suffix}" for suffix in (".cpp", ".o"))
    yield Step(
        "operators", "steps.library.operators:write_source", args, name, export.inputs, [source], after=export.after
    )
    flags, libraries, version, missing = _find_torch(context, device)
    binding = BindArgs(context.host_command(tools, *flags), tools.host.identity, version, missing)
    # An engine that links libtorch needs only the source.
    yield Step("bind", "steps.library.operators:compile_source", binding, name, [source], [compiled])._replace(
        variables=context.toolchain.variables, optional=bool(missing), env=context.env
    )
    assert isinstance(link.args, LinkArgs)
    package = f"{target.name}/python/{name}"
    linking = link.args._replace(libraries=[*link.args.libraries, *context.portable_flags(libraries, "/")], glue="")
    link = link._replace(name="operators", subject=f"{name}/{LIBRARY}", args=linking, optional=bool(missing))
    yield link._replace(inputs=[compiled, *link.inputs], outputs=[f"{package}/{LIBRARY}"], code="", digest="", local="")
    files = [f"{package}/{each}" for each in NAMES]
    step = Step(
        "package", "steps.library.operators:write_package", args, name, export.inputs, files, optional=bool(missing)
    )
    yield step._replace(after=[f"{package}/{LIBRARY}"])


class _Torch(NamedTuple):
    flags: Sequence[str] = ()
    libraries: Sequence[str] = ()
    version: str = ""
    missing: str = ""


def _find_torch(context: TargetContext, device: TorchDevice) -> _Torch:
    try:
        torch, *others = (package_folder(context, name, "operators need") for name in ("torch", *device.packages))
    except MissingToolchainError as error:
        return _Torch(missing=str(error))
    context.observer.note(f"file:{torch}/version.py")
    found = re.search(r"__version__ = .(\d+\.\d+)", text_if_there(torch, "version.py"))
    if not found or tuple(map(int, found[1].split("."))) < OLDEST_TORCH:
        return _Torch(missing="operators need torch {}.{} or later; upgrade {}".format(*OLDEST_TORCH, torch))
    flags = ["-std=c++20" if others else "-std=c++17", "-O2", "-fPIC", "-fvisibility=hidden", "-DORCHESTRATOR_PACKAGE"]
    flags += [f"-isystem{folder}/include" for folder in (torch, *others)]
    # Their headers' messages would otherwise name this machine's folders.
    flags += [f"-ffile-prefix-map={folder}={os.path.basename(folder)}" for folder in (torch, *others)]
    pairs = zip(device.packages, others, strict=True)
    return _Torch(flags, ["-ldl", *(word for name, at in pairs for word in (f"-L{at}/lib", f"-l{name}"))], found[1])


def package_folder(context: TargetContext, name: str, who_needs: str) -> str:
    if not (python := context.interpreter):
        raise MissingToolchainError(f"{who_needs} a Python with {name}; set the target's `python`")
    search = [*context.python_path, *filter(None, (context.machine.env("PYTHONPATH") or "").split(os.pathsep))]
    for folder in (*search, *python.site_folders):
        context.observer.note(f"module:{os.path.abspath(folder)}/{name}")
    status, text = context.machine.ask([python.path, "-c", _FIND, name], {"PYTHONPATH": os.pathsep.join(search)})
    if status or not (folder := text.rpartition("\n")[2]):
        fix = f"run `pip install {name}` there, or set the target's `python`"
        raise MissingToolchainError(f"{who_needs} the headers of {name}, which {python.path} lacks; {fix}")
    return os.path.abspath(folder)
