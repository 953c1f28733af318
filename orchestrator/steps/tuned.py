"""The step that warns of tuning results that are out of date, and the digest of a source by which it knows."""

import json
import os
from collections.abc import Callable

from ..base.errors import abridge
from ..base.files import digest_of, read_text
from ..base.roots import Roots
from ..cxx.includes import with_includes
from ..generator.protocol import LAUNCHER_MARK
from ..model.tuning import Choice, TunedArgs, in_words
from ..tracking.inputs import is_installed
from .job import Job


def source_digest(args: TunedArgs, choice: Choice, roots: Roots, read: Callable[[str], str] = read_text) -> str:
    """The same in every checkout. It leaves out the launcher, which is ours and follows from the IR."""
    generated = (read(os.path.join(roots.paths["build"], path)) for path in choice.generated)
    texts = [text.partition(LAUNCHER_MARK)[0] for text in generated]
    files = with_includes(roots.expand_all(choice.written), roots.expand_all(args.search), os.path.isfile, is_installed)
    texts += [read(path).replace("\r\n", "\n") for path in files]
    return digest_of(json.dumps([texts, list(choice.options)]))[:16]


def compare_sources(job: Job[TunedArgs]) -> None:
    args, kernel = job.args, job.step.kernel

    def is_outdated(choice: Choice) -> bool:
        return choice.is_outdated or choice.measured not in ("", source_digest(args, choice, job.roots, job.read))

    outdated = list(filter(is_outdated, args.choices)) if args.has_results else []
    untuned = [each for each in args.choices if args.has_results and not each.measured and not each.is_outdated]
    file, warnings = job.display(job.roots.expand(args.results_file)), []
    for choices, trouble in [
        (outdated, "was measured on another source or other candidates"),
        (untuned, "has no result"),
    ]:
        if choices:
            names = abridge([f"{kernel} [{in_words(each.params)}]" if each.params else kernel for each in choices], 3)
            warnings.append(f"{file} {trouble} for {names} on {args.arch}; run `orchestrate tune {kernel}`")
    job.warnings += warnings
    job.write(job.step.outputs[0], "".join(f"{line}\n" for line in warnings))
