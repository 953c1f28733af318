"""What `build --check-determinism` says."""

import shlex
import sys

from ...base.errors import abridge
from ...driver.build.builder import Builder, Outcome
from ...driver.build.determinism import Difference, generate_again
from ..display.families import count
from ..display.progress import Progress


def check_determinism(builder: Builder, first: Outcome, progress: Progress) -> int:
    print("generating again, to compare", flush=True)
    builder.close()  # its warm servers would only take memory
    try:
        targets = [summary.name for summary in first.built]
        second, compared, differences = generate_again(builder.workspace, builder.options, targets, progress)
    finally:
        progress.end_line()
    if second.failures:
        progress.summarise(second, builder.options)
        return 1
    if not differences:
        print(f"{count(compared, 'generated source')} came out the same twice")
        return 0
    families: dict[tuple[str, str], list[Difference]] = {}
    for difference in differences:
        families.setdefault((difference.step.target, difference.step.kernel), []).append(difference)
    sys.stdout.flush()
    for (target, _), found in families.items():
        names = [step.subject + " (declared only once)" * (files is None) for step, files in found]
        lines = [abridge(names, 8)] if progress.by_family else names
        print(*(f"{target}: differs: {line}" for line in lines), sep="\n", file=sys.stderr)
        if files := next((each.files for each in found if each.files), None):
            print(f"  to see how: {shlex.join(['diff', *files])}", file=sys.stderr)
    print(
        f"error: {len(differences)} of {count(compared, 'generated source')} came out differently the second time, so "
        "a cache misses for their objects, and what ships may not be what was tested. Look for a clock, a random "
        "number or an order by address in the generator, or for a pass such as tl.ascend_memory_planning",
        file=sys.stderr,
    )
    return 1
