"""Sees the programs that a generator starts, and those that it talks to.

Its own Python, as in a spawned worker, is traced like the generator. Of any other program, only what its command
names can be seen, so the step is reported as having inputs that nobody knows.
"""

from __future__ import annotations

import _posixsubprocess
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from ...base.code import PACKAGE
from ...tracking.inputs import find_program, matching_paths
from .callers import asked_by_user, asked_through, is_library_routine
from .forks import to_json
from .notebook import Notebook
from .paths import absolute

_STARTUP = "generator.tracing.startup.sitecustomize:main"
_SHELL_WORD = re.compile(r"""[<>]+&?|[;&|()`\n]|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s<>;&|()`'"\\])+""")
_QUOTED = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)""")
_SKIPS_SITECUSTOMIZE = re.compile(r"-[a-zA-Z]*[EIS]")
_ARGUMENTS, _EXECUTABLES, _CWD, _ENV = 0, 1, 4, 5  # of fork_exec, in every version


class Programs:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook

    def install(self) -> None:
        """`subprocess`, `multiprocessing` and their like all start programs so, and not all raise an audit event."""
        original: Any = _posixsubprocess.fork_exec

        def fork_exec(*arguments: Any) -> Any:
            return original(*(self._notebook.quietly(self._on_fork_exec, list(arguments)) or arguments))

        _posixsubprocess.fork_exec = fork_exec
        if hasattr(sys.modules.get("subprocess"), "_fork_exec"):
            vars(sys.modules["subprocess"])["_fork_exec"] = fork_exec

    def _on_fork_exec(self, arguments: list[Any]) -> list[Any]:
        words, folder = list(map(os.fsdecode, arguments[_ARGUMENTS])), absolute(arguments[_CWD]) or os.getcwd()
        places = (os.path.join(folder, os.fsdecode(each)) for each in arguments[_EXECUTABLES])
        program = next(filter(None, (find_program(place, {}) for place in places)), None)
        journal = self._notebook.journal
        if not (journal and program and _is_traceable(program, words) and not is_library_routine()):
            self.on_start(words[0], words, folder, program)
            return arguments
        if program != sys.executable:
            self._note_program(words[0], program)
        given = arguments[_ENV]
        env = dict(os.environ) if given is None else dict(os.fsdecode(each).split("=", 1) for each in given)
        order = [self._notebook.prober.build, journal.path, self._notebook.checkout, env.get("PYTHONPATH")]
        startup = os.path.join(PACKAGE, *_STARTUP.split(".")[:-1])
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [startup, env.get("PYTHONPATH")]))
        env["ORCHESTRATOR_TRACE"] = to_json(order)
        arguments[_ENV] = [os.fsencode(f"{name}={value}") for name, value in env.items()]
        return arguments

    def on_system(self, command: Any) -> None:
        self.on_start("/bin/sh", ["sh", "-c", command])

    def on_spawn(self, program: Any, arguments: Any, *_: Any) -> None:
        self.on_start(os.fsdecode(program) if not isinstance(program, int) else "", arguments)

    def on_connect(self, _: Any, address: Any) -> None:
        """A local socket is how `multiprocessing` reaches workers, which are traced."""
        if isinstance(address, tuple) and not is_library_routine():
            self._notebook.keep("untraced:uses the network", None)

    def on_start(self, name: str, arguments: Any, folder: str = ".", program: str | None = None) -> None:
        is_routine = is_library_routine() or asked_through("platform", "ctypes.util", "uuid")
        if is_routine and not asked_by_user():
            return
        words = list(map(os.fsdecode, arguments))
        self._note_program(name, program or find_program(name, os.environ))
        for word in words:
            if (path := absolute(os.path.join(folder, word))) and os.path.isfile(path):
                self._notebook.note("file", path)
            else:
                self._guess(word, folder)
        is_shell = os.path.basename(name).endswith("sh") and len(words) > 2 and re.fullmatch(r"-\w*c", words[1])
        started = list(self._note_shell_command(words[2], folder)) if is_shell else []
        if not is_routine:
            self._notebook.keep(f"untraced:runs {os.path.basename(next(iter(started), name))}", None)

    def _note_program(self, name: str, path: str | None) -> None:
        if name and "/" not in name:
            self._notebook.keep(f"which:{name}", None)
        self._notebook.note("file", path or (name if "/" in name else None))

    def _note_shell_command(self, command: str, folder: str) -> Iterator[str]:
        """Yields the programs in it."""
        for name in re.findall(r"\$\{?([A-Za-z_]\w*)", command):
            self._notebook.keep(f"env:{name}", None)
        words, folders = _SHELL_WORD.findall(command), [folder]
        for before, written in zip([";", *words], words):
            word = _QUOTED.sub(lambda match: "".join(filter(None, match.groups())), written)
            if before == "cd":
                folders.append(os.path.join(folders[-1], word))
            elif before in ";&|(`\n" and "/" not in word and (program := find_program(word, os.environ)):
                self._note_program(word, program)
                yield word
            elif not before.startswith(">"):
                for each in folders:
                    self._guess(os.path.expandvars(word), each)

    def _guess(self, word: str, folder: str) -> None:
        """A word may name an input, also as in `--table=FILE`. If the program changes that, it was none."""
        notebook = self._notebook
        for path in (absolute(os.path.join(folder, each)) for each in {word, word.partition("=")[2]} if each):
            if not path or notebook.is_ignored(path) or notebook.prober.is_ours(path):
                continue
            questions = [f"file:{path}"] if os.path.isfile(path) else []
            if notebook.is_in_checkout(path + "/") and os.path.isdir(path):
                questions.append(f"dir:{path}")
            elif notebook.is_in_checkout(path) and re.search(r"[*?]", word) and (matches := matching_paths(path)):
                files = (each for each in matches if os.path.isfile(each) and not notebook.prober.is_ours(each))
                questions += [f"glob:{path}", *(f"file:{each}" for each in files)]
            for question in questions:
                notebook.keep(f"guess:{question}", notebook.prober.answer(question))


def _is_traceable(program: str, words: list[str]) -> bool:
    if not os.path.samefile(program, sys.executable):
        return False
    for before, word in zip(["", *words[1:]], words[1:]):
        if _SKIPS_SITECUSTOMIZE.match(word) and not word.startswith(("-W", "-X")):
            return False
        if word in ("-c", "-m") or not (word.startswith("-") or before in ("-W", "-X")):
            break
    return True
