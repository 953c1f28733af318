"""The part of this package that a step runs, as a digest. It keys the step, so other edits keep a team's cache.

There is no list to keep: the modules are found from the names in the step, by following imports and further names.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from functools import cache

from ..base.code import PACKAGE
from ..base.files import digest_of, read_text

_RUNNER = "steps.runner"
_NAME = re.compile(r'"(\w+(?:\.\w+)+):\w+\\?"')
_IMPORT = re.compile(r"^ *from (?:orchestrator|(\.+))([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_ONLY_FOR_MYPY = re.compile(r"^if TYPE_CHECKING:\n(?:(?:    .*)?\n)*", re.MULTILINE)


def modules_named_in(text: str) -> frozenset[str]:
    return frozenset(_NAME.findall(text))


def files_run_by(modules: Iterable[str]) -> dict[str, str]:
    """Their texts, by path within the package."""
    files: dict[str, str] = {}
    pending, seen = [tuple(name.split(".")) for name in (_RUNNER, *modules)], set[tuple[str, ...]]()
    for parts in pending:
        for file in () if parts in seen else ("/".join(parts) + ".py", "/".join([*parts, "__init__.py"])):
            if os.path.isfile(f"{PACKAGE}/{file}"):
                files[file] = read_text(f"{PACKAGE}/{file}")
                pending += [parts[:-1], *_needs_of(file, files[file])]
        seen.add(parts)
    return files


@cache
def _needs_of(file: str, text: str) -> list[tuple[str, ...]]:
    needs = [tuple(name.split(".")) for name in modules_named_in(text)]
    for dots, below, names in _IMPORT.findall(_ONLY_FOR_MYPY.sub("", text)):
        module = (*file.split("/")[: -len(dots) if dots else 0], *filter(None, below.split(".")))
        needs += [module, *((*module, name) for name in re.findall(r"\w+", names) if name.islower())]  # may be modules
    return needs


def code_digest(modules: Iterable[str]) -> str:
    return digest_of(json.dumps(files_run_by(modules), sort_keys=True))
