"""Copies one built target into a prefix."""

import filecmp
import os
import shutil
from collections.abc import Callable

from ...base.errors import UsageError
from ...base.files import read_json, remove, remove_made, text_if_there, write_file
from ...export.package import BASE
from ...export.packaging.checks import install_checks
from ...export.packaging.prefix import PrefixLayout, share_folder
from ...model.registry import parse_registry
from ...plan.stored import Summary, read_plan
from ..build.folder import locked, surveyed
from ..build.plans import choose_targets, current_summaries
from ..workspace import Workspace


def target_to_install(workspace: Workspace, prefix: str, on_wait: Callable[[], None]) -> Summary:
    """Raises whatever can be known to be wrong before anything is built."""
    if os.path.exists(prefix) and not os.path.isdir(prefix):
        raise UsageError(f"the prefix {prefix} is a file; give --prefix a folder")
    with surveyed(workspace, on_wait) as survey:
        chosen, _ = choose_targets(workspace, current_summaries(workspace, survey), None)
    if len(chosen) > 1:
        raise UsageError(f"a prefix holds one target; choose one with -t: {', '.join(sorted(s.name for s in chosen))}")
    (summary,) = chosen
    present = parse_registry(read_json(os.path.join(prefix, share_folder(summary.library), "registry.json")))
    if present and present.target.name != summary.name:
        raise UsageError(
            f"{prefix} holds the target {present.target.name} of {summary.library}, and a prefix holds one target; "
            f"install {summary.name} into another"
        )
    return summary


def install(workspace: Workspace, target: str, prefix: str, on_wait: Callable[[], None]) -> list[str]:
    """Returns the installed files. Those of an earlier install that are not among them are removed."""
    with locked(workspace, on_wait):
        plan = read_plan(workspace.build, target)
        layout = PrefixLayout(plan, prefix)
        texts = layout.texts()
        for path, source in layout.copies.items():
            _copy(source, os.path.join(prefix, path))
    for folder in layout.package.include_dirs:  # CMake refuses one that is missing
        if folder.startswith(BASE):
            os.makedirs(folder.replace(BASE, prefix), exist_ok=True)
    for path, text in texts.items():
        write_file(os.path.join(prefix, path), text)
    share = os.path.join(prefix, share_folder(plan.target.library))
    checks = [os.path.relpath(path, prefix) for path in install_checks(plan, share)]
    installed = sorted([*layout.copies, *texts, *checks])
    ledger = os.path.join(share, "installed.txt")
    remove_made(prefix, set(filter(None, text_if_there(ledger).split("\n"))) - set(installed))
    write_file(ledger, "".join(f"{path}\n" for path in installed))
    return installed


def _copy(source: str, destination: str) -> None:
    """An equal file keeps its time stamp, and a program that has the old library open keeps running."""
    if os.path.isfile(destination) and filecmp.cmp(source, destination, shallow=False):
        return
    os.makedirs(os.path.dirname(destination), exist_ok=True)
    partial = f"{destination}.{os.getpid()}.tmp"
    try:
        shutil.copy(source, partial)
        os.replace(partial, destination)
    finally:
        remove(partial)
