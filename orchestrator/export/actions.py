"""The steps that write exports."""

from __future__ import annotations

import json
import os

from ..steps.job import Job
from .cmake_text import config_text
from .header import header_text
from .lists import export_lists
from .lookup import lookup_source
from .package import built_package, defines_header
from .prototypes import with_interfaces
from .registry import registry_of


def build_lookup(job: Job) -> None:
    output, source = job.step["outputs"]
    job.write(source, lookup_source(with_interfaces(job, job.args["kernel"])))
    compiled = os.path.join(job.scratch, "lookup.o")
    # By a relative path, which keeps the build folder's name out of the object.
    job.run_checked([*job.roots.expand_all(job.args["compiler"]), "-c", source, "-o", compiled], job.build)
    job.publish(output, compiled)


def write_exports(job: Job) -> None:
    target = job.args["target"]
    folder = target["name"]
    kernels = [with_interfaces(job, kernel) for kernel in job.args["kernels"]]
    job.write(f"{folder}/include/{target['library']}.h", header_text(target, kernels))
    for name, text in defines_header(target["library"], kernels).items():
        job.write(f"{folder}/include/{name}", text)
    job.write(f"{folder}/{target['library']}Config.cmake", config_text(built_package(target, kernels, job.roots), "."))
    for name, items in export_lists(target, kernels, job.roots).items():
        job.write(f"{folder}/lists/{name}.txt", "".join(f"{item}\n" for item in items))
    job.write(f"{folder}/registry.json", json.dumps(registry_of(target, kernels), indent=1) + "\n")
