"""The process that does the steps which ninja asks for, a thread for each.

One process saves a Python start for each step, and gives the warm servers and all children one owner.
"""

from __future__ import annotations

import contextlib
import os
import select
import socket
import sys
import threading
import traceback
from typing import TYPE_CHECKING

from ..base.files import read_bytes, scratch_folder, state_path, write_file
from ..base.locks import folder_lock
from ..base.processes import process_info
from ..base.roots import Roots
from ..base.servers import serving
from ..base.typed_json import dumps, loads, read_as
from ..model.sharing import BrokerSettings, SharingSettings, cache_settings
from ..model.steps import CompileArgs, Event, Plan, Step
from ..steps.job import Job, Services
from ..steps.report import describe_failure
from ..steps.runner import Runner, perform_locally
from ..tracking.records import DUE_FILE, plan_path
from ..tracking.saved_digests import load_prober, save_prober

if TYPE_CHECKING:
    from .sharing import Sharing


class Broker:
    def __init__(self, settings: BrokerSettings, folder: str) -> None:
        self.build, self.driven = settings.build, settings.driven
        self.sharing = _sharing(settings.sharing)
        services = Services(load_prober(self.build), folder)
        self.runner = Runner(services, self.sharing.perform if self.sharing else perform_locally)
        if settings.sharing.cluster:  # its groups stay whole: here, they already hold one of the local jobs
            Runner(services)
        else:
            services.scheduler.limit = None
        self._steps: dict[str, tuple[Step, Roots]] = {}
        self._loading = threading.Lock()
        self._precompiled: set[str] = set()  # targets, in this run of ninja
        self._is_planned = False  # whether the scheduler has been told what this run of ninja will ask for
        services.on_warm_wait = self._precompile

    def serve(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            try:
                words = connection.makefile().readline().split()
                failed, text = self._obey(*words) if len(words) == 1 else self._answer(*words)
            except Exception:
                failed, text = True, f"internal error; please report it\n{traceback.format_exc()}"
            connection.sendall(f"{failed:d}{text}".encode(errors="replace"))

    def _obey(self, order: str) -> tuple[bool, str]:
        """The driver says when each run of ninja begins and ends, and asks about jobs and declarations."""
        services = self.runner.services
        if order.startswith("begin="):
            services.prober.build_began_ns = int(order[6:])
            services.warm.drop_outdated(services.prober)
            services.store.forget()
            self._precompiled.clear()
            if self.sharing:
                self.sharing.begin()
        elif order.startswith("jobs="):
            return False, str(self.sharing.remote_jobs(int(order[5:])) if self.sharing else 0)
        elif order.startswith("ask="):
            from ..steps.codegen.declarations import Question, answer

            path = os.path.join(services.private_folder, os.path.basename(order[4:]))
            write_file(path, dumps(answer(loads(Question, read_bytes(path)), services)))
        elif order.startswith("slots="):
            services.scheduler.limit = int(order[6:]) or None
        elif order == "due":
            services.scheduler.begin(self._due(), self._run)
            self._is_planned = True
        else:
            services.scheduler.stop()
            self._is_planned = False
            save_prober(services.prober)  # so that the check after ninja need not read large files again
        return False, ""

    def _answer(self, step_id: str, local: str) -> tuple[bool, str]:
        found = self._find(step_id, local)
        if found is None:
            return True, f"error: {step_id} is no longer in the plan; run `orchestrate build`\n"
        event = self.runner.services.scheduler.run(found[0]) if self._is_planned else self.runner.run(*found)
        if self.sharing:
            event = event._replace(warnings=[*event.warnings, *self.sharing.take_notices()])
        failed = event.status == "failed"
        if self.driven:
            return failed, dumps(event) + "\n"
        warnings = "".join(f"warning: {warning}\n" for warning in event.warnings)
        return failed, warnings + (f"error: {describe_failure(event, self.build, found[0])}\n" if failed else "")

    def _run(self, step: Step, is_early: bool) -> Event:
        return self.runner.run(step, self._steps[step.id][1], is_extra=is_early)

    def _due(self) -> list[Step]:
        due = loads(dict[str, str], read_bytes(state_path(self.build, DUE_FILE)))
        return [found[0] for step_id, local in due.items() if (found := self._find(step_id, local))]

    def _precompile(self, waiting: Step) -> None:
        with self._loading:
            if waiting.target in self._precompiled:
                return
            self._precompiled.add(waiting.target)
            ours = [pair for pair in self._steps.values() if pair[0].target == waiting.target]
        for step, roots in ours:
            if isinstance(step.args, CompileArgs) and step.args.precompile:
                from ..steps.compile.precompiled import make_in_background

                make_in_background(Job(step._replace(kind="precompile"), roots, self.runner.services))
                return

    def _find(self, step_id: str, local: str) -> tuple[Step, Roots] | None:
        with self._loading:
            found = self._steps.get(step_id)
            if found is None or found[0].local != local:
                # An id is also the path of the step's record, which lies in its target's folder.
                if plan := read_as(Plan, plan_path(self.build, step_id.partition("/")[0])):
                    roots = Roots(plan.roots)
                    self._steps.update((step.id, (step, roots)) for step in plan.steps)
                found = self._steps.get(step_id)
        return found if found and found[0].local == local else None


def _sharing(settings: SharingSettings) -> Sharing | None:
    if not (settings.cache or cache_settings(os.environ, "/")).location and not settings.cluster:
        return None
    from .sharing import Sharing

    return Sharing(settings)


def main(descriptor: str, folder: str) -> None:
    settings = loads(BrokerSettings, sys.stdin.readline())
    broker = Broker(settings, folder)
    cleanups = [broker.runner.services.warm.refuse_new, *([broker.sharing.close] if broker.sharing else [])]
    with serving(descriptor, folder, *cleanups) as listener:
        if not broker.driven:
            folder_lock(broker.build).acquire()
            os.makedirs(scratch_folder(broker.build), exist_ok=True)
        while process_info(settings.owner):
            if select.select([listener], [], [], 0.05)[0]:
                threading.Thread(target=broker.serve, args=[listener.accept()[0]], daemon=True).start()
