"""The arguments of `verify`."""

from __future__ import annotations

import argparse
from collections.abc import Callable


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 1e8:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds")
    return float(text)


def add_commands(
    parser: argparse.ArgumentParser,
    command: Callable[[str, str, str], argparse.ArgumentParser],
    build: argparse.ArgumentParser,
) -> None:
    add = command("verify", "verify:run", "run built kernels against their references").add_argument
    add(
        "kernels", nargs="*", metavar="KERNEL", help="KERNEL, KERNEL:VARIANT_KEY or KERNEL:NAME=VALUE,...; default: all"
    )
    add("--prefix", metavar="DIR", help="verify an installed prefix, which needs no compiler and no tilelang")
    add("--bench", action="store_true", help="time each variant's largest case beside its reference")
    add("--json", action="store_true", help="print the results as JSON")
    add("--junit", "--junit-xml", metavar="FILE", help="also write the results as JUnit XML")
    add("--seed", type=int, default=0, metavar="N", help="for torch, NumPy and random; default: 0")
    add("--timeout", type=_seconds, default=300, metavar="SECONDS", help="for each variant; default: 300")
    add("--strict", action="store_true", help="exit with status 1 if anything is skipped, too")
