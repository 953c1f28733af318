"""A target's templates: which files they make, and a step for each."""

from collections.abc import Iterator
from typing import NamedTuple

from ..export.c.prototypes import interface_files
from ..manifest.text.nodes import Node
from ..model.kernel import Kernel, Target
from ..model.steps import ExportArgs, Step, TemplateArgs
from .context import TargetContext


class Template(NamedTuple):
    output: str  # below the header's folder
    args: TemplateArgs


def templates_of(context: TargetContext) -> list[Template]:
    project = context.project
    listed = [
        ("", project.templates),
        *((k.model.key, k.node.get("templates")) for k in context.kernels if k.spec.templates),
    ]
    # A file cannot also be a folder, so each takes the folders above it too.
    files: dict[str, Node] = {}
    folders: dict[str, Node] = {}
    templates = []
    for key, node in ((key, node) for key, node in listed if node):
        for output, file in node.value.items():
            place, parts = node.key(output), output.split("/")
            above = ["/".join(parts[:end]) for end in range(1, len(parts))]
            other = folders.get(output) or next(filter(None, map(files.get, [output, *above])), None)
            if parts[0] == f"{project.library}.h" or output.startswith(f"{project.library}_defines_"):
                project.problems.add(place, f"the library's own header has the name {output}; choose another")
            elif other:
                fix = "give each its own name, as `{kernel}.inc` does in `defaults`"
                project.problems.add(place, f"two templates make {output}; {fix}", other)
            else:
                files[output] = place
                folders.update(dict.fromkeys(above, place))
                templates.append(Template(output, TemplateArgs(context.roots.shorten(context.file_at(file)), key)))
    return templates


def template_steps(
    context: TargetContext, target: Target, kernels: list[Kernel], templates: list[Template]
) -> Iterator[Step]:
    """A build that stops after the rename step makes them too, from what was read of the sources."""
    folder, has_compiler = target.name, context.tools is not None
    early_registry = f"{folder}/kernels/unbuilt.registry.json"
    if templates:
        unbuilt = [each._replace(variants=[v._replace(interface_file="") for v in each.variants]) for each in kernels]
        action, args = "steps.library.templates:write_registry", ExportArgs(target, unbuilt)
        step = Step("registry", action, args, target.library, interface_files(*unbuilt), [early_registry])
        yield step._replace(optional=has_compiler)
    for output, arguments in templates:
        registry, name = f"{folder}/registry.json" if has_compiler else early_registry, output.replace("/", "+")
        made = [f"{folder}/include/{output}"]
        step = Step(
            "template", "steps.library.templates:render_template", arguments, output, [registry], made, name=name
        )
        yield step
        if has_compiler:  # ninja allows a file one step, so this one's own output is a copy
            step = step._replace(action="steps.library.templates:render_early", name=f"+{name}", optional=True)
            yield step._replace(inputs=[early_registry], outputs=[f"{folder}/kernels/unbuilt.include/{output}"])
