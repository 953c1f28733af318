"""Builds variants' candidates with the ordinary steps, in a build folder of their own."""

import json
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ...base.files import digest_of, is_within, read_bytes, text_if_there
from ...export.c.prototypes import with_interfaces
from ...model.kernel import Check, Variant
from ...model.selector import Selector
from ...model.steps import Event, Plan, Step
from ...model.tuning import CANDIDATES, Choice, Contest, Entrant, TunedArgs, in_words
from ...plan.stored import read_plan
from ...tracking.fingerprints import fingerprint
from ...tracking.inputs import ABSENT, Observer
from ..build.builder import Builder, Options, Reporter
from ..workspace import Workspace
from .check_inputs import name_from

_CHUNK = 512  # candidates in one plan, which bounds its size and what an interruption loses


class Wanted(NamedTuple):
    """A variant to tune."""

    kernel: str
    tuned: TunedArgs
    choice: Choice

    @property
    def size(self) -> int:
        return len(self.tuned.candidates[self.choice.candidates])


Name = tuple[str, str, int]  # a kernel, a variant's key and a candidate's number


def tuned_in(plan: Plan, arch: str = "") -> dict[str, TunedArgs]:
    """Returns the tuned variants, by kernel. `arch` is for a target that has several."""
    return {step.kernel: step.args for step in plan.steps if isinstance(step.args, TunedArgs) and step.name == arch}


def _steps_by_variant(plan: Plan, kind: str) -> dict[tuple[str, str], Step]:
    return {(step.kernel, key): step for step in plan.steps if step.kind == kind for key in step.variants}


class CandidateBuilder:
    """The workspace has one target, with one architecture. Close it to end what it started."""

    def __init__(self, workspace: Workspace, options: Options, reporter: Reporter, libraries: str) -> None:
        """Each built library is copied into `libraries`."""
        self._workspace, self._target, self._libraries = workspace, workspace.targets[0], libraries
        self._builder = Builder(self._workspace, options._replace(aside=True, keep_going=True), reporter)

    def close(self) -> None:
        self._builder.close()

    def chunks(self, wanted: Sequence[Wanted]) -> Iterator[list[Contest]]:
        chunk: list[Wanted] = []
        for each in wanted:
            if chunk and sum(other.size for other in chunk) + each.size > _CHUNK:
                yield self._contests(chunk)
                chunk = []
            chunk.append(each)
        yield from [self._contests(chunk)] if chunk else ()

    def _contests(self, wanted: list[Wanted]) -> list[Contest]:
        names = [[(each.kernel, each.choice.variant, n) for n in range(each.size)] for each in wanted]
        together, alone = {name for own in names for name in own}, set[Name]()
        entrants: dict[Name, Entrant] = {}
        # A candidate that fails holds up its group, whose others are then built without it.
        while together:
            together, suspects = self._build(together, entrants)
            alone |= suspects
        if alone:
            self._build(alone, entrants, f"{self._target}.batch=1")
        gone = Entrant({}, "the manifest changed while it was built")
        fields = (_alike([entrants.get(name, gone) for name in own]) for own in names)
        return [
            Contest(kernel, tuned.arch, choice.params, choice.variant, choice.candidates, field)
            for (kernel, tuned, choice), field in zip(wanted, fields, strict=True)
        ]

    def _build(self, names: set[Name], entrants: dict[Name, Entrant], *overrides: str) -> tuple[set[Name], set[Name]]:
        """Adds to `entrants`. Returns those that another held up, and those of a group that did not compile."""
        order: dict[str, dict[str, list[int]]] = {}
        for key, variant, number in sorted(names):
            order.setdefault(key, {}).setdefault(variant, []).append(number)
        builder, planned = self._builder, f"{self._target}.{CANDIDATES}={json.dumps(order)}"
        builder.workspace = self._workspace._replace(overrides=(*self._workspace.overrides, *overrides, planned))
        builder.options = builder.options._replace(kernels=tuple(map(Selector, order)))
        outcome = builder.build()
        failures = {event.id: event for event in outcome.failures}
        plan, held_up, suspects = read_plan(self._workspace.build, self._target), set[Name](), set[Name]()
        failed = {(s.kernel, key): s for s in plan.steps if s.id in failures for key in s.variants}
        links, compiles, codegens = (_steps_by_variant(plan, kind) for kind in ("link", "compile", "codegen"))
        for kernel in plan.kernels:
            tuned, variants = tuned_in(plan)[kernel.key], {variant.key: variant for variant in kernel.variants}
            for choice in tuned.choices:
                name, link = (kernel.key, choice.variant, choice.number), links[kernel.key, choice.key]
                if (step := failed.get((kernel.key, choice.key))) and len(step.variants) == 1:
                    entrants[name] = Entrant(choice.settings, _describe(step.kind, failures[step.id]))
                elif step or any((kernel.key, other) in failed for other in link.variants):
                    (suspects if step else held_up).add(name)
                else:
                    alone = kernel._replace(variants=[variants[choice.key]])
                    (built,) = with_interfaces(alone, self._workspace.build).variants
                    codegen, compiled = codegens.get((kernel.key, choice.key)), compiles[kernel.key, choice.key]
                    source = text_if_there(self._workspace.build, codegen.outputs[-1]) if codegen else choice.source
                    assert kernel.check
                    reads = self._further_inputs(plan, outcome.built[0].inputs, codegen, compiled, kernel.check)
                    entrants[name] = self._entrant(choice, source, built, link.outputs[0])._replace(reads=reads)
        return held_up, suspects

    def _further_inputs(
        self, plan: Plan, planned: Collection[str], codegen: Step | None, compiled: Step, check: Check
    ) -> dict[str, str]:
        """Returns the user's files that the compiler read and no #include names, such as a header that a
        macro gives.
        """
        store, prober = self._builder.survey.store, self._builder.prober
        record, generator = store.read(compiled), codegen and store.read(codegen)
        covered = {*generator.inputs, *generator.outputs} if generator else planned
        read = [q[5:] for q, then in (record.inputs if record else {}).items() if q[:5] == "file:" and then != ABSENT]
        checkout = plan.roots.get("repository", plan.roots["project"])
        own = (path for path in read if is_within(path, checkout) and not prober.is_ours(path))
        paths = [path for path in own if f"file:{path}" not in covered]
        return {name_from(check, path): fingerprint(path, "/", Observer(prober)) for path in paths}

    def _entrant(self, choice: Choice, source: str, built: Variant, library: str) -> Entrant:
        path = os.path.join(self._workspace.build, library)
        name = f"{digest_of(read_bytes(path))}.so"
        if not os.path.exists(copy := os.path.join(self._libraries, name)):
            shutil.copy(path, copy)
        return Entrant(choice.settings, "", source, name, built.entry._replace(params=choice.params), choice.options)


def _describe(kind: str, event: Event) -> str:
    lines = [line.strip() for line in event.message.splitlines() if line.strip()]
    telling = next((line for line in lines if "error" in line.lower()), lines[-1])
    return f"its {kind} failed: {telling[:300]}" + f" (log: {event.log})" * bool(event.log)


def _alike(entrants: list[Entrant]) -> list[Entrant]:
    """A winner must not change the variant's prototype."""
    first = next((each for each in entrants if each.entry), None)
    if not first or not first.entry:
        return entrants
    types, why = first.entry.signature.types, f"its entry has other parameters than that of {in_words(first.settings)}"
    return [Entrant(e.settings, why) if e.entry and e.entry.signature.types != types else e for e in entrants]
