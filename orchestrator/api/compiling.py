"""`orchestrator.compile`: one source file, built as a project of one kernel and kept by content."""

import json
import os
import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from ..base.errors import ManifestError, MissingToolchainError, OrchestratorError, StepError, UsageError, suggest
from ..base.files import digest_of, read_bytes, write_file
from ..base.typed_json import dumps
from ..cxx.compiler.flags import with_absolute_paths
from ..cxx.includes import may_look_beside_itself
from ..driver.catalogs import PathLike, project_catalogs
from ..driver.workspace import Workspace
from ..export.c.prototypes import with_interfaces
from ..tracking.inputs import UNSETTLED
from .object_cache import ObjectCache

SUFFIXES = {"object": ".o", "shared": ".so", "binary": ".bin"}
INTERFACE_SUFFIX = ".entry.json"
ELF_MARK = b"\x7fELF"
_USUAL_ENTRIES = ("call", "kernel_entry")


class _Order(NamedTuple):
    target: dict[str, object]  # as in a manifest
    kernel: dict[str, str]
    name: str
    content: str  # its digest
    place: str | None  # a source that includes nothing from beside itself is the same source in any folder
    is_c: bool


def compile(
    source: PathLike,
    toolchain: str = "host",
    arch: str | None = None,
    *,
    core: str | None = None,
    entry: str | None = None,
    name: str | None = None,
    flags: Sequence[str] = (),
    include_dirs: Sequence[PathLike] = (),
    compiler: PathLike | None = None,
    python: PathLike | None = None,
    emit: str = "object",
    cache: PathLike | None = None,
) -> str:
    """Returns the path of the `object`, the `shared` library or the device `binary`. That file never changes.

    The entry's symbol is `<name>_call`, and `name` is by default the file's. An object file is only linked.
    """
    if emit not in SUFFIXES:
        raise UsageError(f"cannot emit '{emit}'; {suggest(emit, SUFFIXES)}")
    if isinstance(flags, str) or isinstance(include_dirs, (str, os.PathLike)):
        raise UsageError("`flags` and `include_dirs` are lists, as in flags=['-O3']")
    path = os.path.abspath(source)
    content = read_input(path, "source")
    name = name or _identifier(os.path.splitext(os.path.basename(path))[0])
    target = {
        "toolchain": toolchain,
        "arch": arch,
        "compiler": _program(compiler),
        "python": _program(python),
        # A manifest's paths start at its folder, and the caller's at the current one.
        "flags": [word.start + word.value for word in with_absolute_paths(flags, os.getcwd(), os.path.exists)],
        "include_dirs": list(map(os.path.abspath, include_dirs)),
    }
    place = path if may_look_beside_itself(content) and not content.startswith(ELF_MARK) else None
    kernel = {key: value for key, value in {"core": core, "entry": entry}.items() if value}
    order = _Order(
        {key: value for key, value in target.items() if value},
        kernel,
        name,
        digest_of(content),
        place,
        path.endswith(".c"),
    )
    objects = ObjectCache(cache)
    wanted = name + SUFFIXES[emit]
    if content.startswith(ELF_MARK):
        if objects.holds(path) and os.path.isfile(beside := os.path.join(os.path.dirname(path), wanted)):
            return beside
        if emit != "shared":
            raise UsageError(f"{path} is already compiled; all that can be made of it is a shared library")
    return objects.get(dumps(order), wanted, lambda folder: _build(folder, path, content, order, emit))


def read_input(path: str, what: str) -> bytes:
    try:
        return read_bytes(path)
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"the {what} {path} was not found") from None
    except OSError as error:
        raise UsageError(f"cannot read the {what} {path}: {error.strerror}") from None


def _identifier(stem: str) -> str:
    word = re.sub(r"\W", "_", stem[:70], flags=re.ASCII)
    return word if word[:1].isalpha() else f"kernel_{word}"


def _program(given: PathLike | None) -> str | None:
    if given is None:
        return None
    return os.path.abspath(given) if "/" in os.fspath(given) and os.path.exists(given) else os.fspath(given)


def _build(folder: str, path: str, content: bytes, order: _Order, emit: str) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the files that it made, by their names in the cache, and what it had to ask of the machine."""
    name, is_object = order.name, content.startswith(ELF_MARK)
    copy = os.path.join(folder, "source", name + (".o" if is_object else ".c" if order.is_c else ".cpp"))
    write_file(copy, content)
    source = order.place or copy
    target, kernel = order.target, {"source": source, "func_id": 0, **order.kernel}
    if is_object:
        # Beside an empty kernel, it gets the link that its toolchain needs.
        write_file(f"{copy}.cpp", 'extern "C" void call() {}\n')
        target = target | {"link_libraries": [copy]}
        kernel |= {"source": f"{copy}.cpp", "entry": "call", "kernel_name": "orchestrator_empty"}
    elif "entry" not in kernel:
        kernel["entry"] = _guess_entry(content)
    manifest = os.path.join(folder, "kernels.yaml")
    document = {"version": 1, "targets": {"it": target}, "kernels": {name: kernel}}
    write_file(manifest, json.dumps(document, indent=1, ensure_ascii=False))
    try:
        made, answers = _run(Workspace(manifest, os.path.join(folder, "build")), name, emit)
    except OrchestratorError as error:
        kind = UsageError if isinstance(error, ManifestError) else type(error)
        raise kind(f"cannot compile {path}: {_without_project(str(error), folder, source, path)}") from None
    if is_object:
        made = {name + ".so": made[name + ".so"]}
    return made, {
        question: answer for question, answer in answers.items() if folder not in question or answer == UNSETTLED
    }


def _run(workspace: Workspace, name: str, emit: str) -> tuple[dict[str, str], dict[str, str]]:
    from ..tracking.records import RecordStore

    (catalog,) = project_catalogs(workspace)
    variant = catalog.variant(name, None)
    if catalog.missing:
        raise MissingToolchainError(catalog.missing)
    if emit != "object" and (emit == "binary") != bool(variant.files.binary):
        raise UsageError(
            f"the toolchain {catalog.target.toolchain} makes no {emit.replace('shared', 'shared library')}"
        )
    failure = catalog.prepare([(name, variant)]).get((name, ""))
    store = RecordStore(workspace.build)
    answers = dict(catalog.summary.inputs)
    made: dict[str, str] = {}
    for step in catalog.steps(name, variant):
        if record := store.read(step):
            answers |= store.all_inputs(record)
            made |= {os.path.basename(output): os.path.join(workspace.build, output) for output in step.outputs}
    # A failed link does not matter to someone who asked for the object.
    if name + SUFFIXES[emit] not in made:
        raise StepError(textwrap.indent(failure.message.rstrip(), "  ").lstrip() if failure else "it was not built")
    kept = {file: path for file, path in made.items() if file.endswith(tuple(SUFFIXES.values()))}
    (built,) = with_interfaces(catalog.kernels[name], workspace.build).variants
    write_file(kept.setdefault(name + INTERFACE_SUFFIX, f"{workspace.build}/interface.json"), dumps(built.interface))
    return kept, answers


def _guess_entry(content: bytes) -> str:
    """Returns the function with a usual name, or else the only extern "C" one, or else the only one that the host can
    call.
    """
    from ..cxx.outline import Outline
    from ..cxx.tokens import tokenize

    try:
        functions = Outline(tokenize(content.decode("utf-8-sig", "surrogateescape"))).definitions("function")
    except StepError:
        functions = []  # the build says what is wrong
    exported = [item for item in functions if item.c_linkage and item.name not in ("init", "get_last_error")]
    usual = [name for name in _USUAL_ENTRIES if any(item.name == name for item in functions)]
    on_host = {item.name for item in exported if "__global__" not in item.words}
    return next((min(names) for names in (usual[:1], {i.name for i in exported}, on_host) if len(names) == 1), "call")


def _without_project(message: str, folder: str, source: str, path: str) -> str:
    """The caller has written no manifest, and the project's folder is about to go."""
    relative = os.path.relpath(source, folder)
    for spelling in (f"{folder}/{relative}", source):
        message = message.replace(spelling, "\0")
    message = message.replace(relative, "\0").replace("\0", path)
    if re.search(r"kernels\.yaml:\d+:\d+: ", message):
        message = "; ".join(re.findall(r"kernels\.yaml:\d+:\d+: (?:error: )?(.*)", message))
    return re.sub(r"the (?:target|kernel)(?:'s| a) `", "the option `", message).removeprefix(f"{path}: ")
