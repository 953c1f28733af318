"""Input records: storing them, and telling whether one still holds."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ..base.files import (
    STATE_FOLDER,
    digest_of,
    is_within,
    read_json,
    remove,
    scratch_folder,
    state_path,
    text_if_there,
    write_file,
)
from ..base.typed_json import dumps, loads
from .inputs import UNSEEN, UNSETTLED, Prober
from .saved_digests import load_prober

if TYPE_CHECKING:
    from ..model.kernel import Variant
    from ..model.steps import Step

T = TypeVar("T")
DUE_FILE = "due.json"  # the steps that a run of ninja may ask for, each with its `local`


class Record(NamedTuple):
    """What a step that succeeded had read and written. Paths are absolute."""

    local: str
    args: dict[str, str]  # a digest of each, so that `explain` can name the one that changed
    inputs: dict[str, str]  # question -> answer: see inputs.py
    shared: list[str]  # further inputs, stored once for all the steps that have them
    outputs: dict[str, str]
    warnings: list[str]
    seconds: float
    side_outputs: Sequence[str] = ()  # those of `outputs` that the plan did not foresee

    @property
    def is_for_one_build(self) -> bool:
        return any(question.startswith(UNSEEN) for question in self.inputs)

    def only_written(self) -> dict[str, str]:
        """Returns the digests of those of its side outputs that are not also inputs."""
        return {path: self.outputs[f"file:{path}"] for path in self.side_outputs if f"file:{path}" not in self.inputs}

    def made_in(self, build: str) -> list[str]:
        """Returns its side outputs in the build folder, relative to that. Those elsewhere are never removed."""
        return [path[len(build) + 1 :] for path in self.side_outputs if is_within(path, build)]


def record_path(step: Step) -> str:
    """Relative to the build folder. To ninja it is the step's first output."""
    return f"{STATE_FOLDER}/records/{step.id}.json"


def depfile_path(step: Step) -> str:
    """It is also the step's stamp: ninja runs a step whose depfile is missing."""
    return record_path(step) + ".d"


def kept_lowering_path(step: Step) -> str:
    """Returns where a codegen step keeps its lowering: see steps/codegen/kept_lowering.py."""
    return record_path(step).removesuffix("json") + "lowering"


def part_named(step: Step, variant: Variant) -> Step:
    """Returns one variant's share of a compile step, as far as its files go: see steps/compile/parts.py."""
    part = step._replace(name=os.path.basename(variant.findings_file).removesuffix("entry.json") + "part")
    return part._replace(outputs=[record_path(part).removesuffix("json") + suffix for suffix in ("code", "entries")])


def plan_path(build: str, target: str) -> str:
    return state_path(build, "plans", target, "steps.json")


def argument_digests(step: Step) -> dict[str, str]:
    own = {name: getattr(step, name) for name in ("env", "variables", "depends", "after", "code")}
    given = step.args._asdict() | own
    return {name: digest_of(dumps(value))[:8] for name, value in given.items()}


def seal(value: object) -> str:
    """Returns a named tuple as JSON that starts with a digest of the rest.

    One that has lost an input would always hold.
    """
    return _sealed(dumps(value)[1:])


def _sealed(fields: str) -> str:
    return f'{{"digest": "{digest_of(fields)}", {fields}'


def read_sealed(kind: type[T], path: str) -> T | None:
    """Returns None if the file is missing or damaged, or another release wrote it in another form."""
    text = text_if_there(path)
    try:
        return loads(kind, text) if text == _sealed(text.partition(", ")[2]) else None
    except ValueError:
        return None


class RecordStore:
    def __init__(self, build: str) -> None:
        self.build = build
        self._shared: dict[str, dict[str, str]] = {}
        self._conflicts: dict[str, list[str]] | None = None

    def forget(self) -> None:
        """The broker calls this between two runs of ninja, since the files may have changed."""
        self._shared, self._conflicts = {}, None

    def read(self, step: Step) -> Record | None:
        return self.read_at(record_path(step))

    def read_at(self, path: str) -> Record | None:
        return read_sealed(Record, os.path.join(self.build, path))

    def write(self, step: Step, record: Record) -> None:
        write_file(os.path.join(self.build, record_path(step)), seal(record), scratch_folder(self.build))

    def share(self, inputs: Mapping[str, str]) -> str:
        """Store inputs that many steps have in common, and return their name."""
        text = json.dumps(inputs, sort_keys=True)
        name = digest_of(text)
        write_file(self.shared_path(name), text, scratch_folder(self.build))
        return name

    def shared(self, name: str) -> dict[str, str] | None:
        """Returns None if the file is missing or damaged: its name is its digest."""
        if name not in self._shared:
            text = text_if_there(self.shared_path(name))
            if digest_of(text) != name:
                return None
            self._shared[name] = json.loads(text)
        return self._shared[name]

    def shared_or_lost(self, name: str) -> dict[str, str]:
        """What is lost has an answer that never holds."""
        inputs = self.shared(name)
        return {f"file:{self.shared_path(name)}": UNSETTLED} if inputs is None else inputs

    def shared_path(self, name: str) -> str:
        return state_path(self.build, "shared", f"{name}.json")

    def conflicts(self) -> dict[str, list[str]]:
        """Returns the side outputs that several steps write differently, each with those steps' targets."""
        if self._conflicts is None:
            stored = read_json(state_path(self.build, "conflicts.json"))
            self._conflicts = stored if isinstance(stored, dict) else {}
        return self._conflicts

    def set_conflicts(self, conflicts: dict[str, list[str]]) -> None:
        if conflicts != self.conflicts():
            self._conflicts, path = conflicts, state_path(self.build, "conflicts.json")
            write_file(path, json.dumps(conflicts)) if conflicts else remove(path)

    def all_inputs(self, record: Record) -> dict[str, str]:
        inputs = dict(record.inputs)
        for name in record.shared:
            inputs.update(self.shared_or_lost(name))
        return inputs


class Survey:
    """One look at the machine: each question is asked once, however many records hold it."""

    def __init__(self, store: RecordStore, prober: Prober) -> None:
        self.store = store
        self.prober = prober
        self.answers: dict[str, str] = {}
        self.changed_in_shared: dict[str, list[tuple[str, str]]] = {}

    def answer(self, question: str) -> str:
        answer = self.answers.get(question)
        if answer is None:
            answer = self.answers[question] = self.prober.answer(question)
        return answer

    def changed(self, inputs: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """Returns each question whose answer differs now, with the answer it had."""
        return ((question, then) for question, then in inputs.items() if self.answer(question) != then)

    def changed_inputs(self, record: Record) -> Iterator[tuple[str, str]]:
        yield from self.changed(record.inputs)
        for name in record.shared:
            if name not in self.changed_in_shared:
                self.changed_in_shared[name] = list(self.changed(self.store.shared_or_lost(name)))
            yield from self.changed_in_shared[name]

    def changed_outputs(self, record: Record) -> Iterator[tuple[str, str]]:
        conflicts = self.store.conflicts() if record.side_outputs else {}
        for question, then in record.outputs.items():
            if (
                self.answer(f"exists:{question[5:]}") != "file"
                if question in conflicts
                else self.answer(question) != then
            ):
                yield question, then

    def is_current(self, step: Step, record: Record) -> bool:
        """Returns whether the step would do the same again, whatever has become of its outputs."""
        return record.local == step.local and not any(self.changed_inputs(record))

    def holds(self, step: Step, record: Record | None) -> bool:
        return record is not None and not any(self.changed_outputs(record)) and self.is_current(step, record)


def survey_of(build: str, environ: Mapping[str, str] | None = None) -> Survey:
    return Survey(RecordStore(build), load_prober(build, environ))
