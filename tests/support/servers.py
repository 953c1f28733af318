"""Stores and clusters for the tests. Everything listens on 127.0.0.1."""

import contextlib
import email.utils
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from .remote_needs import WEED
from .waiting import wait_until

HOST = "127.0.0.1"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def start(command, log, env=None):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ORCHESTRATOR_", "PYTEST_"))}
    with open(log, "wb") as output:
        return subprocess.Popen(
            list(map(str, command)),
            cwd=log.parent,
            env=inherited | {name: str(value) for name, value in (env or {}).items()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def kill(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Seaweed:
    SECRET = "s3-secret-of-the-tests"

    def __init__(self, folder):
        self.sockets = tempfile.TemporaryDirectory()
        ports = self._ports = free_ports(8)
        self.endpoint = f"http://{HOST}:{ports[6]}"
        self.env = {
            "AWS_ENDPOINT": self.endpoint,
            "AWS_ENDPOINT_URL": None,
            "AWS_ENDPOINT_URL_S3": None,
            "AWS_ACCESS_KEY_ID": "writer",
            "AWS_SECRET_ACCESS_KEY": self.SECRET,
            "AWS_REGION": "us-east-1",
        }
        identities = [
            {"name": name, "credentials": [{"accessKey": name, "secretKey": self.SECRET}], "actions": actions}
            for name, actions in [("writer", ["Admin", "Read", "Write", "List"]), ("reader", ["Read", "List"])]
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        names = [f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        command = [WEED, "server", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}", f"-s3.ip.bind={HOST}"]
        command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=16", "-volume.max=32"]
        command += ["-master.raftHashicorp", "-master.electionTimeout=500ms", "-volume.minFreeSpace=0"]
        command += ["-s3", f"-s3.config={folder}/s3.json", "-s3.port.iceberg=0"]
        command += [f"-{part}.localSocket={self.sockets.name}/{part}" for part in ("filer", "s3")]
        self.process = start([*command, *map("{}={}".format, names, ports)], folder / "log")
        self._filer = f"http://{HOST}:{ports[4]}"

    def wait_until_ready(self):
        from obstore.store import S3Store

        options = {"endpoint": self.endpoint, "access_key_id": "writer", "secret_access_key": self.SECRET}
        store = S3Store("team", **options, client_options={"allow_http": True}, retry_config={"max_retries": 0})
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def accepts_a_file():
            assert self.process.poll() is None
            with contextlib.suppress(Exception):
                direct.open(urllib.request.Request(f"{self._filer}/buckets/team/", method="POST"), timeout=5)
            with contextlib.suppress(Exception):
                # A new server may take one write, and then stall for twenty seconds.
                return [store.put(f"ready/{number}", b"yes") for number in range(3)]

        wait_until(accepts_a_file)

    @contextlib.contextmanager
    def webdav(self):
        """Yields the URL of a WebDAV server over the same files."""
        (port,) = free_ports(1)
        folder, filer = Path(self.sockets.name), f"{HOST}:{self._ports[4]}.{self._ports[5]}"
        command = [WEED, "webdav", f"-filer={filer}", f"-ip.bind={HOST}", f"-port={port}", f"-cacheDir={folder}"]
        process = start(command, folder / "webdav.log")
        try:
            wait_until(lambda: is_listening(port))
            yield f"http://{HOST}:{port}"
        finally:
            kill(process)

    def stop(self):
        kill(self.process)
        self.sockets.cleanup()
        for part, port in zip(("master", "volume", "filer", "s3"), self._ports[1::2], strict=True):
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)


class WebStore(ThreadingHTTPServer):
    """GET and PUT as WebDAV has them, with faults to order."""

    def __init__(self):
        super().__init__((HOST, 0), _WebHandler)
        self.url = f"http://{HOST}:{self.server_port}/cache"
        self.objects, self.requests, self.logins = {}, [], set()
        self.delay, self.refusals = 0, {}  # an HTTP status for each method
        self.missing = 404, b""
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, address):
        """The client may have stopped waiting."""


class _WebHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        store = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        store.requests.append(self.command)
        store.logins.add(self.headers["Authorization"])
        time.sleep(store.delay)
        if self.command in store.refusals:
            status, reply = store.refusals[self.command], f"<p>refused {self.headers['Authorization']}</p>".encode()
        elif self.command == "PUT":
            store.objects[self.path] = body
            status, reply = 201, b""
        else:
            status, reply = (200, store.objects[self.path]) if self.path in store.objects else store.missing
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.send_header("ETag", '"0"')
        self.send_header("Last-Modified", email.utils.formatdate(usegmt=True))
        self.end_headers()
        self.wfile.write(reply)

    do_PUT = do_GET

    def log_message(self, *_):
        pass


class DaskCluster:
    """`dask scheduler` and `dask worker` processes. For the workers, an empty folder stands in place of `hidden`."""

    def __init__(self, folder, hidden, protocol="tcp", env=None):
        self.folder, self.hidden, self.protocol, self.env = folder, hidden, protocol, env or {}
        self.workers = {}
        (port,) = free_ports(1)
        self.address = f"{protocol}://{HOST}:{port}"
        self.scheduler = start([*self._command("scheduler"), "--port", port], folder / "scheduler.log", self.env)

    def _command(self, role):
        listeners = ["--host", HOST, "--protocol", self.protocol, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
        return [sys.executable, "-m", "dask", role, *listeners]

    def add_workers(self, **environments):
        hide = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']
        for name, env in environments.items():
            command = [*hide, self.hidden, *self._command("worker"), self.address, "--no-nanny", "--nthreads", 1]
            command += ["--local-directory", self.folder / name, "--name", name]
            self.workers[name] = start(command, self.folder / f"{name}.log", self.env | env)
        for name in environments:
            wait_until(lambda name=name: "Registered to" in (self.folder / f"{name}.log").read_text())

    def kill_worker(self, name):
        kill(self.workers.pop(name))

    def stop(self):
        for process in [*self.workers.values(), self.scheduler]:
            kill(process)
