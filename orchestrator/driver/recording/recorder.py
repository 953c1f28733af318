"""`record`: runs a command with a spool to count in, and merges what it counted into a folder of files."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ...base.errors import UsageError
from ...base.files import read_bytes, write_file
from ...base.locks import Lock
from ...base.spool import VARIABLE, entries_in
from ...base.typed_json import Json
from ...generator.tilelang.jit_calls import WATCH_LIST, Watched
from ...manifest.families.arguments import Filler
from ...manifest.fields import NAME_PATTERN
from ...manifest.kernels import placeholders
from ...manifest.paths import path_at
from ...manifest.project import KernelEntry, Project, TargetEntry
from ...manifest.text.nodes import Node, Problems, plain
from ...model.values import Scalar, parameter_name
from ...plan.planner import check_target_names, load_project
from ...tracking.inputs import Prober
from ..caller_environment import RECORDING_STARTUP
from ..workspace import Workspace
from .rows import RecordedRows

_SPOOLS = ".recording"


class Recording:
    """Without a workspace, calls of the JIT are not seen."""

    def __init__(self, workspace: Workspace | None, folder: str) -> None:
        self.folder, self._spools = folder, os.path.join(folder, _SPOOLS)
        self._kernels: list[tuple[TargetEntry, KernelEntry]] = []
        if workspace:
            # No plan: the files that `variants_from` names need not exist yet.
            self._project = project = load_project(workspace.manifest, workspace.overrides, Prober(os.environ))
            check_target_names(project, workspace.targets)
            project.problems.raise_if_any()
            chosen = (project.targets[name] for name in workspace.targets or project.targets)
            targets = (each for target in chosen for each in target.archs or [target])
            self._kernels = [(each, kernel) for each in targets for kernel in project.kernels[each.scope or each.name]]

    def run(self, command: Sequence[str]) -> int:
        """Returns its exit status, as a shell would give it."""
        write_file(os.path.join(self._spools, ".gitignore"), "*\n")
        with self._lock().held():
            spool = tempfile.mkdtemp(dir=self._spools)
            in_use = Lock(f"{spool}.lock").acquire()
        try:
            env = os.environ | {VARIABLE: spool}
            if watched := [self._watched(*each) for each in self._kernels if each[1].spec.function]:
                write_file(os.path.join(spool, WATCH_LIST), json.dumps(watched))
                env["PYTHONPATH"] = os.pathsep.join(filter(None, [RECORDING_STARTUP, env.get("PYTHONPATH")]))
            return _status_of(command, env)
        finally:
            in_use.release()

    def merge(self) -> list[RecordedRows]:
        """Takes in every spool that is no longer in use, such as that of a `record` that was itself killed."""
        with self._lock().held():
            spools = [each.path for each in os.scandir(self._spools) if each.is_dir() and _is_free(each.path)]
            counts: Counter[bytes] = Counter()
            for file in (file for spool in spools for file in os.scandir(spool) if file.name != WATCH_LIST):
                for text, count in entries_in(read_bytes(file.path)):
                    counts[text] += count
            tables: dict[str, RecordedRows] = {}
            for entry, count in _parsed(counts):
                if (key := entry["kernel"]) not in tables:
                    tables[key] = self._table(key)
                tables[key].add(entry["row"], entry.get("defaults") or {}, count)
            filled = [table for _, table in sorted(tables.items()) if table.rows or table.unclear]
            for table in filled:
                table.save()
            for spool in spools:
                shutil.rmtree(spool, ignore_errors=True)
                os.unlink(f"{spool}.lock")
        return filled

    def _lock(self) -> Lock:
        return Lock(os.path.join(self._spools, "lock"))

    def _watched(self, target: TargetEntry, kernel: KernelEntry) -> Watched:
        spec, script, project = kernel.spec, kernel.node.get("script"), self._project
        arguments = plain(Filler({}, placeholders(target)).data(spec.codegen_args or {}))
        if isinstance(arguments, dict):
            arguments = {parameter_name(name): value for name, value in arguments.items()}
        ignored = [name for name, kind in spec.arg_types.items() if kind == "dynamic"]
        # What one target tunes is no parameter for another, since they share the rows.
        everywhere = (each for kernels in project.kernels.values() for each in kernels if each.key == kernel.key)
        ignored += [name for each in everywhere for name in _names_in(each.node.get("tune"))]
        path = os.path.realpath(path_at(script, project.observer)) if script else ""
        return Watched(kernel.key, path, spec.module or "", spec.function or "", arguments, ignored)

    def _table(self, key: str) -> RecordedRows:
        nodes = [kernel.node for _, kernel in self._kernels if kernel.key == key]
        known = [row for node in nodes[:1] for row in _variants_of(self._project, node)]
        dispatch = nodes[0].get("dispatch") if nodes else None
        looked_up = [parameter_name(each.value.text) for each in _scalars(dispatch)] + _names_in(dispatch)
        return RecordedRows(os.path.join(self.folder, f"{key}.json"), known, looked_up)


def _variants_of(project: Project, kernel: Node) -> list[Json]:
    """Returns the variants, as far as they can be read."""
    matrices = replace(project, problems=Problems()).matrices_of(kernel, project.observer)
    return [{name: each.value for name, each in row.items()} for row in (matrices.expand() if matrices else [])]


def _scalars(node: Node | None) -> list[Node]:
    items = node.value if node and isinstance(node.value, list) else []
    return [item for item in items if isinstance(item.value, Scalar)]


def _names_in(node: Node | None) -> list[str]:
    """Returns the keys of a mapping, and of the mappings in it."""
    if node is None or isinstance(node.value, Scalar):
        return []
    inner = node.value if isinstance(node.value, list) else [i for i in node.value.values() if i.keys is None]
    return [*map(parameter_name, node.keys or ()), *(name for item in inner for name in _names_in(item))]


def _is_free(spool: str) -> bool:
    lock = Lock(f"{spool}.lock")
    is_free = not spool.endswith(".d") and lock.try_acquire()
    lock.release()
    return is_free


def _parsed(counts: Counter[bytes]) -> Iterator[tuple[Json, int]]:
    for text, count in sorted(counts.items()):
        with suppress(ValueError, KeyError, TypeError):  # the machine went down before it was all on the disk
            entry = json.loads(text.decode(errors="replace"))
            if re.fullmatch(NAME_PATTERN, entry["kernel"]):
                yield entry, count


def _status_of(command: Sequence[str], env: dict[str, str]) -> int:
    try:
        child = subprocess.Popen(command, env=env, close_fds=False)
    except OSError as error:
        raise UsageError(f"cannot run {command[0]}: {error.strerror}") from None
    # The program decides what a signal means. Ctrl-C reaches it from the terminal.
    signal.signal(signal.SIGINT, lambda *_: None)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: child.send_signal(number))
    status = child.wait()
    return status if status >= 0 else 128 - status
