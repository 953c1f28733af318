"""`compile`."""

import argparse
import os
import sys

from ...api.compiling import compile

_OPTIONS = "toolchain arch core entry name flags include_dirs compiler python emit cache".split()


def run(parsed: argparse.Namespace) -> None:
    path = compile(parsed.file, **{option: getattr(parsed, option) for option in _OPTIONS})
    sys.stdout.buffer.write(os.fsencode(path) + b"\n")
