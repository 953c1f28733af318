"""Gives each variant of a tuned kernel its winner's settings, or puts its candidates in its place.

A winner is built only on what it was checked on. All of that is known here, except for a generator's code, which
steps/codegen/tuned.py compares.
"""

from __future__ import annotations

import json
import os
from functools import cache
from typing import NamedTuple

from ..base.errors import abridge
from ..base.files import digest_of
from ..cxx.compiler.flags import HEADER_OPTIONS, SEARCH_OPTIONS, with_absolute_paths
from ..generator.protocol import AUTOTUNE_CONFIG
from ..manifest.families.arguments import Filler
from ..manifest.families.variants import Assignment, Matrices
from ..manifest.kernels import ResolvedKernel, placeholders
from ..manifest.project import items_of
from ..manifest.text.nodes import Node, plain
from ..model.kernel import Variant
from ..model.steps import Step
from ..model.tuning import Choice, Result, TunedArgs, Values, identity, label_of, name_of
from ..model.values import Scalar, parameter_name, scalar_for
from ..tracking.fingerprints import LENGTH
from .declarations import Declarations
from .generators import call_of
from .setting import TargetSetting
from .winners import KernelResults

MOST_CANDIDATES = 10_000
_OTHER_CODE = "its code has changed"


class Candidates(NamedTuple):
    arguments: list[Assignment]  # as the generator gets each
    settings: list[Values]  # as results show it
    numbers: dict[str, int]  # by identity
    digest: str


def _candidates(arguments: list[Assignment], settings: list[Values]) -> Candidates:
    numbers = {identity(each): number for number, each in enumerate(settings)}
    return Candidates(arguments, settings, numbers, digest_of("\n".join(sorted(numbers)))[:16])


def with_tuning(
    context: TargetSetting, declarations: Declarations, kernels: list[ResolvedKernel]
) -> list[ResolvedKernel]:
    wanted = context.project.candidates.get(context.name)
    return [
        _Tuning(context, declarations, each).resolved(wanted)
        for each in kernels
        if wanted is None or each.model.key in wanted
    ]


def candidate_steps(steps: list[Step]) -> list[Step]:
    """Candidates need no lookup and no library, but a shared object for each group."""
    kept = (step for step in steps if step.kernel and step.kind in ("codegen", "rename", "compile", "link", "tuned"))
    return [step._replace(optional=step.kind == "tuned") for step in kept]


class _Tuning:
    def __init__(self, context: TargetSetting, declarations: Declarations, kernel: ResolvedKernel) -> None:
        self.declarations = declarations
        self.context, self.kernel, self.problems = context, kernel, context.project.problems
        self.key, self.variants = kernel.model.key, kernel.model.variants
        self.arch = "/".join(filter(None, [context.target.spec.toolchain, context.target.spec.arch]))
        self._command = f"`orchestrate tune {self.key} -t {context.name}`"
        self._written_digest = cache(self._digest_of_files)
        self._notices: dict[str, list[str]] = {}  # the variants' labels, by a text with {} for them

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
        calls = [call_of(self.context, self.kernel, filler) for filler in fillers]
        if not calls or not (answer := self.declarations.configs(self.kernel, calls)):
            return []
        *lists, places = plain(answer.data())
        distinct = [_candidates([{AUTOTUNE_CONFIG: scalar_for(each)} for each in items], items) for items in lists]
        return [distinct[place] for place in places]

    def _file(self) -> str:
        if node := self.kernel.node.get("tuned"):
            return self.context.path_at(node)
        return os.path.join(os.path.dirname(self.kernel.key_node.file.path), "tuned", f"{self.key}.json")

    def _args(self, fields: list[Candidates], choices: list[Choice]) -> TunedArgs:
        distinct = {field.digest: field for field in fields}
        names = {digest: list(map(name_of, field.settings)) for digest, field in distinct.items()}
        notices = [text.replace("{}", abridge(labels, 3), 1) for text, labels in self._notices.items()]
        return TunedArgs(self._file(), self.arch, names, choices, notices)

    def _flags(self, variant: Variant, settings: Assignment) -> tuple[list[str], list[str]]:
        """Returns the target's and the kernel's, as written."""
        filler = Filler(variant.params | settings, placeholders(self.context.target))
        return list(map(filler.text, self.context.target.spec.flags)), list(map(filler.text, self.kernel.spec.flags))

    def _choice(self, variant: Variant, field: Candidates, number: int) -> Choice:
        spec, target = self.kernel.spec, self.context.target.spec
        flags = self._flags(variant, field.arguments[number])
        chip = target.chip.model_dump(exclude_none=True) if target.chip else {}
        options = [flags, chip, target.env, spec.pass_configs, spec.entry, spec.core]
        digest = digest_of(json.dumps(options, sort_keys=True))[:LENGTH]
        source = self._written_digest(*self._header_options(*flags)) if spec.source else ""
        candidate = field.settings[number], number, field.digest
        return Choice(variant.key, variant.key, variant.values, *candidate, digest, source)

    def _header_options(self, of_target: list[str], of_kernel: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Returns the headers that these flags force in, and the folders that they add."""
        is_file, folder = self.context.observer.is_file, os.path.dirname(self.kernel.place_of("flags").file.path)
        words = [
            *with_absolute_paths(of_target, self.context.project.folder, is_file),
            *with_absolute_paths(of_kernel, folder, is_file),
        ]
        forced = tuple(word.value for word in words if word.option in HEADER_OPTIONS and word.value)
        return forced, tuple(word.value for word in words if word.option in SEARCH_OPTIONS and word.value)

    def _digest_of_files(self, forced: tuple[str, ...], folders: tuple[str, ...]) -> str:
        from ..steps.codegen.tuned import written_digest

        context = self.context
        files = list(map(context.path_at, items_of(self.kernel.node.get("source"))))
        if not all(map(context.observer.is_file, files)):
            return ""  # the kernel's steps report it
        included = map(context.path_at, items_of(context.target.node.get("include_dirs")))
        return written_digest(files, list(forced), [os.path.dirname(files[0]), *included, *folders], context.observer)

    def _with_winners(self, fields: list[Candidates]) -> ResolvedKernel:
        results = KernelResults(self.context, self.kernel, self._file(), self.arch, self.declarations.inputs)
        pairs = list(zip(self.variants, fields, strict=True))
        choices = [self._best(variant, field, results) for variant, field in pairs]
        settings = {each.key: field.arguments[each.number] for each, field in zip(choices, fields, strict=True)}
        return self.kernel._replace(settings=settings, tuned=self._args(fields, choices))

    def _best(self, variant: Variant, field: Candidates, results: KernelResults) -> Choice:
        """Returns the winner that holds, or else the default, with a refusal if that has been found wrong."""
        judged = [(result, self._winner(variant, field, result, results)) for result in results.of(variant.values)]
        for result, winner in judged:
            if isinstance(winner, Choice):
                if result.candidates != field.digest:
                    self._tell(variant, f"{results.file} was measured among other candidates for {{}}")
                winner = winner._replace(checked=result.source, is_measured=result.candidates == field.digest)
                return winner if self.kernel.spec.source else self._with_fallback(winner, variant, field, results)
        doubts = [str(doubt) for _, doubt in judged]
        for file, result in [] if doubts else results.under_earlier_names(variant.values, field.settings[0]):
            doubts.append(f"{file} has it for {label_of(result.kernel, result.params)}, which is gone")
        refusal = self._refusal(variant, field, results, doubts[0]) if doubts else ""
        if doubts and not refusal:
            self._tell(variant, _default_notice("{}", doubts[0]))
        elif results.has_any and not doubts:
            self._tell(variant, f"{results.file} has no result for {{}}")
        return self._choice(variant, field, 0)._replace(refusal=refusal)

    def _winner(self, variant: Variant, field: Candidates, result: Result, results: KernelResults) -> Choice | str:
        """Returns it, or why it does not hold."""
        if result.winner is None:
            return "no candidate passed"
        if (number := field.numbers.get(identity(result.winner))) is None:
            return "it is no longer a candidate"
        if results.rejecting(variant.values, result.winner, field.settings[0]):
            return "it has been rejected"
        choice = self._choice(variant, field, number)
        has_other_code = not result.source or choice.source not in ("", result.source)
        return results.doubt(result, choice.options) or (_OTHER_CODE if has_other_code else choice)

    def _with_fallback(self, winner: Choice, variant: Variant, field: Candidates, results: KernelResults) -> Choice:
        """Says what its codegen step is to do if the generator no longer gives the code that was checked."""
        refusal = self._refusal(variant, field, results, _OTHER_CODE)
        of_default, of_winner = (self._flags(variant, field.arguments[number]) for number in (0, winner.number))
        if not refusal and of_default != of_winner:  # the compile step has the winner's
            refusal = f"its winner does not hold, since {_OTHER_CODE}, and its default has other flags. "
            refusal += f"Run {self._command}, or remove the result from {results.file}"
        subject = f"variants of {self.key}" if self.kernel.model.family else self.key
        notice = f"{_default_notice(subject, _OTHER_CODE)}; run {self._command}"
        return winner._replace(default=field.arguments[0], notice=notice, refusal=refusal)

    def _refusal(self, variant: Variant, field: Candidates, results: KernelResults, doubt: str) -> str:
        if not (found := results.rejecting(variant.values, field.settings[0], field.settings[0])):
            return ""
        default = f"{found.file} has rejected its default ({name_of(field.settings[0])})"
        return f"it has no winner that holds, since {doubt}; and {default}. Run {self._command}"

    def _tell(self, variant: Variant, text: str) -> None:
        self._notices.setdefault(f"{text}; run {self._command}", []).append(label_of(self.key, variant.values))

    def _with_candidates(self, fields: list[Candidates], wanted: dict[str, list[int]]) -> ResolvedKernel:
        kernel, choices, variants = self.kernel, [], []
        for variant, field in zip(self.variants, fields, strict=True):
            for number in (number for number in wanted.get(variant.key, ()) if number < len(field.settings)):
                tag = f"t{digest_of(identity(field.settings[number]))[:12]}"
                params = variant.params | field.arguments[number]
                variants.append(Variant(f"{variant.key}_{tag}".lstrip("_"), params, f"{variant.stem}_{tag}"))
                choices.append(self._choice(variant, field, number)._replace(key=variants[-1].key))
        return kernel._replace(
            model=kernel.model._replace(family=True, variants=variants),
            spec=kernel.spec.model_copy(update={"timeout": kernel.spec.timeout or 600}),  # lowering one may never end
            tuned=self._args(fields, choices),
        )


def _default_notice(subject: str, doubt: str) -> str:
    return f"the default is built for {subject} in place of the tuned winner, since {doubt}"
