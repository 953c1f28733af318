"""The arguments of `verify` and `compile`."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable

INCLUDE_DIR = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "include")


class _PrintIncludeDir(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        print(INCLUDE_DIR)
        parser.exit()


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

    add = command(
        "compile", "compile:run", "compile one source file, with no manifest, and print the object's path"
    ).add_argument
    add("file", metavar="FILE")
    add("--toolchain", default="host", help="host (default), cuda, ascendc, pto, pto_sim or aicore")
    add("--arch", help="sm_80, sm_90a, ...; a2, a3 or a5 for Ascend")
    add("--core", choices=["aic", "aiv"], help="cube or vector, for a device-only kernel")
    add("--entry", help='default: call, kernel_entry, or the only extern "C" function')
    add("--name", help="the entry becomes NAME_call; default: the file's stem")
    add("-I", "--include", dest="include_dirs", action="append", default=[], metavar="DIR", help="repeatable")
    add("-D", dest="flags", action="append", default=[], type="-D{}".format, metavar="NAME=VALUE", help="repeatable")
    add("--flag", dest="flags", action="append", metavar="FLAG", help="for the compiler, as in --flag=-O3; repeatable")
    add("--compiler", help="a path or a command name; default: as for a target")
    add("--python", help="the interpreter whose tilelang has the headers")
    add("--emit", choices=["object", "shared", "binary"], default="object", help="which file's path to print")
    add("--cache", metavar="DIR", help="default: ORCHESTRATOR_COMPILE_CACHE, or ~/.cache/orchestrator/compile")

    parser.add_argument(
        "--include-dir", action=_PrintIncludeDir, nargs=0, help="print the folder of orchestrator/runtime.hpp"
    )
