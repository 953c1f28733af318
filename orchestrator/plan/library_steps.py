"""A target's last steps: the archive, the exports and the shared library."""

from collections.abc import Iterator

from ..backends.common.toolchain import Tools
from ..export.c.device_table import table_stem
from ..export.c.prototypes import interface_files
from ..export.lists import LIST_NAMES, archived_objects
from ..export.package import defines_header
from ..manifest.kernels import symbol_prefix
from ..manifest.project import items_of
from ..model.kernel import Kernel, Target
from ..model.steps import ArchiveArgs, ExportArgs, LinkArgs, Step, TableArgs
from .context import TargetContext
from .jit_steps import serves_jit
from .kernel_steps import OWN_FLAGS
from .operator_steps import namespace_of


def target_of(context: TargetContext) -> Target:
    project, target, toolchain = context.project, context.target, context.toolchain
    return Target(
        *(target.name, target.spec.toolchain, target.spec.arch, toolchain.device, project.library),
        symbol_prefix=symbol_prefix(project, target),
        include_dirs=[context.roots.shorten(context.path_at(n)) for n in items_of(target.node.get("include_dirs"))],
        link_libraries=_link_libraries(context),
        table_objects=[f"{target.name}/kernels/func_id.table.o"] if toolchain.device_only else [],
        namespace=namespace_of(context),
        archs=list(context.archs),
        serves_jit=serves_jit(context),
    )


def _link_libraries(context: TargetContext) -> list[str]:
    arguments: list[str] = []
    for node in items_of(context.target.node.get("link_libraries")):
        text = context.text_at(node)
        if arguments[-1:] == ["-L"]:
            arguments.append(context.roots.shorten(context.path_at(node)))
        elif text.startswith("-") or arguments[-1:] in (["-Xlinker"], ["-l"], ["-u"], ["-z"]):
            arguments += context.portable_flags([text], context.project.folder)
        elif "/" in text or text.endswith((".a", ".so", ".o")):
            arguments.append(context.roots.shorten(context.path_at(node)))
        elif text:
            arguments += context.portable_flags([f"-l{text}"], "/")
    return arguments + context.portable_flags(context.tools.link_libraries if context.tools else [], "/")


def library_steps(
    context: TargetContext, tools: Tools, target: Target, kernels: list[Kernel], steps: list[Step]
) -> Iterator[Step]:
    """`steps` are the kernels'."""
    folder, library, env, identity = context.name, target.library, context.env, tools.host.identity
    archive, objects = f"{folder}/lib{library}.a", archived_objects(target, kernels)
    tables = [_table_step(context, tools, target, kernels, path) for path in target.table_objects]
    yield from tables
    subjects = {step.outputs[0]: step.subject for step in (*steps, *tables)}
    archiving = ArchiveArgs(context.portable(tools.host.ar), identity, [subjects[path] for path in objects])
    yield Step("archive", "steps.library.archive:archive", archiving, f"lib{library}.a", objects, [archive], env=env)
    headers = (f"include/{name}" for name in (f"{library}.h", *defines_header(library, kernels)))
    exports = ["registry.json", *headers, f"{library}Config.cmake", *(f"lists/{name}.txt" for name in LIST_NAMES)]
    yield Step(
        *("export", "steps.library.exports:write_exports", ExportArgs(target, kernels), library),
        inputs=interface_files(*kernels),
        outputs=[f"{folder}/{name}" for name in exports],
        # So that a failed build leaves exports that match the archive it leaves.
        after=[archive, *(path for step in tables for path in step.outputs)],
    )
    interfaces = interface_files(*kernels)
    shared, glue = f"lib{library}.so", context.toolchain.shared_glue
    linking = LinkArgs(context.host_command(tools), identity, list(target.link_libraries), glue, interfaces)
    link = Step("link", "steps.library.archive:link_shared", linking, shared, [archive], [f"{folder}/shared/{shared}"])
    yield (link := link._replace(optional=True, env=env))
    # For `load`, which builds only the group that it needs.
    for step in steps:
        if step.kind == ("join" if target.archs else "compile") and not context.toolchain.device_only:
            group = link._replace(subject=step.subject, kernel=step.kernel, name=step.name, variants=step.variants)
            own = linking._replace(interfaces=step.outputs[-1:])
            yield group._replace(
                args=own, inputs=step.outputs[:1], outputs=[step.outputs[0].removesuffix(".o") + ".so"]
            )


def _table_step(context: TargetContext, tools: Tools, target: Target, kernels: list[Kernel], output: str) -> Step:
    """Returns the table from which a runtime loads device-only kernels."""
    args = TableArgs(context.host_command(tools, *OWN_FLAGS), tools.host.identity, table_stem(target), kernels)
    inputs = [variant.files.binary for kernel in kernels for variant in kernel.variants]
    outputs = [output, output.removesuffix(".o") + ".cpp"]
    return Step("table", "steps.library.exports:build_table", args, "by func_id", inputs, outputs, env=context.env)
