"""The codegen step: run a generator, warm if that cannot change its result, and note what it read.

A generator runs in one of three ways:

    warm     in a child of a server that has imported tilelang
    plain    in a new interpreter that stops at `import tilelang`, to start again warm
    fresh    in a new interpreter
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time

from ..errors import StepError
from . import processes
from .excerpts import generator_failure
from .files import STATE_FOLDER, read_bytes, read_json, remove
from .inputs import Observer, digest_of
from .job import Job
from .report import shell_line
from .roots import Roots
from .schema import Json, Step
from .session import BOOTSTRAP
from .warm import ServerLostError, WarmServer

_IMPORT_TIMEOUT = 120.0


def codegen(job: Job) -> None:
    source, *ir = job.step["outputs"]
    request = _request(job)
    job.repeat = typed_command(job.step, job.roots)
    job.commands += filter(None, [job.repeat])
    os.makedirs(os.path.dirname(job.log_path), exist_ok=True)
    try:
        result = _generate(job, request)
        _check_output(job, request["output"])
    except StepError:
        for output in job.step["outputs"]:
            remove(job.path(output))
        raise
    job.used_device = result["used_device"]
    job.publish(source, request["output"])
    for path in ir:
        job.write(path, result["ir"])
    if os.path.getsize(job.log_path) == 0:
        remove(job.log_path)


def typed_command(step: Step, roots: Roots) -> str:
    """How to run a script or a module by hand. A `function` has no command of its own."""
    args = step["args"]
    if args["function"]:
        return ""
    what = [roots.expand(args["script"])] if args["script"] else ["-m", args["module"]]
    output = os.path.join(tempfile.gettempdir(), os.path.basename(step["outputs"][0]))
    command = [roots.expand(args["python"]), *what, "--output", output, *args["arguments"]]
    return shell_line(step, command, roots.expand(args["cwd"]), _interpreter_env(args, roots, None) | _step_env(args))


def _request(job: Job) -> Json:
    args = job.args
    return {name: args[name] for name in ("module", "function", "arguments", "keywords")} | {
        "script": args["script"] and job.roots.expand(args["script"]),
        "cwd": job.roots.expand(args["cwd"]),
        "output": os.path.join(job.scratch, os.path.basename(job.step["outputs"][0])),
        "result": os.path.join(job.scratch, "result.json"),
        "log": job.log_path,
        "build": job.build,
        "env": _step_env(args),
    }


def _step_env(args: Json) -> dict[str, str]:
    lowering = args["lowering"] | {"pass_configs": args["pass_configs"]}
    return {**args["step_env"], "ORCHESTRATOR_LOWERING": json.dumps(lowering)}


def _interpreter_env(args: Json, roots: Roots, inherited_path: str | None) -> dict[str, str]:
    """What must be set before the interpreter starts or imports tilelang."""
    # The import starts a BLAS thread otherwise, and a process with threads cannot be forked safely.
    env = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1", "TILELANG_DISABLE_CACHE": "1", **args["import_env"]}
    if folders := roots.expand_all(args["python_path"]):
        env["PYTHONPATH"] = os.pathsep.join([*folders, *([inherited_path] if inherited_path else [])])
    return env


def _own_env(job: Job) -> dict[str, str]:
    return job.target_env | _interpreter_env(job.args, job.roots, job.environ.get("PYTHONPATH"))


def _generate(job: Job, request: Json) -> Json:
    script = request["script"]
    content = job.observer.note(f"file:{script}") if script else ""
    identity = digest_of(f"{job.roots.expand(job.args['python'])} {script} {job.args['module']} {content}")
    memory = f"{STATE_FOLDER}/modes/{identity}"
    names_tilelang = script and job.observer.prober.imports(script).startswith("tilelang")
    mode = job.read_json(memory) or ("warm" if names_tilelang else "plain")
    if not job.args["warm"]:
        mode = "fresh"
    while True:
        remove(request["result"])
        remove(request["output"])
        try:
            status = _run_warm(job, request) if mode == "warm" else _run_new(job, {**request, "mode": mode})
        except ServerLostError:
            mode = "fresh"  # if the import itself fails, this run shows how
            continue
        except TimeoutError:
            raise _failure(job, f"was ended after its timeout of {job.args['timeout']:g} seconds") from None
        result: Json | None = read_json(request["result"])
        if result and "inputs" in result:  # also of a run that failed, for `--watch`
            _adopt(job.observer, result["inputs"], result["started_ns"], overridden=_own_env(job) | request["env"])
        if result and "restart" in result:
            mode = result["restart"]
            job.write(memory, json.dumps(mode))
        elif status:
            raise _failure(job, processes.describe_exit(status))
        elif result is None:
            raise _failure(job, "ended without saying what it had read (is the disk full?)")
        else:
            job.shared += [result["import_record"]] if "import_record" in result else []
            return result


def _run_new(job: Job, request: Json) -> int:
    request_file = os.path.join(job.scratch, "request.json")
    with open(request_file, "w") as file:
        json.dump(request, file)
    python = job.roots.expand(job.args["python"])
    with open(job.log_path, "wb") as log:
        child = processes.start(
            [python, BOOTSTRAP, "steps.generator.fresh", request_file],
            cwd=request["cwd"],
            env=job.environ | _own_env(job) | request["env"],
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    try:
        return child.wait(job.args["timeout"])
    except subprocess.TimeoutExpired:
        processes.kill_tree(child.pid)
        child.wait()
        raise TimeoutError from None
    finally:
        processes.kill_group(child.pid)


def _run_warm(job: Job, request: Json) -> int:
    python = job.roots.expand(job.args["python"])
    own_env = _own_env(job)
    identity = json.dumps([python, own_env], sort_keys=True)
    started = time.monotonic()
    server = job.services.warm.get(
        identity, lambda: WarmServer(python, job.environ | own_env, job.project, job.services.prober)
    )
    job.services.on_warm_wait(job.step)
    # The import is shared, so it does not count towards one kernel's timeout.
    preload = server.wait_until_ready(job.args["timeout"] and max(job.args["timeout"], _IMPORT_TIMEOUT))
    with server.lock:
        if server.imported is None:
            observer = Observer(job.observer.prober)
            _adopt(observer, preload, server.started_ns, overridden=own_env)
            server.imported = observer.seen
        if server.import_record is None:
            server.import_record = job.services.store.share(server.imported)
        import_record = server.import_record
    job.waited = time.monotonic() - started
    return server.run({**request, "import_record": import_record}, job.args["timeout"])


def _adopt(observer: Observer, inputs: dict[str, str | None], started_ns: int, overridden: dict[str, str]) -> None:
    """Take over a generator's trace. It leaves variables and installed files for us to answer."""
    for question, answer in inputs.items():
        kind, _, subject = question.partition(":")
        if answer is not None:
            observer.seen.setdefault(question, answer)
        elif kind == "file":
            observer.note_after(subject, started_ns)
        elif kind != "env" or subject not in overridden:
            observer.note(question)


def _check_output(job: Job, path: str) -> None:
    if not os.path.isfile(path):
        raise _failure(job, "exited with status 0 but wrote no output; it must write its source to the --output file")
    if not read_bytes(path).strip():
        raise _failure(job, "exited with status 0 but its output is empty")


def _failure(job: Job, what_happened: str) -> StepError:
    generator = job.roots.expand(job.args["script"]) if job.args["script"] else job.args["module"]
    return StepError(f"{job.display(generator)} {what_happened}\n{generator_failure(job.log_path, generator)}")
