"""Timing whole commands, and reporting ratios against their targets."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
ORCHESTRATE = str(Path(sys.executable).with_name("orchestrate"))
RESULTS = REPOSITORY / "generated" / "benchmarks"


def environment():
    """No cache is warm for anyone, other than the system's own and Python's bytecode."""
    inherited = {
        k: v for k, v in os.environ.items() if k not in ("ORCHESTRATOR_CACHE", "PYTHONDONTWRITEBYTECODE", "MAKEFLAGS")
    }
    return inherited | {"TILELANG_DISABLE_CACHE": "1", "OPENBLAS_NUM_THREADS": "1"}


def measure(*command, status=0):
    """Wall seconds, and the peak megabytes of the largest process."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        env = environment() | {"XDG_CACHE_HOME": os.devnull}  # or a build would know the compiler's digest already
        child = subprocess.Popen(list(map(str, command)), cwd=REPOSITORY, env=env, stdout=output, stderr=output)
        _, ended, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(ended)
        if child.returncode != status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read().decode()[-4000:]}")
    return seconds, usage.ru_maxrss / 1024


def last_line(command, folder, env=None):
    """That a command prints."""
    done = subprocess.run(command, cwd=folder, env=environment() | (env or {}), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout.strip().rpartition("\n")[2]


def gpu_target():
    """A manifest's target for this machine's GPU, if it has one, and the name of what would run a kernel."""
    from orchestrator.backends.common.backend import device_named

    gpu = device_named("cuda")
    if gpu.absence(None):
        return "", device_named("cpu").describe()
    arch = next(f"sm_{number}" for number in range(50, 200) if not gpu.absence(f"sm_{number}a"))
    return f"{{toolchain: cuda, arch: {arch}}}", gpu.describe()


def by_hand(flow, kind, number):
    with tempfile.TemporaryDirectory() as folder:
        return measure(sys.executable, "-m", "benchmarks.by_hand", flow, kind, number, folder)[0]


def report(what, ratio, *, at_least=None, at_most=None):
    met = ratio >= at_least if at_least else ratio <= at_most
    target = f"at least {at_least}" if at_least else f"at most {at_most}"
    print(f"  {what}: {ratio:.2f} (target: {target}; {'met' if met else 'MISSED'})", flush=True)


def save(name, figures):
    """For the chart."""
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(figures))
