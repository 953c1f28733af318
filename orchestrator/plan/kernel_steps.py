"""One kernel's steps: codegen and rename for each variant, a compile for each group, and a family's lookup."""

import os
import re
from typing import NamedTuple

from ..backends.common.backend import vendor_names
from ..backends.common.toolchain import Tools
from ..base.files import digest_of
from ..cxx.compiler.flags import HEADER_OPTIONS, SEARCH_OPTIONS, for_language, values_of
from ..export.c.prototypes import interface_files
from ..generator.protocol import SAVED_FUNCTION
from ..manifest.families.arguments import Filler
from ..manifest.families.saved import SAVED
from ..manifest.kernels import ResolvedKernel, placeholders
from ..manifest.project import items_of
from ..model.kernel import Check, Files, Kernel, Variant
from ..model.signature import Tensor
from ..model.steps import CheckArgs, CodegenArgs, CompileArgs, LookupArgs, RenameArgs, Step
from .context import TargetContext
from .generators import call_of, generator_args, generator_variables
from .groups import stable_groups
from .tuned_steps import checked_codegen, notice_step, refusal_steps

_LONGEST_NAME = 120
OWN_FLAGS = ("-std=c++11", "-O2", "-fPIC")  # for C++ of our own


def _file_name(text: str) -> str:
    return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 17]}_{digest_of(text)[:16]}"


class CompileCommand(NamedTuple):
    """An item of compile_commands.json."""

    directory: str
    file: str
    arguments: list[str]


class KernelSteps:
    """Makes `steps`, and `data`: the kernel as the exports and the commands see it."""

    def __init__(self, context: TargetContext, resolved: ResolvedKernel) -> None:
        self.context, self.resolved, self.spec = context, resolved, resolved.spec
        self.kernel = kernel = resolved.model
        self.folder = f"{context.name}/kernels/{kernel.key}"
        self.placeholders = placeholders(context.target)
        shorten = context.generator_roots.shorten
        self.files = list(map(context.file_at, items_of(resolved.node.get("script") or resolved.node.get("source"))))
        self.file = self.files[0] if self.files else None
        self._check_sources()
        self.depends = [shorten(path) for path in context.files_at(resolved.node.get("depends"))]
        self.shared_flags = self._shared_flags()
        self.steps: list[Step] = []
        self._choices = {choice.key: choice for choice in (resolved.tuned.choices if resolved.tuned else ())}
        self._objects: list[str] = []  # known even where the compiler is missing
        self.compile_commands: list[CompileCommand] = []
        self._portable_flags: dict[tuple[str, ...], list[str]] = {}
        variants = self._compile_steps([self._variant_steps(variant) for variant in kernel.variants])
        device_only = context.toolchain.device_only
        self.data = kernel._replace(
            variants=variants,
            wrappers=[shorten(context.file_at(node)) for node in items_of(resolved.node.get("wrappers"))],
            origin=self._origin(),
            device_only=device_only,
            objects=[]
            if device_only
            else self._objects + [f"{self.folder}/{kernel.key}.lookup.o"] * kernel.is_looked_up,
        )
        if kernel.is_looked_up and context.tools:
            self._lookup_step(context.tools)
        if self.data.wrappers and not device_only:
            self._check_step()
        if resolved.tuned:
            tuned = resolved.tuned._replace(results_file=shorten(resolved.tuned.results_file))
            self._add(notice_step(tuned, kernel.key, self.folder))
        # Only the commands see these, so that changing one reruns no step.
        self.listed = self.data._replace(place=resolved.key_node.place, check=self._check())

    def _check_sources(self) -> None:
        toolchain, problems, node = self.context.toolchain, self.context.project.problems, self.resolved.node
        if len(self.files) > 1 and (toolchain.adapter or toolchain.device_only or not toolchain.hides_symbols):
            problems.add(node.at("source"), f"a kernel for {toolchain.name} is one file; #include the others in it")
        elif len(set(self.files)) < len(self.files):
            problems.add(node.at("source"), "`source` names a file twice; remove one")
        if self.spec.grid and not toolchain.lowering().binary_launcher:
            fix = "leave this target out of the kernel's `targets`"
            problems.add(node.key("grid"), f"a Triton kernel cannot be built for the {toolchain.name} toolchain; {fix}")
        if self.spec.exports and toolchain.device_only:
            problems.add(node.at("exports"), "a device-only kernel has no symbols, so it cannot have `exports`")

    def _suffix(self, file: str | None) -> str:
        toolchain = self.context.toolchain
        is_c = self.spec.source and file and file.endswith(".c") and not (toolchain.adapter or toolchain.device_only)
        return ".c" if is_c else toolchain.suffix

    def _check(self) -> Check | None:
        if not self.spec.check:
            return None
        context, (written, _, function) = self.context, self.spec.check.rpartition(":")
        file = context.file_at(self.resolved.place_of("check"), written)
        return Check(file, function, [os.path.dirname(file), *context.python_path, context.project.folder])

    def _origin(self) -> str:
        """Names the place by its keys and not its line, so that moving lines about rebuilds nothing."""
        key = next(filter(self.resolved.node.get, ("variants", "saved")), "variants_from")
        return f"{self.resolved.place_of(key).file.name}: kernels.{self.kernel.key}.{key}"

    def _shared_flags(self) -> list[str]:
        context = self.context
        target = context.target
        # A source's quoted includes are found beside it, or beside the script that wrote it.
        beside = [context.toolchain.quote_include_flag, os.path.dirname(self.file)] if self.file else []
        includes = [f"-I{context.path_at(node)}" for node in items_of(target.node.get("include_dirs"))]
        return context.portable_flags([*beside, *includes], context.project.folder)

    def _filler(self, variant: Variant) -> Filler:
        return Filler(variant.params | self.resolved.settings.get(variant.key, {}), self.placeholders)

    def _user_flags(self, variant: Variant) -> list[str]:
        context, filler = self.context, self._filler(variant)
        of_target = [filler.text(flag) for flag in context.target.spec.flags]
        of_kernel = [filler.text(flag) for flag in self.spec.flags]
        written = (*of_target, *of_kernel)
        if written not in self._portable_flags:
            self._portable_flags[written] = [
                *self.shared_flags,
                *context.portable_flags(of_target, context.project.folder),
                *context.portable_flags(of_kernel, os.path.dirname(self.resolved.place_of("flags").file.path)),
            ]
        return self._portable_flags[written]

    def _add(self, step: Step) -> None:
        self.steps.append(self.context.keyed(step._replace(kernel=self.kernel.key)))

    def _name(self, variant: Variant) -> str:
        return _file_name(f"{self.kernel.key}_{variant.key}" if self.kernel.family else self.kernel.key)

    def _group_name(self, tag: str) -> str:
        return f"{self.kernel.key}.{tag}"

    def _variant_steps(self, variant: Variant) -> Variant:
        context, toolchain = self.context, self.context.toolchain
        name, label = self._name(variant), variant.label(self.kernel.key)
        base = f"{self.folder}/{name}"
        files = Files(base + self._suffix(self.file))
        flags, choice = self._user_flags(variant), self._choices.get(variant.key)
        if not self.spec.source:
            files = Files(files.source, f"{base}.lowered{toolchain.suffix}", f"{base}.tir")
            codegen = self._codegen(self._filler(variant))
            step = Step("codegen", "steps.codegen.generate:codegen", codegen, label, [], [files.lowered, files.ir])
            step = step._replace(env=context.env, variables=generator_variables(codegen), depends=self.depends)
            if choice:
                default = Filler({**variant.params, **choice.default}, self.placeholders)
                step = checked_codegen(step, choice, call_of(context, self.resolved, default), flags)
            self._add(step._replace(name=name, variants=[variant.key]))
        for step in (refusals := refusal_steps(choice, label, base)):
            self._add(step)
        args = RenameArgs(
            source="${build}/" + files.lowered if files.lowered else context.generator_roots.shorten(self.file or ""),
            entry=toolchain.entry_of(self.resolved),
            stem=variant.stem,
            device_only=toolchain.device_only,
            flags=[f"-D{definition}" for definition in values_of(flags, ["-D"])],
            search=values_of(flags, SEARCH_OPTIONS),
            forced=values_of(flags, HEADER_OPTIONS),
            vendor=vendor_names(),
            adapter=toolchain.adapter,
            adapter_settings=toolchain.adapter_settings(self.resolved),
            renames_everything=not toolchain.hides_symbols,
            current_device=toolchain.current_device,
            outputs=self.spec.outputs,
            further_sources=list(map(context.generator_roots.shorten, self.files[1:])),
            exports=self.spec.exports,
            batchable=self.spec.batchable,
        )
        args = self._with_shapes(args, self._filler(variant))
        further = [f"{base}.{number}{self._suffix(file)}" for number, file in enumerate(self.files[1:], 2)]
        variant = variant._replace(files=files, findings_file=f"{base}.entry.json", further_sources=further)
        inputs, outputs = [files.lowered] if files.lowered else [], variant.compiled_from
        step = Step(
            "rename", "steps.compile.rename:rename", args, label, inputs, outputs, name=name, variants=[variant.key]
        )
        self._add(step._replace(after=[each.outputs[0] for each in refusals]))
        return variant

    def _with_shapes(self, args: RenameArgs, filler: Filler) -> RenameArgs:
        written = {} if self.spec.grid else self.spec.shapes  # With a grid, the generator hands them on.
        shapes = {
            name: Tensor(filler.text(each.dtype), each.shape, each.strides or None) for name, each in written.items()
        }
        words = set(re.findall(r"\w+", str([[each.shape, each.strides] for each in shapes.values()])))
        values = {name: each.value for name, each in filler.params.items() if name in words and type(each.value) is int}
        return args._replace(shapes=shapes, shape_values=values)

    def _generator_folder(self) -> str:
        key = next(filter(self.resolved.node.get, ("script", "module", "saved")), "source")
        return os.path.dirname(self.resolved.place_of(key).file.path)

    def _codegen(self, filler: Filler) -> CodegenArgs:
        context, spec = self.context, self.spec
        shorten = context.generator_roots.shorten
        args = generator_args(context, shorten, spec, self._generator_folder())
        if spec.saved:
            file = os.path.join(context.path_at(self.resolved.place_of("saved")), f"{filler.params[SAVED].text}.json")
            return args._replace(
                script=shorten(file), function=SAVED_FUNCTION, pass_configs=dict(sorted(spec.pass_configs.items()))
            )
        return args._replace(
            script=self.file and shorten(self.file),
            module=spec.module,
            function=spec.function,
            pass_configs=dict(sorted(spec.pass_configs.items())),
            **call_of(context, self.resolved, filler),
        )

    def _compile_steps(self, variants: list[Variant]) -> list[Variant]:
        """Returns the variants with their objects."""
        context = self.context
        by_flags: dict[tuple[str, ...], dict[str, Variant]] = {}
        for variant in variants:
            by_flags.setdefault(tuple(self._user_flags(variant)), {})[variant.key] = variant
        compiled: dict[str, Variant] = {}
        for flags, members in by_flags.items():
            tag = digest_of("\0".join(flags))[:6] if len(by_flags) > 1 else ""
            for bits, keys in stable_groups(list(members), self._batch()).items():
                # A group of one is named for its variant, and so keeps its name whatever happens to the others.
                name = self._name(members[keys[0]]) if len(keys) == 1 else self._group_name(f"{tag}g{bits}")
                made = f"{self.folder}/{name}.o", f"{self.folder}/{name}.bin" * context.toolchain.device_only
                self._objects.append(made[0])
                entries = f"{self.folder}/{name}.entries.json" if context.tools else ""
                for key in keys:
                    files = Files(*members[key].files[:3], *made)
                    compiled[key] = members[key]._replace(files=files, interface_file=entries)
                if context.tools:
                    self._compile_step(context.tools, name, [compiled[key] for key in keys], list(flags))
        return [compiled[variant.key] for variant in variants]

    def _batch(self) -> int:
        if self.spec.source and not self.spec.batchable:
            return 1
        return self.context.target.spec.batch or self.context.toolchain.default_batch

    def _compile_step(self, tools: Tools, name: str, group: list[Variant], user_flags: list[str]) -> None:
        context, kernel, toolchain = self.context, self.kernel, self.context.toolchain
        library_flags = context.portable_flags([f"-I{folder}" for folder in tools.include_dirs], "/")
        own_flags = context.portable_flags([*toolchain.kernel_flags(self.resolved), *tools.flags], "/")
        flags = [*own_flags, *user_flags, *library_flags, *tools.last_flags]
        # It must come first, and debug information would show whether it was used.
        rules_out_precompiling = any(flag.startswith(("-g", "@", *HEADER_OPTIONS)) for flag in flags)
        # A generated kernel's `depends` are its generator's, unless a flag names one.
        depends = [path for path in self.depends if self.spec.source or os.path.basename(path) in "\0".join(user_flags)]
        launcher = [] if self.spec.source else list(tools.launcher_compiler)
        args = CompileArgs(
            group=Kernel(kernel.key, kernel.stem, kernel.family, group),
            entry=toolchain.entry_of(self.resolved),
            compiler=context.portable(tools.compiler),
            compiler_identity=tools.identity,
            compiler_env=dict(tools.env),
            flags=flags,
            unique_flags=toolchain.unique_flags,
            search=values_of(user_flags, SEARCH_OPTIONS),
            library_search=values_of(library_flags, SEARCH_OPTIONS),
            precompile=None if self.spec.source or rules_out_precompiling else tools.precompile,
            depfile=tools.writes_depfiles,
            workplace=toolchain.workplace,
            ld=context.portable(tools.host.ld),
            objcopy=context.portable(tools.host.objcopy) if toolchain.hides_symbols else None,
            generator_folder=context.roots.shorten(self._generator_folder()),
            beside=[context.roots.shorten(os.path.dirname(file)) for file in self.files],
            language=toolchain.language_for_x,
            sharers=context.sharers.get(kernel.key, []),
            batch=self._batch(),
            launcher_compiler=context.portable(launcher[:-1]) + context.portable_flags(launcher[-1:], "/"),
            batchable=self.spec.batchable,
        )
        subject = group[0].label(kernel.key) if len(group) == 1 else f"{kernel.key} ({len(group)} variants, {name}.o)"
        inputs = [path for variant in group for path in variant.compiled_from]
        outputs = list(filter(None, [group[0].files.object, group[0].files.binary, group[0].interface_file]))
        step = Step("compile", toolchain.compile_action, args, subject, inputs, outputs, name=name, env=context.env)
        step = step._replace(variables=toolchain.variables, depends=depends + values_of(user_flags, ["@"]))
        self._add(step._replace(variants=[variant.key for variant in group]))
        command = context.roots.expand_all([*args.compiler, *flags])
        for variant in group:
            unique = [flag.format(stem=variant.stem) for flag in toolchain.unique_flags]
            for source in (os.path.join(context.roots.paths["build"], path) for path in variant.sources):
                own = [*for_language(command, "c"), "-x", "c"] if source.endswith(".c") else command
                self.compile_commands.append(
                    CompileCommand(context.project.folder, source, [*own, *unique, "-c", source])
                )

    def _with_only(self, *fields: str) -> Kernel:
        """Returns the kernel with only these fields, for a step over the variants' interfaces."""
        variants = [variant._replace(files=Files(), further_sources=[], archs={}) for variant in self.data.variants]
        return Kernel(
            *self.data[:3],
            variants,
            has_lookup=self.data.has_lookup,
            **{field: getattr(self.data, field) for field in fields},
        )

    def _lookup_step(self, tools: Tools) -> None:
        context, key = self.context, self.kernel.key
        args = LookupArgs(
            context.host_command(tools, *OWN_FLAGS),
            tools.host.identity,
            self._with_only("dispatch", "origin", "placed", "unsure_order"),
        )._replace(records=context.target.spec.record)
        inputs = interface_files(self.data)
        outputs = [f"{self.folder}/{key}.lookup{suffix}" for suffix in (".o", ".cpp")]
        self._add(Step("lookup", "steps.library.exports:build_lookup", args, key, inputs, outputs, env=context.env))

    def _check_step(self) -> None:
        kernel = self._with_only("wrappers", "defines", "entry_macro", "find_macro")
        args = CheckArgs(values_of(self.shared_flags, SEARCH_OPTIONS), vendor_names(), kernel)
        output = f"{self.folder}/{kernel.key}.wrappers.txt"
        step = Step(
            "check", "steps.library.wrappers:check_wrappers", args, kernel.key, interface_files(kernel), [output]
        )
        self._add(step)
        if self.context.tools:  # a build that stops before the compiler has only the guess
            kernel = kernel._replace(variants=[each._replace(interface_file="") for each in kernel.variants])
            step = step._replace(args=args._replace(kernel=kernel), inputs=interface_files(kernel), optional=True)
            self._add(step._replace(name=f"{kernel.key}.early", outputs=[f"{output[:-3]}early.txt"]))
