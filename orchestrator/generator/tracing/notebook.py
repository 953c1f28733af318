"""What a generator has read and written so far, as questions with their answers."""

from __future__ import annotations

import contextlib
import os
import time
from _thread import get_ident
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeVar

from ...base.files import STATE_FOLDER
from ...tracking.inputs import ABSENT, Prober, is_installed
from .callers import OURS, is_stdlib
from .forks import Journal
from .libraries import loaded_libraries
from .paths import absolute, is_virtual

T = TypeVar("T")
# Kept among the questions, so that forks tell them too.
_MARKS = (
    "written:",  # a path of which nothing is an input
    "output:",
    "replaced:",  # a file of the user's, with its digest before: if that content was read, it is an input after all
    "appended:",  # a file of the user's, of which any read sees what was there before
    "temporary:",
    "untraced:",  # what it does that cannot be followed, as in "runs git"
    "guess:",  # a question, which counts if it has the same answer at the end
)


class Stretch:
    """What was read during a part of the run."""

    questions: Sequence[str] = ()
    has_effects = False  # it also wrote files, or started programs that cannot be traced


class Notebook:
    def __init__(self, build: str) -> None:
        self.prober = Prober({}, build)
        self.on_installed_file: Callable[[str], None] = lambda path: None
        self.journal: Journal | None = None
        self.checkout: Sequence[str] = ()  # folders, beside the working one
        self._busy: set[int] = set()
        self._libraries = loaded_libraries()
        self._start()

    def reset(self) -> None:
        self._start()

    def _start(self) -> None:
        self.started_ns = time.time_ns()
        self.cwd = os.getcwd()
        self._seen: dict[str, str | None] = {}
        self._has_loaded_code = False

    def inputs(self) -> dict[str, str | None]:
        """Questions with their answers when asked. None leaves the answer to the broker, which caches them."""
        self._complete()
        seen = {question: answer for question, answer in self._seen.items() if not question.startswith(_MARKS)}
        for question in self.marked("guess"):
            if (answer := self.prober.answer(question)) == self._seen[f"guess:{question}"]:
                seen.setdefault(question, answer)
        made = tuple(path + "/" for path in self.marked("written"))
        kept = self._read_and_written()
        return {q: each for q, each in seen.items() if q in kept or not (q.partition(":")[2] + "/").startswith(made)}

    def _read_and_written(self) -> set[str]:
        """Returns the questions about files that it wrote, if their answers came from before that."""
        seen = self._seen
        replaced = [path for path in self.marked("replaced") if seen.get(f"file:{path}") == seen[f"replaced:{path}"]]
        return {f"file:{path}" for path in [*replaced, *self.marked("appended")]}

    def answer_to(self, question: str) -> str:
        """Returns the answer that the question had when it was first asked, or else the one that it has now."""
        return self._seen.get(question) or self.prober.answer(question)

    def has_started_others(self) -> bool:
        return bool(self.marked("untraced")) or (self.journal is not None and os.path.exists(self.journal.path))

    def questions(self) -> list[str]:
        return [question for question in self._seen if not question.startswith(_MARKS)]

    @contextlib.contextmanager
    def apart(self) -> Iterator[Stretch]:
        """Tells all that is read meanwhile, even if it was read before."""
        stretch, before = Stretch(), self._seen
        self._seen = {f"temporary:{folder}": None for folder in self.marked("temporary")}
        try:
            yield stretch
            self.quietly(self.note_libraries)
            stretch.questions = [*self.questions(), *self.marked("guess")]
            reads_own_file = any(f"written:{each.partition(':')[2]}" in before for each in stretch.questions)
            stretch.has_effects = bool(self.marked("written") or self.marked("untraced")) or reads_own_file
        finally:
            self._seen = self._seen | before

    def marked(self, mark: str) -> list[str]:
        return [question[len(mark) + 1 :] for question in list(self._seen) if question.startswith(f"{mark}:")]

    def _complete(self) -> None:
        """Add what can be learned only at the end."""
        for question, answer in self.journal.told() if self.journal else ():
            self._seen.setdefault(question, answer)
        self.note_libraries()

    def new_libraries(self) -> list[str]:
        return sorted(loaded_libraries() - self._libraries) if self._has_loaded_code else []

    def note_libraries(self) -> None:
        for path in self.new_libraries():
            self._libraries.add(path)
            if os.path.isfile(path):
                self.note("file", path)

    def keep(self, question: str, answer: str | None) -> bool:
        """Returns whether it is new."""
        if question in self._seen:
            return False
        self._seen[question] = answer
        if self.journal:
            self.journal.tell(question, answer)
        return True

    def is_first(self) -> bool:
        """Returns whether this is the generator's own process, and none that it started."""
        return self.journal is not None and self.journal.is_own()

    def quietly(self, action: Callable[..., T], *arguments: Any) -> T | None:
        """Run our own code, whose reading is not the generator's."""
        thread = get_ident()
        if thread in self._busy:
            return None
        self._busy.add(thread)
        try:
            return action(*arguments)
        finally:
            self._busy.discard(thread)

    def is_quiet(self) -> bool:
        return get_ident() in self._busy

    def note(self, kind: str, raw_path: Any) -> None:
        path = absolute(raw_path)
        question = f"{kind}:{path}"
        if path is None or question in self._seen or self.is_ignored(path):
            return
        if f"written:{path}" in self._seen and f"appended:{path}" not in self._seen:
            return
        deferred = kind == "file" and is_installed(path) and os.path.isfile(path)
        self.keep(question, None if deferred else self.prober.answer(question))
        if deferred:
            self.on_installed_file(path)

    def note_lookup(self, name: str, folders: Sequence[Any]) -> None:
        """Note the places that an import searches, up to the one that has the module."""
        for folder in folders:
            if isinstance(folder, str) and not folder.endswith(".zip"):
                path = os.path.join(folder, name)
                self.note("module", path)
                if self._seen.get(f"module:{absolute(path)}", ABSENT) not in (ABSENT, name):
                    return

    def note_modules(self, folder: str, names: Collection[str]) -> list[str]:
        """Note that a folder would be searched for many modules. Returns those that it has."""
        folder = os.path.abspath(folder)
        stems, is_site = self.prober.listing(folder) or {}, folder.endswith("-packages")
        if not self.is_ignored(folder + "/"):
            for name in names:
                question = f"module:{folder}/{name}"
                self._seen.setdefault(question, self.prober.answer(question) if is_site or name in stems else ABSENT)
        return [name for name in names if name in stems]

    def is_ignored(self, path: str) -> bool:
        return (
            is_virtual(path)
            or path.startswith(OURS)
            or is_stdlib(path)  # the interpreter's version stands for it
            or path.startswith(f"{self.prober.build}/{STATE_FOLDER}/")
            or "/__pycache__" in path
            # torch reads this of every installed package, which would make each of them an input.
            or path.endswith("-info/entry_points.txt")
        )

    def is_in_checkout(self, path: str) -> bool:
        return path.startswith(tuple(folder + "/" for folder in (self.cwd, *self.checkout))) and not is_installed(path)
