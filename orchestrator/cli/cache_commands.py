"""The arguments for sharing work: `build --cache`, `build --scheduler`, and the `cache` command."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable

_BYTES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def _size(text: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", text.lower())):
        raise argparse.ArgumentTypeError(f"'{text}' is not a size; write one such as 500M or 20G")
    return int(float(match[1]) * _BYTES[match[2]])


def _age(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", text)):
        raise argparse.ArgumentTypeError(f"'{text}' is not an age; write one such as 12h or 30d")
    return float(match[1]) * _SECONDS[match[2]]


def add_commands(
    parser: argparse.ArgumentParser,
    command: Callable[[str, str, str], argparse.ArgumentParser],
    build: argparse.ArgumentParser,
) -> None:
    where = "a folder, or an s3://, gs://, az:// or WebDAV URL; default: $ORCHESTRATOR_CACHE"
    add = build.add_argument_group("sharing work").add_argument
    add("--cache", metavar="DIR|URL", help=f"share generated sources and objects through {where}")
    add("--no-cache", dest="cache", action="store_const", const="", help="ignore $ORCHESTRATOR_CACHE")
    add("--cache-read-only", action="store_true", help="take from the cache, and add nothing to it")
    add("--scheduler", metavar="ADDRESS", help="generate and compile on this Dask cluster")
    add("--snapshot-limit", type=_size, metavar="SIZE", help="the most that workers get of the project; default: 64M")

    cache = command("cache", "cache:stats", "measure or prune the shared cache")
    cache.add_argument("--cache", metavar="DIR|URL", help=where)
    actions = cache.add_subparsers(title="actions", metavar="ACTION", required=True)
    stats = actions.add_parser("stats", help="say what the cache holds")
    stats.add_argument("--json", action="store_true")
    prune = actions.add_parser("prune", help="remove what was used least recently")
    prune.set_defaults(handler="cache:prune")
    prune.add_argument("--max-size", type=_size, metavar="SIZE", help="keep at most this much, as in 20G")
    prune.add_argument("--older-than", type=_age, metavar="AGE", help="remove what was unused this long, as in 30d")
    prune.add_argument("-n", "--dry-run", action="store_true", help="only say what would go")
    for action in (stats, prune):
        action.add_argument("--cache", metavar="DIR|URL", default=argparse.SUPPRESS, help=where)
