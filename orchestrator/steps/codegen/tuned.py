"""The steps that keep a tuned kernel from shipping code that was never checked, or was found wrong."""

import json
import os
from collections.abc import Callable, Iterable

from ...base.errors import StepError
from ...base.files import digest_of, is_within, read_text
from ...cxx.includes import find_includes, with_includes
from ...generator.protocol import LAUNCHER_MARK
from ...model.tuning import RefusalArgs, TunedArgs, TunedCode
from ...tracking.fingerprints import LENGTH, fingerprint
from ...tracking.inputs import Observer, is_installed
from ..compile.metadata import split_metadata
from ..job import Job
from .generate import Codegen, Generated, GeneratorError, publish, run_generator


def give_notices(job: Job[TunedArgs]) -> None:
    job.warnings += job.args.notices
    job.write(job.step.outputs[0], "".join(f"{line}\n" for line in job.args.notices))


def refuse(job: Job[RefusalArgs]) -> None:
    raise StepError(job.args.refusal)


def codegen_checked(job: Codegen) -> None:
    """Generates the winner, and then the default if that is not the code which was checked.

    Its last output is the digest of the code that it tried first.
    """
    tuned = job.args.tuned
    assert tuned
    as_default = job.args._replace(**tuned.default)
    generated, digest = None, ""
    try:
        generated = run_generator(job)
        digest = _generated_digest(job, tuned, generated)
    except GeneratorError as error:
        # An edit may well rule out the winner's settings. A timeout or a kill says nothing of them.
        if not (tuned.checked and error.cause) or job.args == as_default:
            raise
    if generated is None or tuned.checked not in ("", digest):
        if tuned.refusal:
            raise StepError(tuned.refusal)
        if generated is None or job.args != as_default:
            job.args, job.commands = as_default, ["# the winner's code is not what was checked, so this is the default"]
            generated = run_generator(job)
        job.warnings.append(tuned.notice)
    publish(job, generated)
    job.write(job.step.outputs[-1], digest)


def written_digest(files: list[str], forced: list[str], search: list[str], observer: Observer) -> str:
    """Returns a digest of a hand-written kernel's files and the user's headers that they include."""
    paths = _with_headers(files, _including(forced), search, observer.is_file)
    return digest_of(json.dumps([fingerprint(path, "/", observer) for path in paths]))[:LENGTH]


def _generated_digest(job: Codegen, tuned: TunedCode, generated: Generated) -> str:
    """It is the same for a candidate as for the variant that has its settings, and in every checkout."""
    output, scratch = generated.request.output, job.scratch
    text, metadata = split_metadata(read_text(output))
    # The launcher is ours and follows from the IR, so an upgrade that changes it leaves the winners alone.
    code = text.partition(LAUNCHER_MARK)[0] if metadata.vouches_for(text) else text

    def is_written(path: str) -> bool:
        return is_within(path, scratch) or path in generated.result.side_outputs

    def is_file(path: str) -> bool:
        return os.path.isfile(path) if is_written(path) else job.observer.is_file(path)

    def without_places(text: str) -> str:
        for place in (scratch, job.build, job.project, os.path.basename(output)):
            text = text.replace(place, "")
        return text

    written = [*generated.result.side_outputs, *(entry.path for entry in os.scandir(scratch) if entry.is_file())]
    named = sorted(path for path in written if path != output and os.path.basename(path) in code)
    search, forced = job.roots.expand_all(tuned.search), _including(job.roots.expand_all(tuned.forced))
    _, *others = _with_headers([output, *named], forced, search, is_file)
    texts = [read_text(path) if is_written(path) else fingerprint(path, "/", job.observer) for path in others]
    return digest_of(json.dumps([*map(without_places, [code, generated.result.ir, *metadata.flags, *texts])]))[:LENGTH]


def _including(headers: list[str]) -> str:
    return "".join(f'#include "{header}"\n' for header in headers)


def _with_headers(files: list[str], before: str, search: list[str], is_file: Callable[[str], bool]) -> Iterable[str]:
    """`before` is text that the compiler reads first."""
    first = find_includes(before, os.path.dirname(files[0]), search, is_file)
    return with_includes([*files, *first], search, is_file, lambda path: is_installed(path) and path not in files)
