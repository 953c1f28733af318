"""The build graph as plain data: each step with its state, and the inputs that its last run discovered."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase

from ..base.errors import UsageError
from ..base.files import display
from ..base.roots import Roots
from ..model.graph import Graph, GraphInput, GraphStep, GraphTarget, Uses
from ..model.steps import Step
from ..tracking.inputs import ABSENT, is_installed
from .build.plans import summarise
from .explain import NOT_BUILT, UNFINISHED, Verdict, explain, origin_of, package_of
from .view import View

SYSTEM_FILES = ("system", "system headers and files")
SYSTEM_VARIABLES = ("system", "toolchain and locale variables")
# Python's own argparse reads these for every script.
_LOCALE = frozenset({"LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "COLUMNS", "LINES"})

Input = tuple[str, str]  # kind, name


def graph_of(view: View, uses: str | None = None) -> Graph:
    """With `uses`, the graph has only the steps that a change to that file would or might run."""
    targets, steps = [], []
    reach = _Reach(view, uses) if uses is not None else None
    for name, planned in view.targets.items():
        missing = summarise(view.workspace, planned).missing(None)
        targets.append(GraphTarget(planned.plan.target, missing, view.kernels(name)))
        finder = _InputFinder(view, Roots(planned.plan.roots))
        selected = view.steps(name)
        verdicts = {verdict.step.id: verdict for verdict in explain(selected, view.survey, view.project)}
        makers: dict[str, str] = {}  # by output, of the steps that are shown
        for step in selected:
            direct = reach.is_direct(step, finder) if reach else None
            if reach is None or direct or reach.plans or not makers.keys().isdisjoint(step.inputs):
                inputs = [GraphInput(":".join(each), *each) for each in finder.inputs_of(step)]
                steps.append(_node(view, step, verdicts.get(step.id), makers)._replace(direct=direct, inputs=inputs))
                makers.update(dict.fromkeys(step.outputs, step.id))
    inputs = sorted({each for step in steps for each in step.inputs}, key=lambda each: (each.kind, each.name))
    return Graph(view.workspace.manifest, reach.summary(bool(steps)) if reach else None, targets, inputs, steps)


def _node(view: View, step: Step, verdict: Verdict | None, makers: dict[str, str]) -> GraphStep:
    record = view.survey.store.read(step)
    return GraphStep(
        *(step.id, step.target, step.kind, step.kernel, step.variants, step.title, _state(verdict)),
        causes=verdict.causes if verdict else [],
        seconds=round(record.seconds, 3) if record else None,
        needs=list(dict.fromkeys(makers[path] for path in step.inputs if path in makers)),
        after=[makers[path] for path in step.after if path in makers],
        outputs=[display(os.path.join(view.workspace.build, path), view.project) for path in step.outputs],
    )


def _state(verdict: Verdict | None) -> str:
    if verdict is None:
        return "up to date"
    if not verdict.certain:
        return "may run"
    return {NOT_BUILT: "not built", UNFINISHED: "failed"}.get(verdict.causes[0], "stale")


class _InputFinder:
    """A record holds thousands of questions. This keeps the user's own, and folds the rest."""

    def __init__(self, view: View, roots: Roots) -> None:
        self.view = view
        self.roots = roots
        self.store = view.survey.store
        self._shared: dict[str, set[Input]] = {}

    def declared(self, step: Step) -> list[str]:
        """Returns what the manifest names, which is known before the step has ever run."""
        return self.roots.expand_all([*filter(None, [origin_of(step)]), *step.depends])

    def inputs_of(self, step: Step) -> list[Input]:
        found = self._fold(step, {f"file:{path}": "" for path in self.declared(step)}, is_shared=False)
        if record := self.store.read(step):
            found |= self._fold(step, record.inputs, is_shared=False)
            for name in record.shared:
                if name not in self._shared:
                    self._shared[name] = self._fold(step, self.store.shared(name) or {}, is_shared=True)
                found |= self._shared[name]
        return sorted(found)

    def _fold(self, step: Step, answers: dict[str, str], is_shared: bool) -> set[Input]:
        folded = (self._input(step, question, answer, is_shared) for question, answer in answers.items())
        return {each for each in folded if each}

    def _input(self, step: Step, question: str, answer: str, is_shared: bool) -> Input | None:
        kind, _, subject = question.partition(":")
        if kind in ("env", "envs"):
            name = subject + "*" * (kind == "envs")
            is_usual = is_shared or any(fnmatchcase(name, each) for each in (*_LOCALE, *step.variables))
            return SYSTEM_VARIABLES if is_usual else ("variable", name)
        if kind not in ("file", "exists", "dir", "glob") or self.view.survey.prober.is_ours(subject):
            return None
        name = display(subject, self.view.project)
        tilelang, toolchain = (self.roots.paths.get(root, "\0") + "/" for root in ("tilelang", "toolchain"))
        if package := package_of(subject) or ("tilelang" if subject.startswith(tilelang) else None):
            return ("package", package) if kind == "file" and answer != ABSENT else None
        if is_installed(subject + "/") or subject.startswith(toolchain) or (is_shared and name == subject):
            return SYSTEM_FILES if answer != ABSENT else None
        if answer == ABSENT:  # a compiler looks for each header in many places, which would drown the rest
            return ("absent", name) if step.kind == "codegen" and name != subject else None
        return "file" if kind == "file" or answer == "file" else "folder", name


class _Reach:
    """Which steps read one file."""

    def __init__(self, view: View, file: str) -> None:
        self.view = view
        # As typed if it is there, else from the manifest's folder, which is how the graph names files.
        beside = os.path.join(view.project, file)
        path = os.path.abspath(beside if os.path.lexists(beside) and not os.path.lexists(file) else file)
        self.path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        self.real = os.path.realpath(path)
        self.exists = os.path.exists(path)
        contexts = [target.context for target in view.targets.values()]
        planning = (question for each in contexts for question in (*each.observer.seen, *each.declarations.inputs))
        self.plans = any(self._leads_here(question[5:]) for question in planning if question.startswith("file:"))
        self.unknown = 0
        self._touched: dict[str, bool] = {}

    def is_direct(self, step: Step, finder: _InputFinder) -> bool:
        record = finder.store.read(step)
        self.unknown += record is None
        return self._any([f"file:{path}" for path in finder.declared(step)]) or (
            record is not None and (self._any(record.inputs) or any(self._in_shared(name) for name in record.shared))
        )

    def summary(self, reaches_a_step: bool) -> Uses:
        if not self.exists and not reaches_a_step:
            raise UsageError(f"--uses: there is no file {self.path}, and no step has looked for it; check the path")
        return Uses(display(self.path, self.view.project), self.plans, self.unknown)

    def _in_shared(self, name: str) -> bool:
        if name not in self._touched:
            self._touched[name] = self._any(self.view.survey.store.shared(name) or {})
        return self._touched[name]

    def _any(self, questions: Iterable[str]) -> bool:
        for question in questions:
            if question not in self._touched:
                self._touched[question] = self._touches(question)
            if self._touched[question]:
                return True
        return False

    def _leads_here(self, path: str) -> bool:
        return os.path.realpath(path) == self.real

    def _touches(self, question: str) -> bool:
        """Editing a file changes one answer; creating it changes several. A folder stands for all in it."""
        kind, _, subject = question.partition(":")
        if kind == "file" or (kind == "dir" and os.path.isdir(self.real)):
            return self._leads_here(subject) or os.path.realpath(subject).startswith(self.real + "/")
        if self.exists:
            return False
        folder, name = os.path.split(self.path)
        if kind == "module":
            return name.endswith((".py", ".so")) and subject == f"{folder}/{name.partition('.')[0]}"
        if kind == "among":
            return os.path.dirname(subject) == folder and name in os.path.basename(subject).split("|")
        if kind == "glob":
            return fnmatchcase(self.path, subject)
        return (kind, subject) in (("exists", self.path), ("dir", folder))
