"""A target's last steps: the archive, the exports and the shared library."""

from __future__ import annotations

from ..export.lists import LIST_NAMES, archived_objects
from ..export.package import defines_header
from ..manifest.kernels import symbol_prefix
from ..manifest.project import items_of
from ..steps.schema import Json, Step
from ..toolchains.base import Tools
from .context import TargetContext


def target_data(context: TargetContext) -> Json:
    """The target as the exports and the commands see it."""
    project, target = context.project, context.target
    return {
        "name": target.name,
        "toolchain": target.spec.toolchain,
        "arch": target.spec.arch,
        "device": context.toolchain.device,
        "library": project.library,
        "symbol_prefix": symbol_prefix(project, target),
        "include_dirs": [context.roots.shorten(context.path_at(n)) for n in items_of(target.node.get("include_dirs"))],
        "link_libraries": _link_libraries(context),
        "table_objects": [],  # library_steps fills it in
    }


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
    context: TargetContext, tools: Tools, target: Json, kernels: list[Json], steps: list[Step]
) -> list[Step]:
    folder, library = context.name, target["library"]
    archive = f"{folder}/lib{library}.a"
    env = dict(sorted(context.target.spec.env.items()))
    extra = context.toolchain.extra_steps(context, tools, kernels)
    target["table_objects"] = [step["outputs"][0] for step in extra if step["kind"] == "table"]
    objects = archived_objects(target, kernels)
    makers = {step["outputs"][0]: step for step in (*steps, *extra)}
    archive_args = {
        "action": "steps.archive:archive",
        "ar": context.portable(tools.host.ar),
        "compiler_identity": tools.host.identity,
        "labels": [makers[path]["label"].split(" ", 2)[2] for path in objects],
        "env": env,
    }
    shared_args = {
        "action": "steps.archive:link_shared",
        "linker": [
            *context.portable(tools.host.compiler),
            *context.portable_flags(tools.host_flags, context.project.folder),
        ],
        "compiler_identity": tools.host.identity,
        "libraries": target["link_libraries"],
        "glue": context.toolchain.shared_glue,
        "env": env,
    }
    exports = [
        f"{folder}/registry.json",
        f"{folder}/include/{library}.h",
        *(f"{folder}/include/{name}" for name in defines_header(library, kernels)),
        f"{folder}/{library}Config.cmake",
        *(f"{folder}/lists/{n}.txt" for n in LIST_NAMES),
    ]
    interfaces = [variant["interface"] for kernel in kernels for variant in kernel["variants"]]
    export_args = {"action": "export.actions:write_exports", "target": target, "kernels": kernels}
    shared = f"{folder}/shared/lib{library}.so"
    made_first = [archive, *(path for step in extra for path in step["outputs"])]
    return [
        *extra,
        context.step("archive", "", label=f"lib{library}.a", inputs=objects, outputs=[archive], args=archive_args),
        # After the archive, so that a failed build leaves exports that match the archive it leaves.
        context.step(
            "export", "", label=library, inputs=interfaces, after=made_first, outputs=exports, args=export_args
        ),
        context.step(
            "link", "", label=f"lib{library}.so", inputs=[archive], outputs=[shared], args=shared_args, optional=True
        ),
        # For `load`, which builds only the group that it needs.
        *(
            context.step(
                "link",
                step["id"].rpartition("/")[2],
                label=step["label"].split(" ", 2)[2],
                kernel=step["kernel"],
                variants=step["variants"],
                inputs=step["outputs"][:1],
                outputs=[step["outputs"][0].removesuffix(".o") + ".so"],
                args=shared_args,
                optional=True,
            )
            for step in steps
            if step["kind"] == "compile" and not context.toolchain.device_only
        ),
    ]
