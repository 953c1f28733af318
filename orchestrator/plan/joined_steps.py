"""A kernel's steps in a target with several architectures: the ordinary ones for each, and a join for each group."""

from collections.abc import Iterable

from ..backends.common.toolchain import Tools
from ..base.files import digest_of
from ..manifest.kernels import ResolvedKernel
from ..model.kernel import Files, Variant
from ..model.steps import JoinArgs, JoinedVariant, Step
from .context import TargetContext
from .kernel_steps import OWN_FLAGS, KernelSteps


def steps_of(context: TargetContext, kernel: ResolvedKernel) -> KernelSteps:
    return _Joined(context, kernel._replace(tuned=None)) if context.archs else KernelSteps(context, kernel)


class _ForOneArch(KernelSteps):
    """Its files, steps and symbols have the architecture in their names."""

    def __init__(self, context: TargetContext, resolved: ResolvedKernel) -> None:
        self.arch = arch = context.toolchain.arch
        variants = [variant._replace(stem=f"{variant.stem}_{arch}") for variant in resolved.model.variants]
        super().__init__(context, resolved._replace(model=resolved.model._replace(variants=variants)))

    def _name(self, variant: Variant) -> str:
        return f"{super()._name(variant)}.{self.arch}"

    def _group_name(self, tag: str) -> str:
        return f"{super()._group_name(tag)}.{self.arch}"

    def _add(self, step: Step) -> None:
        if step.kind == "tuned":
            super()._add(step._replace(name=self.arch, outputs=[f"{step.outputs[0]}.{self.arch}"]))
        elif step.variants:  # the lookup and the wrappers' check are the whole kernel's
            super()._add(step._replace(subject=f"{step.subject} for {self.arch}"))


class _Joined(KernelSteps):
    def _variant_steps(self, variant: Variant) -> Variant:
        return variant

    def _compile_steps(self, variants: list[Variant]) -> list[Variant]:
        forms: dict[str, dict[str, Variant]] = {variant.key: {} for variant in variants}
        for arch, context in self.context.archs.items():
            if resolved := context.kernel_named.get(self.kernel.key):
                own = _ForOneArch(context, resolved)
                self.steps += own.steps
                self.compile_commands += own.compile_commands
                for variant in (each for each in own.data.variants if each.key in forms):
                    forms[variant.key][arch] = variant
        joined = {variant.key: variant for variant in variants}
        for keys in _sharing_objects(forms):
            name = self._name(joined[keys[0]]) if len(keys) == 1 else self._group_name(f"j{digest_of(keys[0])[:8]}")
            self._objects.append(f"{self.folder}/{name}.o")
            joined |= {key: self._public(joined[key], forms[key], f"{self.folder}/{name}") for key in keys}
            if self.context.tools:
                self._join_step(self.context.tools, name, [joined[key] for key in keys], forms)
        return list(joined.values())

    def _public(self, variant: Variant, forms: dict[str, Variant], base: str) -> Variant:
        """Where only one file can be named, it is the first architecture's."""
        first = next(iter(forms.values()))
        return variant._replace(
            files=first.files._replace(object=f"{base}.o"),
            interface_file=f"{base}.entries.json" if self.context.tools else "",
            findings_file=first.findings_file,
            further_sources=[source for form in forms.values() for source in form.sources][1:],
            archs={arch: Files(*form.files[:3]) for arch, form in forms.items()},
        )

    def _join_step(self, tools: Tools, name: str, group: list[Variant], forms: dict[str, dict[str, Variant]]) -> None:
        context, key = self.context, self.kernel.key
        assert context.toolchain.dispatcher
        members = [
            JoinedVariant(
                *(each.key, each.label(key), each.stem),
                stems={arch: form.stem for arch, form in forms[each.key].items()},
                interface_files={arch: form.interface_file for arch, form in forms[each.key].items()},
            )
            for each in group
        ]
        compiled = [form for each in group for form in forms[each.key].values()]
        objects = _unique(form.files.object for form in compiled)
        commands = (context.portable(tools.host.ld), context.portable(tools.host.objcopy))
        compiler = context.host_command(tools, *OWN_FLAGS)
        args = JoinArgs(compiler, tools.host.identity, *commands, context.toolchain.dispatcher, objects, members)
        subject = members[0].label if len(group) == 1 else f"{key} ({len(group)} variants, {name}.o)"
        inputs = [*objects, *_unique(form.interface_file for form in compiled)]
        outputs = [group[0].files.object, f"{self.folder}/{name}.dispatcher.cpp", group[0].interface_file]
        step = Step("join", "steps.compile.join:join", args, subject, inputs, outputs, name=name, env=context.env)
        self._add(step._replace(variants=[each.key for each in group]))


def _unique(paths: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(paths))


def _sharing_objects(forms: dict[str, dict[str, Variant]]) -> list[list[str]]:
    """Variants that share an object in any architecture stay together. Each may group them differently."""
    by_object: dict[str, list[str]] = {}
    for key, own in forms.items():
        for form in own.values():
            by_object.setdefault(form.files.object, []).append(key)
    groups, seen = [], set[str]()
    for first in sorted(forms):
        group = [] if first in seen else [first]
        seen.add(first)
        for key in group:
            new = {other for form in forms[key].values() for other in by_object.pop(form.files.object, ())} - seen
            seen |= new
            group += new
        groups += [sorted(group)] if group else []
    return groups
