"""The step that writes what a target needs in order to answer TileLang's JIT."""

from ...base.code import PACKAGE
from ...export.c.prototypes import with_interfaces
from ...export.jit.source import SUPPORT, Served, jit_files
from ...generator.protocol import LAUNCHER_MARK
from ...generator.tilelang.jit.identity import Identity
from ...model.steps import JitArgs
from ..compile.metadata import split_metadata
from ..job import Job


def write_jit_files(job: Job[JitArgs]) -> None:
    served = []
    for kernel in (with_interfaces(each, job.build) for each in job.args.kernels):
        for variant in kernel.variants:
            lowered = (split_metadata(job.read(job.path(f.lowered))) for f in variant.files_of_each_arch)
            sources = {Identity(**about.jit): text.partition(LAUNCHER_MARK)[0] for text, about in lowered if about.jit}
            served += [Served(variant.label(kernel.key), variant, sources)] if sources else []
    support = [job.read(f"{PACKAGE}/{name}") for name in SUPPORT]
    device = job.read(f"{PACKAGE}/{job.args.device_source}") if job.args.device_source else ""
    for path, text in zip(job.step.outputs, jit_files(served, job.args.vendor, support, device), strict=True):
        job.write(path, text)
