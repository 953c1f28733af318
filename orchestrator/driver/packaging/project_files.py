"""Which of a project's files a build used, and which of those may go into an sdist."""

import glob
import os
import subprocess
from collections.abc import Iterable, Iterator
from itertools import groupby

from ...base.code import PACKAGE
from ...base.errors import UsageError
from ...base.files import is_within
from ...base.roots import Roots
from ...model.steps import Plan
from ...plan.stored import read_summary
from ...tracking.inputs import ABSENT, is_installed, matching_paths
from ...tracking.records import RecordStore

_NAMES_ONE_PATH = ("file", "exists", "imports", "mode", "status", "link")
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")

IGNORED = "ignored by git"


def paths_used(plan: Plan) -> set[str]:
    """Returns the files and folders that a built target read or saw, less what it wrote and what belongs to
    its tools.
    """
    build, store = plan.roots["build"], RecordStore(plan.roots["build"])
    summary = read_summary(build, plan.target.name)
    records = list(filter(None, map(store.read, plan.steps)))
    asked = [summary.all_inputs if summary else {}, *(record.inputs for record in records)]
    asked += map(store.shared_or_lost, {name for record in records for name in record.shared})
    questions = {question for each in asked for question, answer in each.items() if answer != ABSENT}
    paths = {path for question in questions for path in _paths_in(question)}
    paths |= set(_linked_files(Roots(plan.roots).expand_all(plan.target.link_libraries)))
    paths -= {path for record in records for path in record.side_outputs if f"file:{path}" not in record.inputs}
    not_its_own = [build, PACKAGE, plan.roots.get("toolchain", "\0")]
    return {
        path
        for path in map(os.path.normpath, paths)
        if not (is_installed(f"{path}/") or any(is_within(path, folder) for folder in not_its_own))
        and "__pycache__" not in path.split("/")
        and os.path.exists(path)
        and not _is_in_an_environment(path, plan.roots["project"])
    }


def _paths_in(question: str) -> Iterator[str]:
    """See tracking/inputs.py."""
    kind, _, subject = question.partition(":")
    if kind in _NAMES_ONE_PATH or (kind == "which" and "/" in subject):
        yield subject
    elif kind == "glob":
        yield from matching_paths(subject)
    elif kind == "dir" and os.path.isdir(subject):
        yield subject
        yield from (os.path.join(subject, name) for name in os.listdir(subject))


def _linked_files(words: list[str]) -> Iterator[str]:
    yield from filter(os.path.isabs, words)
    names = [word[2:] for word in words if word.startswith("-l")]
    patterns = [glob.escape(name[1:]) if name.startswith(":") else f"lib{glob.escape(name)}.*" for name in names]
    for folder in [word[2:] for word in words if word.startswith("-L/")] + list(filter(os.path.isdir, words)):
        yield from (path for pattern in patterns for path in glob.glob(f"{glob.escape(folder)}/{pattern}"))


def _is_in_an_environment(path: str, project: str) -> bool:
    """An environment that holds the project itself does not count."""
    while not is_within(project, path) and path != "/":
        if any(os.path.exists(os.path.join(path, mark)) for mark in _MARKS_OF_AN_ENVIRONMENT):
            return True
        path = os.path.dirname(path)
    return False


def reasons_to_leave_out(paths: Iterable[str], folder: str) -> dict[str, str]:
    """Returns a reason for each of the paths that no sdist of `folder` may hold."""
    reasons, real = {}, {}
    for path in paths:
        if not is_within(path, folder):
            reasons[path] = "outside the project"
        elif not is_within(destination := os.path.realpath(path), folder):
            reasons[path] = "a link out of the project"
        elif ".git" in os.path.relpath(destination, folder).split("/"):
            reasons[path] = "git's own"
        else:
            real[path] = {destination, os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))}
    # A repository that ignores the whole project, such as an sdist unpacked in its dist/, has no say in it.
    if not _ignored([os.path.join(folder, "pyproject.toml")]):
        ignored = _ignored({place for places in real.values() for place in places if place != folder})
        reasons |= {path: IGNORED for path, places in real.items() if places & ignored}
    return reasons


def _ignored(paths: Iterable[str]) -> set[str]:
    """git is asked in the checkout nearest to each, which may be a submodule."""
    ignored: set[str] = set()
    for checkout, inside in groupby(sorted(paths, key=_checkout_of), _checkout_of):
        if not checkout:
            continue
        names = b"\0".join(os.fsencode(f"./{os.path.relpath(path, checkout)}") for path in inside)
        try:
            done = subprocess.run(
                ["git", "check-ignore", "-z", "--stdin"], input=names, cwd=checkout, capture_output=True
            )
        except FileNotFoundError:
            raise UsageError(f"an sdist leaves out what git ignores in {checkout}, so install git") from None
        if done.returncode > 1:
            raise UsageError(f"git cannot say what it ignores in {checkout}: {os.fsdecode(done.stderr).strip()}")
        ignored.update(os.path.normpath(f"{checkout}/{os.fsdecode(name)}") for name in done.stdout.split(b"\0")[:-1])
    return ignored


def _checkout_of(path: str) -> str:
    while (path := os.path.dirname(path)) != "/":
        if os.path.exists(os.path.join(path, ".git")):
            return path
    return ""
