"""One kernel's steps: codegen and rename for each variant, a compile for each group, and a family's lookup."""

from __future__ import annotations

import os
from dataclasses import asdict
from itertools import pairwise

from ..manifest.arguments import Filler, command_line, function_arguments
from ..manifest.family import Variant
from ..manifest.kernels import ResolvedKernel, placeholders
from ..manifest.nodes import plain
from ..manifest.project import items_of
from ..steps.inputs import digest_of
from ..steps.schema import Json, Step
from ..toolchains import interpreter
from ..toolchains.base import Tools
from .context import TargetContext
from .groups import stable_groups

# tilelang's compiled code reads variables where no trace can see it.
_GENERATOR_VARIABLES = ["TL_*", "TILELANG_*", "TVM_*", *interpreter.VARIABLES]
_LONGEST_NAME = 120


def _file_name(text: str) -> str:
    return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 17]}_{digest_of(text)[:16]}"


def search_folders(flags: list[str]) -> list[str]:
    """The folders that -I and its like name."""
    options = ("-iquote", "-isystem", "-idirafter", "-I")
    pairs = zip(["", *flags], flags, strict=False)
    found = (
        flag if before in options else next((flag[len(o) :] for o in options if flag.startswith(o)), "")
        for before, flag in pairs
    )
    return list(filter(None, found))


class KernelSteps:
    """Makes `steps`, and `data`: the kernel as the exports and the commands see it."""

    def __init__(self, context: TargetContext, kernel: ResolvedKernel) -> None:
        self.context = context
        self.kernel = kernel
        self.spec = kernel.spec
        self.folder = f"{context.name}/kernels/{kernel.key}"
        self.placeholders = placeholders(context.target)
        shorten = context.generator_roots.shorten
        written = kernel.node.get("script") or kernel.node.get("source")
        self.file = context.file_at(written) if written else None
        self.depends = [shorten(path) for path in context.files_at(kernel.node.get("depends"))]
        self.shared_flags = self._shared_flags()
        self.steps: list[Step] = []
        self.compile_commands: list[Json] = []
        self._flags: dict[tuple[str, ...], list[str]] = {}
        variants = [self._variant(variant) for variant in kernel.variants]
        objects = self._compile_steps(variants)
        for variant in variants:
            del variant["flags"]
        self.data: Json = {
            "key": kernel.key,
            "kernel_name": kernel.kernel_name,
            "stem": kernel.stem,
            "family": kernel.family,
            "entry_macro": kernel.entry_macro,
            "find_macro": kernel.find_macro,
            "cmake_name": self.spec.cmake_name or kernel.key,
            "defines": dict(sorted(self.spec.defines.items())),
            "wrappers": [shorten(context.file_at(node)) for node in items_of(kernel.node.get("wrappers"))],
            "dispatch": [asdict(key) for key in kernel.dispatch],
            "origin": self._origin(),
            "func_id": self.spec.func_id,
            "core": self.spec.core,
            "device_only": context.toolchain.device_only,
            "variants": variants,
            "objects": objects,
        }
        if kernel.family:
            self._lookup_step()
        if self.data["wrappers"] and not context.toolchain.device_only:
            self._check_step()
        # Only the commands see these, so that changing one reruns no step.
        self.notes: Json = {"place": kernel.key_node.place, "check": self._check()}

    def _check(self) -> Json | None:
        if not self.spec.check:
            return None
        file, _, function = self.spec.check.rpartition(":")
        return {"file": self.context.file_at(self.kernel.place_of("check"), file), "function": function}

    def _origin(self) -> str:
        """By its keys and not its line, so that moving lines about rebuilds nothing."""
        key = "variants" if self.kernel.node.get("variants") else "variants_from"
        return f"{self.kernel.place_of(key).file.name}: kernels.{self.kernel.key}.{key}"

    def _shared_flags(self) -> list[str]:
        context = self.context
        target = context.target
        # A source's quoted includes are found beside it, or beside the script that wrote it.
        beside = [context.toolchain.quote_include_flag, os.path.dirname(self.file)] if self.file else []
        includes = [f"-I{context.path_at(node)}" for node in items_of(target.node.get("include_dirs"))]
        return context.portable_flags([*beside, *includes], context.project.folder)

    def _user_flags(self, variant: Variant) -> list[str]:
        context, filler = self.context, Filler(variant.params, self.placeholders)
        of_target = [filler.text(flag) for flag in context.target.spec.flags]
        of_kernel = [filler.text(flag) for flag in self.spec.flags]
        identity = (*of_target, *of_kernel)
        if identity not in self._flags:
            self._flags[identity] = [
                *self.shared_flags,
                *context.portable_flags(of_target, context.project.folder),
                *context.portable_flags(of_kernel, os.path.dirname(self.kernel.place_of("flags").file.path)),
            ]
        return self._flags[identity]

    def _variant(self, variant: Variant) -> Json:
        context, kernel = self.context, self.kernel
        toolchain = context.toolchain
        name = _file_name(f"{kernel.key}_{variant.key}" if kernel.family else kernel.key)
        base = f"{self.folder}/{name}"
        label = f"{kernel.key} [{variant.description}]" if kernel.family else kernel.key
        common: Json = {"label": label, "kernel": kernel.key, "variants": [variant.key]}
        files = {"source": base + toolchain.suffix}
        if self.spec.source:
            source = context.generator_roots.shorten(self.file or "")
        else:
            files |= {"lowered": f"{base}.lowered{toolchain.suffix}", "ir": f"{base}.tir"}
            source = "${build}/" + files["lowered"]
            outputs = [files["lowered"], files["ir"]]
            self.steps.append(
                context.step("codegen", name, inputs=[], outputs=outputs, args=self._codegen(variant), **common)
            )
        flags = self._user_flags(variant)
        args = {
            "action": "steps.rename:rename",
            "source": source,
            "entry": toolchain.entry_of(kernel),
            "device_only": toolchain.device_only,
            "stem": kernel.stem_of(variant),
            "flags": [flag for before, flag in zip(["", *flags], flags, strict=False) if "-D" in (before, flag[:2])],
            "search": search_folders(flags),
            "forced": [flag for before, flag in pairwise(flags) if before in ("-include", "-imacros")],
            "adapter": toolchain.adapter(kernel),
            "options": {"everything": not toolchain.hides_symbols, "current_device": toolchain.current_device},
        }
        inputs = [files["lowered"]] if "lowered" in files else []
        outputs = [files["source"], f"{base}.entry.json"]
        self.steps.append(context.step("rename", name, inputs=inputs, outputs=outputs, args=args, **common))
        return {
            "key": variant.key,
            "name": name,
            "label": label,
            "description": variant.description,
            "stem": kernel.stem_of(variant),
            "params": plain(variant.params),
            "lookup": {key.name: key.value_in(variant) for key in kernel.dispatch},
            "interface": outputs[1],
            "files": files,
            "flags": flags,
        }

    def _codegen(self, variant: Variant) -> Json:
        context, spec = self.context, self.spec
        shorten = context.generator_roots.shorten
        filler = Filler(variant.params, self.placeholders)
        arguments, keywords = (
            function_arguments(spec.codegen_args, filler)
            if spec.function
            else (command_line(spec.codegen_args, filler), {})
        )
        written_in = self.kernel.place_of("script" if spec.script else "module").file.path
        return {
            "action": "steps.codegen:codegen",
            "script": shorten(self.file) if self.file else None,
            "module": spec.module,
            "function": spec.function,
            "arguments": arguments,
            "keywords": dict(sorted(keywords.items())),
            "cwd": shorten(os.path.dirname(written_in)),
            "python": "${python}",
            "interpreter": context.interpreter and context.interpreter.version,
            "python_path": [shorten(folder) for folder in context.python_path],
            "env": context.env,
            "import_env": context.toolchain.import_env(),
            "step_env": {f"ORCHESTRATOR_{name.upper()}": value.text for name, value in self.placeholders.items()},
            "variables": _GENERATOR_VARIABLES,
            "lowering": context.toolchain.lowering(),
            "pass_configs": dict(sorted(spec.pass_configs.items())),
            "timeout": spec.timeout,
            "warm": spec.warm,
            "depends": self.depends,
        }

    def _compile_steps(self, variants: list[Json]) -> list[str]:
        """Returns the objects, which are known even where the compiler is missing."""
        context = self.context
        by_flags: dict[tuple[str, ...], dict[str, Json]] = {}
        for variant in variants:
            by_flags.setdefault(tuple(variant["flags"]), {})[variant["key"]] = variant
        batch = context.target.spec.batch or context.toolchain.default_batch
        objects = []
        for flags, members in by_flags.items():
            for bits, keys in stable_groups(list(members), batch).items():
                group = [members[key] for key in keys]
                # A group of one is named for its variant, and so keeps its name whatever happens to the others.
                tag = digest_of("\0".join(flags))[:6] if len(by_flags) > 1 else ""
                name = group[0]["name"] if len(group) == 1 else f"{self.kernel.key}.{tag}g{bits}"
                objects.append(f"{self.folder}/{name}.o")
                for variant in group:
                    variant["files"]["object"] = objects[-1]
                    if context.toolchain.device_only:
                        variant["files"]["binary"] = f"{self.folder}/{name}.bin"
                if context.tools:
                    self._compile_step(context.tools, name, group, list(flags))
        return [] if context.toolchain.device_only else objects

    def _compile_step(self, tools: Tools, name: str, group: list[Json], user_flags: list[str]) -> None:
        context, kernel = self.context, self.kernel
        toolchain = context.toolchain
        library_flags = context.portable_flags([f"-I{folder}" for folder in tools.include_dirs], "/")
        own_flags = context.portable_flags([*toolchain.kernel_flags(kernel), *tools.flags], "/")
        flags = [*own_flags, *user_flags, *library_flags, *tools.last_flags]
        # It must come first, and debug information would show whether it was used.
        rules_out_precompiling = any(flag.startswith(("-g", "-include", "-imacros", "@")) for flag in flags)
        # A generated kernel's `depends` are its generator's, unless a flag names one.
        depends = [path for path in self.depends if self.spec.source or os.path.basename(path) in "\0".join(user_flags)]
        args = {
            "action": "steps.compile:compile_group",
            "variants": [
                {"label": v["label"], "stem": v["stem"], "source": v["files"]["source"], "interface": v["interface"]}
                for v in group
            ],
            "compiler": context.portable(tools.compiler),
            "compiler_identity": tools.identity,
            "compiler_env": tools.env,
            "flags": flags,
            "unique_flags": toolchain.unique_flags,
            "search": search_folders(user_flags),
            "library_search": search_folders(library_flags),
            "precompile": None if self.spec.source or rules_out_precompiling else tools.precompile,
            "depfile": tools.writes_depfiles,
            "staged": toolchain.staged,
            "map_paths": toolchain.maps_paths,
            "ld": context.portable(tools.host.ld),
            "objcopy": context.portable(tools.host.objcopy) if toolchain.hides_symbols else None,
            "env": context.env,
            "variables": toolchain.variables,
            "depends": depends + [flag[1:] for flag in user_flags if flag.startswith("@")],
            **toolchain.compile_overrides(context, toolchain.entry_of(kernel)),
        }
        self.steps.append(
            context.step(
                "compile",
                name,
                label=group[0]["label"] if len(group) == 1 else f"{kernel.key} ({len(group)} variants, {name}.o)",
                kernel=kernel.key,
                variants=[variant["key"] for variant in group],
                inputs=[path for variant in group for path in (variant["files"]["source"], variant["interface"])],
                outputs=[group[0]["files"][kind] for kind in ("object", "binary") if kind in group[0]["files"]],
                args=args,
            )
        )
        command = context.roots.expand_all([*args["compiler"], *flags])
        for variant in group:
            source = os.path.join(context.roots.paths["build"], variant["files"]["source"])
            arguments = [
                *command,
                *(flag.format(stem=variant["stem"]) for flag in toolchain.unique_flags),
                "-c",
                source,
            ]
            self.compile_commands.append({"directory": context.project.folder, "file": source, "arguments": arguments})

    def _reading_interfaces(self, kind: str, keys: tuple[str, ...], outputs: list[str], args: Json) -> None:
        """A step over what the rename steps found. It gets only the keys it uses, so no other change reruns it."""
        variants = [
            {key: v[key] for key in ("key", "description", "stem", "lookup", "interface")}
            for v in self.data["variants"]
        ]
        kernel = {key: self.data[key] for key in ("key", "stem", "family", *keys)} | {"variants": variants}
        inputs = [variant["interface"] for variant in variants]
        name = self.kernel.key
        self.steps.append(
            self.context.step(
                kind, "", label=name, kernel=name, inputs=inputs, outputs=outputs, args=args | {"kernel": kernel}
            )
        )

    def _lookup_step(self) -> None:
        stem = f"{self.folder}/{self.kernel.key}.lookup"
        if tools := self.context.tools:
            args = {"action": "export.actions:build_lookup", **self.context.glue_compiler(tools)}
            self._reading_interfaces("lookup", ("dispatch", "origin"), [f"{stem}.o", f"{stem}.cpp"], args)
        self.data["objects"].append(f"{stem}.o")

    def _check_step(self) -> None:
        args = {"action": "steps.wrappers:check_wrappers", "search": search_folders(self.shared_flags)}
        keys = ("wrappers", "defines", "entry_macro", "find_macro")
        self._reading_interfaces("check", keys, [f"{self.folder}/{self.kernel.key}.wrappers.txt"], args)
