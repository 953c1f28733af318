"""A step's inputs in a form that another checkout, or another machine, can check.

A portable question is one of tracking/inputs.py whose path starts at a root, as in `file:${project}/add.py`.
A portable answer holds no absolute path. Two more kinds tie a result to where it was made:

    root:NAME        the root's own path, for a result that spells it out
    cpu:             the processor, for -march=native
"""

import json
import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from ..base.files import digest_of, is_within, read_bytes, read_text
from ..base.roots import Roots, literal
from ..base.slow_digest import slow_digest
from ..steps.job import AnyJob
from ..tracking.inputs import ABSENT, PATH_KINDS, UNSEEN, Prober, is_installed, matching_paths

CHECKOUT_ROOTS = ("project", "build", "repository")
_SYSTEM = ("/usr", "/opt", "/etc", "/bin", "/sbin", "/lib", "/lib64", "/nix", "/gnu", "/var", "/run", "/snap")
_ZIPPED_STDLIB = re.compile(r"file:.*/python\d+\.zip")
_NATIVE = re.compile(r"-m(arch|cpu|tune)=native|-arch[= ]native|--gpu-architecture[= ]native")
_MOST_READERS = 64
_NAME_GOES_ON = r"(?![\w.+-])"
_INSTALLERS_OWN = re.compile(r"^\.\./|\.pyc,|-info/(INSTALLER|REQUESTED|direct_url\.json|uv_\w+\.json),")


class Answers(NamedTuple):
    portable: dict[str, str]
    local: dict[str, str]  # for the step's record


class Inputs(NamedTuple):
    """Portable questions. Many steps have the same groups, such as what `import tilelang` read."""

    own: list[str]
    groups: list[list[str]]


class Checkout:
    """One target's roots on this machine. It remembers answers, so it serves one run of ninja."""

    def __init__(self, roots: Mapping[str, str], prober: Prober) -> None:
        self.prober = prober
        self.project = roots["project"]
        self.roots = Roots({name: path for name, path in roots.items() if not os.path.isfile(path)})
        prefixes = [os.path.dirname(os.path.dirname(path)) for path in roots.values() if os.path.isfile(path)]
        self._fixed = [folder for folder in (*_SYSTEM, *prefixes) if not is_within(self.project, folder.rstrip("/"))]
        self._mentions: dict[tuple[str, str], list[str]] = {}
        self._shared: dict[str, list[str]] = {}

    def inputs_of(self, job: AnyJob) -> Inputs:
        toolchain = self.roots.paths.get("toolchain")
        common = {q: answer for q, answer in job.observer.seen.items() if self.prober.is_common(q, toolchain)}
        own = {question: answer for question, answer in job.observer.seen.items() if question not in common}
        for name in job.shared:
            if name not in self._shared:
                inputs = job.services.store.shared(name)
                if inputs is None:
                    raise FileNotFoundError(job.services.store.shared_path(name))
                self._shared[name] = self._questions(inputs)
        groups = [*(self._shared[name] for name in job.shared), self._questions(common)]
        return Inputs(sorted({*self._questions(own), *self._ties(job)}), list(filter(None, groups)))

    def is_of_tools(self, path: str) -> bool:
        return self.prober.is_of_tools(path, self.roots.paths.get("toolchain"))

    def spellings(self, path: str) -> list[str]:
        """Nothing shows whether a step reached a path by its absolute name or by `../`, so both must hold."""
        short = self.roots.shorten(path)
        in_root = short.startswith("${") and not short.startswith("${repository}")
        if in_root or is_installed(path) or any(is_within(path, folder) for folder in self._fixed):
            return [short]
        return [short, self.from_project(path)]

    def from_project(self, path: str) -> str:
        return "${project}/" + literal(os.path.relpath(path, self.project))

    def _questions(self, inputs: Mapping[str, str]) -> list[str]:
        questions: set[str] = set()
        for question, answer in inputs.items():
            kind, _, subject = question.partition(":")
            if question.startswith(UNSEEN):
                continue  # such a step is not shared
            if answer == ABSENT and _ZIPPED_STDLIB.fullmatch(question):
                continue  # the interpreter's version stands for its library, wherever that is
            if kind in (*PATH_KINDS, "which") and subject.startswith("/"):
                questions.update(f"{kind}:{spelling}" for spelling in self.spellings(subject))
            else:
                questions.add(f"{kind}:{literal(subject)}")
            if kind == "file" and answer not in (ABSENT, "special") and not self.is_of_tools(subject):
                questions.update(self._roots_named_in(subject, answer))
        return sorted(questions)

    def _roots_named_in(self, path: str, digest: str) -> list[str]:
        """A file that names its checkout by an absolute path leads there from any other checkout too."""
        if (path, digest) not in self._mentions:
            self._mentions[path, digest] = list(self._roots_in(read_bytes(path), CHECKOUT_ROOTS))
        return self._mentions[path, digest]

    def _roots_in(self, content: bytes, names: Iterable[str]) -> Iterator[str]:
        paths = self.roots.paths
        return (f"root:{name}" for name in names if name in paths and mentions(content, paths[name]))

    def _ties(self, job: AnyJob) -> Iterator[str]:
        yield from self._roots_in(json.dumps(job.step, ensure_ascii=False).encode(errors="replace"), CHECKOUT_ROOTS)
        files = (question[5:] for question in job.observer.seen if question.startswith("file:/"))
        beside = {os.path.dirname(path) for path in files if len(self.spellings(path)) > 1}
        planned = map(read_bytes, filter(os.path.exists, map(job.path, job.step.outputs)))
        for content in [*planned, *job.side_outputs.values()]:
            yield from self._roots_in(content, self.roots.paths)
            if any(mentions(content, folder) for folder in beside):
                yield "root:project"
        if any(map(_NATIVE.search, job.commands)):
            yield "cpu:"

    def answer(self, questions: Iterable[str]) -> Answers:
        """Raises ValueError for what is no question."""
        answers = Answers({}, {})
        for question in questions:
            kind, _, subject = question.partition(":")
            if kind == "root":
                answers.portable[question] = digest_of(self.roots.paths.get(subject, ""))
            elif kind == "cpu":
                answers.portable[question] = _processor()
            elif kind not in (*PATH_KINDS, "which", "env", "envs") or "\0" in subject:
                raise ValueError(f"unknown input {question[:80]!r}")
            elif (local := self.local_subject(subject)) is None:
                answers.portable[question] = ABSENT
            else:
                answer = answers.local[f"{kind}:{local}"] = self.prober.answer(f"{kind}:{local}")
                answers.portable[question] = answer if answer == ABSENT else self._placeless(kind, local, answer)
        return answers

    def read_large_files(self, questions: list[str]) -> None:
        """Side by side, before `answer` wants them: a new checkout has to hash all of tilelang's libraries."""
        paths = [self.local_subject(q[5:]) for q in questions if q.startswith("file:") and ".so" in q][:_MOST_READERS]
        readers = [
            threading.Thread(target=self.prober.file, args=[path]) for path in paths if path and "\0" not in path
        ]
        for reader in readers:
            reader.start()
        for reader in readers:
            reader.join()

    def local_subject(self, subject: str) -> str | None:
        """Returns None if it starts at a root that this checkout lacks."""
        try:
            expanded = self.roots.expand(subject)
        except KeyError:
            return None
        return os.path.normpath(expanded) if subject.startswith("${project}/..") else expanded

    def _placeless(self, kind: str, subject: str, answer: str) -> str:
        if kind == "file":
            return _package_listing(subject, answer) if subject.endswith(".dist-info/RECORD") else answer
        if kind == "glob":
            paths = [path for path in matching_paths(subject) if not self.prober.is_ours(path)]
            return digest_of("\0".join(map(self.roots.shorten, paths)))
        if kind == "module" and "/" in answer:  # an editable install leads to one checkout, whichever is being built
            return digest_of(self.mask(answer))
        if kind in ("link", "which"):
            return digest_of(self.roots.shorten(os.path.realpath(subject) if kind == "link" else answer))
        if kind == "env":
            return slow_digest(subject, self.mask(self.prober.environ[subject]))
        if kind == "envs":
            masked = {name: self.mask(value) for name, value in self.prober.environ.items() if name.startswith(subject)}
            return slow_digest(f"{subject}*", Prober(masked).envs(subject))
        return answer

    def mask(self, value: str) -> str:
        """Returns a variable's value with a mark for each root's path, so that PYTHONPATH=$PWD is the same
        everywhere.
        """
        for name, path in sorted(self.roots.paths.items(), key=lambda root: -len(root[1])):
            spelled = re.escape(path) + _NAME_GOES_ON
            value = re.sub(rf"(?:(?<![\w./\0-])|(?<=-[IL])){spelled}", f"\0{name}\0", value)
            if re.search(spelled, value):  # perhaps only the end of another path, so it stays, and is noted
                value += f"\0with_{name}\0"
        return value

    def unmask(self, value: str) -> str:
        return re.sub("\0(\\w+)\0", lambda match: self.roots.paths.get(match[1], ""), value)


def mentions(content: bytes, path: str) -> bool:
    spelled = os.fsencode(path)
    return spelled in content and bool(re.search(re.escape(spelled) + _NAME_GOES_ON.encode(), content))


def agrees(recorded: Mapping[str, str], now: Mapping[str, str]) -> bool:
    return all(now.get(question, answer) == answer for question, answer in recorded.items())


@cache
def _package_listing(path: str, digest: str) -> str:
    """Returns a wheel's list of files, less the lines that differ from one installation to the next."""
    return digest_of("\n".join(sorted(n for n in read_text(path).splitlines() if not _INSTALLERS_OWN.search(n))))


@cache
def _processor() -> str:
    first = read_text("/proc/cpuinfo").partition("\n\n")[0]
    return digest_of("\n".join(re.findall(r"^(?:model|flags|cache size|Features|CPU part).*", first, re.MULTILINE)))
