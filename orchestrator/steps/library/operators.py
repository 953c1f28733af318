"""The steps that make a target's PyTorch operators."""

import os

from ...base.code import PACKAGE, load
from ...base.errors import StepError
from ...base.files import read_text
from ...cxx.compiler.depfile import parse_depfile
from ...export.c.prototypes import with_interfaces
from ...export.pytorch.description import describe
from ...export.pytorch.package.table import Operator
from ...export.pytorch.python_files import python_files
from ...export.pytorch.source import SUPPORT, operators_source
from ...model.kernel import Kernel
from ...model.steps import BindArgs, OperatorArgs
from ..job import Job


def _described(job: Job[OperatorArgs]) -> tuple[list[Kernel], list[Operator]]:
    kernels = [with_interfaces(kernel, job.build) for kernel in job.args.kernels]
    return kernels, [
        describe(kernel, job.args.vendor, job.args.device != "cpu", job.args.alignment) for kernel in kernels
    ]


def write_source(job: Job[OperatorArgs]) -> None:
    args = job.args
    support = [job.read(f"{PACKAGE}/{name}") for name in SUPPORT]
    device = job.read(f"{PACKAGE}/{args.torch.source}") if args.torch.source else ""
    device = load(args.torch.prelude)(args.arch) + device if args.torch.prelude else device
    job.write(job.step.outputs[0], operators_source(args, *_described(job), support, device))


def compile_source(job: Job[BindArgs]) -> None:
    if job.args.missing:
        raise StepError(job.args.missing)
    compiled, depfile = (os.path.join(job.scratch, name) for name in ("operators.o", "operators.d"))
    # By a relative path, which keeps the build folder's name out of the object.
    command = [*job.roots.expand_all(job.args.compiler), "-c", job.step.inputs[0], "-o", compiled]
    job.run_checked([*command, "-MD", "-MF", depfile], job.build)
    for path in parse_depfile(read_text(depfile)):
        job.observer.note(f"file:{os.path.normpath(job.path(path))}")
    job.publish(job.step.outputs[0], compiled)


def write_package(job: Job[OperatorArgs]) -> None:
    args, folder = job.args, os.path.dirname(job.step.outputs[0])
    operators = _described(job)[1]
    files = python_files(
        args.namespace,
        job.step.target,
        args.device,
        args.torch.packages,
        operators,
        lambda own: job.read(f"{PACKAGE}/{own}"),
    )
    for name, text in files.items():
        job.write(f"{folder}/{name}", text)
