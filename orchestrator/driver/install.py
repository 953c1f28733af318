"""Copies one built target into a prefix."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections.abc import Callable

from ..errors import UsageError
from ..export.prefix import PrefixLayout, share_folder
from ..runtime.shipping import ship_checks
from ..steps.files import read_json, read_text, remove, write_file
from ..steps.records import RecordStore, Survey
from ..steps.state import load_prober
from .folder import locked, remove_made
from .plans import Summary, choose_targets, current_summaries, read_plan
from .request import Request


def target_to_install(request: Request, prefix: str, on_wait: Callable[[], None]) -> Summary:
    """Raises whatever can be known to be wrong before anything is built."""
    if os.path.exists(prefix) and not os.path.isdir(prefix):
        raise UsageError(f"the prefix {prefix} is a file; give --prefix a folder")
    with locked(request, on_wait):
        survey = Survey(RecordStore(request.build), load_prober(request.build))
        chosen, _ = choose_targets(request, current_summaries(request, survey), None)
    if len(chosen) > 1:
        raise UsageError(f"a prefix holds one target; choose one with -t: {', '.join(sorted(s.name for s in chosen))}")
    (summary,) = chosen
    present = read_json(os.path.join(prefix, share_folder(summary.library), "registry.json"))
    if isinstance(present, dict) and present.get("target", summary.name) != summary.name:
        raise UsageError(
            f"{prefix} holds the target {present['target']} of {summary.library}, and a prefix holds one target; "
            f"install {summary.name} into another"
        )
    return summary


def install(request: Request, target: str, prefix: str, on_wait: Callable[[], None]) -> list[str]:
    """Returns the installed files. Those of an earlier install that are not among them are removed."""
    with locked(request, on_wait):
        plan = read_plan(request.build, target)
        layout = PrefixLayout(plan, prefix)
        for path, source in layout.copies.items():
            _copy(source, os.path.join(prefix, path))
    for path, text in layout.texts.items():
        write_file(os.path.join(prefix, path), text)
    share = os.path.join(prefix, share_folder(plan["target"]["library"]))
    checks = [os.path.relpath(path, prefix) for path in ship_checks(plan, share)]
    installed = sorted([*layout.copies, *layout.texts, *checks])
    ledger = os.path.join(share, "installed.txt")
    if os.path.exists(ledger):
        remove_made(prefix, set(filter(None, read_text(ledger).split("\n"))) - set(installed))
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
