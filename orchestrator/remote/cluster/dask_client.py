"""The client's connection to Dask: which workers there are, and sending messages to their agents."""

import contextlib
import pickle
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

from distributed import Client

from ...base.threads import within
from ...model.steps import Step
from ..secrets import redact
from . import worker
from .messages import StepReply

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 30
_PREPARE_SECONDS = 180
_RENEW_SECONDS = 10


class WorkerLostError(Exception):
    """Every worker that could have run the step has gone."""


class AgentError(Exception):
    """An agent could not do what it was asked."""


class DaskClient:
    def __init__(self, address: str, session: str, tell: Callable[[str], None]) -> None:
        self.workers: dict[str, int] = {}  # the number of threads of each
        self.is_up = False
        self._address = address
        self._session = session
        self._tell = tell
        self._asked: set[str] = set()
        self._asking = threading.Lock()
        try:
            self._client = within(
                _ANSWER_SECONDS, lambda: Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            )
            self.workers = within(_ANSWER_SECONDS, self._client.nthreads)
        except Exception as error:
            self._lose("cannot be reached", error)
            return
        self.is_up = True
        threading.Thread(target=self._watch, daemon=True).start()

    def ask(self, address: str, order: str, /, **arguments: Any) -> Any:
        self._asked.add(address)
        message = pickle.dumps((order, arguments), protocol=4)
        replies = within(
            _PREPARE_SECONDS, lambda: self._client.run(worker.ask, self._session, message, workers=[address])
        )
        return _value_of(replies[address])

    def run(self, addresses: list[str], step: Step, **arguments: Any) -> tuple[StepReply, str]:
        """Dask chooses among the workers, and moves the step if one is lost. Also returns which one it was."""
        message = pickle.dumps(("run", arguments | {"step": step}), protocol=4)
        key = f"{step.kind}-{uuid.uuid4().hex}"
        future = self._client.submit(worker.run_step, self._session, message, key=key, workers=addresses)
        ended = threading.Event()
        future.add_done_callback(lambda _: ended.set())
        try:
            while not ended.wait(1):
                if not self.workers.keys() & set(addresses):
                    raise WorkerLostError
            try:
                address, reply = within(_PREPARE_SECONDS, lambda: future.result(_ANSWER_SECONDS))
            except Exception:
                if future.status != "error":  # its result went with its worker, or with the scheduler
                    raise WorkerLostError from None
                raise
            return _value_of(reply), address
        finally:
            future.release()

    def answers(self) -> bool:
        """Asks the scheduler now, so that what fails with it is told as its loss, and once."""
        with self._asking:
            try:
                self.workers = within(_ANSWER_SECONDS, self._client.nthreads) if self.is_up else {}
            except Exception as error:
                self._lose("was lost", error)
            return self.is_up

    def close(self) -> None:
        if self.is_up:
            self.is_up = False
            with contextlib.suppress(Exception):
                within(3, lambda: self._tell_agents(worker.end))
                within(1, self._client.close)

    def _tell_agents(self, function: Callable[[str], None]) -> None:
        if addresses := list(self._asked.copy() & self.workers.keys()):
            self._client.run(function, self._session, workers=addresses, on_error="ignore")

    def _watch(self) -> None:
        renewed = time.monotonic()
        while self.is_up:
            time.sleep(1)
            if self.answers() and time.monotonic() - renewed > _RENEW_SECONDS:
                renewed = time.monotonic()
                with contextlib.suppress(Exception):  # one worker that hangs says nothing of the others
                    within(1, lambda: self._tell_agents(worker.renew))

    def _lose(self, what_happened: str, error: Exception) -> None:
        self._tell(f"the scheduler {redact(self._address)} {what_happened}, so steps run here: {first_line(error)}")
        self.is_up, self.workers = False, {}


def _value_of(reply: bytes) -> Any:
    answer = pickle.loads(reply)
    if "error" in answer:
        raise AgentError(answer["error"])
    return answer["value"]


def first_line(error: Exception) -> str:
    return redact(str(error).strip().partition("\n")[0][:300]) or type(error).__name__
