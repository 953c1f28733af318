"""The codegen step: run a generator, warm if that cannot change its result, and note what it read.

A generator runs in one of four ways:

    WARM                  in a child of a server that has imported its language's library
    WARM_WITH_COMPANION   in a child of one that has the language's companion too. A warm child stops at that import
    PLAIN                 in a new interpreter that stops at the library's import, to start again warm
    FRESH                 in a new interpreter
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from functools import partial
from typing import NamedTuple

from ...base import processes
from ...base.code import BOOTSTRAP
from ...base.errors import KeyedError, StepError
from ...base.files import (
    STATE_FOLDER,
    can_write_in,
    digest_of,
    read_bytes,
    read_json,
    remove,
    text_if_there,
    write_file,
)
from ...base.roots import Roots
from ...base.typed_json import dumps, loads, read_as
from ...generator.languages import language_of
from ...generator.protocol import (
    ANEW,
    FRESH,
    PLAIN,
    SAVED_FUNCTION,
    WARM,
    WARM_WITH_COMPANION,
    Lowering,
    Request,
    Result,
)
from ...model.steps import CodegenArgs, Step
from ...tracking.inputs import Observer
from ..excerpts import generator_failure, kernel_failure
from ..job import Job
from ..report import shell_line
from ..warm_servers import ServerLostError, WarmServer
from .kept_lowering import KeptLowering
from .side_outputs import keep_side_outputs

_IMPORT_TIMEOUT = 120.0
_CACHES_IN_HOME = {"TILELANG_CACHE_DIR": ".tilelang/cache", "TVM_FFI_CACHE_DIR": ".cache/tvm-ffi"}


Codegen = Job[CodegenArgs]


class GeneratorError(KeyedError):
    def __init__(self, message: str, result: Result | None) -> None:
        super().__init__(message, *(result.key if result else ()))
        self.cause, self.places = (result.cause, result.places) if result else ("", ())


class Generated(NamedTuple):
    """A generator's run, whose files are still in the job's scratch folder."""

    request: Request
    result: Result


def codegen(job: Codegen) -> None:
    publish(job, run_generator(job))


def run_generator(job: Codegen) -> Generated:
    request = request_of(job)
    job.repeat = typed_command(job.step, job.args, job.roots)
    job.commands += filter(None, [job.repeat])
    try:
        result = generate(job, request)
        _check_output(job, request.output, result)
    except StepError:
        for output in job.step.outputs:
            remove(job.path(output))
        raise
    return Generated(request, result)


def publish(job: Codegen, generated: Generated) -> None:
    (request, result), (source, ir, *_) = generated, job.step.outputs
    if result.used_device:
        job.unshareable = "their generator opens a GPU or an NPU"
    keep_side_outputs(job, request.output, dict(result.side_outputs), os.path.dirname(request.result))
    job.warnings += [f"{job.step.subject}: {warning}" for warning in result.warnings]
    job.publish(source, request.output)
    job.write(ir, result.ir)
    if os.path.getsize(job.log_path) == 0:
        remove(job.log_path)


def typed_command(step: Step, args: CodegenArgs, roots: Roots) -> str:
    """Returns how to run a script or a module by hand. A `function` has no command of its own."""
    if args.function:
        return ""
    what = [roots.expand(args.script)] if args.script else ["-m", args.module or ""]
    output = os.path.join(tempfile.gettempdir(), os.path.basename(step.outputs[0]))
    command = [roots.expand(args.python), *what, "--output", output, *args.arguments]
    return shell_line(step, command, roots.expand(args.cwd), _interpreter_env(args, roots, None) | _step_env(args))


def request_of(job: Codegen) -> Request:
    args = job.args
    return Request(
        *(args.script and job.roots.expand(args.script), args.module, args.function, args.arguments, args.keywords),
        arg_types=args.arg_types,
        cwd=job.roots.expand(args.cwd),
        output=os.path.join(job.scratch, os.path.basename(job.step.outputs[0])),
        result=os.path.join(job.scratch, STATE_FOLDER, "result.json"),
        log=job.log_path,
        build=job.build,
        env=_step_env(args),
        device_files=args.device_files,
        device_modules=args.device_modules,
        stand_ins=args.stand_ins,
        chip=args.chip,
        checkout=[job.project, job.roots.paths.get("repository", job.project)],
        writing_lock=job.services.writing_lock,
        compile_args=args.compile_args,
        launch=args.launch,
        reuses_lowerings=language_of(args.launch).reuses_lowerings and not loads(Lowering, args.lowering).is_quick,
    )


def _step_env(args: CodegenArgs) -> dict[str, str]:
    lowering = loads(Lowering, args.lowering)._replace(pass_configs=args.pass_configs)
    return {**args.step_env, "ORCHESTRATOR_LOWERING": dumps(lowering)}


def _interpreter_env(args: CodegenArgs, roots: Roots, inherited_path: str | None) -> dict[str, str]:
    """Returns what must be set before the interpreter starts or imports the language's library."""
    # The import starts a BLAS thread otherwise, and a process with threads cannot be forked safely.
    env = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1", **language_of(args.launch).env, **args.import_env}
    if folders := roots.expand_all(args.python_path):
        env["PYTHONPATH"] = os.pathsep.join([*folders, *([inherited_path] if inherited_path else [])])
    return env


def _cache_folders(job: Codegen) -> dict[str, str]:
    """`import tilelang` makes these even with its cache off, and fails where the home folder cannot be written."""
    home = job.environ.get("HOME", os.path.expanduser("~"))
    return {
        variable: os.path.join(job.services.private_folder, usual)
        for variable, usual in _CACHES_IN_HOME.items()
        if variable not in job.environ and not can_write_in(f"{home}/{usual}")
    }


def _generator_env(job: Codegen) -> dict[str, str]:
    return job.target_env | _interpreter_env(job.args, job.roots, job.environ.get("PYTHONPATH")) | _cache_folders(job)


def first_mode(job: Codegen) -> str:
    """Returns the way in which the generator will most likely run to its end."""
    args, language = job.args, language_of(job.args.launch)
    imported = job.observer.prober.imports(job.roots.expand(args.script)).split() if args.script else []
    if language.companion:
        return WARM_WITH_COMPANION if args.module or language.companion in imported else WARM
    return WARM if language.library in imported or args.function == SAVED_FUNCTION else PLAIN


def warm_server_for(job: Codegen, mode: str) -> WarmServer:
    """Starts one unless it is there. It may still be importing."""
    python, env, services = job.roots.expand(job.args.python), _generator_env(job), job.services
    language = language_of(job.args.launch)
    main = [python, BOOTSTRAP, "generator.server.warm:main", language.library]
    main.append(language.companion if mode == WARM_WITH_COMPANION else "")
    identity = json.dumps([main, env], sort_keys=True)
    return services.warm.get(identity, lambda: WarmServer(main, job.environ | env, job.project, services.prober))


def generate(job: Codegen, request: Request) -> Result:
    os.makedirs(os.path.dirname(job.log_path), exist_ok=True)
    script, python, language = request.script, job.roots.expand(job.args.python), language_of(request.launch)
    content = job.observer.note(f"file:{script}") if script else ""
    memory = f"{STATE_FOLDER}/modes/{digest_of(f'{python} {script} {request.module} {content} {language.library}')}"
    mode = (read_json(job.path(memory)) or first_mode(job)) if job.args.warm else FRESH
    env, kept = _generator_env(job), KeptLowering(job)
    while True:
        shutil.rmtree(job.scratch)  # what an earlier try has left
        os.makedirs(os.path.dirname(request.result))
        try:
            run = _run_new if mode in (PLAIN, FRESH) else partial(_run_warm, kept, mode)
            stops_at = {PLAIN: language.library, WARM: language.companion}.get(mode, "")
            status, shared = run(job, python, env, request._replace(stops_at=stops_at))
        except ServerLostError:
            mode = FRESH  # if the import itself fails, this run shows how
            continue
        except TimeoutError:
            raise _failure(job, f"was ended after its timeout of {job.args.timeout:g} seconds") from None
        if result := read_as(Result, request.result):  # also of a run that failed, for `--watch`
            _adopt(job.observer, result.inputs, result.started_ns, overridden=env | request.env)
        if result and result.restart == ANEW:
            kept.forget()
        elif result and result.restart:
            mode = result.restart
            job.write(memory, json.dumps(mode))
        elif status:
            job.shared += shared  # an edit to what the import read may mend it
            raise _failure(job, processes.describe_exit(status), result)
        elif result is None:
            raise _failure(job, "ended without saying what it had read (is the disk full?)")
        else:
            job.shared += shared
            kept.settle(result)
            if result.untraced and not job.step.depends:  # with `depends`, the author has said what that reads
                _run_again_in_each_build(job, min(result.untraced))
            return result


def _run_again_in_each_build(job: Codegen, what: str) -> None:
    job.observer.note_unseen(what)
    job.unshareable = f"their generator {what}, and the kernel has no `depends`"
    job.commands.append(f"# this generator runs in every build, since it {what} and its kernel has no `depends`")


def _run_new(job: Codegen, python: str, env: dict[str, str], request: Request) -> tuple[int, list[str]]:
    request_file = os.path.join(job.scratch, STATE_FOLDER, "request.json")
    write_file(request_file, dumps(request))
    with open(job.log_path, "wb") as log:
        command = [python, BOOTSTRAP, "generator.server.fresh:main", request_file]
        child = processes.start(command, cwd=request.cwd, env=job.environ | env | request.env, stdout=log)
    try:
        return child.wait(job.args.timeout), []
    except subprocess.TimeoutExpired:
        processes.kill_tree(child.pid)
        child.wait()
        raise TimeoutError from None
    finally:
        processes.kill_group(child.pid)


def _run_warm(
    kept: KeptLowering, mode: str, job: Codegen, python: str, env: dict[str, str], request: Request
) -> tuple[int, list[str]]:
    """Returns the exit status, and the name under which the import's inputs are stored."""
    services, timeout, started = job.services, job.args.timeout, time.monotonic()
    server = warm_server_for(job, mode)
    services.on_warm_wait(job.step)
    # The import is shared, so it does not count towards one kernel's timeout.
    read = server.wait_until_ready(timeout and max(timeout, _IMPORT_TIMEOUT))
    with server.lock:
        if server.imported is None:
            observer = Observer(services.prober)
            _adopt(observer, read, server.started_ns, overridden=env)
            server.imported = observer.seen
        server.import_record = import_record = server.import_record or services.store.share(server.imported)
    job.waited = time.monotonic() - started
    if request.reuses_lowerings:
        request = request._replace(earlier_lowering=kept.offer(import_record, env))
    return server.run(request, timeout), [import_record]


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


def _check_output(job: Codegen, path: str, result: Result) -> None:
    if not os.path.isfile(path):
        what = "exited with status 0 but wrote no output; it must write its source to the --output file"
        raise _failure(job, what, result)
    if not read_bytes(path).strip():
        raise _failure(job, "exited with status 0 but its output is empty")


def _failure(job: Codegen, what_happened: str, result: Result | None = None) -> GeneratorError:
    generator = job.roots.expand(job.args.script) if job.args.script else job.args.module or ""
    if result and result.key:
        return GeneratorError(result.cause, result)
    if result and result.is_of_the_kernel:
        return GeneratorError(kernel_failure(result.cause, result.places, job.display), result)
    shown = [f"{job.display(generator)} {what_happened}", generator_failure(job.log_path, generator)]
    advice = result.cause if result and result.cause not in text_if_there(job.log_path) and not result.places else ""
    return GeneratorError("\n".join(filter(None, [*shown, advice])), result)
