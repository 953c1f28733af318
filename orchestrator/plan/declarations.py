"""Reads what one target's families declare in Python. An answer is kept until something that it read changes."""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ..base.errors import StepError
from ..base.files import digest_of, display, read_marshalled, state_path, text_if_there, write_marshalled
from ..base.roots import literal
from ..base.typed_json import from_json, to_json
from ..generator.languages import language_of
from ..generator.protocol import WARM_UP
from ..manifest.families.arguments import Filler
from ..manifest.families.declared import Declaration, parse_declared, reference_at
from ..manifest.families.launches import types_and_launch
from ..manifest.kernels import ResolvedKernel
from ..manifest.project import KernelEntry
from ..manifest.text.nodes import Node, SourceFile
from ..model.steps import CodegenArgs
from ..tracking.inputs import UNSETTLED, Observer, imports_installed
from .code_digest import code_digest, modules_named_in
from .generators import generator_args, question_about
from .setting import TargetSetting

if TYPE_CHECKING:
    from ..steps.codegen.declarations import Answer, Ask, Question


class Asker(NamedTuple):
    start: Callable[[], Ask]  # called only if some Python has to run
    jobs: int | None = None
    will_generate: bool = False  # whether a build follows that runs its generators on this machine


class _Wanted(NamedTuple):
    kernel: KernelEntry
    kind: str  # variants, dispatch or tune
    node: Node

    @property
    def key(self) -> str:
        return self.kind if self.kind == "tune" else f"{self.kind}_from"


def _ignoring_failure(ask: Ask, question: Question) -> None:
    """The build may end first, as when its manifest has an error."""
    with contextlib.suppress(StepError, OSError):
        ask(question)


class Declarations:
    def __init__(self, context: TargetSetting, build: str, asker: Asker | None) -> None:
        """Without `asker`, such families have no variants: that is enough to find a target's tools."""
        self._context, self._build, self._asker = context, build, asker
        # Apart from the plan's other inputs, whose variables CMake stores and workers get.
        self.inputs: dict[str, str] = {}
        self.missing: str | None = None  # why some cannot be read on this machine

    def read(self, kernels: list[KernelEntry]) -> dict[tuple[str, str], Declaration]:
        """Returns the declarations, by kernel and kind. One that is left out has added a problem, or set `missing`."""
        self._warm_up(kernels)
        named = ((kernel, kind) for kernel in kernels for kind in ("variants", "dispatch"))
        wanted = [_Wanted(k, kind, node) for k, kind in named if (node := k.node.get(f"{kind}_from"))]
        wanted = [each for each in wanted if reference_at(each.node)]
        if wanted and not self._context.interpreter:
            self.missing = self._context.missing_interpreter
        if not wanted or self.missing or not self._asker:
            return {}
        asked = [(each, question) for each in wanted if (question := self._question(each))]
        answers = self._answers([question for _, question in asked], self._asker)
        found = ((each, self._declaration(each, answer)) for (each, _), answer in zip(asked, answers, strict=True))
        return {(each.kernel.key, each.kind): declaration for each, declaration in found if declaration}

    def _warm_up(self, kernels: list[KernelEntry]) -> None:
        """A target's first build is sure to need its libraries, which can be imported while the rest is planned."""
        context, asker = self._context, self._asker
        if not (asker and asker.will_generate and context.interpreter):
            return
        if os.path.exists(state_path(self._build, "records", context.name)):
            return
        started = set[str]()
        for kernel in (each for each in kernels if each.spec.warm and not each.spec.source):
            library, script = language_of(kernel.spec.grid).library, kernel.node.get("script")
            if library in started:
                continue
            path = context.path_at(script) if script else None
            is_imported = path and imports_installed(context.observer.prober.imports(path), library)
            if is_imported or context.wants_jit or kernel.spec.grid:
                started.add(library)
                args = generator_args(context, literal, kernel.spec, context.project.folder)
                args = args._replace(script=path and literal(path), module=kernel.spec.module)
                args = args._replace(launch=types_and_launch(kernel.spec, Filler({}, {}), "")[1])
                question, ask = self._asking(_Wanted(kernel, WARM_UP, kernel.node), args), asker.start()
                threading.Thread(target=_ignoring_failure, args=[ask, question], daemon=True).start()

    def configs(self, kernel: ResolvedKernel, calls: list[Any]) -> Node | None:
        """Returns the configs of the kernel's autotuner for each call: see generator/server/declarations.py."""
        context, spec, script = self._context, kernel.spec, kernel.node.get("script")
        if not context.interpreter or not self._asker:
            return None
        if (path := context.file_at(script) if script else None) and not context.observer.is_file(path):
            return None
        wanted = _Wanted(
            KernelEntry(kernel.model.key, kernel.key_node, spec, kernel.node), "tune", kernel.place_of("tune")
        )
        args = generator_args(context, literal, spec, os.path.dirname((script or kernel.place_of("module")).file.path))
        args = args._replace(script=path and literal(path), module=spec.module, function=spec.function, arguments=calls)
        question = self._asking(wanted, args._replace(launch=calls[0]["launch"]))
        declaration = self._declaration(wanted, self._answers([question], self._asker)[0])
        return declaration.rows if declaration else None

    def _question(self, wanted: _Wanted) -> Question | None:
        context, (kernel, _, node) = self._context, wanted
        reference = reference_at(node)
        assert reference and context.interpreter
        script = reference.file and context.file_at(node, reference.file)
        if script and not context.observer.is_file(script):
            return None
        args = generator_args(context, literal, kernel.spec, os.path.dirname(node.file.path))
        args = args._replace(script=script and literal(script), module=reference.module, function=reference.name)
        return self._asking(wanted, args)

    def _asking(self, wanted: _Wanted, args: CodegenArgs) -> Question:
        depends = self._context.files_at(wanted.kernel.node.get("depends"))
        return question_about(self._context, wanted.kind, wanted.kernel.key, args, depends)

    def _answers(self, questions: list[Question], asker: Asker) -> list[Answer]:
        from concurrent.futures import ThreadPoolExecutor

        from ..steps.codegen.declarations import Answer

        context = self._context
        assert context.interpreter
        now = Observer(context.observer.prober, context.observer.copy)
        common = [self._build, context.interpreter.site_folders, code_digest(modules_named_in(json.dumps(questions)))]
        keys = [digest_of(json.dumps([question, common])) for question in questions]
        folder = state_path(self._build, "plans", context.name, "declared", *context.target.scope.split("/")[1:])
        paths = [f"{folder}/{step.kernel}.{step.kind}" for step, _ in questions]
        answers: dict[int, Answer] = {}
        for number, (key, path) in enumerate(zip(keys, paths, strict=True)):
            stored = read_marshalled(path)
            if stored and stored[0] == key and all(now.note(q) == then for q, then in stored[1]["inputs"].items()):
                answers[number] = from_json(Answer, stored[1])
        if outdated := [number for number in range(len(questions)) if number not in answers]:
            ask, pool = asker.start(), ThreadPoolExecutor(asker.jobs or len(os.sched_getaffinity(0)))
            try:
                answers.update(zip(outdated, pool.map(ask, [questions[number] for number in outdated]), strict=True))
            finally:
                pool.shutdown(wait=False, cancel_futures=True)  # after Ctrl-C, the asker ends what is running
        for number in outdated:
            if answers[number].declared and os.path.isdir(state_path(self._build)):
                with contextlib.suppress(OSError):
                    write_marshalled(paths[number], [keys[number], to_json(answers[number])])
        return [answers[number] for number in range(len(questions))]

    def _declaration(self, wanted: _Wanted, answer: Answer) -> Declaration | None:
        context, node = self._context, wanted.node
        assert context.interpreter
        for question, then in answer.inputs.items():
            self.inputs[question] = then if self.inputs.get(question, then) == then else UNSETTLED
            if then != UNSETTLED:
                context.observer.copy.setdefault(question, then)
        looked_for_tilelang = any(q.startswith("module:") and q.endswith("/tilelang") for q in answer.inputs)
        if looked_for_tilelang and (problem := context.toolchain.tilelang_problem(context.interpreter)):
            self.missing = problem
            return None
        if answer.declared is None:
            self._report(wanted, answer)
            return None
        file, text, arg_types = answer.declared
        name = f"{display(file, context.project.folder)}:{node.value.text.rpartition(':')[2]}"
        return Declaration(parse_declared(file, name, text, node, context.project.problems), arg_types)

    def _report(self, wanted: _Wanted, answer: Answer) -> None:
        context, (kernel, _, node) = self._context, wanted
        folder, cause = context.project.folder, " ".join(answer.cause.split())
        message = f"cannot read `{wanted.key}` of '{kernel.key}': {cause.replace(f'{folder}/', '')}"
        if answer.key:
            node, message = kernel.place_of(answer.key), cause
        elif answer.place:  # one line that fails several families is then told once
            path, _, line = answer.place.rpartition(":")
            file = SourceFile(path, display(path, folder), text_if_there(path))
            text = file.line(int(line) - 1)
            node = Node(None, file, int(line) - 1, len(text) - len(text.lstrip()))
            message = f"{cause} (raised while reading what a family declares for {context.name})"
        # A machine that lacks the target's compiler may well lack its Python packages too.
        if cause.startswith("ModuleNotFoundError"):
            fix = "Install it for the target's `python`, or add its folder to `python_path`"
            context.absent.add(node, f"{message}. {fix}")
        else:
            context.project.problems.add(node, message)
