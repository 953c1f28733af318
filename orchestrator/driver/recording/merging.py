"""Turns what a program asked for into the user's files, and keeps only what then builds."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...base.spool import UNCLEAR
from ...base.typed_json import Json
from ...manifest.families.names import has_lookup, looked_up_names
from ...manifest.project import Project
from ...manifest.text.additions import flow
from ...manifest.text.nodes import Node, Problems
from ...plan.planner import check_target_names, load_project
from ...tracking.inputs import Prober
from ..workspace import Workspace
from . import discovery
from .checking import not_made, refuse_what_fails
from .edits import Edits
from .listed import ListedKernel, Row
from .rows import RecordedRows
from .sightings import Sighting, targets_of
from .trials import Try, trying

Counted = list[tuple[Json, int]]  # These are the spool's entries from operators, `load` and lookups.


class Merged(NamedTuple):
    tables: list[RecordedRows]
    sightings: list[Sighting]  # These are the ones that should have been kept.
    failure: str = ""  # This kept the project from building, and is not the recording's doing.


def open_project(workspace: Workspace) -> Project | None:
    """It makes no plan, since the files that `variants_from` names need not exist yet."""
    if not os.path.exists(workspace.manifest):
        return None
    project = load_project(workspace.manifest, workspace.overrides, Prober(os.environ))
    check_target_names(project, workspace.targets)
    project.problems.raise_if_any()
    return project


def merge(
    workspace: Workspace,
    folder: str,
    discovers: bool,
    counted: Counted,
    sightings: list[Sighting],
    tell: Callable[[str], None],
) -> Merged:
    edits = Edits()
    with trying(workspace.build) as attempt:
        while True:
            try:
                merged, added = _Round(workspace, folder, edits, attempt).write(discovers, counted, sightings)
                if not added:
                    return merged
                count = len({each.kernel for each in added})
                tell(f"building {count} new kernel{'s' * (count != 1)}, to check them")
                failure = refuse_what_fails(workspace, added)
                has_refused = any(each.refusal for each in added)
                unmade = [] if failure or has_refused else not_made(workspace, added)
            except BaseException:
                edits.undo()  # The spool stays, so the next recording tries again.
                raise
            if not (unmade or has_refused):
                return merged._replace(failure=failure)
            for each in unmade:
                each.row_has_failed = True
            edits.undo()


class _Round:
    def __init__(self, workspace: Workspace, folder: str, edits: Edits, attempt: Try) -> None:
        self._workspace, self._folder, self._edits, self._attempt = workspace, folder, edits, attempt
        self._project = open_project(workspace)
        self._tables: dict[str, RecordedRows] = {}

    def write(self, discovers: bool, counted: Counted, sightings: list[Sighting]) -> tuple[Merged, list[Sighting]]:
        """Also returns the sightings that have added a variant."""
        for entry, count in counted:
            self._table_of(entry["kernel"]).add(entry["row"], entry.get("defaults") or {}, count)
        for each in sightings:
            each.kept_in, each.is_saved, each.discovered_in = {}, False, ""
        rest, listed = self._add_listed(sightings)
        if discovers and rest:
            self._discover(rest)
        tables = [table for _, table in sorted(self._tables.items()) if table.rows or table.unclear]
        for table in tables:
            self._edits.note(table.path)
            table.save()
        added = [each for each in sightings if each.kept_in and self._is_new(each)]
        if discovers and not any(each.kept_in for each in rest):
            self._edits.undo(keep={table.path for table in tables})  # No manifest is written for nothing.
        return Merged(tables, sightings if discovers else listed), added

    def _is_new(self, sighting: Sighting) -> bool:
        if sighting.is_saved:
            return any(self._edits.is_new(f"{name}.json") for row in sighting.kept_in.values() for name in row.values())
        known = (each.key for each in (self._project.all_kernels if self._project else []))
        if sighting.discovered_in not in ("", *known):
            return True
        return any(table.is_new(row) for table in self._tables.values() for row in sighting.kept_in.values())

    def _add_listed(self, sightings: list[Sighting]) -> tuple[list[Sighting], list[Sighting]]:
        """Returns the sightings that the manifest's own kernels do not answer, and those that call one of them."""
        project = self._project
        kernels = [
            ListedKernel(project, target, entry)
            for target in (targets_of(project, self._workspace.targets) if project else [])
            for entry in (project.kernels[target.scope or target.name] if project else [])
            if project and ListedKernel.is_one(entry)
        ]
        for each in kernels:
            self._table_of(each.entry.key)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
            rows = list(threads.map(partial(self._rows_for, kernels), sightings))
        for sighting, found in zip(sightings, rows, strict=True):
            for key, row in found.items():
                if sighting.refusal and UNCLEAR not in row.values:
                    row = Row({UNCLEAR: f"{sighting.label}: {sighting.refusal}"}, {})
                if kept := self._table_of(key).add(row.values, row.defaults, sighting.count, is_exact=True):
                    sighting.kept_in[key] = kept
        pairs = list(zip(sightings, rows, strict=True))
        answered = [any(row.answers_the_jit and key in each.kept_in for key, row in own.items()) for each, own in pairs]
        return [each for each, is_so in zip(sightings, answered, strict=True) if not is_so], [
            each for each, own in pairs if own
        ]

    def _rows_for(self, kernels: list[ListedKernel], sighting: Sighting) -> dict[str, Row]:
        rows: dict[str, Row] = {}
        for kernel in sorted(kernels, key=lambda each: not sighting.is_for(each.target)):
            key = kernel.entry.key
            for call in filter(kernel.is_called_by, sighting.seen.calls):
                if key not in rows or UNCLEAR in rows[key].values:
                    row = kernel.row_for(sighting, call, self._table_of(key), self._attempt)
                    rows[key] = rows[key] if key in rows and UNCLEAR in row.values else row
        return rows

    def _discover(self, sightings: list[Sighting]) -> None:
        for each in sightings:
            each.refusal = (
                each.refusal or each.seen.refusal or ("" if each.target() else "no toolchain builds for its target")
            )
        if not (sightings := [each for each in sightings if not each.refusal]):
            return
        discovery.prepare(self._workspace, self._project, self._folder, sightings, self._edits)
        project = open_project(self._workspace)
        assert project
        targets = targets_of(project, self._workspace.targets)

        def find(sighting: Sighting) -> discovery.Found | str:
            if not (target := next(filter(sighting.is_for, targets), None)):
                return f"the manifest has no target for it; add one with {flow(sighting.target())}"
            return discovery.find(project, target, self._folder, sighting, self._attempt)

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
            ways = list(threads.map(find, sightings))
        additions = discovery.Additions(project, self._folder, self._edits, self._table_at)
        # A function is saved only if no other call of it has given a row.
        with_rows = {
            each.kernel for each, way in zip(sightings, ways, strict=True) if not isinstance(way, str) and way.call
        }
        for sighting, way in zip(sightings, ways, strict=True):
            if isinstance(way, str):
                sighting.refusal = way
            elif way.call or sighting.kernel not in with_rows:
                additions.add(next(filter(sighting.is_for, targets)), sighting, way)

    def _table_at(self, path: str) -> RecordedRows:
        if path not in self._tables:
            self._tables[path] = RecordedRows(path, [], set())
        return self._tables[path]

    def _table_of(self, key: str) -> RecordedRows:
        if (path := os.path.join(self._folder, f"{key}.json")) not in self._tables:
            project = self._project
            targets = targets_of(project, self._workspace.targets) if project else []
            kernels = (each for t in targets for each in (project.kernels[t.scope or t.name] if project else []))
            node = next((each.node for each in kernels if each.key == key), None)
            known = _variants_of(project, node) if project and node and has_lookup(node) else []
            self._tables[path] = RecordedRows(path, known, looked_up_names(node) if node else None)
        return self._tables[path]


def _variants_of(project: Project, kernel: Node) -> list[Json]:
    """Returns the variants, as far as they can be read."""
    if matrices := replace(project, problems=Problems()).matrices_of(kernel, project.observer):
        matrices.widen_rows(looked_up_names(kernel))
    return [{name: each.value for name, each in row.items()} for row in (matrices.expand() if matrices else [])]
