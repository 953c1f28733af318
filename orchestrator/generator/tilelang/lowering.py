"""From a TileLang function to C++ source with an entry, with the options that its JIT would use."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...base.code import load
from ...base.errors import StepError
from ...base.files import digest_of
from ..protocol import METADATA_MARK, Lowering
from .function_parameters import describe_script, scalar_defaults
from .ir import attribute, kind_of, nodes_in
from .jit.identity import module_of_targets, with_default_configs, without_folders_of_asserts
from .launcher import Launcher
from .reserved_names import with_usable_names
from .tensors import describe_tensors

_FOR_THE_CPU = Lowering("backends.host.lowering:lower", flags_for_pass_configs={"tl.cpu_parallel": "-fopenmp"})
_PDL_CALL = re.compile(r"\bT\.pdl_(sync|trigger)\(")
_IMPORTED_SOURCE = re.compile(r"import_c|import_source|code_block")
# A function that the JIT has compiled may have this. A C entry's caller allocates its outputs.
_ALLOCATES_OUTPUTS = "tilelang_callee_allocated_outputs"
last_ir = ""  # for `orchestrate show --ir`
reuse: Callable[[JitFunction, Callable[[JitFunction], str]], str] | None = None  # in a warm child: see reuse/


class JitFunction(NamedTuple):
    """A function with what its decorator, or `tilelang.compile`, was given."""

    function: Any
    pass_configs: Any = None
    compile_flags: Any = None
    out_idx: Any = None
    workspace_idx: Any = None
    target: Any = None
    platform: Any = None
    is_jit: bool = False


class Lowered(NamedTuple):
    source: str
    tensors: list[dict[str, object] | None]  # for each of the entry's parameters up to its sizes
    names: list[str]  # in Python, of the entry's parameters; none if the source spells them so
    flags: list[str]
    unused: Sequence[int] = ()  # the places of the entry's other parameters that it never uses
    entry: dict[str, Any] | None = None  # This is what the launcher says of it, if we wrote that.


def settings() -> Lowering:
    text = os.environ.get("ORCHESTRATOR_LOWERING")
    return Lowering(**json.loads(text)) if text else _FOR_THE_CPU


def preload() -> None:
    """Import what lowering would otherwise import again in each child."""
    import tilelang
    import tilelang.language

    if is_fork():
        tilelang.disable_cache()  # it has no variable for that
    else:
        # The first target fills the caches of `isinstance`, which would take a tenth of a small lowering.
        with contextlib.suppress(Exception):
            target_of(_FOR_THE_CPU)


def lower(function: Any, pass_configs: dict[str, Any] | None = None, compile_flags: list[str] | None = None) -> str:
    """Returns the C++ source of a `T.prim_func`, with its entry `call`, for the target that is being built.

    For scripts that write to `--output`. Outside a build it lowers for the CPU.
    """
    in_a_build = "ORCHESTRATOR_LOWERING" in os.environ
    about = {"function": describe_script(function)} if in_a_build else {}
    return source_of(JitFunction(function, pass_configs, compile_flags), about)


def source_of(kernel: JitFunction, about_python: dict[str, Any]) -> str:
    """What is known of the Python joins the metadata last, since a lowering that is reused may have had another."""
    global last_ir
    last_ir = kernel.function.script()
    source, _, metadata = (reuse(kernel, _lower) if reuse else _lower(kernel)).rpartition(METADATA_MARK)
    defaults = {"defaults": scalar_defaults(getattr(kernel.function, "orig_func", None))}
    return f"{source}{METADATA_MARK}{json.dumps(json.loads(metadata) | defaults | about_python)}\n"


def _lower(kernel: JitFunction) -> str:
    function, chosen = kernel.function, settings()
    _check_family(chosen)
    _check_pdl(last_ir, chosen.target)
    lowered: Lowered = load(chosen.lowerer)(kernel._replace(pass_configs=pass_configs_of(kernel)), chosen)
    # As in tilelang-ascend's JIT, a negative position counts from the last workspace that the passes added.
    count = len(lowered.tensors)
    for place in _positions(kernel.workspace_idx, count):
        lowered.tensors[place] = (lowered.tensors[place] or {}) | {"role": "workspace"}
    returned = attribute(function, "tilelang_out_idx") if kernel.out_idx is None else kernel.out_idx
    metadata = {"parameters": lowered.tensors, "flags": lowered.flags, "names": lowered.names}
    metadata |= {"unused": list(lowered.unused), "entry": lowered.entry}
    metadata |= {"outputs": _positions(returned, count), "added": count - len(function.params)}
    metadata |= {} if _has_foreign_code(last_ir) else {"digest": digest_of(lowered.source.rstrip())}
    return f"{lowered.source.rstrip()}\n\n{METADATA_MARK}{json.dumps(metadata)}\n"


def pass_configs_of(kernel: JitFunction) -> dict[str, Any]:
    """Returns the function's own, the decorator's and the manifest's, with the defaults that the JIT would add."""
    configs = {str(key): value for key, value in (attribute(kernel.function, "tilelang_pass_configs") or {}).items()}
    configs |= {getattr(key, "value", key): value for key, value in (kernel.pass_configs or {}).items()}
    return with_default_configs(configs | (settings().pass_configs or {}))


def _has_foreign_code(ir: str) -> bool:
    """Returns whether the author put C++ of their own into the kernel, or has a callback that may."""
    import tilelang

    names = (f"tilelang_callback_{target}_postproc" for target in ("c", "cuda", "ascend"))
    return bool(_IMPORTED_SOURCE.search(ir)) or any(tilelang.tvm.get_global_func(name, True) for name in names)


def _positions(indexes: Any, count: int) -> list[int]:
    given = [int(each) for each in ([indexes] if isinstance(indexes, int) else indexes or [])]
    if not all(-count <= each < count for each in given):
        raise StepError(f"the decorator names the parameters {given}, but the kernel has {count}")
    return [each % count for each in given]


def target_of(chosen: Lowering) -> Any:
    import tilelang

    wanted, determine_target = chosen.target, sys.modules[module_of_targets()].determine_target
    is_complete = isinstance(wanted, dict)
    return tilelang.tvm.target.Target(wanted) if is_complete else determine_target(wanted, return_object=True)


def lower_and_launch(
    kernel: JitFunction, chosen: Lowering, launcher: type[Launcher], split: Callable[[str], list[str]]
) -> Lowered:
    """Upstream tilelang gives device code and host IR. `split` makes words of a flag, as its JIT does."""
    import tilelang

    function, configs, target = kernel.function, kernel.pass_configs, target_of(chosen)
    named = (getattr(node, "buffer", node) for node in [*function.params, *nodes_in(function.body)])
    names = [str(each.name) for each in [*named, *function.buffer_map.values()] if kind_of(each) in ("Var", "Buffer")]
    usable = with_usable_names(function, names)
    if attribute(usable, _ALLOCATES_OUTPUTS) is not None:
        usable = usable.without_attr(_ALLOCATES_OUTPUTS)
    with tilelang.tvm.transform.PassContext(opt_level=3, config=configs), target:
        artifact = tilelang.lower(usable, target=target, target_host="c" if chosen.target == "c" else None)
    (host,) = artifact.host_mod.functions.values()
    code = without_folders_of_asserts(str(artifact.kernel_source))
    writer = launcher(function, usable, host, artifact.device_mod, code)
    written = writer.source(chosen.sizes or [])
    tensors = [each and each | writer.needs[place] for place, each in enumerate(describe_tensors(function))]
    flags = _flags_for(configs, chosen)
    # The JIT has put the function's own among those of the decorator already.
    own = None if kernel.is_jit else attribute(function, "tilelang_compile_flags")
    for given in (configs.get("tl.device_compile_flags"), own, kernel.compile_flags):
        flags += [word for flag in ([given] if isinstance(given, str) else given or []) for word in split(str(flag))]
    return Lowered(f"{code.rstrip()}\n\n{written.text}", tensors, written.names, flags, writer.unused, written.entry)


def is_fork() -> bool:
    """Returns whether this is tilelang-ascend."""
    function = sys.modules["tilelang"].engine.lower
    return "platform" in getattr(function, "__wrapped__", function).__code__.co_varnames


def _check_family(chosen: Lowering) -> None:
    if is_fork() != (chosen.platform is not None):
        found, wanted = ("tilelang-ascend", "upstream tilelang")[:: 1 if is_fork() else -1]
        raise StepError(f"this target needs {wanted}, but {sys.executable} has {found}; set the target's `python`")


def _check_pdl(ir: str, target: str | dict[str, str]) -> None:
    arch = target["arch"] if isinstance(target, dict) else ""
    if _PDL_CALL.search(ir) and int(re.sub(r"\D", "", arch) or 0) < 90:
        this = f"this target's `arch` is {arch}" if arch else "this is not a CUDA target"
        raise StepError(
            f"programmatic dependent launch (T.pdl_sync, T.pdl_trigger) needs sm_90 or later, but {this}.\n"
            "Set `arch: sm_90a`, or leave this target out of the kernel's `targets`"
        )


def _flags_for(configs: dict[str, object], chosen: Lowering) -> list[str]:
    """Some pass options are really compiler flags. The toolchain says which."""
    templates = chosen.flags_for_pass_configs or {}
    values = {key: getattr(configs[key], "value", configs[key]) for key in templates if key in configs}
    # A flag that takes the value takes 0 too.
    return [templates[key].format(value) for key, value in values.items() if value or "{}" in templates[key]]
