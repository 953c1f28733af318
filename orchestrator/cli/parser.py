"""Every command's arguments. A command's `handler` is `module:function` in this folder."""

from __future__ import annotations

import argparse
import os
from importlib import import_module
from typing import Any, cast

from .. import __version__
from ..driver.request import Request, make_request

_MORE_COMMANDS = sorted(name[:-3] for name in os.listdir(os.path.dirname(__file__)) if name.endswith("_commands.py"))
_KERNELS = "KERNEL, KERNEL:VARIANT_KEY or KERNEL:NAME=VALUE,...; default: all"


def request_of(parsed: argparse.Namespace) -> Request:
    given = vars(parsed)
    targets = [*given.get("early_targets", []), *given.get("targets", [])]
    overrides = [*given.get("early_overrides", []), *given.get("overrides", [])]
    return make_request(given.get("manifest"), given.get("build"), targets, overrides)


def _positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of jobs; give 1 or more")
    return int(text)


def _add_common(parser: argparse.ArgumentParser, prefix: str = "") -> None:
    """They may stand before or after the command's name."""
    unset: dict[str, Any] = {"default": argparse.SUPPRESS}
    add = parser.add_argument
    add("-f", "--manifest", metavar="MANIFEST", help="default: kernels.yaml here or in a parent folder", **unset)
    add("-B", "--build-dir", dest="build", metavar="DIR", help="default: generated, beside the manifest", **unset)
    add("-t", "--target", dest=f"{prefix}targets", action="append", metavar="TARGET", help="repeatable", **unset)
    add(
        "--set",
        dest=f"{prefix}overrides",
        action="append",
        metavar="TARGET.KEY=VALUE",
        help="override a target's key",
        **unset,
    )


class _Ignored:
    """Takes a command's arguments and forgets them: declaring them all would be a tenth of a no-op build."""

    def __getattr__(self, name: str) -> Any:
        return lambda *arguments, **options: self


def make_parser(only_build: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="orchestrate", description="Build TileLang kernels from kernels.yaml.")
    parser.add_argument("--version", action="version", version=f"orchestrate {__version__}")
    _add_common(parser, "early_")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        if only_build and name != "build":
            return cast(argparse.ArgumentParser, _Ignored())
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(handler=handler)
        _add_common(added)
        return added

    build = command("build", "build:run", "build the libraries, or only the named kernels")
    build.add_argument("kernels", nargs="*", metavar="KERNEL", help=_KERNELS)
    build.add_argument("-j", "--jobs", type=_positive, metavar="N", help="default: as cores, quotas and memory allow")
    build.add_argument("-k", "--keep-going", action="store_true", help="build all that can be built after a failure")
    build.add_argument("-v", "--verbose", action="store_true", help="show each step's commands and output")
    build.add_argument("--until", choices=["codegen", "rename", "compile"], help="stop after this stage")
    build.add_argument("--watch", action="store_true", help="stay warm, and build again whenever an input changes")
    build.add_argument("--profile", action="store_true", help="show where the time went, and write a Perfetto trace")

    explain = command("explain", "explain:run", "say what the next build would run, and why")
    explain.add_argument("kernels", nargs="*", metavar="KERNEL", help=_KERNELS)
    explain.add_argument("--json", action="store_true")

    graph = command("graph", "graph:run", "print the build graph, with discovered inputs")
    graph.add_argument("kernels", nargs="*", metavar="KERNEL", help=_KERNELS)
    graph.add_argument("--format", choices=["tree", "dot", "mermaid", "json", "html"], default="tree")
    graph.add_argument("--uses", metavar="FILE", help="only what a change to this file rebuilds")

    listing = command("list", "inspect:list_kernels", "list the kernels and their variants")
    listing.add_argument("kernels", nargs="*", metavar="KERNEL", help=_KERNELS)
    listing.add_argument("--json", action="store_true", help="each target's registry")

    show = command("show", "inspect:show", "print one variant's source, IR or commands")
    show.add_argument("kernel", metavar="KERNEL", help="KERNEL, KERNEL:VARIANT_KEY or KERNEL:NAME=VALUE,...")
    views = show.add_mutually_exclusive_group()
    for view, summary in [
        ("renamed", "the source that is compiled (default)"),
        ("lowered", "the source as its generator wrote it"),
        ("ir", "the TVM IR that was lowered"),
        ("commands", "the generator's and the compiler's command lines"),
    ]:
        views.add_argument(f"--{view}", dest="view", action="store_const", const=view, default="renamed", help=summary)

    command("validate", "inspect:validate", "check the manifest")
    command("doctor", "doctor:run", "say which tools were found for each target, and how to get the rest")
    command("clean", "build:clean", "remove what builds have made, and nothing else")
    for module in _MORE_COMMANDS:
        import_module(f".{module}", __package__).add_commands(parser, command, build)
    return parser
