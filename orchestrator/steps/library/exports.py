"""The steps that write what an outer build needs."""

import os

from ...base.code import PACKAGE
from ...base.files import read_bytes
from ...export.c.device_table import table_source
from ...export.c.header import header_text
from ...export.c.lookup import lookup_source
from ...export.c.prototypes import with_interfaces
from ...export.cmake.text import config_text
from ...export.lists import export_lists
from ...export.package import built_package, defines_header
from ...model.registry import registry_of
from ...model.steps import ExportArgs, LookupArgs, TableArgs
from ..job import Job


def build_lookup(job: Job[LookupArgs]) -> None:
    choice = job.read(f"{PACKAGE}/contract/choice.hpp")
    recording = job.read(f"{PACKAGE}/export/c/recording.hpp") if job.args.records else ""
    _compile_own(job, lookup_source(with_interfaces(job.args.kernel, job.build), choice, recording))


def build_table(job: Job[TableArgs]) -> None:
    codes = [(kernel, read_bytes(job.path(kernel.variants[0].files.binary))) for kernel in job.args.kernels]
    _compile_own(job, table_source(job.args.stem, codes))


def _compile_own(job: Job[LookupArgs | TableArgs], text: str) -> None:
    """Write C++ of our own as the step's second output, and compile it to the first."""
    output, source = job.step.outputs
    job.write(source, text)
    compiled = os.path.join(job.scratch, "own.o")
    # By a relative path, which keeps the build folder's name out of the object.
    job.run_checked([*job.roots.expand_all(job.args.compiler), "-c", source, "-o", compiled], job.build)
    job.publish(output, compiled)


def write_exports(job: Job[ExportArgs]) -> None:
    target = job.args.target
    kernels = [with_interfaces(kernel, job.build) for kernel in job.args.kernels]
    files = {
        f"include/{target.library}.h": header_text(target, kernels),
        **{f"include/{name}": text for name, text in defines_header(target.library, kernels).items()},
        f"{target.library}Config.cmake": config_text(built_package(target, kernels, job.roots), "."),
    }
    for name, items in export_lists(target, kernels, job.roots).items():
        files[f"lists/{name}.txt"] = "".join(f"{item}\n" for item in items)
    for name, text in (files | {"registry.json": registry_of(target, kernels).text()}).items():
        job.write(f"{target.name}/{name}", text)
