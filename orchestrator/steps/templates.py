"""The steps that make files from the user's templates."""

import json

from ..base.files import read_bytes
from ..export.prototypes import with_interfaces
from ..model.registry import registry_of
from ..model.steps import ExportArgs, TemplateArgs
from .job import Job


def render_template(job: Job[TemplateArgs]) -> None:
    from ..export.templates import render

    registry, key = json.loads(read_bytes(job.path(job.step.inputs[0]))), job.args.for_kernel
    names = {"registry": registry} | ({"kernel": {"key": key, **registry["kernels"][key]}} if key else {})
    job.write(job.step.outputs[0], render(job.roots.expand(job.args.template), names, job.observer, job.project))


def write_registry(job: Job[ExportArgs]) -> None:
    """Where there is no compiler, and so no export step."""
    kernels = [with_interfaces(kernel, job.build) for kernel in job.args.kernels]
    job.write(job.step.outputs[0], registry_of(job.args.target, kernels).text())
