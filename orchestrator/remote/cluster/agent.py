"""The process that does one build's steps on a worker, and keeps tilelang warm for them.

It ends, with all that it started, when its standard input closes or falls silent. So a worker that is
killed leaves no compiler running, and neither does a client that vanishes.
"""

import contextlib
import json
import os
import pickle
import select
import sys
import threading
from collections.abc import Mapping
from multiprocessing.connection import Connection

from ...base.errors import OrchestratorError
from ...base.files import is_within, read_bytes, remove, scratch_folder, text_if_there
from ...base.roots import Roots
from ...base.servers import serving
from ...base.threads import Once
from ...model.steps import Step
from ...plan.context import TargetContext
from ...plan.planner import load_project
from ...steps.job import AnyJob, Services
from ...steps.runner import Runner, note_declared_inputs, perform_locally
from ...tracking.inputs import Known, Prober
from .. import side_outputs
from ..cache.entries import digest
from ..portable import CHECKOUT_ROOTS, Checkout, mentions
from . import variables
from .messages import StepReply, TargetOrder, tilelang_identity
from .snapshot import Listing, Mirror
from .variables import Packed

LEASE_SECONDS = 60


class MirroredCheckout(Checkout):
    """Here it is plain how a path was reached: by `../` if it is in the mirror, else by its absolute name."""

    def __init__(self, roots: Mapping[str, str], prober: Prober, mirror: str) -> None:
        super().__init__(roots, prober)
        self._mirror = mirror

    def spellings(self, path: str) -> list[str]:
        short = self.roots.shorten(path)
        return [self.from_project(path) if short.startswith("/") and is_within(path, self._mirror) else short]


class Agent:
    def __init__(self, folder: str, contents: str) -> None:
        self._folder = folder
        self._mirror = Mirror(os.path.join(folder, "mirror"), contents)
        self._updating = threading.Lock()
        self._digests: Known = {}
        self._roots: dict[str, dict[str, str]] = {}
        self.services: Once[Services] = Once()  # for each environment
        self._checkouts: Once[Checkout] = Once()
        self._groups: Once[dict[str, str]] = Once()

    def serve(self, connection: Connection) -> None:
        with connection, contextlib.suppress(OSError, EOFError):
            message = connection.recv_bytes()
            try:
                order, arguments = pickle.loads(message)
                reply = {"value": getattr(self, order)(**arguments)}
            except Exception as error:
                reply = {"error": self._as_on_client(str(error) or type(error).__name__)}
            connection.send_bytes(pickle.dumps(reply, protocol=4))

    def lacks(self, digests: list[str]) -> list[str]:
        return self._mirror.lacks(digests)

    def update(self, listing: Listing, contents: dict[str, bytes]) -> None:
        with self._updating:
            self._mirror.update(listing, contents)
            self._checkouts, self._groups = Once(), Once()
            for services in list(self.services.values.values()):
                services.warm.drop_outdated(services.prober)

    def survey(self, order: TargetOrder) -> dict[str, str]:
        """Finds the target's tools as a build here would. Returns the kinds of step that cannot run, and why."""
        mirrored = {name: self._mirror.folder + path for name, path in order.roots.items()}
        os.makedirs(scratch_folder(mirrored["build"]), exist_ok=True)
        own = dict(os.environ)
        clients = variables.unpack(order.variables, own, Checkout(mirrored, Prober(own)))
        attempts = []
        # The client's CXX or CUDA_HOME may choose among several tools, or lead nowhere on this machine.
        for environ in [clients, *([own] if own != clients else [])]:
            try:
                attempts.append(self._find_tools(order, mirrored, Prober(environ, mirrored["build"], self._digests)))
            except OrchestratorError as error:
                attempts.append((dict.fromkeys(order.wanted, self._as_on_client(str(error))), {}))
            if not attempts[-1][0]:
                break
        refused, self._roots[order.target] = min(attempts, key=lambda attempt: len(attempt[0]))
        return refused

    def _find_tools(
        self, order: TargetOrder, mirrored: dict[str, str], prober: Prober
    ) -> tuple[dict[str, str], dict[str, str]]:
        project = load_project(self._mirror.folder + order.manifest, order.overrides, prober)
        project.problems.raise_if_any()
        context = TargetContext(project, project.targets[order.target], mirrored["build"])
        roots = {name: path for name, path in context.roots.paths.items() if name not in CHECKOUT_ROOTS} | mirrored
        tilelang = tilelang_identity(Checkout(roots, prober))
        missing = {"codegen": context.missing_generator, "compile": context.missing_compiler}
        reasons = {kind: missing[kind] or wanted.unmet_by(context, tilelang) for kind, wanted in order.wanted.items()}
        return {kind: reason for kind, reason in reasons.items() if reason}, roots

    def run(self, step: Step, inputs: list[bytes], packed: Packed, known_groups: list[str]) -> StepReply:
        target, roots = step.target, self._roots[step.target]
        environ = variables.unpack(packed, os.environ, Checkout(roots, Prober({})))
        identity = digest(environ)
        services = self.services.get(
            identity, lambda: Runner(Services(Prober(environ, roots["build"], self._digests), self._folder)).services
        )
        checkout = self._checkouts.get(
            (identity, target), lambda: MirroredCheckout(roots, services.prober, self._mirror.folder)
        )
        job = AnyJob(step, Roots(roots), services)
        failure = self._perform(job, inputs)
        outputs = [] if failure else [read_bytes(job.path(path)) for path in step.outputs]
        try:
            beside = side_outputs.pack(job)
        except side_outputs.UnshareableError as error:
            beside, failure = {}, self._as_on_client(str(error))
        if job.unshareable:
            failure = job.unshareable
        elif any(mentions(content, self._mirror.folder) for content in [*outputs, *beside.values()]):
            failure = "their output holds an absolute path of the project"
        asked = checkout.inputs_of(job)
        own = checkout.answer(asked.own)
        groups = [
            self._groups.get((identity, target, digest(each)), lambda each=each: checkout.answer(each).portable)  # type: ignore[misc]
            for each in asked.groups
        ]
        # The client checks answers as they are now, so they must be those that the step had.
        if not failure and any(own.local.get(question, then) != then for question, then in job.observer.seen.items()):
            failure = "an input changed on a worker while it was being read"
        named = {(name := digest(group)): {} if name in known_groups else group for group in groups}
        warnings, commands = (list(map(self._as_on_client, texts)) for texts in (job.warnings, job.commands))
        log = self._as_on_client(text_if_there(job.log_path))
        return StepReply(failure, outputs, beside, own.portable, named, warnings, commands, log, job.waited)

    def _perform(self, job: AnyJob, inputs: list[bytes]) -> str:
        """Returns why it failed, if it did."""
        try:
            remove(job.log_path)
            for path, content in zip(job.step.inputs, inputs, strict=True):
                job.write(path, content)
            note_declared_inputs(job)
            perform_locally(job)
        except (OrchestratorError, OSError) as error:
            lines = self._as_on_client(str(error)).strip().splitlines()
            telling = next((line for line in lines[1:] if "error" in line.lower()), lines[-1])
            return f"they fail on a worker: {telling.strip()[:300]}"
        finally:
            job.remove_scratch()
        return ""

    def _as_on_client(self, text: str) -> str:
        return text.replace(self._mirror.folder, "")


def main(descriptor: str, folder: str) -> None:
    agent = Agent(folder, contents=json.loads(sys.stdin.readline()))

    def start_no_more() -> None:
        for services in list(agent.services.values.values()):
            services.warm.refuse_new()

    with serving(descriptor, folder, start_no_more) as listener:
        while readable := select.select([0, listener.fileno()], [], [], LEASE_SECONDS)[0]:
            if 0 in readable and not os.read(0, 4096):
                break
            if listener.fileno() in readable:
                connection = Connection(listener.accept()[0].detach())
                threading.Thread(target=agent.serve, args=[connection], daemon=True).start()
