"""Adds the kernels that a program compiled to an included manifest: as rows where that is exact, and else
saved whole.
"""

import os
import re
import sys
from collections.abc import Callable
from typing import NamedTuple

from ...base.files import read_bytes, usual_spelling
from ...base.typed_json import Json
from ...generator.protocol import SAVED_FUNCTION
from ...generator.tilelang.jit.identity import Identity
from ...generator.tilelang.jit.seen import Call
from ...manifest.families.names import has_lookup
from ...manifest.families.saved import SAVED
from ...manifest.keys import CompileArgs, KernelSpec
from ...manifest.paths import matches_at, path_at
from ...manifest.project import KernelEntry, Project, TargetEntry, items_of
from ...manifest.text.additions import flow
from ..workspace import MANIFEST_NAME, Workspace
from .edits import Edits
from .rows import RecordedRows
from .sightings import Sighting
from .trials import Trial, Try

_TOP = """\
# `orchestrate record` wrote this file, and you may edit it. `orchestrate wheel` makes a wheel that answers the JIT.
version: 1
torch: {jit: true}
"""
_INCLUDED = """\
# `orchestrate record` adds the kernels that it discovers here, and keeps your edits.
# To build more than it saw, give a kernel `variants: {NAME: [VALUE, ...]}`. That is crossed with its rows.
version: 1
kernels:
"""


class Found(NamedTuple):
    """This is a way to make a kernel again: a call with its options, or else the saved function."""

    call: Call | None
    options: Json | None = None


def included_in(folder: str) -> str:
    return os.path.join(folder, MANIFEST_NAME)


def is_included(project: Project, folder: str) -> bool:
    root = project.read_file(project.path, project.observer, None)
    items = items_of(root and root.get("include"))
    paths = (os.path.realpath(path) for item in items for path in matches_at(item, project.observer))
    return os.path.realpath(included_in(folder)) in paths


def prepare(
    workspace: Workspace, project: Project | None, folder: str, sightings: list[Sighting], edits: Edits
) -> None:
    """Makes sure of both manifests. One that has no kernel of its own also gets the targets that were seen."""
    if project is None:
        edits.write(workspace.manifest, _TOP)
    if not os.path.exists(included_in(folder)):
        edits.write(included_in(folder), _INCLUDED)
    if project is None or not is_included(project, folder):
        edits.add_item(workspace.manifest, "include", None, os.path.relpath(included_in(folder), workspace.project))
    own = project.all_kernels if project else []
    if any(not each.node.get("targets") for each in own):  # A new target would get those kernels too.
        return
    names = set(project.targets if project else ())
    known = [each for target in (project.targets if project else {}).values() for each in target.archs or [target]]
    targets = {flow(t): (t, each) for each in sightings if (t := each.target()) and not any(map(each.is_for, known))}
    for target, sighting in targets.values():
        target |= {"chip": sighting.seen.chip} if sighting.seen.chip else {}
        if usual_spelling(sighting.seen.python) != usual_spelling(sys.executable):
            target["python"] = os.path.join(".", os.path.relpath(sighting.seen.python, workspace.project))
        names.add(name := _unused(target.get("arch", "cpu"), names))
        edits.add_item(workspace.manifest, "targets", name, target)


def find(project: Project, target: TargetEntry, folder: str, sighting: Sighting, attempt: Try) -> Found | str:
    """Returns the first way that gives the very kernel, or else why none does."""
    wanted, seen = sighting.identity, sighting.seen
    assert wanted
    roots = [call.root for call in seen.calls if call.root]
    for call in (each for each in seen.calls if each.is_factory and not (each.unwritten or sighting.row_has_failed)):
        # A row needs a parameter, so a call that passes none names its defaults.
        call = call._replace(arguments=call.arguments or call.defaults)
        if call.order and not call.arguments:
            continue
        for options in (None, seen.options):
            compile_args = None if options is None else CompileArgs.model_construct(**options)
            spec = KernelSpec.model_construct(module=call.module, function=call.function, compile_args=compile_args)
            found = attempt(project, target, Trial(spec, None, folder, call.arguments, roots))
            # The flags may name headers, which count as part of the function.
            if not isinstance(found, Identity) or (
                found.function != wanted.function and not seen.options.get("compile_flags")
            ):
                break
            if found.key == wanted.key:
                return Found(call, options)
    spec = KernelSpec.model_construct(function=SAVED_FUNCTION)
    found = attempt(project, target, Trial(spec, sighting.saved, folder, {}, []))
    if not isinstance(found, Identity):
        return f"it cannot be saved: {found}"
    if found.tilelang != wanted.tilelang:
        theirs = f"the target {target.name} has {found.tilelang}"
        return f"the program has tilelang {wanted.tilelang}, and {theirs}; set that target's `python`"
    if found.target != wanted.target:
        return f"it asks for the target {wanted.target}, and {target.name} builds for {found.target}"
    return Found(None) if found.key == wanted.key else "its function is not the same once it has been saved and read"


class Additions:
    """Writes what was found. `table_at` gives the rows of a file."""

    def __init__(self, project: Project, folder: str, edits: Edits, table_at: Callable[[str], RecordedRows]) -> None:
        self._project, self._folder, self._edits, self._table_at = project, folder, edits, table_at
        self._keys = {each.key for each in project.all_kernels}
        self._roots = {path_at(each, project.observer) for each in project.python_path}
        self._added: dict[str, tuple[str, str]] = {}

    def add(self, target: TargetEntry, sighting: Sighting, found: Found) -> None:
        call, identity = found.call, sighting.identity
        assert identity
        if call is None:
            key, folder = self._kernel_for(target, {"saved": identity.name.partition(".")[0]}, "saved")
            self._edits.write(os.path.join(folder, f"{identity.key[:12]}.json"), read_bytes(sighting.saved))
            sighting.kept_in[key], sighting.is_saved = {SAVED: identity.key[:12]}, True
            return
        entry: Json = {"module": call.module, "function": call.function}
        entry |= {} if found.options is None else {"compile_args": found.options}
        key, rows = self._kernel_for(target, entry, "variants_from" if call.arguments else None)
        if call.arguments:
            self._table_at(rows).add(call.arguments, {}, sighting.count, is_exact=True)
        sighting.kept_in[key], sighting.discovered_in = call.arguments, key
        for root in (each.root for each in sighting.seen.calls if each.root and each.root not in self._roots):
            self._roots.add(root)
            self._edits.add_item(included_in(self._folder), "python_path", None, os.path.relpath(root, self._folder))

    def _kernel_for(self, target: TargetEntry, entry: Json, place: str | None) -> tuple[str, str]:
        """Returns the key of the kernel that takes such variants, and the path that it has under the key `place`.

        A function with no parameters needs no such path.
        """
        scope = target.scope or target.name
        for kernel in (each for each in self._project.kernels[scope] if self._is_like(each, entry)):
            if place is None:
                return kernel.key, ""
            if (node := kernel.node.get(place)) and node.value.text:
                return kernel.key, path_at(node, self._project.observer)
        if (wanted := flow([scope, entry])) not in self._added:
            stem = _identifier(entry.get("function") or f"{entry['saved']}_saved")
            key = _unused(stem, self._keys, lambda each: any(map(os.path.exists, self._paths(each))))
            path = self._paths(key)[place == "saved"]
            entry = entry | ({place: os.path.basename(path)} if place else {})
            entry |= {} if place == "saved" else {"dispatch": False}
            self._edits.add_item(included_in(self._folder), "kernels", key, entry | {"targets": [scope]})
            self._keys.add(key)
            self._added[wanted] = key, path
        return self._added[wanted]

    def _paths(self, key: str) -> tuple[str, str]:
        return os.path.join(self._folder, f"{key}.json"), os.path.join(self._folder, key)

    def _is_like(self, kernel: KernelEntry, entry: Json) -> bool:
        spec = kernel.spec
        if "saved" in entry:
            return bool(spec.saved) and kernel.key.startswith(_identifier(f"{entry['saved']}_saved"))
        options = spec.compile_args and spec.compile_args.model_dump(exclude_defaults=True)
        is_plain = not (has_lookup(kernel.node) or spec.codegen_args or spec.pass_configs)
        return is_plain and (spec.module, spec.function, options) == (
            entry["module"],
            entry["function"],
            entry.get("compile_args"),
        )


def _identifier(name: str) -> str:
    word = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")[:60]
    return word if word[:1].isalpha() else f"kernel_{word}"


def _unused(stem: str, taken: set[str], is_in_use: Callable[[str], bool] = lambda name: False) -> str:
    """Macros are in capitals, so names must differ by more than their case."""
    folded = {each.upper().replace("-", "_") for each in taken}
    names = (stem if number == 1 else f"{stem}_{number}" for number in range(1, 10**6))
    return next(name for name in names if name.upper() not in folded and not is_in_use(name))
