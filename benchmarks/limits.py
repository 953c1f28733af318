"""How soon, and in how much memory, a manifest over a limit is refused. In the large ones the excess comes last."""

import json
import sys
import tempfile
from pathlib import Path

from .timing import ORCHESTRATE, measure, report

_HEAD = "version: 1\ntargets: {a: {toolchain: host}}\n"
_TWO_TARGETS = "version: 1\ntargets: {a: {toolchain: host}, b: {toolchain: host}}\n"
_RANGE = "  last: {source: k.cpp, variants: {n: {from: 1, to: 50000}}}\n"
_FAMILY = "kernels:\n  k:\n    source: k.cpp\n    variants:\n"
# The peer: PyYAML's C parser alone, going once over the same files and keeping nothing.
_PARSE = """\
import sys, yaml
for path in sys.argv[1:]:
    for _ in iter(yaml.CSafeLoader(open(path).read()).get_event, None): pass
"""


def _lines(template, numbers):
    return "".join(template.replace("#", str(number)) + "\n" for number in numbers)


def _kernels(numbers):
    return "kernels:\n" + _lines("  k#: {source: k.cpp, flags: [-DN=#], entry: call}", numbers)


def _cases():
    """Each is the manifest, and any further files."""
    yield "17 MiB", _HEAD + _lines("x-#: " + "y" * 1000, range(17_500)), {}
    yield "a range of 10^12", _HEAD + _FAMILY + "      n: {from: 1, to: 1000000000000}\n", {}
    laughs = "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
    yield "30 levels of aliases", _HEAD + "x-0: &a0 [x]\n" + laughs, {}
    yield "15 MiB of empty lists", _HEAD + _lines("x-#: [" + "[], " * 1000 + "]", range(3900)), {}
    yield "15 MiB of numbers", _HEAD + _lines("x-#: [" + "10#, " * 1000 + "]", range(2000)), {}
    rows = _lines("      - {m: #, n: 1#, k: 2#, dtype: float16, stages: 3, split: 1, warps: 4}", range(60_000))
    yield "60,000 rows for 2 targets", _TWO_TARGETS + _FAMILY + rows, {}
    yield "99,000 kernels and a range", _HEAD + _kernels(range(99_000)) + _RANGE, {}
    parts = {f"part{n:02}.yaml": _kernels(range(1000 * n, 1000 * (n + 1))) for n in range(99)}
    yield "the same in 100 files", _HEAD + "include: part*.yaml\n", parts | {"part99.yaml": "kernels:\n" + _RANGE}
    table = json.dumps([{f"p{column}": row for column in range(20)} for row in range(22_000)])
    users = _lines("  k#: {source: k.cpp, variants_from: #.json}", range(5))
    yield "5 JSON files of 22,000 rows", _HEAD + "kernels:\n" + users, {f"{n}.json": table for n in range(5)}


def run() -> None:
    for name, manifest, others in _cases():
        with tempfile.TemporaryDirectory() as folder:
            files = {Path(folder, file): text for file, text in ({"kernels.yaml": manifest} | others).items()}
            for path, text in files.items():
                path.write_text(text)
            command = [ORCHESTRATE, "build", "-f", Path(folder, "kernels.yaml")]
            seconds, megabytes = sorted(measure(*command, status=2) for _ in range(3))[1]
            parsing = measure(sys.executable, "-c", _PARSE, *files)[0]
        print(f"{name}: {seconds / parsing:.2f} times as long as parsing it")
        report("seconds", seconds, at_most=10)
        report("megabytes", megabytes, at_most=300)
