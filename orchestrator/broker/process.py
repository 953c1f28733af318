"""Starting and stopping the broker, which lives as long as one build (or one `--watch`)."""

import contextlib
import os
import shutil
import socket
import tempfile

from ..base.errors import StepError
from ..base.files import remove, text_if_there
from ..base.processes import kill_session
from ..base.servers import socket_in, socket_parent
from ..base.typed_json import dumps, read_as
from ..model.sharing import BrokerSettings, SharingSettings
from ..steps.broker_start import start_broker
from ..steps.codegen.declarations import Answer, Question


class BrokerProcess:
    """A broker that belongs to this process."""

    def __init__(self, build: str, sharing: SharingSettings) -> None:
        self._folder = tempfile.mkdtemp(prefix="orchestrator-", dir=socket_parent())
        self.address = socket_in(self._folder)
        self._broker = start_broker(self._folder, BrokerSettings(build, os.getpid(), True, sharing))

    def is_alive(self) -> bool:
        return self._broker.poll() is None

    def tell(self, order: str) -> str:
        """Returns the broker's answer once it has done it, or nothing if it has gone."""
        with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError):
            connection.connect(self.address)
            connection.sendall(f"{order}\n".encode())
            return connection.recv(1 << 16).decode(errors="replace")[1:]
        return ""

    def remote_jobs(self, local_jobs: int) -> int:
        """Returns how many steps the cluster can take at once. Those that stay here keep within `local_jobs`."""
        answer = self.tell(f"jobs={local_jobs}")
        return int(answer) if answer.isdigit() else 0

    def ask(self, question: Question) -> Answer:
        descriptor, path = tempfile.mkstemp(dir=self._folder)
        with open(descriptor, "w") as file:
            file.write(dumps(question))
        problem = self.tell(f"ask={os.path.basename(path)}")
        answer = read_as(Answer, path)
        remove(path)
        if answer is None:
            raise StepError(problem or self.log() or "the broker ended while it read what a family declares")
        return answer

    def log(self) -> str:
        return text_if_there(self._folder, "log")

    def close(self) -> None:
        self._broker.terminate()
        try:
            os.waitid(os.P_PID, self._broker.pid, os.WEXITED | os.WNOWAIT)
        except ChildProcessError:
            pass
        finally:
            kill_session(self._broker.pid)
            self._broker.wait()
            shutil.rmtree(self._folder, ignore_errors=True)
