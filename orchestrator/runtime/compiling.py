"""`orchestrator.compile`: one source file, built as a project of one kernel and kept by content."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence

from ..driver.request import Request
from ..errors import ManifestError, MissingToolchainError, OrchestratorError, StepError, UsageError, suggest
from ..steps.files import read_bytes, write_file
from ..steps.inputs import digest_of
from ..steps.schema import Json
from .catalogs import PathLike, project_catalogs
from .object_cache import ObjectCache

SUFFIXES = {"object": ".o", "shared": ".so", "binary": ".bin"}
INTERFACE_SUFFIX = ".entry.json"
ELF_MARK = b"\x7fELF"
_USUAL_ENTRIES = ("call", "kernel_entry")
_PATH_FLAG = re.compile(r"(-I|-L|-isystem|-iquote|-idirafter|-include|-imacros|--sysroot=|@)(.*)", re.DOTALL)
_LOOKS_BESIDE_ITSELF = re.compile(rb"(?:#|%:)[\s\\]*(?:include|import|embed)(?!\s*<)|__has_include")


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
        "flags": _with_absolute_paths(flags),
        "include_dirs": list(map(os.path.abspath, include_dirs)),
    }
    order = {
        "target": {key: value for key, value in target.items() if value},
        "kernel": {key: value for key, value in {"core": core, "entry": entry}.items() if value},
        "name": name,
        "content": digest_of(content),
        # A source that includes nothing from beside itself is the same source in any folder.
        "place": path if _LOOKS_BESIDE_ITSELF.search(content) and not content.startswith(ELF_MARK) else None,
    }
    objects = ObjectCache(cache)
    wanted = name + SUFFIXES[emit]
    if content.startswith(ELF_MARK):
        if objects.holds(path) and os.path.isfile(beside := os.path.join(os.path.dirname(path), wanted)):
            return beside
        if emit != "shared":
            raise UsageError(f"{path} is already compiled; all that can be made of it is a shared library")
    return objects.get(json.dumps(order), wanted, lambda folder: _build(folder, path, content, order, emit))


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


def _with_absolute_paths(flags: Sequence[str]) -> list[str]:
    """A manifest's paths start at its folder, and the caller's at the current one."""
    result = []
    for before, flag in zip(["", *flags], flags, strict=False):
        alone, joined = _PATH_FLAG.fullmatch(before), _PATH_FLAG.fullmatch(flag)
        option, path = ("", flag) if alone and not alone[2] else joined.groups() if joined else (flag, "")
        is_on_search_path = (option or before) in ("-include", "-imacros") and not os.path.exists(path)
        result.append(option + os.path.abspath(path) if path and not is_on_search_path else flag)
    return result


def _build(folder: str, path: str, content: bytes, order: Json, emit: str) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the files that it made, by their names in the cache, and what it had to ask of the machine."""
    name, is_object = order["name"], content.startswith(ELF_MARK)
    copy = os.path.join(folder, "source", name + (".o" if is_object else ".cpp"))
    write_file(copy, content)
    source = order["place"] or copy
    target, kernel = order["target"], {"source": source, "func_id": 0, **order["kernel"]}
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
        made, answers = _run(Request(manifest, os.path.join(folder, "build")), name, emit)
    except OrchestratorError as error:
        kind = UsageError if isinstance(error, ManifestError) else type(error)
        raise kind(f"cannot compile {path}: {_without_project(str(error), folder, source, path)}") from None
    if is_object:
        made = {name + ".so": made[name + ".so"]}
    return made, {question: answer for question, answer in answers.items() if folder not in question}


def _run(request: Request, name: str, emit: str) -> tuple[dict[str, str], dict[str, str]]:
    from ..steps.records import RecordStore

    (catalog,) = project_catalogs(request)
    variant = catalog.variant(name, None)
    if catalog.missing:
        raise MissingToolchainError(catalog.missing)
    if emit != "object" and (emit == "binary") != ("binary" in variant["files"]):
        raise UsageError(f"the toolchain {catalog.toolchain} makes no {emit.replace('shared', 'shared library')}")
    failure = catalog.prepare([(name, variant)]).get((name, ""))
    store = RecordStore(request.build)
    answers = dict(catalog.summary.inputs)
    made: dict[str, str] = {}
    for step in catalog.steps(name, variant):
        if record := store.read(step):
            answers |= store.all_inputs(record)
            made |= {os.path.basename(output): os.path.join(request.build, output) for output in step["outputs"]}
    # A failed link does not matter to someone who asked for the object.
    if name + SUFFIXES[emit] not in made:
        raise StepError(failure)
    return {file: path for file, path in made.items() if file.endswith((*SUFFIXES.values(), INTERFACE_SUFFIX))}, answers


def _guess_entry(content: bytes) -> str:
    """One with a usual name, or else the only extern "C" function, or else the only one that the host can call."""
    from ..steps.cxx.outline import Outline
    from ..steps.cxx.tokens import tokenize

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
    message = re.sub(r"\n +(full log|to repeat): .*", "", message)
    if re.search(r"kernels\.yaml:\d+:\d+: ", message):
        message = "; ".join(re.findall(r"kernels\.yaml:\d+:\d+: (?:error: )?(.*)", message))
    message = re.sub(r"^it: \w+ \S+ failed: ", "", message)
    return re.sub(r"the (?:target|kernel)(?:'s| a) `", "the option `", message).removeprefix(f"{path}: ")
