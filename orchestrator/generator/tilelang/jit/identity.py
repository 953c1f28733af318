"""Says when two requests to the JIT are for the same kernel. Recording, building and serving all ask this file."""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from enum import Enum
from hashlib import sha256
from types import FunctionType
from typing import Any, NamedTuple

# These compile the same device code. NVRTC and the CuTe DSL give other machine code.
_BACK_ENDS = (None, "auto", "tvm_ffi", "cython")
_LOWERING_MODULES = re.compile(r"tilelang\.(engine|transform|backend|tileop|layout|intrinsics|cuda|cpu)(\.|$)")
_CALLBACKS = [f"tilelang_callback_{name}" for name in ("c_postproc", "cuda_postproc", "cuda_compile")]
_INCLUDE = re.compile(r'#\s*include\s*\\*["<]([^">\\\n]+)')
_INCLUDE_OF_A_MACRO = re.compile(r"#[ \t]*include[ \t]+(\w+)[ \t\r]*(?:$|\\n|\")", re.MULTILINE)
MODULES_OF_ASSERTS = ("tilelang.cuda.debug", "tilelang.language.print_op")
# This is a file in the message of a `T.device_assert`, as C, JSON or printed IR spells it.
_FILE_OF_AN_ASSERT = re.compile(r'(?<=\\n  at )(?:[^"\\\n]|\\+[^n\\\n])*?(?=:\d+ in )')
_PATH_OPTIONS = ("-I", "-isystem", "-iquote", "-include", "--include-path=", "--pre-include=")


class UnknownKernelError(Exception):
    """Says why nobody can tell which code the JIT would give for a request."""


class Request(NamedTuple):
    """These are the arguments of `tilelang.cache.cached`, and of `JITKernel`."""

    function: Any
    out_idx: Any = None
    target: Any = None
    execution_backend: Any = None
    pass_configs: Any = None
    compile_flags: Any = None


class Identity(NamedTuple):
    """Two kernels are the same if their `key` is. The last two fields are for messages."""

    function: str  # This is a digest of the printed function, and of the user's headers that it includes.
    options: str  # This and the target are JSON.
    target: str
    tilelang: str
    name: str
    parameters: str

    @property
    def key(self) -> str:
        return sha256("\0".join(self[:4]).encode()).hexdigest()[:32]


class Unpatched:
    """Remembers TileLang's lowering code as it is now. A program that replaces some gets other code for a function."""

    def __init__(self) -> None:
        modules = [each for name, each in list(sys.modules.items()) if _LOWERING_MODULES.match(name)]
        classes = {each for module in modules for each in vars(module).values() if _is_a_lowering_class(each)}
        self._functions = [
            (owner, name, value)
            for owner in [*modules, *classes]
            for name, value in vars(owner).items()
            if type(value) is FunctionType or _is_a_lowering_class(value)
        ]
        self._callbacks = _callbacks()

    def check(self) -> None:
        for owner, name, value in self._functions:
            if vars(owner).get(name) is not value:
                raise UnknownKernelError(f"the program has replaced {owner.__name__}.{name}")
        for name, then, now in zip(_CALLBACKS, self._callbacks, _callbacks()):
            if (then is None) != (now is None) or (now is not None and not now.same_as(then)):
                raise UnknownKernelError(f"the program has registered {name}")


def _is_a_lowering_class(thing: object) -> bool:
    return issubclass(type(thing), type) and bool(_LOWERING_MODULES.match(str(thing.__module__)))


def _callbacks() -> list[Any]:
    return [sys.modules["tilelang"].tvm.get_global_func(name, True) for name in _CALLBACKS]


def identify(request: Request) -> Identity:
    """Raises UnknownKernelError."""
    tilelang, function = sys.modules["tilelang"], request.function
    back_end = request.execution_backend or tilelang.env.get_default_execution_backend()
    if back_end not in _BACK_ENDS:
        raise UnknownKernelError(f"it asks for the {back_end} back end")
    options, printed = options_of(request), without_folders_of_asserts(function.script(show_meta=True))
    # A header counts by its content, since its folder differs between machines.
    flags = [*options["pass_configs"].pop("tl.device_compile_flags", ()), *options["compile_flags"]]
    words = list(paths_apart(flags))
    options["compile_flags"] = [start for start, _ in words]
    headers = _headers(printed, [path for _, path in words if path])
    typed = (function.buffer_map[each] if each in function.buffer_map else each for each in function.params)
    return Identity(
        sha256(b"\0".join([printed.encode(), *headers])).hexdigest()[:32],
        json.dumps(options, sort_keys=True),
        json.dumps({name: each for name, each in _plain(target_of(request).export()).items() if name != "host"}),
        str(tilelang.__version__),
        name_of(function),
        ", ".join(f"{each.name}: {each.dtype}{_shape_text(each)}" for each in typed),
    )


def without_folders_of_asserts(text: str) -> str:
    """Newer TileLang names an assert's file by its whole path, which differs wherever a library is installed."""
    return _FILE_OF_AN_ASSERT.sub(lambda file: file[0].rpartition("/")[2], text)


def keep_device_asserts(module: Any, is_for_a_gpu: Callable[[], bool]) -> None:
    """If TileLang finds no CUDA toolkit as it is imported, it leaves every `T.device_assert` out of its function."""
    if not getattr(module, "_IS_CUDA_AVAILABLE", True) and is_for_a_gpu():
        module._IS_CUDA_AVAILABLE = True


def _shape_text(parameter: Any) -> str:
    return f"[{', '.join(map(str, parameter.shape))}]" if hasattr(parameter, "shape") else ""


def name_of(function: Any) -> str:
    python = getattr(function, "orig_func", None)
    return str(getattr(python, "__qualname__", None) or function.attrs["global_symbol"]).replace(".<locals>", "")


def target_of(request: Request) -> Any:
    wanted = sys.modules["tilelang"].env.get_default_target() if request.target is None else request.target
    return sys.modules[module_of_targets()].determine_target(wanted, return_object=True)


def module_of_targets() -> str:
    return "tilelang.backend.target" if "tilelang.backend.target" in sys.modules else "tilelang.utils.target"


def with_default_configs(pass_configs: Any) -> dict[Any, Any]:
    """The JIT takes some options from variables."""
    completed = getattr(sys.modules.get("tilelang.transform.pass_config"), "normalize_pass_configs", dict)
    return dict(completed(pass_configs or {}))


def options_of(request: Request) -> dict[str, Any]:
    """Returns the request's `out_idx`, `pass_configs` and `compile_flags`, each in one plain spelling."""

    def as_list(given: Any) -> list[Any]:
        return [] if given is None else [given] if isinstance(given, (int, str)) else list(given)

    count, configs = len(request.function.params), _plain(with_default_configs(request.pass_configs))
    if "tl.device_compile_flags" in configs:
        configs["tl.device_compile_flags"] = as_list(configs["tl.device_compile_flags"])
    return {
        "out_idx": [int(each) + count * (int(each) < 0) for each in as_list(request.out_idx)],
        "pass_configs": configs,
        "compile_flags": _plain(as_list(request.compile_flags)),
    }


def _plain(value: Any) -> Any:
    if isinstance(value, Enum) or type(value).__name__ in ("IntImm", "FloatImm"):
        return _plain(bool(value.value) if str(getattr(value, "dtype", "")) == "bool" else value.value)
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, (str, os.PathLike)):
        return "".join(os.fspath(value))
    if hasattr(value, "items"):
        return dict(sorted((_plain(name), _plain(each)) for name, each in value.items()))
    if isinstance(value, (list, tuple)) or type(value).__name__ == "Array":
        return list(map(_plain, value))
    raise UnknownKernelError(f"one of its options is a {type(value).__name__}")


def paths_apart(flags: list[str]) -> Iterator[tuple[str, str]]:
    """Yields each compiler option with the path that it names, which is empty for most."""
    words = iter([word for flag in flags for word in shlex.split(flag)])
    for word in words:
        option = next((each for each in _PATH_OPTIONS if word.startswith(each)), "")
        yield (option, word[len(option) :] or next(words, "")) if option else (word, "")


def _included(text: str) -> list[str]:
    if found := _INCLUDE_OF_A_MACRO.search(text):
        raise UnknownKernelError(f"it includes a header that the macro {found[1]} names")
    return _INCLUDE.findall(text)


def _headers(printed: str, paths: list[str]) -> list[bytes]:
    """Returns the contents of the files among `paths`, and of those that are included from the folders among them."""
    contents: dict[str, bytes] = {}
    wanted = [*paths, *(os.path.join(folder, name) for name in _included(printed) for folder in ["/", *paths])]
    for path in wanted:
        if (real := os.path.realpath(path)) not in contents and os.path.isfile(real):
            with open(real, "rb") as file:
                contents[real] = file.read()
            names = _included(contents[real].decode(errors="replace"))
            wanted += [os.path.join(folder, name) for name in names for folder in [os.path.dirname(path), *paths]]
    return list(contents.values())
