"""Each command's own arguments."""

from argparse import REMAINDER, SUPPRESS, ArgumentParser

from ..model.sharing import DEFAULT_SNAPSHOT_LIMIT
from . import values

_KERNEL = "KERNEL, KERNEL:VARIANT_KEY or KERNEL:NAME=VALUE,..."
_CACHE = "a folder, or an s3://, gs://, az:// or WebDAV URL; default: $ORCHESTRATOR_CACHE"


def _kernels(parser: ArgumentParser) -> None:
    parser.add_argument("kernels", nargs="*", type=values.selector, metavar="KERNEL", help=f"{_KERNEL}; default: all")


def _detail(parser: ArgumentParser) -> None:
    usual = "default: family on a terminal if no kernel is named, else variant"
    parser.add_argument("--by", choices=["family", "variant"], help=f"how much is shown; {usual}")


def _until(parser: ArgumentParser) -> None:
    parser.add_argument("--until", choices=["codegen", "rename", "compile"], help="stop after this stage")


def build(parser: ArgumentParser) -> None:
    _kernels(parser)
    _detail(parser)
    add = parser.add_argument
    add("-j", "--jobs", type=values.jobs, metavar="N", help="default: as cores, quotas and memory allow")
    add("-k", "--keep-going", action="store_true", help="build all that can be built after a failure")
    add("-v", "--verbose", action="store_true", help="show each step's commands and output")
    _until(parser)
    add("--check-determinism", action="store_true", help="generate again, and fail if a variant's source differs")
    add("--watch", action="store_true", help="stay warm, and build again whenever an input changes")
    add("--profile", action="store_true", help="show where the time went, and write a Perfetto trace")
    _sharing(parser)


def _sharing(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("sharing work").add_argument
    add("--cache", metavar="DIR|URL", help=f"share generated sources and objects through {_CACHE}")
    add("--no-cache", dest="cache", action="store_const", const="", help="ignore $ORCHESTRATOR_CACHE")
    add("--cache-read-only", action="store_true", help="take from the cache, and add nothing to it")
    add("--scheduler", metavar="ADDRESS", help="generate and compile on this Dask cluster")
    most = "the most that workers get of the project; default: 64M"
    add("--snapshot-limit", type=values.size, default=DEFAULT_SNAPSHOT_LIMIT, metavar="SIZE", help=most)


def explain(parser: ArgumentParser) -> None:
    _kernels(parser)
    _detail(parser)
    _until(parser)
    parser.add_argument("--json", action="store_true")


def graph(parser: ArgumentParser) -> None:
    _kernels(parser)
    _detail(parser)
    parser.add_argument("--format", choices=["tree", "dot", "mermaid", "json", "html"], default="tree")
    parser.add_argument("--uses", metavar="FILE", help="only what a change to this file rebuilds")


def listing(parser: ArgumentParser) -> None:
    _kernels(parser)
    _detail(parser)
    parser.add_argument("--json", action="store_true", help="each target's registry")


def show(parser: ArgumentParser) -> None:
    parser.add_argument("kernel", type=values.selector, metavar="KERNEL", help=_KERNEL)
    views = parser.add_mutually_exclusive_group()
    for view, summary in [
        ("renamed", "the source that is compiled (default)"),
        ("lowered", "the source as its generator wrote it"),
        ("ir", "the TVM IR that was lowered"),
        ("commands", "the generator's and the compiler's command lines"),
    ]:
        views.add_argument(f"--{view}", dest="view", action="store_const", const=view, default="renamed", help=summary)
    parser.add_argument("--arch", help="one of a target's several architectures (default: the first)")


def init(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=".", metavar="DIR", help="default: here")
    parser.add_argument("--triton", action="store_true", help="start from a Triton kernel, for an NVIDIA GPU")


def schema(parser: ArgumentParser) -> None:
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--included", action="store_true", help="of a manifest that another includes")
    forms.add_argument("--markdown", action="store_true", help="as a reference page")


def install(parser: ArgumentParser) -> None:
    parser.add_argument("--prefix", required=True, metavar="DIR")
    parser.add_argument("-j", "--jobs", type=values.jobs, metavar="N", help="as for build")


def wheel(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--name", help="default: that in the pyproject.toml beside the manifest, or else the namespace")
    add("--version", help="default: that in the pyproject.toml beside the manifest, or else 0 and a digest")
    add("-o", "--output", default="dist", metavar="DIR", help="default: dist")
    add("-j", "--jobs", type=values.jobs, metavar="N", help="as for build")


def record(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="gets a KERNEL.json for each kernel")
    parser.add_argument(
        "--discover",
        action="store_true",
        help="also add to DIR/kernels.yaml each kernel that the program compiles and the manifest lacks; "
        "this is the default with no manifest, or with one that includes that file",
    )
    parser.add_argument("command", nargs=REMAINDER, metavar="-- COMMAND", help="the program to run, with its arguments")


def tune(parser: ArgumentParser) -> None:
    _kernels(parser)
    add = parser.add_argument
    add("-j", "--jobs", type=values.jobs, metavar="N", help="as for build")
    add("--again", action="store_true", help="also measure the variants whose results are up to date")
    add("--timeout", type=values.seconds, default=60, metavar="SECONDS", help="for a launch or a case; default: 60")
    add("-o", "--output", metavar="FILE", help="for the results of --prefix; default: results.json in that folder")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--prepare", metavar="DIR", help="only build the candidates, into a folder that can be moved")
    add("--prefix", metavar="DIR", help="only measure such a folder, which needs no compiler and no tilelang")
    add("--accept", metavar="FILE", help="take in results from elsewhere")
    _sharing(parser)


def completion(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])
    parser.add_argument("--names", nargs=REMAINDER, help=SUPPRESS)


def cmake(parser: ArgumentParser) -> None:
    parser.add_argument("phase", choices=["configure", "build", "export", "install"])
    for name in ("--configuration", "--destination", "--prefix", "--exported"):
        parser.add_argument(name, default="", help=SUPPRESS)
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("make", nargs="*", help=SUPPRESS)


def cache(parser: ArgumentParser) -> None:
    parser.add_argument("--cache", metavar="DIR|URL", help=_CACHE)
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    stats = actions.add_parser("stats", help="say what the cache holds")
    stats.add_argument("--json", action="store_true")
    prune = actions.add_parser("prune", help="remove what was used least recently")
    prune.set_defaults(handler="cli.commands.cache:prune")
    add = prune.add_argument
    add("--max-size", type=values.size, metavar="SIZE", help="keep at most this much, as in 20G")
    add("--older-than", type=values.age, metavar="AGE", help="remove what was unused this long, as in 30d")
    add("-n", "--dry-run", action="store_true", help="only say what would go")
    for action in (stats, prune):
        action.add_argument("--cache", metavar="DIR|URL", default=SUPPRESS, help=_CACHE)


def verify(parser: ArgumentParser) -> None:
    _kernels(parser)
    _detail(parser)
    add = parser.add_argument
    add("--prefix", metavar="DIR", help="verify an installed prefix, which needs no compiler and no tilelang")
    add("-j", "--jobs", type=values.jobs, metavar="N", help="default: as for build, and then one check at a time")
    add("--bench", action="store_true", help="time each variant's largest case beside its reference")
    add("--json", action="store_true", help="print the results as JSON")
    add("--junit", "--junit-xml", metavar="FILE", help="also write the results as JUnit XML")
    add("--seed", type=int, default=0, metavar="N", help="for torch, NumPy and random; default: 0")
    add("--timeout", type=values.seconds, default=300, metavar="SECONDS", help="for each variant; default: 300")
    add("--strict", action="store_true", help="exit with status 1 if anything is skipped, too")


def compile(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE")
    add("--toolchain", default="host", help="host (default), cuda, ascendc, ascendc_cce, pto, pto_sim or aicore")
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
