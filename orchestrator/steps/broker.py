"""The process that does the steps which ninja asks for, a thread for each.

One process saves a Python start for each step, and gives the warm servers and all children one owner.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import sys
import threading
import traceback
from typing import TYPE_CHECKING

from ..remote.settings import cache_settings
from .files import read_json, scratch_folder
from .job import Job, Services
from .processes import kill_session, process_info
from .records import plan_path
from .report import describe_failure
from .roots import Roots
from .runner import Runner, perform_locally
from .schema import Json, Plan, Step
from .state import load_prober, lock_folder, save_prober

if TYPE_CHECKING:
    from ..remote.sharing import Sharing


class Broker:
    def __init__(self, settings: Json) -> None:
        self.build: str = settings["build"]
        self.driven: bool = settings["driven"]
        self.sharing = _sharing(settings)
        services = Services(load_prober(self.build), settings["folder"])
        self.runner = Runner(services, self.sharing.perform if self.sharing else perform_locally)
        self._steps: dict[str, tuple[Step, Roots]] = {}
        self._loading = threading.Lock()
        self._precompiled: set[str] = set()  # targets, in this run of ninja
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
        """The driver says when each run of ninja begins and ends, and asks how many jobs it may have."""
        services = self.runner.services
        if order == "begin":
            services.warm.drop_outdated(services.prober)
            self._precompiled.clear()
            if self.sharing:
                self.sharing.begin()
        elif order.startswith("jobs="):
            return False, str(self.sharing.remote_jobs(int(order[5:])) if self.sharing else 0)
        else:
            save_prober(services.prober)  # so that the check after ninja need not read large files again
        return False, ""

    def _answer(self, step_id: str, local: str) -> tuple[bool, str]:
        found = self._find(step_id, local)
        if found is None:
            return True, f"error: {step_id} is no longer in the plan; run `orchestrate build`\n"
        event = self.runner.run(*found)
        if self.sharing:
            event["warnings"] = [*event["warnings"], *self.sharing.take_notices()]
        failed = event["status"] == "failed"
        if self.driven:
            return failed, json.dumps(event) + "\n"
        warnings = "".join(f"warning: {warning}\n" for warning in event["warnings"])
        return failed, warnings + (describe_failure(event, self.build, found[0]) + "\n" if failed else "")

    def _precompile(self, waiting: Step) -> None:
        target = waiting["id"].partition("/")[0]
        with self._loading:
            if target in self._precompiled:
                return
            self._precompiled.add(target)
            ours = (pair for name, pair in self._steps.items() if name.startswith(f"{target}/compile/"))
            found = next((pair for pair in ours if pair[0]["args"].get("precompile")), None)
        if found:
            from .precompiled import make_in_background

            step, roots = found
            make_in_background(Job({**step, "id": f"{target}/precompile"}, roots, self.runner.services))

    def _find(self, step_id: str, local: str) -> tuple[Step, Roots] | None:
        with self._loading:
            found = self._steps.get(step_id)
            if found is None or found[0]["local"] != local:
                plan: Plan | None = read_json(plan_path(self.build, step_id.partition("/")[0]))
                if plan is not None:
                    roots = Roots(plan["roots"])
                    self._steps.update((step["id"], (step, roots)) for step in plan["steps"])
                found = self._steps.get(step_id)
        return found if found and found[0]["local"] == local else None


def _sharing(settings: Json) -> Sharing | None:
    """Plain ninja and `load` give no settings, and then the variables count."""
    if not (settings.get("cache") or cache_settings(os.environ, "/"))["location"] and not settings.get("scheduler"):
        return None
    from ..remote.sharing import Sharing

    return Sharing(settings)


def main() -> None:
    settings = json.load(sys.stdin)
    listener = socket.socket(fileno=settings["listener"])
    listener.set_inheritable(False)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    signal.signal(signal.SIGINT, signal.default_int_handler)  # children would inherit an ignored one
    broker = Broker(settings)
    try:
        if not broker.driven:
            lock_folder(broker.build, on_wait=lambda: None)
            os.makedirs(scratch_folder(broker.build), exist_ok=True)
        while process_info(settings["owner"]):
            if select.select([listener], [], [], 0.05)[0]:
                threading.Thread(target=broker.serve, args=[listener.accept()[0]], daemon=True).start()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        broker.runner.services.warm.refuse_new()
        kill_session(os.getpid())
        if broker.sharing:
            broker.sharing.close()
        shutil.rmtree(settings["folder"], ignore_errors=True)
        # A thread may be starting a compiler right now: the last thing to do is to end it.
        kill_session(os.getpid())
        os._exit(0)
