"""What a step costs on a Dask worker and on the client, and from that an estimate for large clusters.

It builds one compile group of CUDA GEMMs through a scheduler and a worker on this machine. Costs are
processor time, which depends little on what else the machine is doing.
"""

import contextlib
import math
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from orchestrator.backends.cuda.toolchain import Cuda
from orchestrator.driver.build.builder import Builder, Options, Reporter
from orchestrator.driver.workspace import open_workspace
from orchestrator.model.sharing import CacheSettings, ClusterSettings, SharingSettings
from orchestrator.plan.groups import stable_groups

from .workloads import write_project

GROUP = Cuda.default_batch
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextlib.contextmanager
def _dask(log: Path, ready: str, *arguments: str) -> Iterator[int]:
    with log.open("w") as output:
        process = subprocess.Popen([sys.executable, "-m", "dask", *arguments, *_LOOPBACK], stdout=output, stderr=output)
    try:
        while ready not in log.read_text():
            if process.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.1)
        yield process.pid
    finally:
        process.kill()
        process.wait()


class Meter(Reporter):
    """Notes each party's processor time whenever a step ends."""

    def __init__(self, worker: int) -> None:
        import psutil

        self.me, self.worker = psutil.Process(), psutil.Process(worker)
        self.samples: dict[str, list[dict[str, float]]] = {}
        self.worker_at_start = self._worker_seconds()

    def _worker_seconds(self) -> float:
        seconds = 0.0
        for process in [self.worker, *self.worker.children(recursive=True)]:
            with contextlib.suppress(Exception):  # it has just ended
                seconds += sum(process.cpu_times()[:4])
        return seconds

    def step_ended(self, event, step, finished, total) -> None:
        if step.kind in ("codegen", "compile") and event.status != "remote":
            sys.exit(f"{step.label} did not run on the worker: {event.message or event.warnings}")
        broker = next(child for child in self.me.children() if "broker.server:main" in child.cmdline())
        sample = {"worker": self._worker_seconds(), "broker": sum(broker.cpu_times()[:2])}
        self.samples.setdefault(step.kind, []).append(sample)

    def for_each_variant(self, party: str) -> float:
        first, *_, last = self.samples["codegen"]
        return (last[party] - first[party]) / (GROUP - 1)


def _scheduler_seconds(address: str, pid: int, tasks: int = 300) -> float:
    """With empty tasks, sent as steps are. Between real steps, the scheduler's idling would outweigh its work."""
    import psutil
    from distributed import Client

    with Client(address) as client:
        workers, before = list(client.nthreads()), sum(psutil.Process(pid).cpu_times()[:2])
        for _ in range(tasks):
            client.submit(bytes, bytes(4000), workers=workers, pure=False).result()
        return (sum(psutil.Process(pid).cpu_times()[:2]) - before) / tasks


def run() -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    address = f"tcp://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as temporary:
        top = Path(temporary)
        workspace = open_workspace(str(write_project(top / "project", "cuda", GROUP)))
        sharing = SharingSettings(CacheSettings(""), ClusterSettings(address, workspace.manifest))
        one_thread = ["--no-nanny", "--nthreads", "1", "--local-directory", str(top / "worker")]
        with (
            _dask(top / "scheduler.log", "Scheduler at", "scheduler", "--port", port) as scheduler,
            _dask(top / "worker.log", "Registered to", "worker", address, *one_thread) as worker,
        ):
            meter = Meter(worker)
            with Builder(workspace, Options(jobs=1, sharing=sharing), meter) as builder:
                builder.build()
            task = _scheduler_seconds(address, scheduler)

    generate, client = meter.for_each_variant("worker"), meter.for_each_variant("broker")
    first = meter.samples["codegen"][0]
    start = first["broker"] + first["worker"] - meter.worker_at_start - generate
    compile_group = meter.samples["compile"][0]["worker"] - meter.samples["codegen"][-1]["worker"]
    print(f"connecting, and warming a worker     {start:7.2f} s")
    print(f"worker, generating one variant       {generate:7.2f} s")
    print(f"worker, compiling a group of {GROUP}      {compile_group:7.2f} s")
    print(f"client's broker, for each variant    {client:7.3f} s")
    print(f"scheduler, for each step             {task:7.3f} s")
    print("estimates, not measurements:")
    for variants in (600, 6000):
        groups = len(stable_groups([f"variant{number}" for number in range(variants)], GROUP))
        for cores in (64, 1000):
            on_workers, on_client = math.ceil(variants / cores) * generate, variants * max(client, task)
            compiling = math.ceil(groups / cores) * compile_group
            print(
                f"{variants:5} variants in {groups:3} groups, {cores:4} cores: "
                f"{start + max(on_workers, on_client) + compiling:4.0f} s "
                f"(generating {on_workers:.0f}, the client {on_client:.0f}, compiling {compiling:.0f})"
            )
