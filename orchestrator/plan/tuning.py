"""Gives each variant of a tuned kernel its winner's settings, or puts its candidates in its place."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

from ..base.files import digest_of
from ..generator.protocol import AUTOTUNE_CONFIG
from ..manifest.arguments import Filler, function_arguments
from ..manifest.kernels import ResolvedKernel, placeholders
from ..manifest.nodes import Node, plain
from ..manifest.tuned import Results, results_in
from ..manifest.variants import Assignment, Matrices
from ..model.kernel import Variant
from ..model.steps import Step
from ..model.tuning import Choice, TunedArgs, Values, identity
from ..model.values import Scalar, parameter_name, scalar_for

if TYPE_CHECKING:
    from .context import TargetContext

MOST_CANDIDATES = 10_000


class Candidates(NamedTuple):
    arguments: list[Assignment]  # as the generator gets each
    settings: list[Values]  # as results show it
    numbers: dict[str, int]  # by identity
    digest: str


def _candidates(arguments: list[Assignment], settings: list[Values]) -> Candidates:
    numbers = {identity(each): number for number, each in enumerate(settings)}
    return Candidates(arguments, settings, numbers, digest_of("\n".join(sorted(numbers)))[:16])


def with_tuning(context: TargetContext, kernels: list[ResolvedKernel]) -> list[ResolvedKernel]:
    wanted = context.project.candidates.get(context.name)
    return [_Tuning(context, each).resolved(wanted) for each in kernels if wanted is None or each.model.key in wanted]


def candidate_steps(steps: list[Step]) -> list[Step]:
    """Candidates need no lookup and no library, but a shared object for each group."""
    kept = (step for step in steps if step.kernel and step.kind in ("codegen", "rename", "compile", "link", "tuned"))
    return [step._replace(optional=step.kind == "tuned") for step in kept]


class _Tuning:
    def __init__(self, context: TargetContext, kernel: ResolvedKernel) -> None:
        self.context, self.kernel, self.problems = context, kernel, context.project.problems
        self.key, self.variants = kernel.model.key, kernel.model.variants
        self.arch = "/".join(filter(None, [context.target.spec.toolchain, context.target.spec.arch]))

    def resolved(self, wanted: dict[str, dict[str, list[int]]] | None) -> ResolvedKernel:
        kernel, node = self.kernel, self.kernel.node.get("tune")
        if not node:
            if kernel.node.get("tuned"):
                self.problems.add(kernel.node.key("tuned"), "`tuned` needs `tune`, which lists the candidates")
            return kernel
        if not (fields := self._of_the_decorator(node) if isinstance(node.value, Scalar) else self._written(node)):
            return kernel
        return self._with_winners(fields) if wanted is None else self._with_candidates(fields, wanted[self.key])

    def _written(self, node: Node) -> list[Candidates]:
        matrices = Matrices(self.problems, "`tune`")
        matrices.add_matrices(node)
        if matrices.size > MOST_CANDIDATES:
            self.problems.add(node, f"these are {matrices.size:,} candidates, over the limit of {MOST_CANDIDATES:,}")
            return []
        rows = matrices.expand()
        self._check_names(node, {name for row in rows for name in row})
        settings = [{name: each.value for name, each in row.items()} for row in rows]
        return [_candidates(rows, settings)] * len(self.variants) if rows else []

    def _check_names(self, node: Node, names: set[str]) -> None:
        spec, given = self.kernel.spec, self.kernel.node.get("codegen_args")
        filler = Filler(dict.fromkeys(names, Scalar(0, "0")), {})
        filler.data(spec.codegen_args or {})
        for flag in (*spec.flags, *self.context.target.spec.flags):
            filler.text(flag)
        fixed = {parameter_name(name) for name in (given and given.keys) or ()} - filler.placed
        for name in sorted(names & {*fixed, *(name for variant in self.variants for name in variant.params)}):
            self.problems.add(node, f"'{name}' is in `tune`, and also in `codegen_args` or a variant; keep one")
        for name in sorted(filler.unplaced()) if spec.source else ():
            self.problems.add(
                node, f"nothing gives the source '{name}'; add a flag such as \"-D{name.upper()}={{{name}}}\""
            )

    def _of_the_decorator(self, node: Node) -> list[Candidates]:
        spec = self.kernel.spec
        if node.value.text != "autotune" or not spec.function:
            needs = "`autotune` needs a `function`" if node.value.text == "autotune" else "this is not `autotune`"
            self.problems.add(node, f"{needs}; or give candidates, as in `tune: {{block: [64, 128]}}`")
            return []
        fillers = (Filler(variant.params, placeholders(self.context.target)) for variant in self.variants)
        calls = [function_arguments(spec.codegen_args, filler) for filler in fillers]
        if not calls or not (answer := self.context.declarations.configs(self.kernel, calls)):
            return []
        *lists, places = plain(answer.data())
        distinct = [_candidates([{AUTOTUNE_CONFIG: scalar_for(each)} for each in items], items) for items in lists]
        return [distinct[place] for place in places]

    def _file(self) -> str:
        if node := self.kernel.node.get("tuned"):
            return self.context.path_at(node)
        return os.path.join(os.path.dirname(self.kernel.key_node.file.path), "tuned", f"{self.key}.json")

    def _results(self) -> Results:
        context, path = self.context, self._file()
        if not context.observer.is_file(path):
            return {}
        document = context.project.read_file(path, context.observer, self.kernel.place_of("tuned"))
        results = results_in(document, self.problems) if document else {}
        return {subject: each for subject, each in results.items() if subject[:2] == (self.key, self.arch)}

    def _args(self, has_results: bool, choices: list[Choice]) -> TunedArgs:
        return TunedArgs(self._file(), self.arch, has_results, [], choices)

    def _with_winners(self, fields: list[Candidates]) -> ResolvedKernel:
        results, choices, settings = self._results(), [], {}
        for variant, field in zip(self.variants, fields, strict=True):
            choice = _choice(variant, field, 0)
            if result := results.get((self.key, self.arch, identity(variant.values))):
                # A winner that the manifest no longer lists is not built.
                if (number := field.numbers.get(identity(result.winner))) is not None:
                    choice = _choice(variant, field, number)._replace(measured=result.source)
                choice = choice._replace(is_outdated=number is None or result.candidates != field.digest)
            choices.append(choice)
            settings[variant.key] = field.arguments[choice.number]
        return self.kernel._replace(settings=settings, tuned=self._args(bool(results), choices))

    def _with_candidates(self, fields: list[Candidates], wanted: dict[str, list[int]]) -> ResolvedKernel:
        kernel, choices, variants = self.kernel, [], []
        for variant, field in zip(self.variants, fields, strict=True):
            for number in (number for number in wanted.get(variant.key, ()) if number < len(field.settings)):
                tag = f"t{digest_of(identity(field.settings[number]))[:12]}"
                params = variant.params | field.arguments[number]
                variants.append(Variant(f"{variant.key}_{tag}".lstrip("_"), params, f"{variant.stem}_{tag}"))
                choices.append(_choice(variant, field, number)._replace(key=variants[-1].key))
        return kernel._replace(
            model=kernel.model._replace(family=True, variants=variants),
            spec=kernel.spec.model_copy(update={"timeout": kernel.spec.timeout or 600}),  # lowering one may never end
            tuned=self._args(False, choices),
        )


def _choice(variant: Variant, field: Candidates, number: int) -> Choice:
    candidate = field.settings[number], number, len(field.settings), field.digest
    return Choice(variant.key, variant.key, variant.values, *candidate, "", False)
