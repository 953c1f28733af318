"""The steps that make files from the user's templates."""

import json

from ...base.files import read_bytes, remove, text_if_there
from ...export.c.prototypes import with_interfaces
from ...model.registry import registry_of
from ...model.steps import ExportArgs, TemplateArgs
from ...tracking.records import depfile_path
from ..job import Job


def render_template(job: Job[TemplateArgs]) -> None:
    job.write(job.step.outputs[0], _rendered(job))


def render_early(job: Job[TemplateArgs]) -> None:
    """This runs under `--until rename` on a machine with a compiler.

    It also writes the file of a whole build's step.
    """
    text, shared = _rendered(job), f"{job.step.target}/include/{job.step.subject}"
    if text != text_if_there(job.path(shared)):
        # Without its stamp that step runs again, also under plain ninja.
        remove(job.path(depfile_path(job.step._replace(name=job.step.name.removeprefix("+")))))
    job.write(shared, text)
    job.write(job.step.outputs[0], text)
    job.observer.note(f"status:{job.path(shared)}")  # as `file:`, ninja would first run the step that makes it


def _rendered(job: Job[TemplateArgs]) -> str:
    from ...export.templates import render

    registry, key = json.loads(read_bytes(job.path(job.step.inputs[0]))), job.args.for_kernel
    names = {"registry": registry} | ({"kernel": {"key": key, **registry["kernels"][key]}} if key else {})
    names |= {"build_dir": job.build, "target_dir": job.path(job.step.target)}
    return render(job.roots.expand(job.args.template), names, job.observer, job.project)


def write_registry(job: Job[ExportArgs]) -> None:
    """This serves a build that stops before the compiler, and so has no export step."""
    kernels = [with_interfaces(kernel, job.build) for kernel in job.args.kernels]
    job.write(job.step.outputs[0], registry_of(job.args.target, kernels).text())
