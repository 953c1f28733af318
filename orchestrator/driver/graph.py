"""The build graph as plain data: each step with its state, and the inputs that its last run discovered."""

from __future__ import annotations

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase

from ..errors import UsageError
from ..steps.inputs import ABSENT, is_installed
from ..steps.roots import Roots
from ..steps.schema import Json, Step
from .explain import NOT_BUILT, UNFINISHED, Verdict, display, explain, package_of
from .plans import summarise
from .view import View

FORMAT = 1
SYSTEM_FILES = ("system", "system headers and files")
SYSTEM_VARIABLES = ("system", "toolchain and locale variables")
# Python's own argparse reads these for every script.
_LOCALE = frozenset({"LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "COLUMNS", "LINES"})

Input = tuple[str, str]  # kind, name


def graph_of(view: View, uses: str | None = None) -> Json:
    """With `uses`, only the steps that a change to that file would or might run."""
    targets, steps = [], []
    inputs: dict[Input, None] = {}
    reach = _Reach(view, uses) if uses is not None else None
    for name, planned in view.targets.items():
        target = planned.plan["target"]
        described = {key: target[key] for key in ("name", "toolchain", "arch", "library")}
        kernels = [
            {key: kernel[key] for key in ("key", "family", "place")}
            | {"variants": [{key: v[key] for key in ("key", "description", "stem")} for v in kernel["variants"]]}
            for kernel in view.kernels(name)
        ]
        targets.append(described | {"missing": summarise(view.request, planned).missing(None), "kernels": kernels})
        finder = _InputFinder(view, Roots(planned.plan["roots"]))
        selected = view.steps(name)
        verdicts = {verdict.step["id"]: verdict for verdict in explain(selected, view.survey, view.project)}
        makers = {path: step["id"] for step in selected for path in step["outputs"]}
        for step in selected:
            node = _node(view, name, step, verdicts.get(step["id"]), makers)
            if reach is None or reach.includes(step, node, finder):
                found = finder.inputs_of(step)
                inputs.update(dict.fromkeys(found))
                steps.append(node | {"inputs": [":".join(each) for each in found]})
    kept = {step["id"] for step in steps}
    for node in steps:
        node["needs"], node["after"] = ([each for each in node[key] if each in kept] for key in ("needs", "after"))
    return {
        "format": FORMAT,
        "manifest": view.request.manifest,
        "uses": reach.summary() if reach else None,
        "targets": targets,
        "inputs": [{"id": f"{kind}:{name}", "kind": kind, "name": name} for kind, name in sorted(inputs)],
        "steps": steps,
    }


def _node(view: View, target: str, step: Step, verdict: Verdict | None, makers: dict[str, str]) -> Json:
    record = view.survey.store.read(step)
    build = view.request.build
    return {
        "id": step["id"],
        "target": target,
        "kind": step["kind"],
        "kernel": step["kernel"],
        "variants": step["variants"],
        "label": step["label"].partition(": ")[2],
        "state": _state(verdict),
        "causes": verdict.causes if verdict else [],
        "seconds": round(record["seconds"], 3) if record else None,
        "needs": list(dict.fromkeys(makers[path] for path in step["inputs"] if path in makers)),
        "after": [makers[path] for path in step["after"] if path in makers],
        "outputs": [display(os.path.join(build, path), view.project) for path in step["outputs"]],
    }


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
        """What the manifest names, which is known before the step has ever run."""
        args = step["args"]
        return self.roots.expand_all(
            [*filter(None, [args.get("script"), args.get("source")]), *args.get("depends", [])]
        )

    def inputs_of(self, step: Step) -> list[Input]:
        found = self._fold(step, {f"file:{path}": "" for path in self.declared(step)}, is_shared=False)
        if record := self.store.read(step):
            found |= self._fold(step, record["inputs"], is_shared=False)
            for name in record["shared"]:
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
            is_usual = is_shared or any(
                fnmatchcase(name, each) for each in (*_LOCALE, *step["args"].get("variables", []))
            )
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
            return ("absent", name) if step["kind"] == "codegen" and name != subject else None
        return "file" if kind == "file" or answer == "file" else "folder", name


class _Reach:
    """Which steps a change to one file runs. It is told of the steps in the plan's order."""

    def __init__(self, view: View, file: str) -> None:
        self.view = view
        # As typed if it is there, else from the manifest's folder, which is how the graph names files.
        beside = os.path.join(view.project, file)
        path = os.path.abspath(beside if os.path.lexists(beside) and not os.path.lexists(file) else file)
        self.path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        self.real = os.path.realpath(path)
        self.exists = os.path.exists(path)
        planning = (question for target in view.targets.values() for question in target.context.observer.seen)
        self.plans = any(self._leads_here(question[5:]) for question in planning if question.startswith("file:"))
        self.reached: set[str] = set()
        self.unknown = 0
        self._touched: dict[str, bool] = {}

    def includes(self, step: Step, node: Json, finder: _InputFinder) -> bool:
        record = finder.store.read(step)
        self.unknown += record is None
        direct = self._any([f"file:{path}" for path in finder.declared(step)]) or (
            record is not None
            and (self._any(record["inputs"]) or any(self._in_shared(name) for name in record["shared"]))
        )
        if direct or self.plans or not self.reached.isdisjoint(node["needs"]):
            self.reached.add(step["id"])
            node["direct"] = direct
        return step["id"] in self.reached

    def summary(self) -> Json:
        if not self.exists and not self.reached:
            raise UsageError(f"--uses: there is no file {self.path}, and no step has looked for it; check the path")
        return {"file": display(self.path, self.view.project), "plans": self.plans, "unbuilt_steps": self.unknown}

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
